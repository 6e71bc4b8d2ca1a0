#include "config/receiver.h"

#include "base/file.h"
#include "base/token.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define MAX_URL_BYTES 2048

static bool check_url(const char *url, Error *error)
{
    const size_t scheme_length = strncasecmp(url, "https://", strlen("https://")) == 0 ? 8
                                 : strncasecmp(url, "http://", strlen("http://")) == 0 ? 7
                                                                                       : 0;
    if (!scheme_length || strchr("/?#:", url[scheme_length]))
        return FAIL(error, "use a URL that starts with https:// or http:// and a host");
    if (strlen(url) > MAX_URL_BYTES)
        return FAIL(error, "use a URL of at most %d bytes", MAX_URL_BYTES);
    if (strstr(url, "${"))
        return FAIL(error, "variables are not expanded; write the URL out, or use url_file");
    for (const char *c = url; *c; c++)
        if (!isgraph((unsigned char)*c) || strchr("\"<>\\", *c))
            return FAIL(error,
                        "use one URL, with %%XX for any blank, quote, bracket or accent in it; "
                        "byte %td is such a character",
                        c - url + 1);
    return true;
}

bool as_url(const Setting *setting, const char *text, void *field, Error *error)
{
    (void)setting;
    if (!check_url(text, error))
        return false;
    free(*(char **)field);
    *(char **)field = xstrdup(text);
    return true;
}

bool as_min_status(const Setting *setting, const char *text, void *field, Error *error)
{
    (void)setting;
    const int status = setting_find_choice(status_names, STATUS_UNMONITORED, text);
    if (status <= STATUS_HEALTHY)
        return FAIL(error, "use unhealthy, unknown or degraded");
    *(Status *)field = (Status)status;
    return true;
}

bool receiver_check(const Receiver *receiver, Error *error)
{
    if (receiver->url_file && strstr(receiver->url_file, "://")) /* errors would show it */
        return FAIL(error, "notify.%s.url_file takes a path, and not the URL", receiver->name);
    return !!receiver->url + !!receiver->url_file + (receiver->arguments.count > 0) == 1 ||
           FAIL(error, "[notify.%s] needs exactly one of \"url\", \"url_file\" and \"run\"",
                receiver->name);
}

bool receiver_load_url(Receiver *receiver, Error *error)
{
    const char *path = receiver->url_file;
    if (!path)
        return true;
    AUTO_FREE char *text = file_read_text(path, 2 * MAX_URL_BYTES, error);
    if (!text || !as_url(NULL, text_trim(text), &receiver->url, error))
        return FAIL(error, "cannot take the URL of [notify.%s] from %s: %s", receiver->name, path,
                    error->text);
    return secret_check_private("URL", path, error);
}

void receiver_clear(Receiver *receiver)
{
    free(receiver->url);
    free(receiver->url_file);
    text_list_clear(&receiver->arguments);
    *receiver = (Receiver){0};
}
