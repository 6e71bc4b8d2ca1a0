#include "core/schedule/after_job.h"

#include "core/schedule/availability.h"
#include "core/schedule/unchecked.h"

#define GRACE_USEC (8 * USEC_PER_SEC)   /* leaves time to stop it within CLEARANCE_PATIENCE_USEC */
#define LINGER_USEC (30 * USEC_PER_SEC) /* for a job's processes to exit after its hold */

/* Readings from before the last release say nothing of what is there now. */
static bool is_seen_in_use(const Device *device)
{
    return device->sensing.occupancy == OCCUPANCY_IN_USE &&
           device->after_job.used_usec > device->after_job.released_usec;
}

static bool lacks_verdict(const Device *device)
{
    return device->after_job.is_owed ||
           (device->rerun.pending && device->rerun.job.probe == PROBE_CORRECTNESS);
}

void after_job_note_hold(Device *device, Instant now)
{
    device->after_job.was_in_use = is_seen_in_use(device);
    device->after_job.earlier_pid = device->sensing.user_pid;
    if (lacks_verdict(device))
        device->after_job.grace_until_usec = now.boot_usec + GRACE_USEC;
}

void after_job_note_restart(Device *device, Instant now)
{
    device->after_job.is_owed = true;
    device->after_job.used_usec = device->after_job.released_usec = now.boot_usec;
}

void after_job_note_release(Device *device, Instant now)
{
    AfterJob *state = &device->after_job;
    state->is_owed = true;
    state->used_usec = state->released_usec = now.boot_usec;
    state->grace_until_usec = 0;
    state->linger_until_usec = now.boot_usec + LINGER_USEC;
}

/* A process that was there before the job, such as an MPS server, will not leave with it. */
bool after_job_is_lingering(const Device *device, Instant now)
{
    const AfterJob *state = &device->after_job;
    return now.boot_usec < state->linger_until_usec &&
           !(state->was_in_use && device->sensing.user_pid == state->earlier_pid);
}

void after_job_note_occupancy(const Node *node, Device *device, Occupancy occupancy, Instant now)
{
    /* A check that gives way to processes falls due as soon as one is seen, and so keeps looking
     * for its end. One that runs beside them falls due when the last has gone. */
    const bool is_in_use = occupancy == OCCUPANCY_IN_USE;
    const bool has_left = device->sensing.occupancy == OCCUPANCY_IN_USE && !is_in_use;
    if (!(probe_yields(node, PROBE_CORRECTNESS) ? is_in_use : has_left))
        return;
    device->after_job.used_usec = now.boot_usec;
    device->after_job.is_owed |=
        !node->policy->once && node_schedules(node, &device->base, PROBE_CORRECTNESS);
}

/* Code that has qualified has been built before, so the driver has probably cached it, and it will
 * not cost the verdict by a compiler's bug. */
void after_job_extend_check(const Node *node, const Device *device, Job *job)
{
    const uint64_t usec = node->policy->after_job_usec;
    if (!device->after_job.is_owed || usec == USEC_NEVER || job->duration_usec ||
        !probe_yields(node, PROBE_CORRECTNESS))
        return;
    job->duration_usec = usec;
    job->keeps_to_qualified = true;
}

void after_job_record(Device *device, const Work *work, const Result *result)
{
    AfterJob *state = &device->after_job;
    if (result->outcome == OUTCOME_PASS)
        state->pass_began_usec = work->since_usec;
    /* One execution error is no verdict: it takes a second to condemn the device. */
    const bool needs_second_try = result->outcome == OUTCOME_ERROR &&
                                  result->blame == BLAME_EXECUTION &&
                                  device->base.probes[PROBE_CORRECTNESS].execution_errors == 1;
    const bool met_job = work->contended && work->job.yields;
    if (work->since_usec >= state->used_usec && !needs_second_try && !met_job &&
        !device->rerun.pending)
        state->is_owed = false;
}

bool after_job_is_pending(const Node *node, const Device *device, Instant now)
{
    return device->after_job.is_owed && !device_obstacle(device) &&
           (!is_seen_in_use(device) || !probe_yields(node, PROBE_CORRECTNESS) ||
            after_job_is_lingering(device, now));
}

bool after_job_has_passed(const Node *node, const Device *device)
{
    const AfterJob *state = &device->after_job;
    return state->pass_began_usec && state->pass_began_usec >= state->used_usec &&
           !(device->sensing.occupancy == OCCUPANCY_IN_USE &&
             probe_yields(node, PROBE_CORRECTNESS));
}

bool after_job_has_grace(const Device *device)
{
    return device->after_job.grace_until_usec && lacks_verdict(device) && device->present &&
           device_is_monitored(device) && !device->paused && !device->base.stuck &&
           !is_seen_in_use(device) && device->base.hold_off_usec != USEC_NEVER;
}

uint64_t after_job_tick(Device *device, Instant now)
{
    AfterJob *state = &device->after_job;
    /* A check that has stalled is stopped early, since the job is waiting. Once that has left the
     * device `unchecked`, it gets the whole grace, to show whether it has hung. */
    const bool is_patient =
        device_has(device, REASON_UNCHECKED) && !device_has(device, REASON_HUNG);
    const uint64_t stall_at_usec = now.boot_usec - unchecked_stall_usec(device, now) + STALL_USEC;
    const uint64_t end_usec = MIN(state->grace_until_usec, is_patient ? USEC_NEVER : stall_at_usec);
    if (after_job_has_grace(device) && now.boot_usec < end_usec)
        return end_usec;
    state->grace_until_usec = 0;
    return USEC_NEVER;
}
