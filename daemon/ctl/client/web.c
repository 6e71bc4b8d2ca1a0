#include "ctl/client/web.h"

#include "base/quantity.h"
#include "base/strbuf.h"

#include <curl/curl.h>
#include <string.h>

#define MAX_REPLY_BYTES (64 * MIB)
#define MAX_RETRY_AFTER_SECONDS 3600

char *web_escape(const char *text)
{
    char *escaped = curl_easy_escape(NULL, text, 0), *copy = xstrdup(escaped);
    curl_free(escaped);
    return copy;
}

static size_t on_data(const char *data, size_t size, size_t count, void *context)
{
    StrBuf *received = context;
    strbuf_add_bytes(received, data, size * count);
    return received->length <= MAX_REPLY_BYTES ? size * count : 0;
}

static bool set_url(CURLU *url, const Web *web, const WebCall *call)
{
    size_t length = strlen(web->url);
    while (length > 0 && web->url[length - 1] == '/')
        length--;
    AUTO_FREE char *text = xasprintf("%.*s%s", (int)length, web->url, call->path);
    bool ok = !curl_url_set(url, CURLUPART_URL, text, CURLU_GUESS_SCHEME | CURLU_PATH_AS_IS);
    const char *name;
    json_t *value;
    json_object_foreach (call->query, name, value) {
        AUTO_FREE char *pair = xasprintf("%s=%s", name, json_string_value(value));
        ok &= !curl_url_set(url, CURLUPART_QUERY, pair, CURLU_APPENDQUERY | CURLU_URLENCODE);
    }
    return ok;
}

static struct curl_slist *make_headers(const Web *web, const WebCall *call)
{
    AUTO_FREE char *type =
        xasprintf("Content-Type: %s", call->content_type ? call->content_type : "application/json");
    AUTO_FREE char *bearer = web->token ? xasprintf("Authorization: Bearer %s", web->token) : NULL;
    struct curl_slist *headers = curl_slist_append(NULL, "Accept: application/json");
    if (call->body)
        headers = curl_slist_append(headers, type);
    return bearer ? curl_slist_append(headers, bearer) : headers;
}

void web_prepare(void *curl, const char *ca_file, uint64_t timeout_usec)
{
    /* Nodes often have a proxy set for the world outside, which must not be sent our tokens. */
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "gpuwatchctl/" PACKAGE_VERSION);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)MAX(timeout_usec / USEC_PER_MSEC, 1));
    if (ca_file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
}

static CURLcode perform(const Web *web, const WebCall *call, StrBuf *received, char *cause)
{
    CURL *curl = web->curl;
    CURLU *url = curl_url();
    AUTO_FREE char *body = call->body ? json_dumps(call->body, JSON_COMPACT) : NULL;
    struct curl_slist *headers = make_headers(web, call);
    curl_easy_setopt(curl, CURLOPT_CURLU, url);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, web->socket);
    web_prepare(curl, web->ca_file, call->timeout_usec);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, received);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause);
    if (body)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    const CURLcode code = set_url(url, web, call) ? curl_easy_perform(curl) : CURLE_URL_MALFORMAT;
    curl_url_cleanup(url);
    curl_slist_free_all(headers);
    return code;
}

Reply web_call(Web *web, const WebCall *call)
{
    if (!web->curl)
        web->curl = curl_easy_init();
    AUTO_STRBUF StrBuf received = {0};
    char cause[CURL_ERROR_SIZE] = "";
    const CURLcode code = web->curl ? perform(web, call, &received, cause) : CURLE_FAILED_INIT;
    long status = 0;
    curl_easy_getinfo(web->curl, CURLINFO_RESPONSE_CODE, &status);
    curl_off_t retry_after = 0;
    curl_easy_getinfo(web->curl, CURLINFO_RETRY_AFTER, &retry_after);
    if (web->curl)
        curl_easy_reset(web->curl);

    Reply reply = {0};
    const char *where = web->socket ? web->socket : web->url;
    AUTO_JSON json_t *json = json_loads(strbuf_text(&received), 0, NULL);
    if (code != CURLE_OK)
        TEXT_FORMAT(reply.error.text, "no answer from %s: %s", where,
                    *cause && code != CURLE_COULDNT_CONNECT ? cause : curl_easy_strerror(code));
    else if (!json_is_object(json) && (status == 429 || status >= 500))
        TEXT_FORMAT(reply.error.text, "%s is %s, and answered %ld: %.200s", where,
                    status == 429 ? "overloaded" : "overloaded or failing", status,
                    strbuf_text(&received));
    else if (!json_is_object(json))
        TEXT_FORMAT(reply.error.text, "%s answered %ld, and not in JSON; check the address", where,
                    status);
    else
        reply = (Reply){.status = (int)status, .json = json_incref(json)};
    reply.retry_after_usec =
        (uint64_t)MIN(MAX(retry_after, 0), MAX_RETRY_AFTER_SECONDS) * USEC_PER_SEC;
    return reply;
}

void web_close(Web *web)
{
    curl_easy_cleanup(web->curl);
    web->curl = NULL;
}

bool reply_is_ok(const Reply *reply)
{
    return reply->status >= 200 && reply->status < 300;
}

void reply_clear(Reply *reply)
{
    json_decref(reply->json);
    *reply = (Reply){0};
}
