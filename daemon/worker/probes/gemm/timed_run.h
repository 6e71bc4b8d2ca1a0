/* One implementation's run at one product: launches on integers, each verified in full against the
 * host, and then timed queues of launches on fractions, which draw the power that real data does.
 */
#pragma once

#include "worker/harness/measure.h"
#include "worker/probes/gemm/operands.h"
#include "worker/verify/verify.h"

/* Set the first five, and zero the rest. */
typedef struct TimedRun {
    Run *run;
    Implementation *implementation;
    const Operands *operands;
    bool is_calibration;  /* one launch, whose mismatch gives way to any at a listed shape */
    uint64_t fingerprint; /* for the qualification rule */

    Pattern *pattern;  /* of the launch that is being verified */
    ProductScan *scan; /* likewise */
    uint32_t queue_length;
    bool was_cut_short;
    CheckOutcome
        outcome; /* after CHECK_DEVICE_ERROR, the cause is in the implementation's session */
    double seconds, host_seconds; /* of one launch: on the device, and for loading and checking */
    double corner[PATTERN_ROWS * PATTERN_COLUMNS]; /* the fractions' distinct outputs */
    size_t corner_count;
} TimedRun;

/* Allocates, runs and releases the product that the implementation has planned. */
CheckOutcome timed_run_execute(TimedRun *timed, double limit_seconds);

typedef struct Difference {
    double max, mean;
} Difference;

/* Between the fractions' outputs. NaN if one of them is. */
Difference timed_run_difference(const TimedRun *a, const TimedRun *b);
