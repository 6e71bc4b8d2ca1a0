#include "core/reasons.h"

Reason *reasons_raise(Reasons *reasons, ReasonCode code, Instant now, const char *format, ...)
{
    Reason *reason = &reasons->of[code];
    if (!reason->raised)
        reason->since_wall_usec = now.wall_usec;
    reason->raised = true;
    va_list args;
    va_start(args, format);
    text_vformat(reason->message, sizeof reason->message, format, args);
    va_end(args);
    return reason;
}

void reasons_drop(Reasons *reasons, ReasonCode code)
{
    Reason *reason = &reasons->of[code];
    reason->raised = false;
    reason->probes = 0;
    reason_set_evidence(reason, NULL);
}

bool reasons_have(const Reasons *reasons, ReasonCode code)
{
    return reasons->of[code].raised;
}

bool reasons_shows(const Reasons *reasons, ReasonCode code)
{
    return code == REASON_NOT_PROBED ? reasons_worst(reasons) == code : reasons_have(reasons, code);
}

void reason_add_probe(Reason *reason, ProbeKind probe)
{
    reason->probes |= 1U << probe;
}

bool reason_has_probe(const Reason *reason, ProbeKind probe)
{
    return reason->probes & (1U << probe);
}

void reason_set_evidence(Reason *reason, json_t *evidence)
{
    json_incref(evidence);
    json_decref(reason->evidence);
    reason->evidence = evidence;
}

void reasons_drop_probe(Reasons *reasons, ReasonCode code, ProbeKind probe)
{
    Reason *reason = &reasons->of[code];
    if (!reason_has_probe(reason, probe))
        return;
    reason->probes &= ~(1U << probe);
    if (!reason->probes)
        reasons_drop(reasons, code);
}

ReasonCode reasons_worst(const Reasons *reasons)
{
    ReasonCode code = 0;
    while (code < N_REASONS && !reasons_have(reasons, code))
        code++;
    return code;
}

Status reasons_status(const Reasons *reasons)
{
    const ReasonCode worst = reasons_worst(reasons);
    return worst == N_REASONS ? STATUS_HEALTHY : reason_table[worst].status;
}

void reasons_retain(const Reasons *reasons)
{
    for (ReasonCode code = 0; code < N_REASONS; code++)
        json_incref(reasons->of[code].evidence);
}

void reasons_release(const Reasons *reasons)
{
    for (ReasonCode code = 0; code < N_REASONS; code++)
        json_decref(reasons->of[code].evidence);
}
