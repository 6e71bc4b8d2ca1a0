/* Routes that ask the store. */
#include "api/http/parameters.h"
#include "api/render/documents.h"
#include "api/render/ports.h"
#include "api/render/redact.h"
#include "api/route/handlers.h"
#include "base/clock.h"
#include "core/state/selector.h"

#include <string.h>

#define DEFAULT_LIMIT 100
#define MAX_LIMIT 1000

/* The rows stay text: parsing a thousand of them here would hold up the event loop. */
static void on_answer(const char *members, const char *error, void *context)
{
    Call *call = context;
    if (members)
        call_reply_text(call, HTTP_OK, CONTENT_JSON, "{%s}\n", members);
    else
        call_fail(call, HTTP_UNAVAILABLE, "store_error", "cannot read the history: %s", error);
}

/* Times are shown to the millisecond, so `until` takes in the whole of its last one. */
static bool parse_span(const Request *request, Query *query)
{
    Call *call = request->call;
    uint64_t until_usec = USEC_NEVER;
    if (!parameter_since(call, "since", request->now.wall_usec, &query->since_wall_usec) ||
        !parameter_since(call, "until", request->now.wall_usec, &until_usec))
        return false;
    query->until_wall_usec = until_usec == USEC_NEVER ? USEC_NEVER : until_usec + USEC_PER_MSEC - 1;
    return query->since_wall_usec <= until_usec ||
           BAD_PARAMETER(call, "until (%s) is before since (%s); swap them",
                         format_time(until_usec).text, format_time(query->since_wall_usec).text);
}

/* Returns whether `done` will be called. */
static bool ask(const Request *request, Query *query, QueryDone done, void *context)
{
    Call *call = request->call;
    query->limit = DEFAULT_LIMIT;
    query->has_control = call->access == ACCESS_CONTROL;
    if (!query->has_control)
        query->edit_row = redact_json;
    return parse_span(request, query) && parameter_count(call, "limit", MAX_LIMIT, &query->limit) &&
           (request->context->query(request->context->store, query, done, context) ||
            call_fail(call, HTTP_TOO_MANY_REQUESTS, "too_many_requests",
                      "too many requests are waiting for the disk; try again shortly"));
}

static void add_once(TextList *ids, const char *id)
{
    if (!text_list_contains(ids, id))
        text_list_add(ids, id);
}

/* A MIG instance's Xids are its card's, so either brings in the other. A job is stored under both,
 * so a card alone finds those of all its instances, past ones too. */
static bool add_selected(const Request *request, const char *item, Query *query)
{
    TextList *ids = &query->devices;
    const bool is_for_jobs = query->kind == QUERY_JOBS;
    const Node *node = request->node;
    AUTO_TEXT_LIST TextList selectors = {0};
    if (!request_parse_selectors(request, item, &selectors) ||
        !request_check_selectors(request, &selectors))
        return false;
    for (size_t i = 0; i < node->n_listed; i++) {
        const Device *device = node->devices[i], *card = node_find_card(node, device);
        if (!selectors_name(node, &selectors, device))
            continue;
        if (!is_for_jobs || !card || !selectors_name(node, &selectors, card))
            add_once(ids, device->base.id);
        if (card && !is_for_jobs)
            add_once(ids, card->base.id);
    }
    return ids->count || request_refuse_unmatched(request, item); /* it has yet to be published */
}

/* Beyond the selectors, these take a retired card's id, and events `node` and a port's. */
static bool parse_devices(const Request *request, Query *query)
{
    const char *text = parameter_get(request->call, "devices");
    AUTO_TEXT_LIST TextList items = {0};
    if (text)
        text_list_split(&items, text, ",");
    bool has_all = false;
    for (size_t i = 0; i < items.count; i++) {
        const char *item = items.items[i];
        const Device *retired = node_find_unlisted(request->node, item);
        if (selector_is_all(item))
            has_all = true;
        else if (retired)
            add_once(&query->devices, retired->base.id);
        else if (query->kind == QUERY_EVENTS && text_equal(item, NODE_ID))
            add_once(&query->devices, "");
        else if (query->kind == QUERY_EVENTS && ports_find(&request->node->ports, item))
            add_once(&query->devices, item);
        else if (!add_selected(request, item, query))
            return false;
    }
    if (has_all)
        text_list_clear(&query->devices);
    return true;
}

void get_history(const Request *request)
{
    Query query = {.kind = QUERY_RESULTS};
    const char *probe = parameter_get(request->call, "probe");
    ProbeId kind = PROBE_CORRECTNESS;
    Error error;
    if (probe && !probe_parse(&request->node->policy->commands, probe, &kind, &error)) {
        BAD_PARAMETER(request->call, "%s", error.text);
        return;
    }
    TEXT_COPY(query.probe, probe ? node_probe_name(request->node, kind) : "");
    text_list_add(&query.devices, request->device ? request->device->base.id : NODE_ID);
    ask(request, &query, on_answer, request->call);
    text_list_clear(&query.devices);
}

void get_events(const Request *request)
{
    Query query = {.kind = QUERY_EVENTS};
    query.has_after = parameter_get(request->call, "after") != NULL;
    if (parameter_u64(request->call, "after", &query.after_id) && parse_devices(request, &query))
        ask(request, &query, on_answer, request->call);
    text_list_clear(&query.devices);
}

void get_jobs(const Request *request)
{
    Call *call = request->call;
    Query query = {.kind = QUERY_JOBS};
    size_t verdict = N_JOB_VERDICTS;
    const bool ok =
        parameter_choice(call, "verdict", job_verdict_names, N_JOB_VERDICTS, &verdict) &&
        parameter_u64(call, "before", &query.before_id) &&
        parameter_text(call, "name", query.job_name, sizeof query.job_name) &&
        (*query.job_name || !parameter_get(call, "name") ||
         BAD_PARAMETER(call, "name is empty; give a job's name, or leave it out")) &&
        parse_devices(request, &query);
    query.verdict = verdict < N_JOB_VERDICTS ? job_verdict_names[verdict] : NULL;
    if (ok)
        ask(request, &query, on_answer, call);
    text_list_clear(&query.devices);
}

typedef struct ReportRequest {
    Request request;
    TextList devices; /* none for all that are listed */
} ReportRequest;

static json_t *document_report(const RouteContext *context, const TextList *ids)
{
    const Node *node = context->view;
    const Instant now = clock_now();
    json_t *json = document_health(node, now), *devices = json_array();
    for (size_t i = 0; i < node->n_known; i++)
        if (ids->count ? text_list_contains(ids, node->devices[i]->base.id) : i < node->n_listed)
            json_array_append_new(devices, document_device_with_jobs(node, node->devices[i], now));
    json_put_text(json, "generated_at", format_time(now.wall_usec).text);
    json_put_bool(json, "ready", node->ready);
    json_put(json, "devices", devices);
    json_put(json, "ports", document_ports(node, now));
    json_put(json, "probes", document_node_probes(node, now));
    json_put(json, "system", document_system(node, context->host));
    return json;
}

/* It is written to be sent to a vendor, so users' and programs' names are hidden whoever asks for
 * it. A node whose disk has failed is just the kind that needs one. */
static void on_report_history(const char *members, const char *error, void *context)
{
    AUTO_FREE ReportRequest *asked = context;
    AUTO_JSON json_t *shared = document_report(asked->request.context, &asked->devices);
    text_list_clear(&asked->devices);
    json_put_text(shared, "events_error", members ? "" : error);
    AUTO_JSON json_t *report = json_deep_copy(shared);
    redact_json(report);
    AUTO_FREE char *text = json_dumps(report, JSON_INDENT(2) | JSON_DIGITS);
    text[strlen(text) - strlen("\n}")] = '\0';
    call_reply_text(
        asked->request.call, HTTP_OK, CONTENT_JSON, "%s,\n  %s}\n", text,
        members ? members : "\"events\": null, \"has_more_events\": false, \"suspect_jobs\": null");
}

void get_report(const Request *request)
{
    Query query = {.kind = QUERY_REPORT, .edit_row = redact_json};
    const bool ok = parse_devices(request, &query);
    ReportRequest *asked = xmemdup(&(ReportRequest){*request, query.devices}, 1, sizeof *asked);
    if (ok && ask(request, &query, on_report_history, asked))
        return;
    text_list_clear(&asked->devices);
    free(asked);
}
