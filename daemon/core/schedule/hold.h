/* Holds keep probes off devices that a job is about to use. A pause is a hold without a name that
 * keeps telemetry and discovery off too, for resets and driver upgrades. */
#pragma once

#include "core/schedule/workloads.h"

#define MAX_HOLDS 1024

typedef struct HoldOrder {
    const char *name;         /* empty for a pause */
    const DeviceSet *devices; /* NULL: those that it already has, or else the whole node */
    uint64_t ttl_usec;        /* 0: as it had, or else the policy's */
    const char *reason, *caller;
    uint64_t asked_usec; /* of a pre-flight, which only ever adds to a hold that was there */
    JobNotes job;
} HoldOrder;

bool hold_is_pause(const Hold *hold);

/* NULL if no hold has that name. Valid until the holds next change. */
const Hold *hold_find(const Node *node, const char *name);

/* Takes or renews it. NULL if there are too many. */
const Hold *hold_take(Node *node, const HoldOrder *order, Instant now);

/* A new hold of a pre-flight's becomes a job only by this, once the answer is a go. */
void hold_confirm(Node *node, const HoldOrder *order, Instant now);

/* A pre-flight has given no go for a hold of that name. Unless one is then taken all the same, its
 * job never started, and a late hold of that name is no job. */
void hold_note_refusal(Node *node, const char *name);

/* Takes the order's devices, or all, out of the hold of that name or out of every pause. Returns
 * the ids of those that it covered, which the caller clears. */
TextList hold_release(Node *node, const HoldOrder *order, Instant now);

/* Ends those whose time is up. Returns when the next one's is, or USEC_NEVER. */
uint64_t holds_expire(Node *node, Instant now);

/* Brings each device's `held` and `paused` up to date. Call after adding devices or holds. */
void holds_apply(Node *node, Instant now);

/* Whether a hold other than `own`, which may be NULL, covers the device. */
bool hold_is_shared(const Node *node, const Device *device, const Hold *own);

bool holds_have_pause(const Node *node);

/* A worker is killed after half a second, but a driver's teardown can take ten more. */
#define CLEARANCE_PATIENCE_USEC (11 * USEC_PER_SEC)

typedef enum Clearance {
    CLEARANCE_DONE,
    CLEARANCE_PENDING, /* a worker has been told to go, or is checking after the last job */
    CLEARANCE_STUCK,   /* a worker will not go */
} Clearance;

/* Whether the workers that a hold, or a pause, of these devices must end are gone. */
Clearance hold_clearance(const Node *node, const DeviceSet *devices, bool is_pause);
