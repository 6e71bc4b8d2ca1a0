/* gpuwatch-webhook TIMEOUT_USEC: posts one notification for gpuwatchd, which so needs no libcurl.
 *
 * Its input is a line with the URL, and then the JSON. On failure it prints one line and exits 1.
 * The URL is a secret and that line is public, so it has none of libcurl's detailed messages. */
#include "base/quantity.h"
#include "base/util.h"

#include <curl/curl.h>
#include <stdio.h>
#include <string.h>
#include <sysexits.h>

#define MAX_INPUT_BYTES (64 * KIB)
#define SPARE_USEC USEC_PER_SEC /* the daemon kills us first, unless it has died */

static size_t discard(const char *data, size_t size, size_t count, void *context)
{
    (void)data, (void)context;
    return size * count;
}

/* A redirect is not followed, since that would hand the message to another host. */
static CURLcode post(const char *url, const char *body, uint64_t timeout_usec, long *ret_status)
{
    CURL *curl = curl_easy_init();
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    headers = curl_slist_append(headers, "Expect:");
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "gpuwatchd/" PACKAGE_VERSION);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)((timeout_usec + SPARE_USEC) / USEC_PER_MSEC));
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
    if (getenv("SSL_CERT_FILE"))
        curl_easy_setopt(curl, CURLOPT_CAINFO, getenv("SSL_CERT_FILE"));
    const CURLcode code = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, ret_status);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    return code;
}

int main(int argc, char *argv[])
{
    AUTO_FREE char *input = xcalloc(MAX_INPUT_BYTES + 1, 1);
    char *body = input;
    uint64_t timeout_usec;
    if (argc != 2 || !parse_u64(argv[1], &timeout_usec) ||
        fread(input, 1, MAX_INPUT_BYTES, stdin) == 0 || !strchr(input, '\n')) {
        puts("gpuwatchd runs this program; to test a receiver, use gpuwatchctl drill");
        return EX_USAGE;
    }
    const char *url = strsep(&body, "\n");
    long status = 0;
    const CURLcode code = post(url, body, timeout_usec, &status);
    if (code == CURLE_OK && status / 100 == 2)
        return EXIT_SUCCESS;
    if (code != CURLE_OK)
        printf("its URL cannot be reached (%s)\n", curl_easy_strerror(code));
    else
        printf("it answered HTTP %ld%s\n", status,
               status / 100 == 3 ? ", and a redirect is not followed" : "");
    return EXIT_FAILURE;
}
