#include "core/schedule/schedule.h"

#include "core/schedule/after_job.h"
#include "core/schedule/availability.h"
#include "core/schedule/multi_device.h"
#include "core/schedule/runs.h"
#include "core/schedule/variant.h"
#include "core/schedule/window.h"

#define RETRY_USEC (10 * USEC_PER_SEC) /* after a first failure; doubles with each further one */
#define MAX_BACKOFF_INTERVALS 4
#define FOLLOW_UP_USEC (30 * USEC_PER_SEC)    /* while a verdict is waiting for more results */
#define JITTER 0.1                            /* so that a fleet started together drifts apart */
#define BUSY_POLL_USEC (10 * USEC_PER_SEC)    /* for the end of a job, while a probe is overdue */
#define FIRST_POLL_USEC (200 * USEC_PER_MSEC) /* likewise, just after its hold has ended */
#define FOLLOW_UPS_AN_INTERVAL 12             /* at most, for a probe that is not a default one */
#define SLOW_START_USEC (5 * USEC_PER_SEC)    /* of NVML, as without persistence mode */
#define STARTS_AN_INTERVAL 4

/* `device` may be NULL. */
static uint64_t telemetry_due_usec(const Node *node, const Device *device)
{
    if (!device || !device_has_sensors(device))
        return USEC_NEVER;
    return device->sensing.is_wanted                    ? 0
           : node->policy->telemetry_usec == USEC_NEVER ? USEC_NEVER
                                                        : device->sensing.due_usec;
}

uint64_t schedule_next_usec(const Node *node, const Component *owner)
{
    if (owner->work || owner->waits)
        return USEC_NEVER;
    const uint64_t probe_usec = plan_next(node, owner).due_usec;
    const uint64_t telemetry_usec = telemetry_due_usec(node, device_of(owner));
    return MIN(probe_usec, telemetry_usec);
}

static Job fresh_job(Node *node, const Component *owner, ProbeId probe)
{
    const ProbePolicy *policy = &node->policy->probes[probe];
    Job job = job_make(probe, policy->options);
    job.seed = node->policy->has_seed ? node->policy->seed : rng_next(&node->rng);
    job.timeout_usec =
        policy->timeout_usec + (probe_has(probe, PROBE_FILLS_DURATION) ? job.duration_usec : 0);
    if (probe_has(probe, PROBE_HAS_LONG_TEST) && device_of(owner)->is_owed_long_test)
        job.iterations = LONG_TEST_ITERATIONS;
    if (probe == PROBE_CORRECTNESS)
        after_job_extend_check(node, device_of(owner), &job);
    variant_choose(node, owner, &job);
    return job;
}

static bool is_recovering(const Component *owner, ProbeId probe)
{
    return fault_find(owner, REASON_HUNG, probe) || fault_find(owner, REASON_DEVICE_ERROR, probe);
}

static Job probe_job(Node *node, const Component *owner, Plan plan)
{
    const Device *device = device_of(owner);
    Job job = device && plan.origin == ORIGIN_RERUN ? job_copy(&device->rerun.job)
                                                    : fresh_job(node, owner, plan.probe);
    if (plan.run && plan.run->has_seed)
        job.seed = plan.run->seed;
    if (plan.run && plan.run->duration_usec && probe_has(plan.probe, PROBE_FILLS_DURATION)) {
        job.duration_usec = plan.run->duration_usec;
        job.timeout_usec = node->policy->probes[plan.probe].timeout_usec + job.duration_usec;
    }
    job.yields = probe_yields(node, plan.probe);
    /* Whoever asks for a probe has asked for the device, and for a second look at a mismatch. */
    if (plan.origin != ORIGIN_RERUN)
        job.skips_exclusive = plan.origin == ORIGIN_SCHEDULE && !node->policy->runs_when_exclusive;
    job.blind = device && device->sensing.unsafe;
    job.omits_unit_ids = node->policy->omits_unit_ids || (device && device->unit_id_test.omits);
    job.checks_runtime = plan.probe == PROBE_CORRECTNESS && /* see health/runtime.h */
                         (fault_find(owner, REASON_RUNTIME_ERROR, PROBE_CORRECTNESS) ||
                          fault_find(owner, REASON_FABRIC_ERROR, PROBE_CORRECTNESS));
    job.qualified = node_qualified(node, owner);
    /* A probe that is disabled whole could never clear its fault, and would let a run say go. */
    const bool must_run = probe_has(plan.probe, PROBE_QUALIFIES_WHOLE) &&
                          (plan.origin != ORIGIN_SCHEDULE || is_recovering(owner, plan.probe) ||
                           fault_find(owner, REASON_PROBE_FAILED, plan.probe));
    job.disabled = must_run ? (FingerprintSet){0} : owner->disabled;
    return job;
}

static void begin_probe(Node *node, Work *work, Plan plan, Instant now)
{
    if (work->subject && probe_is_timed(plan.probe))
        work->subject->sensing.load.under_load = false;
    /* Not if it was due only because another's began, or two would set each other off for ever. */
    const bool starts_others = probe_has(plan.probe, PROBE_STARTS_TOGETHER) &&
                               plan.origin == ORIGIN_SCHEDULE && plan.due_usec &&
                               !node->policy->once;
    for (size_t i = 0; starts_others && i < node->n_listed; i++)
        if (!work_runs(node->devices[i]->base.work, plan.probe))
            node->devices[i]->base.probes[plan.probe].due_usec = 0;
    multi_device_add_members(node, work, plan, now);
}

Work *schedule_take(Node *node, Component *owner, Instant now)
{
    const uint64_t due_usec = schedule_next_usec(node, owner);
    if (due_usec > now.boot_usec)
        return NULL;
    Device *device = device_of(owner);
    const Plan plan = plan_next(node, owner);
    Work *work = xcalloc(1, sizeof *work);
    *work = (Work){owner, .subject = device, .origin = plan.origin, .since_usec = now.boot_usec};
    work->is_telemetry = device && due_usec == telemetry_due_usec(node, device) &&
                         (!owner->waiting_since_usec || device->sensing.is_wanted);
    owner->work = work;
    if (!work->is_telemetry) {
        work->job = probe_job(node, owner, plan);
        begin_probe(node, work, plan, now);
    }
    if (device) {
        work->reads_flash = now.boot_usec >= device->sensing.flash_due_usec;
        device_update_activity(device, now);
    }
    return work;
}

static const char *why_give_way(const Work *work, const Device *device, bool is_awaited)
{
    const bool settles_verdict = work_runs(work, PROBE_CORRECTNESS) || work->origin == ORIGIN_RERUN;
    if (device->paused)
        return "it was stopped for a pause";
    if (device->held && !(settles_verdict && after_job_has_grace(device)))
        return "it was stopped for a hold";
    if (device_has(device, REASON_EXCLUDED))
        return "it was stopped, since the device is now excluded";
    return !is_awaited && device->demand == DEMAND_NOW ? "it was stopped for a pre-flight" : NULL;
}

static const char *why_stop(const Node *node, const Work *work)
{
    const Device *device = device_of(work->owner);
    if (work->is_telemetry)
        return telemetry_due_usec(node, device) == USEC_NEVER && !node->policy->once
                   ? "its sensors are no longer read"
                   : NULL;
    const bool is_awaited =
        work->answered || work->origin == ORIGIN_RERUN || run_requests_want(node, work) ||
        (device && device->demand == DEMAND_NOW && work_runs(work, PROBE_CORRECTNESS));
    const char *why = device ? why_give_way(work, device, is_awaited) : NULL;
    for (size_t i = 0; !why && i < work->n_members; i++)
        why = why_give_way(work, work->members[i], is_awaited);
    return why || is_awaited || work->origin != ORIGIN_REQUEST ? why : "its run was cancelled";
}

bool schedule_stop(const Node *node, Work *work)
{
    if (work->stopped)
        return false;
    work->stopped = why_stop(node, work);
    return work->stopped != NULL;
}

static void release(const Work *work, Component *component, Instant now)
{
    Device *device = device_of(component);
    const bool was_stuck = component->stuck;
    component->work = NULL;
    component->stuck = false;
    if (!device)
        return;
    if (!work->is_telemetry && device->sensing.occupancy != OCCUPANCY_IN_USE)
        device->probed_until_usec = now.boot_usec;
    if (was_stuck && work->is_telemetry && !device->present) /* no pass could clear it */
        fault_drop(component, REASON_HUNG, PROBE_CORRECTNESS);
    device_update_activity(device, now);
}

void schedule_release_members(Work *work, Instant now)
{
    while (work->n_members)
        release(work, &work->members[--work->n_members]->base, now);
}

bool schedule_abandon_members(Work *work, Instant now)
{
    if (!work->n_members)
        return false;
    schedule_release_members(work, now);
    work->subject = device_of(work->owner);
    work->stopped = "a worker of an earlier daemon is stuck, and has its lock";
    return true;
}

void schedule_release(Work *work, Instant now)
{
    schedule_release_members(work, now);
    release(work, work->owner, now);
    job_clear(&work->job);
    free(work->members);
    free(work);
}

/* A daily probe that came late would miss its window, and so a day. */
static uint64_t after(Node *node, ProbeId probe, uint64_t delay_usec, Instant now)
{
    const double jitter = JITTER * (2 * rng_unit(&node->rng) - 1);
    const double factor =
        window_closed_usec(node->policy->probes[probe].window) ? 1 - JITTER : 1 + jitter;
    return now.boot_usec + (uint64_t)((double)delay_usec * factor);
}

/* A start that takes seconds initialises the GPUs, which must not go on most of the time. Doubling
 * keeps every device on the same beat. */
static uint64_t telemetry_interval_usec(const Node *node, const Device *device)
{
    const uint64_t start_usec = device->sensing.start_usec;
    uint64_t interval_usec = node->policy->telemetry_usec;
    while (start_usec > SLOW_START_USEC && interval_usec < STARTS_AN_INTERVAL * start_usec)
        interval_usec *= 2;
    return interval_usec;
}

/* On the interval's beat, with no jitter, so that one worker can read all the devices. */
void schedule_plan_telemetry(const Node *node, Device *device, Instant now)
{
    const uint64_t interval_usec = telemetry_interval_usec(node, device);
    const uint64_t intervals = MIN(MAX(device->sensing.failures_in_row, 1), MAX_BACKOFF_INTERVALS);
    device->sensing.due_usec =
        node->policy->once || interval_usec == USEC_NEVER
            ? USEC_NEVER
            : ((now.boot_usec + interval_usec / 2) / interval_usec + intervals) * interval_usec;
}

void schedule_check_soon(Device *device)
{
    ProbeState *state = &device->base.probes[PROBE_CORRECTNESS];
    const uint64_t soonest_usec =
        state->last.finished.boot_usec + (RETRY_USEC << MIN(state->failures_in_row, 20));
    state->due_usec = MIN(state->due_usec, soonest_usec);
}

void schedule_hold_off(const Node *node, Device *device, Instant now)
{
    const uint64_t interval_usec = node->policy->probes[PROBE_CORRECTNESS].interval_usec;
    const uint64_t poll_usec =
        after_job_is_lingering(device, now)
            ? FIRST_POLL_USEC + (now.boot_usec - device->after_job.released_usec) / 4
            : BUSY_POLL_USEC;
    if (!node->policy->once)
        device->base.hold_off_usec = now.boot_usec + MIN(poll_usec, interval_usec);
}

void schedule_look_again(Device *device)
{
    device->sensing.due_usec = 0;
    if (device->base.hold_off_usec != USEC_NEVER)
        device->base.hold_off_usec = 0;
}

static uint64_t delay_usec(const Node *node, const Component *owner, ProbeId probe)
{
    const uint64_t interval_usec = node->policy->probes[probe].interval_usec;
    const ProbeState *state = &owner->probes[probe];
    const bool is_default = probe_has(probe, PROBE_IS_DEFAULT);
    /* A heavy probe keeps to its interval whatever happens, and what is unsupported stays so. */
    if (!is_default &&
        (!probe_has(probe, PROBE_IS_LIGHT) || state->last.outcome == OUTCOME_UNSUPPORTED))
        return interval_usec;
    if (state->failures_in_row)
        return MIN(MIN(RETRY_USEC, interval_usec) << MIN(state->failures_in_row - 1, 20),
                   MAX_BACKOFF_INTERVALS * interval_usec);
    const uint64_t follow_up_usec = MIN(FOLLOW_UP_USEC, interval_usec);
    if (is_recovering(owner, probe))
        return follow_up_usec;
    if (state->speed.wants_repeat)
        return is_default ? follow_up_usec
                          : MAX(follow_up_usec, interval_usec / FOLLOW_UPS_AN_INTERVAL);
    return interval_usec;
}

void schedule_plan(Node *node, const Work *work, Instant now)
{
    const ProbeId probe = work->job.probe;
    ProbeState *state = work_state(work);
    if (node->policy->once) {
        /* One execution error proves nothing, so even a single run tries twice. */
        const bool is_first_error = state->failures_in_row == 1 && !work->contended &&
                                    (state->execution_errors == 1 || state->runs_alone);
        state->due_usec = is_first_error ? 0 : USEC_NEVER;
    } else if (node->policy->probes[probe].interval_usec != USEC_NEVER)
        state->due_usec = after(node, probe, delay_usec(node, work->owner, probe), now);
}
