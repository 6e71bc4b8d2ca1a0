/* Finding the daemon, and calling it. */
#pragma once

#include "base/quantity.h"
#include "ctl/client/web.h"

#define CLIENT_TIMEOUT_USEC (20 * USEC_PER_SEC) /* a stuck worker, and then a stalled disk */
#define CLIENT_ACTION_USEC (12 * USEC_PER_SEC)  /* a hold's answer may take 11 s */
#define CLIENT_READ_USEC (5 * USEC_PER_SEC)

#define DEFAULT_PORT "10447"
#define REPORT_PATH "/v1/report?limit=1" /* the node and every device in full, with few events */

/* Set what the user gave, and zero the rest. */
typedef struct Client {
    const char *socket, *url, *token, *ca_file;
    uint64_t deadline_usec; /* on CLOCK_MONOTONIC; no call outlasts it. 0 for none */
    Web web;
    char *found_socket;
} Client;

/* `parameters` is an object of strings, or NULL. If the daemon refuses, `error` has its words. */
Reply client_call(Client *client, const char *method, const char *path, json_t *parameters,
                  uint64_t timeout_usec);
void client_close(Client *client);

/* A GET with no parameters, of something that the daemon knows without waiting. */
Reply client_get(Client *client, const char *path);

/* For a route that takes `wait`, which is added to a copy of `parameters`. */
Reply client_call_waiting(Client *client, const char *method, const char *path, json_t *parameters,
                          uint64_t wait_usec);

/* The daemon's code for an error, such as "no_such_hold", or "". */
const char *reply_error_code(const Reply *reply);

/* Whether it is a pre-flight's answer, which comes with 503 as well as 200. */
bool reply_has_verdict(const Reply *reply);

/* Whether the daemon is down, stalled, stopping or overloaded, so that a later try may work. */
bool reply_is_outage(const Reply *reply);
