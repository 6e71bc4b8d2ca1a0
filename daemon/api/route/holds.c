/* Holds and pauses. */
#include "api/http/parameters.h"
#include "api/render/documents.h"
#include "api/route/handlers.h"
#include "api/route/release_wait.h"
#include "core/schedule/hold.h"

#define PAUSE_PATH "/v1/pause"

void get_holds(const Request *request)
{
    const Node *node = request->node;
    const bool wants_pauses = text_equal(request->call->path, PAUSE_PATH);
    json_t *all = json_array();
    for (size_t i = 0; i < node->n_holds; i++)
        if (hold_is_pause(&node->holds[i]) == wants_pauses)
            json_array_append_new(all, document_hold(node, &node->holds[i], request->now));
    request_reply(request, HTTP_OK, json_pack("{s:o}", wants_pauses ? "pauses" : "holds", all));
}

static bool decide(Waiter *waiter, Node *node, Instant now)
{
    const Clearance clearance =
        hold_clearance(node, &waiter->devices, text_equal(waiter->call->path, PAUSE_PATH));
    if (clearance == CLEARANCE_PENDING && now.boot_usec < waiter->deadline_usec)
        return false;
    waiter->is_action = clearance == CLEARANCE_DONE;
    waiter->status = waiter->is_action ? HTTP_OK : HTTP_UNAVAILABLE;
    if (!waiter->is_action) {
        json_decref(waiter->answer);
        waiter->answer = call_error("worker_stuck", "it is in force, but a worker is stuck in the "
                                                    "driver and still has the device open");
    }
    return true;
}

static bool check_exists(const Request *request)
{
    return hold_find(request->context->live, request->operand) ||
           call_fail(request->call, HTTP_NOT_FOUND, "no_such_hold",
                     "there is no hold \"%s\"; it may have expired", request->operand);
}

static void take(const Request *request, const HoldOrder *order)
{
    Node *node = request->context->live;
    bool only_renews = false;
    if (!parameter_bool(request->call, "renew", &only_renews) ||
        (only_renews && !check_exists(request)))
        return;
    const Hold *hold = hold_take(node, order, request->now);
    if (!hold) {
        call_fail(request->call, HTTP_TOO_MANY_REQUESTS, "too_many_holds",
                  "there are already %d holds; release some", MAX_HOLDS);
        return;
    }
    const Waiter waiter = {
        .kind = WAIT_FOR_ACTION,
        .decide = decide,
        .deadline_usec = request->now.boot_usec + CLEARANCE_PATIENCE_USEC,
        .devices = device_set_copy(&hold->devices),
        .answer = document_hold(node, hold, request->now),
    };
    request_wait(request, &waiter, sizeof waiter);
}

/* The faults that a pause did not end: of the resumed devices, and the node's own. */
static json_t *list_standing(const Node *node, const TextList *resumed)
{
    json_t *all = json_array();
    for (size_t i = 0; i <= node->n_listed; i++) {
        const Component *owner = node_component(node, i);
        if (owner != node->self && !text_list_contains(resumed, owner->id))
            continue;
        EACH_REASON (reason, owner) {
            const ReasonInfo *info = &reason_table[reason.code];
            const Action action = reason_action(reason.code, owner != node->self);
            if (info->standing && !reason.awaits_pass)
                json_array_append_new(all, json_pack("{s:s, s:s, s:s, s:s}", "device", owner->id,
                                                     "code", info->code, "message", reason.message,
                                                     "action", action_names[action]));
        }
    }
    return all;
}

static void release(const Request *request, const HoldOrder *order)
{
    Node *node = request->context->live;
    ReleaseWait wait;
    if (!release_wait_parse(request->call, &wait) || (request->operand && !check_exists(request)))
        return;
    AUTO_TEXT_LIST TextList ids = hold_release(node, order, request->now);
    json_t *answer =
        json_pack("{s:o}", request->operand ? "released" : "resumed", json_from_texts(&ids));
    if (!request->operand)
        json_put(answer, "standing", list_standing(node, &ids));
    if (wait.is_wanted)
        release_wait_begin(request, &wait, &ids, answer);
    else
        request_acknowledge(request, answer);
}

void take_or_release_hold(const Request *request)
{
    Call *call = request->call;
    AUTO_DEVICE_SET DeviceSet devices = {0};
    char reason[OPERATOR_REASON_MAX + 1] = "";
    HoldOrder order = {
        .name = request->operand ? request->operand : "",
        .devices = parameter_get(call, "devices") ? &devices : NULL,
        .reason = reason,
        .caller = call->caller,
    };
    if ((!request->operand || parameter_check_hold_name(call, request->operand)) &&
        parameter_ttl(call, MAX_DURATION_USEC, &order.ttl_usec) &&
        parameter_text(call, "reason", reason, sizeof reason) &&
        request_job_notes(request, &order.job) && request_devices(request, &devices) &&
        request_check_room(request, WAIT_FOR_ACTION))
        (text_equal(call->method, "DELETE") ? release : take)(request, &order);
}
