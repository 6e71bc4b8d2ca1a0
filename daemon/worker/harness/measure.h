/* The timed loop of every probe. The probe supplies one iteration: it launches its work, adds the
 * durations to the timers (see timing.h), and calls verify(). */
#pragma once

#include "worker/harness/run.h"
#include "worker/harness/timing.h"

#define MAX_TIMERS 5

/* Ends the message of a pass whose measurement `was_cut_short`. */
#define MEASURE_CUT_SHORT "; stopped early to stay within the timeout"

/* Starts zeroed. During an iteration it describes the ones before. */
typedef struct Measurement {
    Timings timers[MAX_TIMERS]; /* one for each rate; the warm-up's durations are dropped */
    bool is_warming_up;
    /* An iteration that queues several launches may make `room` of them, and sets `made`. Each then
     * counts as an iteration. */
    uint32_t room, made;
    uint32_t launches;   /* all iterations, so this numbers the next one for a replay */
    uint32_t iterations; /* the timed ones */
    double seconds;      /* of the timed ones, checks included */
    double last_seconds; /* of the latest one, checks included */
    double share_done;   /* of the timed ones, from 0 to 1 */
    bool was_cut_short;  /* by the time limit */
} Measurement;

#define AUTO_MEASUREMENT __attribute__((cleanup(measurement_clear)))

typedef struct MeasurePlan {
    /* False ends the measurement. */
    bool (*iterate)(void *context, Measurement *measurement);
    void *context;

    /* The warm-up reaches both of these, but stops after one iteration if time is short. */
    uint32_t warm_ups;
    double warm_up_seconds;
    bool may_time_warm_up; /* its last iteration stands in if there is no time for another */

    /* Exactly `iterations`, which is usually the job's. If that is 0: enough to fill `seconds`, but
     * at least `min_iterations`, and at most `max_iterations` if that is set. */
    uint32_t iterations;
    double seconds;
    uint32_t min_iterations, max_iterations;

    /* For all of it, warm-up included; 0 stands for run_seconds_left(). One iteration is always
     * timed, and no later one starts that would end past the limit. */
    double limit_seconds;

    uint32_t step, n_steps; /* its place in the probe's progress; with no steps it reports none */
    bool marks_load;        /* tells the sensors, after the warm-up, that the load is full */
} MeasurePlan;

/* False if an iteration was. A stop request ends the process between two iterations. */
bool measure(Run *run, const MeasurePlan *plan, Measurement *measurement);
void measurement_clear(Measurement *measurement);

/* Sets the values `size`, `iterations` and `timer`, which is the clock of that timer. */
void measurement_report(const Measurement *measurement, Run *run, uint64_t size, size_t timer);

/* MEASURE_CUT_SHORT if it was, or else "". */
const char *measurement_note(const Measurement *measurement);

/* For a long batch: waits for what was queued before the previous call, so that the device always
 * has work but never much. It handles a stop request, and skips the run if its timeout draws near.
 */
bool measure_pace(Run *run, Batch *batch);
