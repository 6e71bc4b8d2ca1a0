#include "api/route/routes.h"

#include "api/http/parameters.h"
#include "api/route/handlers.h"
#include "base/clock.h"

#include <string.h>

typedef struct Route {
    const char *method;
    const char *pattern; /* a word in capitals stands for anything */
    const char *parameters;
    void (*handle)(const Request *request);
} Route;

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define PREFLIGHT \
    "devices count prefer max_age require min_memory min_free_memory min_gflops strict format"

/* The first pattern that matches decides, so the longer ones come first. */
static const Route routes[] = {
    {"GET", "/", "", get_overview},
    {"GET", "/page/FILE", "", get_page_file},
    {"GET", "/openapi.json", "", get_openapi},
    {"GET", "/metrics", "", get_metrics},
    {"GET", "/metrics/dcgm", "", get_dcgm_metrics},
    {"GET", "/healthz", "", get_healthz},
    {"GET", "/readyz", "", get_readyz},
    {"GET", "/v1/preflight", PREFLIGHT " after_last_job", serve_preflight},
    {"POST", "/v1/preflight", PREFLIGHT " after_last_job wait hold ttl user", serve_preflight},
    {"GET", "/v1/health", "", get_health},
    {"GET", "/v1/system", "", get_system},
    {"GET", "/v1/topology", "", get_topology},
    {"GET", "/v1/events", "since until devices limit after", get_events},
    {"GET", "/v1/jobs", "since until devices verdict name limit before", get_jobs},
    {"PUT", "/v1/pods/UID", "namespace name containers", put_pod},
    {"GET", "/v1/report", "since until devices limit", get_report},
    {"POST", "/v1/clear", "reason baseline", clear_or_forget},
    {"POST", "/v1/drill", "devices ttl reason", start_or_end_drill},
    {"DELETE", "/v1/drill", "devices reason", start_or_end_drill},
    {"GET", "/v1/devices", "facts", get_devices},
    {"GET", "/v1/devices/node/history", "probe since until limit", get_history},
    {"GET", "/v1/devices/SELECTOR/history", "probe since until limit", get_history},
    {"GET", "/v1/devices/SELECTOR/temperatures", "", get_temperatures},
    {"POST", "/v1/devices/SELECTOR/clear", "reason baseline", clear_or_forget},
    {"GET", "/v1/devices/SELECTOR", "", get_device},
    {"DELETE", "/v1/devices/SELECTOR", "reason", clear_or_forget},
    {"GET", "/v1/ports", "", get_ports},
    {"POST", "/v1/ports/PORT/clear", "reason baseline", clear_or_forget_port},
    {"DELETE", "/v1/ports/PORT", "reason", clear_or_forget_port},
    {"GET", "/v1/holds", "", get_holds},
    {"PUT", "/v1/holds/NAME", "devices ttl reason renew user late record", take_or_release_hold},
    {"DELETE", "/v1/holds/NAME", "devices reason wait upkeep", take_or_release_hold},
    {"GET", "/v1/pause", "", get_holds},
    {"PUT", "/v1/pause", "devices ttl reason", take_or_release_hold},
    {"DELETE", "/v1/pause", "devices reason", take_or_release_hold},
    {"PUT", "/v1/hook", "state message", put_hook},
    {"POST", "/v1/runs", "probes devices seed wait validate strict duration", post_run},
    {"GET", "/v1/runs/ID", "report", get_or_cancel_run},
    {"DELETE", "/v1/runs/ID", "", get_or_cancel_run},
};

/* On a match with a word in capitals, also returns what stood for it, which the caller frees. */
static bool path_matches(const char *pattern, const char *path, char **ret_operand)
{
    const size_t head = strcspn(pattern, CAPITALS), length = strlen(path);
    if (!pattern[head])
        return text_equal(pattern, path);
    const char *rest = pattern + head + strspn(pattern + head, CAPITALS);
    if (length < head + strlen(rest) || strncmp(pattern, path, head) != 0 ||
        !text_ends_with(path, rest))
        return false;
    *ret_operand = xasprintf("%.*s", (int)(length - head - strlen(rest)), path + head);
    return true;
}

static const Route *find_route(Call *call, char **ret_operand)
{
    const Route *route = routes, *const end = routes + ARRAY_SIZE(routes);
    while (route < end && !path_matches(route->pattern, call->path, ret_operand))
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

void routes_dispatch(Call *call, void *context)
{
    AUTO_FREE char *operand = NULL;
    const Route *route = find_route(call, &operand);
    Request request = {context, call, ((RouteContext *)context)->view, operand, NULL, clock_now()};
    if (route && check_access(call, route) && parameters_check_names(call, route->parameters) &&
        (!strstr(route->pattern, "SELECTOR") || request_find_device(&request)))
        route->handle(&request);
}
