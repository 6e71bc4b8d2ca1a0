#include "api/routes.h"

#include "api/documents.h"
#include "api/metrics.h"
#include "api/overview.h"
#include "api/parameters.h"
#include "base/clock.h"
#include "core/selector.h"

#include <string.h>

#define DEFAULT_LIMIT 100
#define MAX_LIMIT 1000

typedef struct Request {
    const Backend *backend;
    Call *call;
    const Node *node;
    const Device *device; /* of a route with a selector */
    Instant now;
} Request;

typedef struct Route {
    const char *method;
    const char *pattern; /* a * stands for a selector */
    const char *parameters;
    void (*handle)(const Request *request);
} Route;

static void reply_with(const Request *request, HttpStatus status, json_t *json)
{
    call_reply_json(request->call, status, json);
    json_decref(json);
}

static void get_overview(const Request *request)
{
    overview_render(request->node, request->now, &request->call->body);
    call_reply(request->call, HTTP_OK, CONTENT_TEXT);
}

static void get_metrics(const Request *request)
{
    metrics_render(request->node, &request->call->body);
    call_reply(request->call, HTTP_OK, CONTENT_METRICS);
}

static void get_healthz(const Request *request)
{
    strbuf_add(&request->call->body, "ok\n");
    call_reply(request->call, HTTP_OK, CONTENT_TEXT);
}

static void get_readyz(const Request *request)
{
    if (request->node->ready)
        get_healthz(request);
    else
        call_fail(request->call, HTTP_UNAVAILABLE, "not_ready",
                  "the first discovery has not ended; try again shortly");
}

static void get_health(const Request *request)
{
    const bool usable = node_status(request->node) <= STATUS_DEGRADED;
    reply_with(request, usable ? HTTP_OK : HTTP_UNAVAILABLE, document_health(request->node));
}

static void get_devices(const Request *request)
{
    json_t *devices = json_array();
    for (size_t i = 0; i < request->node->n_listed; i++)
        json_array_append_new(devices, document_device(request->node->devices[i], request->now));
    reply_with(request, HTTP_OK, json_pack("{s:o}", "devices", devices));
}

static void get_device(const Request *request)
{
    reply_with(request, HTTP_OK, document_device(request->device, request->now));
}

static void get_system(const Request *request)
{
    reply_with(request, HTTP_OK, document_system(request->node, request->backend->host));
}

static void reply_rows(Call *call, const char *key, const char *rows, const char *error)
{
    if (!rows) {
        call_fail(call, HTTP_UNAVAILABLE, "store_error", "cannot read the history: %s", error);
        return;
    }
    strbuf_printf(&call->body, "{\"%s\": [\n%s\n]}\n", key, rows);
    call_reply(call, HTTP_OK, CONTENT_JSON);
}

static void on_results(const char *rows, const char *error, void *call)
{
    reply_rows(call, "results", rows, error);
}

static void on_events(const char *rows, const char *error, void *call)
{
    reply_rows(call, "events", rows, error);
}

static void refuse_as_busy(Call *call)
{
    call_fail(call, HTTP_TOO_MANY_REQUESTS, "too_many_requests",
              "too many requests are waiting for the disk; try again shortly");
}

static void ask(const Request *request, Query *query, QueryDone done)
{
    Call *call = request->call;
    query->limit = DEFAULT_LIMIT;
    if (parameter_since(call, "since", request->now.wall_usec, &query->since_wall_usec) &&
        parameter_count(call, "limit", MAX_LIMIT, &query->limit) &&
        !request->backend->query(query, done, call, request->backend->context))
        refuse_as_busy(call);
}

static void get_history(const Request *request)
{
    Query query = {.kind = QUERY_RESULTS, .probe = N_PROBES};
    TEXT_COPY(query.device, request->device->id);
    const char *probe = json_string_value(json_object_get(request->call->parameters, "probe"));
    if (probe && !probe_from_name(probe, &query.probe)) {
        AUTO_FREE char *names = probe_names();
        call_fail(request->call, HTTP_BAD_REQUEST, "bad_parameter",
                  "there is no probe \"%.64s\"; choose from %s", probe, names);
        return;
    }
    ask(request, &query, on_results);
}

static void get_events(const Request *request)
{
    ask(request, &(Query){.kind = QUERY_EVENTS, .probe = N_PROBES}, on_events);
}

static void on_command_done(const json_t *answer, void *call)
{
    call_reply_json(call, HTTP_OK, answer);
}

static void run_command(const Request *request, CommandKind kind)
{
    Call *call = request->call;
    Command command = {.kind = kind};
    TEXT_COPY(command.device, request->device ? request->device->id : "");
    TEXT_COPY(command.caller, call->caller);
    if (!parameter_text(call, "reason", command.reason, sizeof command.reason) ||
        !parameter_bool(call, "baseline", &command.relearn_baseline))
        return;

    switch (request->backend->command(&command, on_command_done, call, request->backend->context)) {
    case COMMAND_APPLIED:
        break;
    case COMMAND_NO_DEVICE:
        call_fail(call, HTTP_NOT_FOUND, "no_such_device", "%s has been forgotten", command.device);
        break;
    case COMMAND_STILL_PRESENT:
        call_fail(call, HTTP_CONFLICT, "device_present",
                  "%s is not known to be gone; clear it instead, or name it in devices.exclude",
                  command.device);
        break;
    case COMMAND_TOO_MANY:
        refuse_as_busy(call);
        break;
    }
}

static void clear_device(const Request *request)
{
    run_command(request, COMMAND_CLEAR_DEVICE);
}

static void clear_node(const Request *request)
{
    run_command(request, COMMAND_CLEAR_NODE);
}

static void forget_device(const Request *request)
{
    run_command(request, COMMAND_FORGET);
}

/* The first pattern that matches decides, so the longer ones come first. */
static const Route routes[] = {
    {"GET", "/", "", get_overview},
    {"GET", "/metrics", "", get_metrics},
    {"GET", "/healthz", "", get_healthz},
    {"GET", "/readyz", "", get_readyz},
    {"GET", "/v1/health", "", get_health},
    {"GET", "/v1/system", "", get_system},
    {"GET", "/v1/events", "since limit", get_events},
    {"POST", "/v1/clear", "reason", clear_node},
    {"GET", "/v1/devices", "", get_devices},
    {"GET", "/v1/devices/*/history", "probe since limit", get_history},
    {"POST", "/v1/devices/*/clear", "reason baseline", clear_device},
    {"GET", "/v1/devices/*", "", get_device},
    {"DELETE", "/v1/devices/*", "reason", forget_device},
};

/* On a match with a *, also returns the selector, which the caller frees. */
static bool path_matches(const char *pattern, const char *path, char **ret_selector)
{
    const char *star = strchr(pattern, '*');
    if (!star)
        return text_equal(pattern, path);
    const size_t head = (size_t)(star - pattern), tail = strlen(star + 1), length = strlen(path);
    if (length < head + tail || strncmp(pattern, path, head) != 0 ||
        !text_ends_with(path, star + 1))
        return false;
    *ret_selector = xasprintf("%.*s", (int)(length - head - tail), path + head);
    return true;
}

static const Route *find_route(Call *call, char **ret_selector)
{
    const Route *route = routes, *const end = routes + ARRAY_SIZE(routes);
    while (route < end && !path_matches(route->pattern, call->path, ret_selector))
        route++;
    if (route == end) {
        call_fail(call, HTTP_NOT_FOUND, "no_such_route",
                  "there is no %.100s; try /, /v1/health, /v1/devices or /metrics", call->path);
        return NULL;
    }

    const char *method = text_equal(call->method, "HEAD") ? "GET" : call->method;
    for (const char *pattern = route->pattern; route < end && text_equal(route->pattern, pattern);
         route++) {
        if (text_equal(route->method, method))
            return route;
        TEXT_FORMAT(call->allow, "%s%s%s", call->allow, *call->allow ? ", " : "", route->method);
    }
    call_fail(call, HTTP_METHOD_NOT_ALLOWED, "method_not_allowed", "%.100s takes %s, not %.20s",
              call->path, call->allow, call->method);
    return NULL;
}

static bool check_access(Call *call, const Route *route)
{
    if (text_equal(route->method, "GET") || call->access == ACCESS_CONTROL)
        return true;
    if (call->access == ACCESS_TOKEN_NEEDED)
        return call_fail(call, HTTP_UNAUTHORIZED, "unauthorized",
                         "this needs control access; use the control socket, or send "
                         "\"Authorization: Bearer\" with the token from daemon.token_file");
    return call_fail(call, HTTP_FORBIDDEN, "forbidden",
                     "this needs control access; use the control socket, or set daemon.token_file");
}

static bool select_device(Request *request, const char *text)
{
    TextList selectors = {0};
    Error error;
    const bool parsed = selectors_parse(text, &selectors, &error);
    size_t matches = 0;
    for (size_t i = 0; parsed && i < request->node->n_listed; i++)
        if (selectors_match(&selectors, request->node->devices[i])) {
            request->device = request->node->devices[i];
            matches++;
        }
    text_list_clear(&selectors);

    if (!parsed)
        return call_fail(request->call, HTTP_BAD_REQUEST, "bad_selector", "%s", error.text);
    if (matches == 0)
        return call_fail(request->call, HTTP_NOT_FOUND, "no_such_device",
                         "no device matches \"%.100s\"; /v1/devices lists them", text);
    return matches == 1 ||
           call_fail(request->call, HTTP_CONFLICT, "ambiguous_selector",
                     "%zu devices match \"%.100s\"; use an id from /v1/devices", matches, text);
}

void routes_dispatch(const Backend *backend, Call *call)
{
    Request request = {backend, call, backend->view(backend->context), NULL, clock_now()};
    AUTO_FREE char *selector = NULL;
    const Route *route = find_route(call, &selector);
    if (route && check_access(call, route) && parameters_check_names(call, route->parameters) &&
        (!selector || select_device(&request, selector)))
        route->handle(&request);
}
