/* The reasons that stand against one device, or against the node. */
#pragma once

#include "model/probe.h"
#include "model/reason.h"
#include "model/result.h"

typedef struct Reason {
    bool raised;
    bool announced;  /* `raised`, as of the last event about it */
    uint32_t probes; /* a bit for each probe that holds it up, if probes raised it */
    uint64_t since_wall_usec;
    char message[MESSAGE_SIZE];
    json_t *evidence; /* may be NULL */
} Reason;

typedef struct Reasons {
    Reason of[N_REASONS];
} Reasons;

/* Raising it again renews the message and keeps the time. */
Reason *reasons_raise(Reasons *reasons, ReasonCode code, Instant now, const char *format, ...)
    PRINTF_LIKE(4, 5);
void reasons_drop(Reasons *reasons, ReasonCode code);
bool reasons_have(const Reasons *reasons, ReasonCode code);

/* Like reasons_have(), less `not_probed` where a worse reason says why there is no pass. */
bool reasons_shows(const Reasons *reasons, ReasonCode code);

void reason_add_probe(Reason *reason, ProbeKind probe);
bool reason_has_probe(const Reason *reason, ProbeKind probe);
void reason_set_evidence(Reason *reason, json_t *evidence);

/* Withdraws one probe's hold on a reason, and drops the reason if it was the last. */
void reasons_drop_probe(Reasons *reasons, ReasonCode code, ProbeKind probe);

/* The reason that decides the status, or N_REASONS if there is none. */
ReasonCode reasons_worst(const Reasons *reasons);
Status reasons_status(const Reasons *reasons);

/* For a struct that was copied, and one that is about to be freed. */
void reasons_retain(const Reasons *reasons);
void reasons_release(const Reasons *reasons);
