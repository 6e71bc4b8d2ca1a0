#include "api/route/request.h"

#include "api/http/parameters.h"
#include "core/state/selector.h"

void request_reply(const Request *request, HttpStatus status, json_t *json)
{
    call_reply_json(request->call, status, json);
    json_decref(json);
}

bool request_check_room(const Request *request, WaitKind kind)
{
    const PendingRequests *pending = &request->context->pending;
    return pending_has_room(pending, kind) ||
           call_fail(request->call, HTTP_TOO_MANY_REQUESTS, "too_many_requests",
                     "%zu requests are already waiting for %s; try again shortly",
                     pending->counts[kind],
                     kind == WAIT_FOR_PROBES ? "probes" : "the disk or a worker");
}

void *request_wait(const Request *request, const Waiter *waiter, size_t size)
{
    Waiter *copy = xmemdup(waiter, 1, size);
    copy->call = request->call;
    pending_add(&request->context->pending, copy);
    request->context->poke(request->context->poke_context);
    return copy;
}

void request_acknowledge(const Request *request, json_t *answer)
{
    const Waiter waiter = {
        .kind = WAIT_FOR_ACTION, .status = HTTP_OK, .answer = answer, .is_action = true};
    request_wait(request, &waiter, sizeof waiter);
}

bool request_parse_selectors(const Request *request, const char *text, TextList *out)
{
    Error error;
    return selectors_parse(text, out, &error) ||
           call_fail(request->call, HTTP_BAD_REQUEST, "bad_selector", "%s", error.text);
}

bool request_refuse_unmatched(const Request *request, const char *selector)
{
    return call_fail(request->call, HTTP_NOT_FOUND, "no_such_device",
                     "no device matches \"%.100s\"; gpuwatchctl devices and /v1/devices list them",
                     selector);
}

bool request_find_device(Request *request)
{
    const bool only_reads =
        text_equal(request->call->method, "GET") || text_equal(request->call->method, "HEAD");
    request->device = only_reads ? node_find_unlisted(request->node, request->operand) : NULL;
    if (request->device)
        return true;
    AUTO_TEXT_LIST TextList selectors = {0};
    if (!request_parse_selectors(request, request->operand, &selectors))
        return false;
    size_t matches = 0;
    for (size_t i = 0; i < request->node->n_listed; i++)
        if (selectors_match(&selectors, request->node->devices[i])) {
            request->device = request->node->devices[i];
            matches++;
        }
    if (matches == 0)
        return request_refuse_unmatched(request, request->operand);
    return matches == 1 || call_fail(request->call, HTTP_CONFLICT, "ambiguous_selector",
                                     "%zu devices match \"%.100s\"; use an id or an index", matches,
                                     request->operand);
}

bool request_selectors(const Request *request, TextList *out)
{
    const char *text = parameter_get(request->call, "devices");
    return !text || request_parse_selectors(request, text, out);
}

bool request_job_notes(const Request *request, JobNotes *out)
{
    bool is_recorded = true;
    const bool ok = parameter_text(request->call, "user", out->user, sizeof out->user) &&
                    parameter_bool(request->call, "late", &out->is_late) &&
                    parameter_bool(request->call, "record", &is_recorded);
    out->is_no_job = !is_recorded;
    return ok;
}

bool request_check_ready(const Request *request)
{
    return request->node->ready ||
           call_fail(request->call, HTTP_UNAVAILABLE, "not_ready",
                     "the first discovery has not ended; try again shortly");
}

bool request_check_selectors(const Request *request, const TextList *selectors)
{
    const char *unmatched = selectors_find_unmatched(selectors, request->context->live);
    return !unmatched ||
           (request_check_ready(request) && request_refuse_unmatched(request, unmatched));
}

bool request_devices(const Request *request, DeviceSet *ret)
{
    const Node *node = request->context->live;
    AUTO_TEXT_LIST TextList selectors = {0};
    if (!request_selectors(request, &selectors) || !request_check_selectors(request, &selectors))
        return false;
    *ret = (DeviceSet){.whole_node = selectors.count == 0};
    for (size_t i = 0; i < selectors.count; i++)
        ret->whole_node |= selector_is_all(selectors.items[i]);
    for (size_t i = 0; !ret->whole_node && i < node->n_listed; i++)
        if (selectors_match(&selectors, node->devices[i]))
            text_list_add(&ret->ids, node->devices[i]->base.id);
    return true;
}
