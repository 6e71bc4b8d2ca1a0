#include "core/node_probe.h"

#include "base/strbuf.h"
#include "core/crew.h"
#include "core/speed.h"

static bool went_wrong(const Result *result)
{
    return result->outcome == OUTCOME_FAIL ||
           (result->outcome == OUTCOME_ERROR && result->blame != BLAME_SETUP);
}

/* Several probes share the one reason, so its message is made from all that still hold it. */
static void describe(const Node *node, Reason *reason, const Result *latest)
{
    const Device *self = node->self;
    AUTO_STRBUF StrBuf message = {0};
    for (ProbeKind probe = 0; probe < N_PROBES; probe++) {
        const Result *result = probe == self->job.probe ? latest : &self->probes[probe].last;
        if (reason_is_held(reason, probe))
            strbuf_printf(&message, "%s%s: %s", message.length ? "; " : "",
                          node_probe_name(node, probe),
                          went_wrong(result) ? result->message : "it failed; see its history");
    }
    TEXT_COPY(reason->message, strbuf_text(&message));
}

void node_probe_judge(Node *node, Result *result, Instant now)
{
    static const ReasonCode codes[] = {REASON_PROBE_FAILED, REASON_PROBE_CONDEMNED};
    Device *self = node->self;
    const ProbeKind probe = self->job.probe;
    if (result->outcome != OUTCOME_PASS && !went_wrong(result))
        return;
    for (size_t i = 0; i < ARRAY_SIZE(codes); i++) {
        Reason *reason = &self->reasons.of[codes[i]];
        if (went_wrong(result) && i == node->policy->probes[probe].condemns) {
            reason_hold(reasons_raise(&self->reasons, codes[i], now, "%s", result->message), probe);
            reason_set_evidence(reason, result->evidence);
        } else if (reason_is_held(reason, probe)) {
            reasons_let_go(&self->reasons, codes[i], probe);
            reason_set_evidence(reason, NULL);
        } else
            continue;
        describe(node, reason, result);
    }
    if (result->outcome == OUTCOME_PASS && probe_is_timed(probe))
        speed_record(node, self, result, now);
}

bool node_probe_judge_shared(const Node *node, Device *device, Result *result, Instant now)
{
    const ProbeKind probe = device->job.probe;
    const bool is_shared =
        device->n_peers && went_wrong(result) &&
        (result->outcome == OUTCOME_ERROR || json_get_bool(result->evidence, "shared"));
    if (probe != PROBE_TRANSFER)
        return false;
    if (result->outcome == OUTCOME_PASS &&
        json_array_size(json_object_get(result->values, "peers")))
        reasons_let_go(&device->reasons, REASON_PROBE_FAILED, probe);
    /* After an error in company it is tried alone, until that passes or condemns it. */
    if (device->n_peers || result->outcome == OUTCOME_PASS)
        device->goes_alone = result->outcome == OUTCOME_ERROR;
    if (!is_shared)
        return false;

    Reason *reason =
        reasons_raise(&device->reasons, REASON_PROBE_FAILED, now,
                      "%s: %s; another device, or the link between them, may be the cause",
                      node_probe_name(node, probe), result->message);
    reason_hold(reason, probe);
    reason_set_evidence(reason, result->evidence);
    return true;
}

void node_probe_note_skips(Node *node, Instant now)
{
    for (ProbeKind probe = 0; probe < N_PROBES; probe++) {
        ProbeState *state = &node->self->probes[probe];
        const char *obstacle = crew_obstacle(node, probe, NULL);
        if (state->has_result || !obstacle || !node_schedules(node, node->self, probe))
            continue;
        state->has_result = true;
        state->last = result_make(OUTCOME_SKIPPED, BLAME_SETUP, "%s", obstacle);
        state->last.finished = now;
    }
}
