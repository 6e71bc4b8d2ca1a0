#include "worker/harness/measure.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "worker/channel.h"
#include "worker/stop.h"

#include <math.h>

#define PROGRESS_STEP 0.01
#define OVERRUN_SHARE 0.1 /* of the timeout, by which a batch may outlast the time planned */

void measurement_clear(Measurement *measurement)
{
    for (size_t i = 0; i < MAX_TIMERS; i++)
        timings_clear(&measurement->timers[i]);
}

static bool iterate(const MeasurePlan *plan, Measurement *measurement)
{
    stop_if_asked();
    if (measurement->iterations == 0)
        measurement_clear(measurement);
    const uint32_t most = plan->iterations ? plan->iterations : plan->max_iterations;
    measurement->room = most ? most - measurement->iterations : UINT32_MAX;
    measurement->made = 1;
    const uint64_t start_usec = clock_usec(CLOCK_MONOTONIC);
    if (!plan->iterate(plan->context, measurement))
        return false;
    measurement->last_seconds = clock_seconds_since(start_usec);
    measurement->launches += measurement->made;
    return true;
}

/* It leaves time for a few timed iterations. */
static bool wants_warm_up(const MeasurePlan *plan, const Measurement *measurement, double seconds,
                          double limit_seconds)
{
    const bool is_short = measurement->launches < plan->warm_ups || seconds < plan->warm_up_seconds;
    const double needed = 2 * measurement->last_seconds + MIN(plan->seconds, 1);
    return is_short && (measurement->launches == 0 || seconds + needed < limit_seconds);
}

static double share_done(const MeasurePlan *plan, const Measurement *measurement)
{
    const double done = measurement->iterations;
    if (plan->iterations)
        return done / plan->iterations;
    const double of_time = plan->seconds > 0 ? measurement->seconds / plan->seconds : 1;
    const double of_most = plan->max_iterations ? done / plan->max_iterations : 0;
    return fmin(fmin(done / MAX(plan->min_iterations, 1), fmax(of_time, of_most)), 1);
}

static void advance(const MeasurePlan *plan, Measurement *measurement)
{
    const double before = measurement->share_done, now = share_done(plan, measurement);
    measurement->share_done = now;
    if (plan->n_steps && floor(now / PROGRESS_STEP) > floor(before / PROGRESS_STEP))
        channel_progress((plan->step + now) / plan->n_steps);
}

bool measure(Run *run, const MeasurePlan *plan, Measurement *measurement)
{
    const uint64_t start_usec = clock_usec(CLOCK_MONOTONIC);
    const double limit = plan->limit_seconds != 0 ? plan->limit_seconds : run_seconds_left(run);
    measurement->is_warming_up = true;
    while (wants_warm_up(plan, measurement, clock_seconds_since(start_usec), limit))
        if (!iterate(plan, measurement))
            return false;
    measurement->is_warming_up = false;
    if (plan->marks_load)
        sensor_thread_mark_load(run->sensor_thread);

    const uint64_t timed_usec = clock_usec(CLOCK_MONOTONIC);
    while (measurement->share_done < 1) {
        const bool has_time = clock_seconds_since(start_usec) + measurement->last_seconds < limit;
        const bool has_timing =
            measurement->iterations || (plan->may_time_warm_up && measurement->launches);
        if (has_timing && !has_time)
            break;
        if (!iterate(plan, measurement))
            return false;
        measurement->iterations += measurement->made;
        measurement->seconds = clock_seconds_since(timed_usec);
        advance(plan, measurement);
    }
    measurement->iterations = MAX(measurement->iterations, 1);
    measurement->was_cut_short = measurement->share_done < 1;
    return true;
}

void measurement_report(const Measurement *measurement, Run *run, uint64_t size, size_t timer)
{
    json_put_u64(run->result.values, "size", size);
    json_put_u64(run->result.values, "iterations", measurement->iterations);
    json_put_text(run->result.values, "timer", timings_timer(&measurement->timers[timer]));
}

const char *measurement_note(const Measurement *measurement)
{
    return measurement->was_cut_short ? MEASURE_CUT_SHORT : "";
}

bool measure_pace(Run *run, Batch *batch)
{
    Session *session = batch->session;
    if (!batch_pace(batch))
        return false;
    const bool is_late =
        run_seconds_left(run) < -OVERRUN_SHARE * usec_to_seconds(run->job->timeout_usec);
    if (!is_late && !stop_is_pending())
        return session_flush(session);
    if (!session_wait(session, batch->last))
        return false;
    stop_if_asked();
    run_conclude(run, OUTCOME_SKIPPED, "it would not have finished in time; %s",
                 run_timeout_advice(run).text);
    return false;
}
