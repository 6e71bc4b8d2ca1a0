/* JSON over HTTP, through libcurl, to one server. */
#pragma once

#include "base/error.h"
#include "base/json.h"

typedef struct Web {
    const char *url;     /* with no path */
    const char *socket;  /* if not NULL, the server is there, whatever the URL's host */
    const char *token;   /* may be NULL */
    const char *ca_file; /* may be NULL */
    void *curl;          /* keeps the connection between calls; starts as NULL */
} Web;

typedef struct WebCall {
    const char *method, *path;
    json_t *query;            /* an object of strings; may be NULL */
    json_t *body;             /* may be NULL */
    const char *content_type; /* NULL for plain JSON */
    uint64_t timeout_usec;
} WebCall;

typedef struct Reply {
    int status;                /* 0 if no JSON object came back */
    json_t *json;              /* NULL likewise */
    Error error;               /* why not */
    uint64_t retry_after_usec; /* that an overloaded server asks for, with JSON or without; or 0 */
} Reply;

#define AUTO_REPLY __attribute__((cleanup(reply_clear)))

Reply web_call(Web *web, const WebCall *call);
void web_close(Web *web);

/* Sets the options that every request of ours has. `ca_file` may be NULL. */
void web_prepare(void *curl, const char *ca_file, uint64_t timeout_usec);

bool reply_is_ok(const Reply *reply);
void reply_clear(Reply *reply);

/* For one part of a path. The caller frees it. */
char *web_escape(const char *text);
