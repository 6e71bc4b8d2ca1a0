#include "core/health/verdict.h"

#include "core/health/card_faults.h"
#include "core/health/job_errors.h"
#include "core/health/kernel_log.h"
#include "core/health/mismatch.h"
#include "core/health/ports/ports.h"
#include "core/health/recovery.h"
#include "core/health/recurrence.h"
#include "core/health/runtime.h"
#include "core/health/shared_fault.h"
#include "core/health/speed.h"
#include "core/health/telemetry.h"
#include "core/schedule/after_job.h"
#include "core/schedule/hold.h"
#include "core/schedule/job_verdict.h"
#include "core/schedule/multi_device.h"
#include "core/schedule/runs.h"
#include "core/schedule/schedule.h"
#include "core/schedule/unchecked.h"
#include "core/schedule/variant.h"
#include "core/schedule/window.h"
#include "core/state/warning.h"

#define ERRORS_TO_CONDEMN 2
#define PASSES_TO_RECOVER 3
#define STALE_INTERVALS 3
#define SUSPECT_CLEAN_USEC (7 * USEC_PER_DAY)

/* Only time between two passes that are close is clean: an untested device has shown nothing. */
static void count_clean_time(const Node *node, Device *device, Instant now)
{
    const ProbeState *state = &device->base.probes[PROBE_CORRECTNESS];
    if (!device_has(device, REASON_SUSPECT_RESULT) || device->rerun.pending || state->passes == 0)
        return;
    const uint64_t interval_usec = node->policy->probes[PROBE_CORRECTNESS].interval_usec;
    const uint64_t most_usec =
        interval_usec == USEC_NEVER ? USEC_PER_DAY : STALE_INTERVALS * interval_usec;
    device->clean_usec += MIN(now.boot_usec - state->last_pass.boot_usec, most_usec);
    if (device->clean_usec >= SUSPECT_CLEAN_USEC)
        reason_drop(&device->base, REASON_SUSPECT_RESULT);
}

static void clear_by_pass(Node *node, Device *device, const Work *work, Instant now)
{
    const ProbeId probe = work->job.probe;
    Component *owner = work->owner;
    if (probe == PROBE_CORRECTNESS) {
        count_clean_time(node, device, now);
        recovery_confirm(node, device, work->since_usec);
    }
    if (device->present && (probe == PROBE_CORRECTNESS || node->policy->once)) {
        device->idle_unchecked_usec = 0;
        reason_drop(owner, REASON_NOT_PROBED);
        reason_drop(owner, REASON_STALE);
        reason_drop(owner, REASON_MISSING);
    }
    fault_drop(owner, REASON_CANNOT_PROBE, probe);
    if (work_state(work)->passes + 1 >= PASSES_TO_RECOVER) {
        fault_drop(owner, REASON_HUNG, probe);
        fault_drop(owner, REASON_DEVICE_ERROR, probe);
    }
}

static Result judge_pass(Node *node, const Work *work, const Result *result, Instant now)
{
    const ProbeId probe = work->job.probe;
    Device *device = device_of(work->owner);
    Annotations annotations = {0};
    if (device) {
        clear_by_pass(node, device, work, now);
        annotations.is_occupancy_unknown =
            facts_have_sensors(&device->facts) && device->sensing.occupancy == OCCUPANCY_UNKNOWN;
    }
    if (device && probe_is_timed(probe)) {
        telemetry_judge_load(node, device, probe, now);
        annotations.load = device->sensing.load;
    }
    if (probe_is_timed(probe)) {
        annotations.measurement =
            rates_read(probe, result, shared_has_every_peer(node, work, result));
        speed_record(node, work, &annotations, now);
    }
    return result_annotate(result, probe, &annotations);
}

/* For `hung` and `device_error`, which only the probe that met them can clear. */
static void raise_until_passes(Device *device, ReasonCode code, ProbeId probe, const char *message,
                               Instant now)
{
    const char *name = probe_spec(probe)->name;
    fault_raise(
        &device->base, code, probe, now,
        "%s: %.340s; this clears after %d passes of %s in a row, or with gpuwatchctl clear %s",
        name, message, PASSES_TO_RECOVER, name, device->base.id);
}

static Result judge_failure(const Node *node, Device *device, const Work *work,
                            const Result *result, Instant now)
{
    const ProbeId probe = work->job.probe;
    if (result->outcome == OUTCOME_FAIL) {
        AUTO_FREE char *replay = mismatch_replay_command(device, &work->job, result);
        return result_annotate(result, probe, &(Annotations){.replay = replay});
    }
    /* A run that never started neither extends a series of errors nor ends it. */
    const Blame blame = result->outcome == OUTCOME_ERROR ? result->blame : BLAME_SETUP;
    /* The job itself may have kept the device, or its memory, for a while. */
    const bool is_excused = work->contended && work_state(work)->failures_in_row == 0;
    if (blame == BLAME_TIMEOUT && !is_excused)
        raise_until_passes(device, REASON_HUNG, probe, result->message, now);
    else if (blame == BLAME_EXECUTION && ++work_state(work)->execution_errors >= ERRORS_TO_CONDEMN)
        raise_until_passes(device, REASON_DEVICE_ERROR, probe, result->message, now);
    else if (blame == BLAME_SETUP && device->present && !is_excused &&
             (probe == PROBE_CORRECTNESS ||
              (node->policy->once && result->outcome != OUTCOME_UNSUPPORTED)))
        fault_raise(&device->base, REASON_CANNOT_PROBE, probe, now, "%s: %s",
                    probe_spec(probe)->name, result->message);
    return result_copy(result);
}

static Result judge(Node *node, const Work *work, const Result *result, Instant now)
{
    Device *device = device_of(work->owner);
    mismatch_note_code(node, work, result);
    if (runtime_judge_result(node, work, result, now)) {
        if (device)
            mismatch_judge(node, device, &work->job, result, now);
        return result_copy(result);
    }
    const bool is_shared = shared_fault_judge(node, work, result, now);
    const Result annotated = result->outcome == OUTCOME_PASS ? judge_pass(node, work, result, now)
                             : is_shared                     ? result_copy(result)
                                         : judge_failure(node, device, work, result, now);
    if (!is_shared) {
        mismatch_judge(node, device, &work->job, &annotated, now);
        if (!result->disabled)
            variant_follow_errors(device, &work->job, result);
    }
    return annotated;
}

static void remember(const Node *node, const Work *work, const Result *result)
{
    ProbeState *state = work_state(work);
    state->runs[result->outcome]++;
    state->mismatches += result_count_mismatches(result);
    /* --once has no history, so a second try must not hide what caused it. */
    if (!node->policy->once || !state->has_result ||
        (state->last.outcome != OUTCOME_FAIL && result->outcome != OUTCOME_PASS))
        component_set_result(work->owner, work->job.probe, result);
}

/* Beside a job a time means nothing. Nor does the way that a worker ends once it has to stop. */
static bool gave_way(const Work *work, const Result *result)
{
    if (result->outcome == OUTCOME_PASS)
        return work->contended && probe_is_timed(work->job.probe);
    return result->outcome != OUTCOME_FAIL &&
           ((work->contended && work->job.yields) || work->stopped);
}

/* The probe stays due, and the last result stands and ages. Returns whether the skip is news. */
static bool record_skip(Node *node, const Work *work, const Result *skip, Instant now)
{
    ProbeState *state = work_state(work);
    if (node->policy->once && work->subject)
        device_cancel_rerun(work->subject);
    if (node->policy->once)
        schedule_plan(node, work, now);
    if (state->deferred)
        return false;

    state->deferred = true;
    if (state->has_result && !node->policy->once)
        state->runs[OUTCOME_SKIPPED]++;
    else
        remember(node, work, skip);
    return true;
}

static void record_outcome(Node *node, const Work *work, const Result *result, Instant now)
{
    ProbeState *state = work_state(work);
    const bool passed = result->outcome == OUTCOME_PASS;
    state->deferred = false;
    const bool was_long_test = job_errors_end_long_test(work);
    state->ran_wall_usec = now.wall_usec;
    if (!was_long_test)
        state->expected_usec = result->duration_usec;
    state->passes = passed ? state->passes + 1 : 0;
    state->failures_in_row = passed ? 0 : state->failures_in_row + 1;
    if (passed) {
        state->execution_errors = 0;
        state->last_pass = now;
    }
    remember(node, work, result);
    schedule_plan(node, work, now);
    if (device_of(work->owner))
        recovery_keep_probing(work->subject, work->since_usec);
}

static void tell_those_waiting(Node *node, const Work *work, const Result *result, Instant now)
{
    run_requests_record(node, work, result);
    if (!work_runs(work, PROBE_CORRECTNESS))
        return;
    Device *device = work->subject;
    device->checked_usec = now.boot_usec;
    after_job_record(device, work, result);
    const bool met_job = result->outcome == OUTCOME_SKIPPED && work->contended && work->job.yields;
    device->demand = met_job ? MIN(device->demand, DEMAND_SOON) : DEMAND_NONE;
}

/* What a probe that gave way counts as: a skip, or an error if such probes keep stalling. */
static Result describe_stop(const Work *work, Instant now)
{
    Result error;
    if (work_runs(work, PROBE_CORRECTNESS) && unchecked_note_stop(work->subject, work, now, &error))
        return error;
    return work->stopped ? result_make(OUTCOME_SKIPPED, BLAME_SETUP, "%s", work->stopped)
                         : result_make(OUTCOME_SKIPPED, BLAME_SETUP, "the device is in use: %s",
                                       work->subject->sensing.user);
}

bool verdict_record(Node *node, Work *work, const Result *result, Instant now, Result *ret)
{
    const bool was_cut_short = gave_way(work, result);
    Result counted = was_cut_short ? describe_stop(work, now) : *result;
    counted.finished = now;
    counted.duration_usec = now.boot_usec - work->since_usec;
    counted.seed = work->job.seed;
    if (work->subject && !counted.has_backend) { /* the worker did not get as far as saying */
        counted.has_backend = true;
        counted.backend = work->subject->facts.backend;
    }
    work->answered = true;
    work->progress = 0;

    if (was_cut_short && counted.outcome == OUTCOME_SKIPPED) {
        *ret = counted;
        const bool is_news = record_skip(node, work, ret, now);
        if (!work->stopped)
            tell_those_waiting(node, work, ret, now);
        return is_news;
    }
    if (work_runs(work, PROBE_CORRECTNESS))
        unchecked_note_end(work->subject);
    *ret = judge(node, work, &counted, now);
    record_outcome(node, work, ret, now);
    job_verdict_note_result(node, work, ret, now);
    tell_those_waiting(node, work, ret, now);
    return true;
}

static void condemn_as_stuck(Device *device, ProbeId probe, Instant now)
{
    device->base.stuck = true;
    device->base.probes[probe].passes = 0;
    raise_until_passes(device, REASON_HUNG, probe,
                       "a worker is stuck in the driver and cannot be killed; nothing more runs on "
                       "the device until it exits, which may take a GPU reset or a reboot",
                       now);
}

/* A member's fault, like that of a telemetry job, is left for its own checks to clear. */
void verdict_worker_stuck(Work *work, Instant now)
{
    work->owner->stuck = true;
    if (!work->subject) /* the worker has no device open */
        schedule_release_members(work, now);
    for (size_t i = 0; i < work->n_members; i++)
        condemn_as_stuck(work->members[i], PROBE_CORRECTNESS, now);
    if (device_of(work->owner))
        condemn_as_stuck(work->subject, work->is_telemetry ? PROBE_CORRECTNESS : work->job.probe,
                         now);
}

/* Returns when the device will go stale, or USEC_NEVER. */
static uint64_t check_staleness(const Node *node, Device *device, Instant now)
{
    const uint64_t interval_usec = node->policy->probes[PROBE_CORRECTNESS].interval_usec;
    if (node->policy->once || interval_usec == USEC_NEVER || device->activity != ACTIVITY_IDLE ||
        !device->present || device_has(device, REASON_NOT_PROBED) ||
        device_has(device, REASON_STALE))
        return USEC_NEVER;

    const uint64_t limit_usec = STALE_INTERVALS * interval_usec +
                                window_closed_usec(node->policy->probes[PROBE_CORRECTNESS].window);
    const uint64_t stale_usec =
        device->activity_since_usec + limit_usec - MIN(device->idle_unchecked_usec, limit_usec);
    if (now.boot_usec < stale_usec)
        return stale_usec;
    fault_raise(&device->base, REASON_STALE, FROM_DAEMON, now,
                "no correctness probe has passed in %s of idle time; see its last result",
                format_duration(limit_usec).text);
    return USEC_NEVER;
}

static uint64_t tick_device(const Node *node, Device *device, Instant now)
{
    unchecked_explain_first(node, device, now);
    const uint64_t unchecked_usec = unchecked_tick(node, device, now);
    const uint64_t grace_usec = after_job_tick(device, now);
    const uint64_t stale_usec = check_staleness(node, device, now);
    const uint64_t recurrence_usec = recurrence_tick(device, now);
    return MIN(MIN(unchecked_usec, grace_usec), MIN(stale_usec, recurrence_usec));
}

uint64_t verdict_tick(Node *node, Instant now)
{
    const uint64_t window_usec = windows_tick(node, now);
    const uint64_t hold_usec = holds_expire(node, now),
                   gather_usec = multi_device_gather(node, now);
    const uint64_t warning_usec = warnings_expire(node, now);
    const uint64_t log_usec = kernel_log_tick(node, now);
    uint64_t next_usec = MIN(MIN(hold_usec, gather_usec), MIN(warning_usec, log_usec));
    const uint64_t port_usec = ports_tick(node, now);
    next_usec = MIN(next_usec, MIN(window_usec, port_usec));
    for (size_t i = 0; i <= node->n_listed; i++) {
        Component *component = node_component(node, i);
        Device *device = device_of(component);
        const uint64_t device_usec = device ? tick_device(node, device, now) : USEC_NEVER;
        const uint64_t expiry_usec = faults_expire(component, now);
        const uint64_t due_usec = schedule_next_usec(node, component);
        next_usec = MIN(MIN(next_usec, device_usec), MIN(expiry_usec, due_usec));
    }
    card_faults_show(node, now);
    job_verdict_tick(node, now);
    return next_usec;
}
