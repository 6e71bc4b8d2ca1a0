#include "ctl/fleet/poll.h"

#include "base/quantity.h"
#include "base/strbuf.h"
#include "ctl/client/host_list.h"
#include "ctl/client/web.h"
#include "model/result.h"

#include <curl/curl.h>
#include <string.h>
#include <sys/resource.h>

#define MAX_REPLY_BYTES MIB
#define MAX_AT_ONCE 2048
#define SPARE_DESCRIPTORS 32
#define DESCRIPTORS_PER_HOST 4 /* a resolver's thread has a socket pair, and opens more */
/* A host's timeout runs from its start, so no more start than can be served soon. */
#define STARTS_PER_ROUND 32
#define AGE_CLAUSE "; the oldest pass was "

const char *const fleet_status_names[N_FLEET_STATUSES] = {"unhealthy", "unreachable", "unknown",
                                                          "degraded", "healthy"};

typedef struct Transfer {
    Answer *answer;
    StrBuf received;
} Transfer;

static size_t count_at_once(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = MIN(limit.rlim_max, MAX_AT_ONCE * DESCRIPTORS_PER_HOST + SPARE_DESCRIPTORS);
    setrlimit(RLIMIT_NOFILE, &limit);
    getrlimit(RLIMIT_NOFILE, &limit);
    const size_t usable = limit.rlim_cur - MIN(limit.rlim_cur, SPARE_DESCRIPTORS);
    return MIN(MAX(usable / DESCRIPTORS_PER_HOST, 1), MAX_AT_ONCE);
}

static size_t on_data(const char *data, size_t size, size_t count, void *context)
{
    StrBuf *received = context;
    strbuf_add_bytes(received, data, size * count);
    return received->length <= MAX_REPLY_BYTES ? size * count : 0;
}

static bool start(CURLM *multi, const Poll *poll, const char *host, Transfer *transfer)
{
    CURL *curl = curl_easy_init();
    if (!curl)
        return false;
    AUTO_FREE char *url = host_port(host)
                              ? xasprintf("%s://%s/v1/health", poll->scheme, host)
                              : xasprintf("%s://%s:%u/v1/health", poll->scheme, host, poll->port);
    web_prepare(curl, poll->ca_file, poll->timeout_usec);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_FORBID_REUSE, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer->received);
    curl_easy_setopt(curl, CURLOPT_PRIVATE, transfer);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L); /* or a timeout waits for a stuck resolver */
#endif
    const bool added = curl_multi_add_handle(multi, curl) == CURLM_OK;
    if (!added)
        curl_easy_cleanup(curl);
    return added;
}

static void cut_out(char *start, size_t length)
{
    memmove(start, start + length, strlen(start + length) + 1);
}

static char *gist_of(const char *summary, const json_t *devices)
{
    AUTO_FREE char *gist = xstrdup(summary);
    JSON_EACH (device, devices) {
        AUTO_FREE char *label = xasprintf("; %s: ", json_get_text(device, "id"));
        char *found = strstr(gist, label);
        if (found)
            cut_out(found + strlen("; "), strlen(label) - strlen("; "));
    }
    char *age = strstr(gist, AGE_CLAUSE);
    if (age)
        cut_out(age, 1 + strcspn(age + 1, ";"));
    return xasprintf("%s%s", gist, age ? "; a device has no recent pass" : "");
}

static Answer answer_unreachable(const char *why)
{
    return (Answer){FLEET_UNREACHABLE, xstrdup(why), xstrdup(why)};
}

/* In words that do not name the host, so that like failures fold. */
static Answer explain_failure(CURL *curl, CURLcode code, const Poll *poll)
{
    long cause = 0;
    curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &cause);
    char text[MESSAGE_SIZE];
    if (code == CURLE_OPERATION_TIMEDOUT)
        TEXT_FORMAT(text, "no answer within %s", format_duration(poll->timeout_usec).text);
    else if (code == CURLE_COULDNT_RESOLVE_HOST)
        TEXT_COPY(text, "its name does not resolve");
    else if (code == CURLE_COULDNT_CONNECT && cause)
        TEXT_FORMAT(text, "cannot connect: %s", strerror((int)cause));
    else if (code == CURLE_WRITE_ERROR)
        TEXT_FORMAT(text, "its answer is over %s", format_size(MAX_REPLY_BYTES).text);
    else if (code == CURLE_PEER_FAILED_VERIFICATION)
        TEXT_COPY(text, "its certificate is not trusted, or is for another name; see --ca-file");
    else
        TEXT_FORMAT(text, "no answer: %s", curl_easy_strerror(code));
    return answer_unreachable(text);
}

static Answer read_answer(CURL *curl, const StrBuf *received)
{
    AUTO_JSON json_t *json = json_loadb(strbuf_text(received), received->length, 0, NULL);
    const int status = NAME_LOOKUP(fleet_status_names, json_get_text(json, "status"));
    const json_t *devices = json_object_get(json, "devices");
    char text[MESSAGE_SIZE];
    if (status >= 0 && status != FLEET_UNREACHABLE && json_is_array(devices)) {
        TEXT_COPY(text, json_get_text(json, "summary"));
        return (Answer){(FleetStatus)status, xstrdup(text), gist_of(text, devices)};
    }
    long code = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);
    const char *message = json_get_text(json_get_object(json, "error"), "message");
    TEXT_FORMAT(text, "it answered %ld, %s%s", code,
                *message ? "with the error: " : "and not as gpuwatchd does; check the port",
                message);
    if (strstr(message, "https://"))
        TEXT_COPY(text, "it serves TLS; give --https or --ca-file");
    return answer_unreachable(text);
}

/* Returns how many have ended. */
static size_t collect(CURLM *multi, const Poll *poll)
{
    size_t count = 0;
    int left;
    for (const CURLMsg *message; (message = curl_multi_info_read(multi, &left)); count++) {
        CURL *curl = message->easy_handle;
        const CURLcode code = message->data.result;
        void *private = NULL;
        curl_easy_getinfo(curl, CURLINFO_PRIVATE, &private);
        Transfer *transfer = private;
        *transfer->answer = code == CURLE_OK ? read_answer(curl, &transfer->received)
                                             : explain_failure(curl, code, poll);
        strbuf_clear(&transfer->received);
        curl_multi_remove_handle(multi, curl);
        curl_easy_cleanup(curl);
    }
    return count;
}

Answer *poll_hosts(const Poll *poll, const TextList *hosts)
{
    Answer *answers = xcalloc(hosts->count, sizeof *answers);
    AUTO_FREE Transfer *transfers = xcalloc(hosts->count, sizeof *transfers);
    const size_t at_once = count_at_once();
    CURLM *multi = curl_multi_init();
    for (size_t next = 0, running = 0; next < hosts->count || running;) {
        for (int i = 0; i < STARTS_PER_ROUND && next < hosts->count && running < at_once; i++) {
            transfers[next].answer = &answers[next];
            if (start(multi, poll, hosts->items[next], &transfers[next]))
                running++;
            else
                answers[next] = answer_unreachable("libcurl cannot start a request");
            next++;
        }
        int unused;
        curl_multi_perform(multi, &unused);
        running -= collect(multi, poll);
        if (running && (next == hosts->count || running == at_once))
            curl_multi_poll(multi, NULL, 0, 1000, NULL);
    }
    curl_multi_cleanup(multi);
    return answers;
}

void answers_free(Answer *answers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(answers[i].summary);
        free(answers[i].gist);
    }
    free(answers);
}
