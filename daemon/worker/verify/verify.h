/* The check of every launch in every probe. The probe says how to compare its outputs: with an
 * exact reference, with a bound, or with a vote among copies. After a mismatch, verify() does this:
 *
 *   1. It reports the failure as a provisional result. That stands if the worker is then stopped,
 *      crashes or hangs, as a device that computes wrongly well may. Only a mismatch that step 4
 *      would already excuse is held back.
 *   2. It has the reference computed again, since the host may be the one at fault.
 *   3. It has the outputs read back, for the evidence.
 *   4. It decides whether the mismatch is `systematic`, and applies the qualification rule. */
#pragma once

#include "worker/harness/run.h"
#include "worker/verify/finding.h"

typedef struct Check {
    /* Compares the outputs. For wrong ones it sets at least the finding's mismatches and message,
     * and then returns without waiting for the device again or handling a stop request. False if
     * the device reported an error. */
    bool (*compare)(void *context, Finding *finding);
    /* Whether the reference comes out the same again. NULL if the host computed none. */
    bool (*reference_holds)(void *context);
    /* Adds to the finding what takes longer to learn, as far as the device allows. May be NULL. */
    void (*examine)(void *context, Finding *finding);
    void *context;

    uint64_t outputs;    /* how many are compared */
    uint64_t size;       /* the job's `size` for a replay */
    uint32_t launch;     /* from 0; a replay runs `launch` + 1 iterations */
    const char *subject; /* begins the run's message, before a colon; may be NULL */

    /* The code has not yet been right on inputs like these. Otherwise nothing is systematic. */
    bool is_first_launch;
    /* Copies lie at different places in their tiles, where a bug need not spoil them alike. So
     * units_all_went_wrong() is systematic too. */
    bool tiles_may_differ;
    /* The fingerprint of the part of the probe that ran, which may be excused here. With 0 the
     * daemon decides, from the result's fingerprint and `systematic`. */
    uint64_t part;
    /* A systematic mismatch of the part is excused even after a pass. */
    bool never_qualifies;
    /* By default the run keeps its first failure. */
    bool replaces_failure;
} Check;

typedef enum CheckOutcome {
    CHECK_RIGHT,
    CHECK_WRONG,        /* the run has failed */
    CHECK_EXCUSED,      /* the part's software is blamed, and the run is as it was */
    CHECK_HOST_UNSURE,  /* the run has ended in an error, unless it had already failed */
    CHECK_DEVICE_ERROR, /* compare() was false and found no mismatch; the run is as it was */
} CheckOutcome;

/* `ret_finding` may be NULL. Otherwise it starts zeroed, and the caller clears it. */
CheckOutcome verify(Run *run, const Check *check, Finding *ret_finding);

/* Takes back the run's failure, once it is known to be the software's. */
void verify_withdraw(Run *run);
