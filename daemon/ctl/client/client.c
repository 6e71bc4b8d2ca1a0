#include "ctl/client/client.h"

#include "base/clock.h"
#include "sysinfo/default_paths.h"

#include <errno.h>

#define LOOPBACK_URL "http://127.0.0.1:" DEFAULT_PORT
#define ACCESS_DENIED "may not open %s; be root, or in the daemon's group"

/* Anyone can take the port while the daemon is down, so it is tried only when the socket shows a
 * daemon that this user may not control, and it is never sent a token. */
static void locate_daemon(Client *client)
{
    Web *web = &client->web;
    if (client->url) {
        *web = (Web){.url = client->url,
                     .token = client->token,
                     .ca_file = client->ca_file,
                     .curl = web->curl};
        return;
    }
    free(client->found_socket);
    client->found_socket = client->socket ? xstrdup(client->socket) : find_daemon_socket();
    const bool is_denied = !client->socket && try_daemon_socket(client->found_socket) == EACCES;
    *web = (Web){.url = is_denied ? LOOPBACK_URL : "http://localhost",
                 .socket = is_denied ? NULL : client->found_socket,
                 .curl = web->curl};
}

static void explain_no_answer(const Client *client, Error *error)
{
    const int cause = client->web.socket ? try_daemon_socket(client->web.socket) : 0;
    if (cause == EACCES)
        TEXT_FORMAT(error->text, ACCESS_DENIED, client->web.socket);
    else if (cause)
        TEXT_FORMAT(error->text,
                    "gpuwatchd is not running at %s; start it, or give --socket or --url",
                    client->web.socket);
}

Reply client_call(Client *client, const char *method, const char *path, json_t *parameters,
                  uint64_t timeout_usec)
{
    if (!client->web.url)
        locate_daemon(client);
    if (client->deadline_usec)
        timeout_usec = MIN(timeout_usec, clock_usec_until(client->deadline_usec));
    const bool reads = text_equal(method, "GET");
    const WebCall call = {method, path,        reads ? parameters : NULL, reads ? NULL : parameters,
                          NULL,   timeout_usec};
    Reply reply = web_call(&client->web, &call);
    const char *message = json_get_text(json_get_object(reply.json, "error"), "message");
    if (reply.status == 0) {
        explain_no_answer(client, &reply.error);
        client->web.url = NULL; /* it may come back elsewhere */
    } else if ((reply.status == 401 || reply.status == 403) && !client->url)
        TEXT_FORMAT(reply.error.text, ACCESS_DENIED, client->found_socket);
    else if (*message)
        TEXT_COPY(reply.error.text, message);
    else if (!reply_is_ok(&reply))
        TEXT_FORMAT(reply.error.text, "the server answered %d; is it gpuwatchd?", reply.status);
    return reply;
}

Reply client_get(Client *client, const char *path)
{
    return client_call(client, "GET", path, NULL, CLIENT_READ_USEC);
}

Reply client_call_waiting(Client *client, const char *method, const char *path, json_t *parameters,
                          uint64_t wait_usec)
{
    AUTO_JSON json_t *all = parameters ? json_copy(parameters) : json_object();
    json_put(all, "wait", json_sprintf("%sms", format_u64(wait_usec / USEC_PER_MSEC).text));
    return client_call(client, method, path, all, wait_usec + CLIENT_READ_USEC);
}

void client_close(Client *client)
{
    web_close(&client->web);
    free(client->found_socket);
    client->found_socket = NULL;
}

const char *reply_error_code(const Reply *reply)
{
    return json_get_text(json_get_object(reply->json, "error"), "code");
}

bool reply_has_verdict(const Reply *reply)
{
    return *json_get_text(reply->json, "verdict") != '\0';
}

bool reply_is_outage(const Reply *reply)
{
    return !reply_has_verdict(reply) && (reply->status == 0 || reply->status >= 429);
}
