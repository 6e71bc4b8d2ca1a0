/* Pre-flight. It reads the live node: a fault that is still on its way to the disk is a fault. */
#include "core/admission/preflight.h"

#include "api/http/parameters.h"
#include "api/render/documents.h"
#include "api/route/handlers.h"
#include "core/schedule/hold.h"
#include "model/capability.h"

#include <math.h>

typedef struct PreflightWaiter {
    Waiter waiter;
    uint64_t probe_deadline_usec; /* when the wait for probes ends */
    uint64_t ttl_usec;
    JobNotes job;
    bool holding;      /* it has taken its hold, and the devices' workers may still be leaving */
    bool hold_was_new; /* so that it is ours to undo */
} PreflightWaiter;

static json_t *candidate_to_json(const Candidate *candidate, Instant now)
{
    const Device *device = candidate->device;
    const uint64_t passed_usec = device->base.probes[PROBE_CORRECTNESS].last_pass.boot_usec;
    json_t *json = json_object();
    json_put_text(json, "id", device->base.id);
    json_put_bool(json, "ok", candidate->fit == FIT_OK);
    json_put_text(json, "code", candidate->code);
    json_put_text(json, "status", status_names[device_status(device)]);
    json_put_real(json, "age_seconds",
                  passed_usec ? usec_to_seconds(now.boot_usec - passed_usec) : NAN);
    json_put(json, "reasons", document_reasons_less_drill(&device->base, now));
    return json;
}

static void set_answer(Waiter *waiter, Node *node, const Admission *admission, Instant now)
{
    if (admission->decision != DECISION_GO && *waiter->preflight.hold &&
        !call_is_abandoned(waiter->call))
        hold_note_refusal(node, waiter->preflight.hold);
    json_t *json = json_object(), *devices = json_array();
    for (size_t i = 0; i < admission->n_candidates; i++)
        json_array_append_new(devices, candidate_to_json(&admission->candidates[i], now));
    json_put_bool(json, "ok", admission->decision == DECISION_GO);
    document_put_admission(json, admission);
    json_put(json, "selected", json_from_texts(&admission->selected.ids));
    AUTO_FREE char *visible = admission_list_for_runtime(admission);
    json_put_text(json, "visible_devices", visible);
    json_put(json, "devices", devices);
    waiter->answer = json;
    waiter->status = admission->decision == DECISION_GO ? HTTP_OK : HTTP_UNAVAILABLE;
}

static void undo_hold(PreflightWaiter *own, Node *node, Instant now)
{
    const HoldOrder order = {.name = own->waiter.preflight.hold,
                             .caller = own->waiter.call->caller};
    if (own->holding && own->hold_was_new) {
        TextList released = hold_release(node, &order, now);
        text_list_clear(&released);
    }
    own->holding = false;
    own->waiter.deadline_usec = own->probe_deadline_usec;
}

/* Returns false while a worker has yet to leave. If it never will, the go is withheld. */
static bool take_hold(PreflightWaiter *own, Node *node, Admission *admission, Instant now)
{
    Waiter *waiter = &own->waiter;
    const HoldOrder order = {
        waiter->preflight.hold, &admission->selected,         own->ttl_usec, NULL,
        waiter->call->caller,   waiter->preflight.asked_usec, own->job};
    if (!own->holding) {
        own->hold_was_new = !hold_find(node, order.name);
        waiter->deadline_usec = now.boot_usec + CLEARANCE_PATIENCE_USEC;
    }
    const Hold *hold = hold_take(node, &order, now);
    own->holding = hold != NULL;
    if (!hold) {
        admission_withhold(admission, "too_many_holds", "release some");
        return true;
    }
    const Clearance clearance = hold_clearance(node, &admission->selected, false);
    if (clearance == CLEARANCE_PENDING && now.boot_usec < waiter->deadline_usec)
        return false;
    if (clearance != CLEARANCE_DONE) {
        undo_hold(own, node, now);
        admission_withhold(admission, "worker_stuck", "a probe cannot be stopped");
    } else
        hold_confirm(node, &order, now);
    return true;
}

static bool holds_exactly_the_selected(const PreflightWaiter *own, const Node *node,
                                       const Admission *admission)
{
    const Hold *hold = hold_find(node, own->waiter.preflight.hold);
    return hold && device_set_equal(&hold->devices, &admission->selected);
}

/* Every call judges anew, since a probe that is being stopped may yet report a mismatch. */
static bool decide(Waiter *waiter, Node *node, Instant now)
{
    PreflightWaiter *own = (PreflightWaiter *)waiter;
    AUTO_ADMISSION Admission admission = preflight_judge(node, &waiter->preflight, now);
    /* Nobody would release a hold that was taken for a client that has gone. */
    const bool is_abandoned = call_is_abandoned(waiter->call);
    if (is_abandoned)
        admission_withhold(&admission, "abandoned", "the client has closed its connection");
    if (admission.decision != DECISION_GO ||
        (own->holding && own->hold_was_new && !holds_exactly_the_selected(own, node, &admission)))
        undo_hold(own, node, now);
    if (!is_abandoned && !own->holding &&
        preflight_pursue(node, &waiter->preflight, &admission, now) &&
        now.boot_usec < own->probe_deadline_usec)
        return false;
    if (admission.decision == DECISION_GO && *waiter->preflight.hold &&
        !take_hold(own, node, &admission, now))
        return false;

    set_answer(waiter, node, &admission, now);
    waiter->is_action = own->holding;
    if (own->holding)
        json_put(waiter->answer, "hold",
                 document_hold(node, hold_find(node, waiter->preflight.hold), now));
    return true;
}

static bool parse_capabilities(Call *call, uint32_t *out)
{
    const char *text = parameter_get(call, "require");
    AUTO_TEXT_LIST TextList names = {0};
    if (text)
        text_list_split(&names, text, ",");
    for (size_t i = 0; i < names.count; i++) {
        size_t capability;
        if (!parameter_match(call, "require", names.items[i], capability_names, N_CAPABILITIES,
                             &capability))
            return false;
        *out |= 1U << capability;
    }
    return true;
}

static bool parse_choice_of_devices(const Request *request, Preflight *preflight)
{
    Call *call = request->call;
    size_t preference = PREFER_SPEED;
    preflight->insists = parameter_get(call, "prefer") != NULL;
    if (!request_selectors(request, &preflight->selectors) ||
        !parameter_count(call, "count", PREFLIGHT_MAX_COUNT, &preflight->count) ||
        !parameter_choice(call, "prefer", preference_names, N_PREFERENCES, &preference))
        return false;
    preflight->preference = (Preference)preference;
    return !preflight->insists || preflight->count ||
           BAD_PARAMETER(call, "prefer goes with count; say how many devices to pick");
}

static bool parse_hold(const Request *request, PreflightWaiter *own)
{
    Call *call = request->call;
    const char *name = parameter_get(call, "hold");
    for (const char *const *other = TEXTS("ttl", "user"); !name && *other; other++)
        if (parameter_get(call, *other))
            return BAD_PARAMETER(call, "%s goes with hold; name one", *other);
    if (!name)
        return true;
    TEXT_COPY(own->waiter.preflight.hold, name);
    return parameter_check_hold_name(call, name) && request_job_notes(request, &own->job) &&
           parameter_ttl(call, MAX_DURATION_USEC, &own->ttl_usec);
}

/* A request that takes a hold is a job about to start, so by default it waits for the check. */
static bool parse_after_job(Call *call, AfterJobRule *out)
{
    bool is_required = false;
    if (!parameter_bool(call, "after_last_job", &is_required))
        return false;
    const bool is_default = !parameter_get(call, "after_last_job") && parameter_get(call, "hold");
    *out = is_required ? AFTER_JOB_REQUIRE : is_default ? AFTER_JOB_IF_PENDING : AFTER_JOB_IGNORE;
    return true;
}

static bool parse(const Request *request, PreflightWaiter *own)
{
    static const char *const formats[] = {"json", "text"};
    Call *call = request->call;
    const Node *node = request->context->live;
    Preflight *preflight = &own->waiter.preflight;
    preflight->max_age_usec = node->policy->max_age_usec;
    preflight->asked_usec = request->now.boot_usec;
    uint64_t wait_usec = PREFLIGHT_WAIT_USEC;
    size_t format = 0;
    const bool ok =
        parse_choice_of_devices(request, preflight) &&
        parameter_duration(call, "max_age", MAX_DURATION_USEC, &preflight->max_age_usec) &&
        parse_after_job(call, &preflight->after_job) &&
        parse_capabilities(call, &preflight->capabilities) &&
        parameter_size(call, "min_memory", &preflight->min_memory_bytes) &&
        parameter_size(call, "min_free_memory", &preflight->min_free_bytes) &&
        parameter_number(call, "min_gflops", &preflight->min_gflops) &&
        parameter_bool(call, "strict", &preflight->strict) &&
        parameter_choice(call, "format", formats, ARRAY_SIZE(formats), &format) &&
        parameter_duration(call, "wait", MAX_WAIT_USEC, &wait_usec) && parse_hold(request, own) &&
        (!node->ready || request_check_selectors(request, &preflight->selectors));
    own->waiter.as_text = format == 1;
    own->waiter.deadline_usec = own->probe_deadline_usec = request->now.boot_usec + wait_usec;
    return ok;
}

/* Only a POST may probe and take a hold. */
void serve_preflight(const Request *request)
{
    PreflightWaiter own = {.waiter = {.call = request->call, .decide = decide}};
    Waiter *waiter = &own.waiter;
    if (parse(request, &own)) {
        AUTO_ADMISSION Admission admission =
            preflight_judge(request->context->live, &waiter->preflight, request->now);
        const bool is_go = admission.decision == DECISION_GO;
        waiter->kind = is_go ? WAIT_FOR_ACTION : WAIT_FOR_PROBES;
        if (!text_equal(request->call->method, "POST") || admission.decision == DECISION_NO_GO ||
            (is_go && !*waiter->preflight.hold)) {
            set_answer(waiter, request->context->live, &admission, request->now);
            waiter_reply(waiter, true);
        } else if (request_check_room(request, waiter->kind)) {
            request_wait(request, waiter, sizeof own);
            return;
        }
    }
    waiter_clear(waiter);
}
