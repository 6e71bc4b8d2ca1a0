/* Routes that ask the store. */
#include "api/http/parameters.h"
#include "api/render/documents.h"
#include "api/render/ports.h"
#include "api/render/redact.h"
#include "api/route/handlers.h"
#include "base/clock.h"

#include <string.h>

#define DEFAULT_LIMIT 100
#define MAX_LIMIT 1000

/* The rows stay text: parsing a thousand of them here would hold up the event loop. */
static void on_rows(const char *rows, const char *error, void *context)
{
    Call *call = context;
    if (rows)
        call_reply_text(call, HTTP_OK, CONTENT_JSON, "{\"%s\": [\n%s\n]}\n",
                        text_ends_with(call->path, "/history") ? "results" : "events", rows);
    else
        call_fail(call, HTTP_UNAVAILABLE, "store_error", "cannot read the history: %s", error);
}

/* Returns whether `done` will be called. */
static bool ask(const Request *request, Query *query, QueryDone done, void *context)
{
    Call *call = request->call;
    query->limit = DEFAULT_LIMIT;
    query->has_control = call->access == ACCESS_CONTROL;
    if (!query->has_control)
        query->edit_row = redact_json;
    return parameter_since(call, "since", request->now.wall_usec, &query->since_wall_usec) &&
           parameter_count(call, "limit", MAX_LIMIT, &query->limit) &&
           (request->context->query(request->context->store, query, done, context) ||
            call_fail(call, HTTP_TOO_MANY_REQUESTS, "too_many_requests",
                      "too many requests are waiting for the disk; try again shortly"));
}

void get_history(const Request *request)
{
    Query query = {.kind = QUERY_RESULTS};
    TEXT_COPY(query.device, request->device ? request->device->base.id : NODE_ID);
    const char *probe = parameter_get(request->call, "probe");
    ProbeId kind = PROBE_CORRECTNESS;
    Error error;
    if (probe && !probe_parse(&request->node->policy->commands, probe, &kind, &error)) {
        BAD_PARAMETER(request->call, "%s", error.text);
        return;
    }
    TEXT_COPY(query.probe, probe ? node_probe_name(request->node, kind) : "");
    ask(request, &query, on_rows, request->call);
}

void get_events(const Request *request)
{
    Query query = {.kind = QUERY_EVENTS};
    query.has_after = parameter_get(request->call, "after") != NULL;
    if (parameter_u64(request->call, "after", &query.after_id))
        ask(request, &query, on_rows, request->call);
}

/* It is written to be sent to a vendor, so programs' names are hidden whoever asks for it. */
static void on_report_events(const char *rows, const char *error, void *context)
{
    AUTO_FREE Request *request = context;
    const Node *node = request->context->view;
    const Instant now = clock_now();
    AUTO_JSON json_t *shared = document_health(node, now);
    json_put_text(shared, "generated_at", format_time(now.wall_usec).text);
    json_put_bool(shared, "ready", node->ready);
    json_put(shared, "devices", document_devices(node, now));
    json_put(shared, "ports", document_ports(node, now));
    json_put(shared, "probes", document_node_probes(node, now));
    json_put(shared, "system", document_system(node, request->context->host));
    json_put_text(shared, "events_error", rows ? "" : error);
    AUTO_JSON json_t *report = json_deep_copy(shared);
    redact_json(report);
    AUTO_FREE char *text = json_dumps(report, JSON_INDENT(2) | JSON_DIGITS);
    text[strlen(text) - strlen("\n}")] = '\0';
    if (rows)
        call_reply_text(request->call, HTTP_OK, CONTENT_JSON, "%s,\n  \"events\": [\n%s\n]}\n",
                        text, rows);
    else /* a node whose disk has failed is just the kind that needs a report */
        call_reply_text(request->call, HTTP_OK, CONTENT_JSON, "%s,\n  \"events\": null\n}\n", text);
}

void get_report(const Request *request)
{
    Query query = {.kind = QUERY_EVENTS, .skips_holds = true, .edit_row = redact_json};
    Request *copy = xmemdup(request, 1, sizeof *request);
    if (!ask(request, &query, on_report_events, copy))
        free(copy);
}
