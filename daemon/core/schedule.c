#include "core/schedule.h"

#include "core/batch.h"
#include "core/speed.h"

#define RETRY_USEC (10 * USEC_PER_SEC) /* after a first setback; doubles with each further one */
#define MAX_BACKOFF_INTERVALS 4
#define FOLLOW_UP_USEC (30 * USEC_PER_SEC) /* while a verdict is waiting for more results */
#define JITTER 0.1                         /* so that a fleet started together drifts apart */
#define BUSY_POLL_USEC (10 * USEC_PER_SEC) /* for the end of a job, while a probe is overdue */
#define LOAD_LAG_USEC (15 * USEC_PER_SEC)  /* how long utilisation remembers our probe */

static bool yields(const Node *node, ProbeKind probe)
{
    return probe != PROBE_CORRECTNESS || !node->policy->checks_when_busy;
}

const char *schedule_obstacle(const Device *device)
{
    if (!device_is_monitored(device))
        return "the device is not monitored";
    if (device->paused || device->held)
        return device->paused ? "the device is paused" : "the device is held";
    if (!device->present)
        return "no OpenCL driver offers the device";
    if (device->stuck)
        return "a worker is stuck on the device";
    if (device->hold_off_usec == USEC_NEVER)
        return "the device was in use when its sensors last answered";
    if (device->rerun.pending && device->activity == ACTIVITY_BUSY)
        return "the device is in use, and a mismatch has to be run again first";
    return NULL;
}

typedef struct Plan {
    uint64_t due_usec;
    ProbeKind probe;
    Origin origin;
    const Batch *batch; /* of ORIGIN_BATCH */
} Plan;

static uint64_t after_hold_off(const Node *node, const Device *device, ProbeKind probe,
                               uint64_t due_usec)
{
    return yields(node, probe) ? MAX(due_usec, device->hold_off_usec) : due_usec;
}

/* The probe that has been due longest. */
static Plan plan_by_interval(const Node *node, const Device *device)
{
    Plan plan = {.due_usec = USEC_NEVER};
    for (ProbeKind probe = 0; probe < N_PROBES; probe++) {
        const bool demanded = probe == PROBE_CORRECTNESS && device->demand != DEMAND_NONE;
        const uint64_t due_usec =
            after_hold_off(node, device, probe, demanded ? 0 : device->probes[probe].due_usec);
        if (due_usec < plan.due_usec &&
            (demanded || node->policy->probes[probe].interval_usec != USEC_NEVER))
            plan = (Plan){.due_usec = due_usec, .probe = probe};
    }
    return plan;
}

/* Those who are waiting do not wait out a hold-off: the worker looks whether the job has ended. */
static Plan plan_probe(const Node *node, const Device *device)
{
    if (!device->present || !device_is_monitored(device) || device->held || device->paused)
        return (Plan){.due_usec = USEC_NEVER};
    if (device->rerun.pending) {
        const ProbeKind probe = device->rerun.job.probe;
        const bool waits = yields(node, probe) || device->probes[probe].deferred;
        return (Plan){waits ? device->hold_off_usec : 0, probe, ORIGIN_RERUN, NULL};
    }
    if (schedule_obstacle(device))
        return plan_by_interval(node, device);
    if (device->demand == DEMAND_NOW)
        return (Plan){0, PROBE_CORRECTNESS, ORIGIN_PREFLIGHT, NULL};
    Plan plan = {.origin = ORIGIN_BATCH};
    plan.batch = batches_next(node, device, &plan.probe);
    return plan.batch ? plan : plan_by_interval(node, device);
}

static uint64_t telemetry_due_usec(const Node *node, const Device *device)
{
    const bool wanted =
        device->listed && !device->paused && (device->present || device->card.pci.known) &&
        facts_have_sensors(&device->facts) && !reasons_have(&device->reasons, REASON_EXCLUDED) &&
        !reasons_have(&device->reasons, REASON_PASSED_THROUGH);
    return wanted && node->policy->telemetry_usec != USEC_NEVER ? device->sensing.due_usec
                                                                : USEC_NEVER;
}

uint64_t schedule_next_usec(const Node *node, const Device *device)
{
    if (device->work != WORK_NONE)
        return USEC_NEVER;
    const uint64_t probe_usec = plan_probe(node, device).due_usec;
    const uint64_t telemetry_usec = telemetry_due_usec(node, device);
    return MIN(probe_usec, telemetry_usec);
}

static Job fresh_job(Node *node, const Device *device, ProbeKind probe)
{
    const ProbePolicy *policy = &node->policy->probes[probe];
    return (Job){
        .probe = probe,
        .seed = node->policy->has_seed ? node->policy->seed : rng_next(&node->rng),
        .size = policy->size ? policy->size : speed_chosen_size(node, device, probe),
        .size_is_pinned = policy->size != 0,
        .iterations = policy->iterations,
        .percent = policy->percent,
        .duration_usec = policy->duration_usec,
        .timeout_usec = policy->timeout_usec + (probe == PROBE_BURN ? policy->duration_usec : 0),
    };
}

static Job probe_job(Node *node, const Device *device, Plan plan)
{
    Job job = plan.origin == ORIGIN_RERUN ? device->rerun.job : fresh_job(node, device, plan.probe);
    if (plan.batch && plan.batch->has_seed)
        job.seed = plan.batch->seed;
    job.yields = yields(node, plan.probe);
    /* Whoever asks for a probe has asked for the device, and for a second look at a mismatch. */
    if (plan.origin != ORIGIN_RERUN)
        job.skips_exclusive = plan.origin == ORIGIN_SCHEDULE &&
                              !node->policy->runs_when_exclusive && !node->policy->once;
    job.blind = device->sensing.unsafe;
    return job;
}

bool schedule_take(Node *node, Device *device, Instant now)
{
    const uint64_t due_usec = schedule_next_usec(node, device);
    if (due_usec > now.boot_usec)
        return false;
    const Plan plan = plan_probe(node, device);
    device->work = due_usec == telemetry_due_usec(node, device) ? WORK_TELEMETRY : WORK_PROBE;
    device->job = device->work == WORK_PROBE ? probe_job(node, device, plan) : (Job){0};
    device->origin = plan.origin;
    device->job.discount_load =
        device->probed_until_usec && now.boot_usec < device->probed_until_usec + LOAD_LAG_USEC;
    device->work_since_usec = now.boot_usec;
    device->sensing.contended = false;
    if (probe_table[device->job.probe].timed)
        device->sensing.load.under_load = false;
    device_update_activity(device, now);
    return true;
}

static const char *why_stop(const Node *node, const Device *device)
{
    if (device->paused)
        return "it was stopped for a pause";
    if (device->work == WORK_TELEMETRY)
        return NULL;
    if (device->held)
        return "it was stopped for a hold";
    const bool is_awaited = device->demand == DEMAND_NOW && device->job.probe == PROBE_CORRECTNESS;
    if (device->answered || is_awaited || batches_want_job(node, device))
        return NULL;
    if (device->origin == ORIGIN_BATCH)
        return "its run was cancelled";
    return device->origin == ORIGIN_SCHEDULE && device->demand == DEMAND_NOW
               ? "it was stopped for a pre-flight"
               : NULL;
}

bool schedule_stop(const Node *node, Device *device)
{
    if (device->work == WORK_NONE || device->stopped)
        return false;
    device->stopped = why_stop(node, device);
    return device->stopped != NULL;
}

void schedule_release(Device *device, Instant now)
{
    if (device->work == WORK_PROBE && device->sensing.occupancy != OCCUPANCY_IN_USE)
        device->probed_until_usec = now.boot_usec;
    if (device->stuck && device->work == WORK_TELEMETRY && !device->present) /* it cannot pass */
        reasons_let_go(&device->reasons, REASON_HUNG, PROBE_CORRECTNESS);
    device->work = WORK_NONE;
    device->stuck = device->answered = false;
    device->stopped = NULL;
    device_update_activity(device, now);
}

static uint64_t after(Node *node, uint64_t delay_usec, Instant now)
{
    const double factor = 1 + JITTER * (2 * rng_unit(&node->rng) - 1);
    return now.boot_usec + (uint64_t)((double)delay_usec * factor);
}

void schedule_plan_telemetry(Node *node, Device *device, Instant now)
{
    const uint64_t intervals = MIN(MAX(device->sensing.setbacks, 1), MAX_BACKOFF_INTERVALS);
    device->sensing.due_usec = node->policy->once
                                   ? USEC_NEVER
                                   : after(node, intervals * node->policy->telemetry_usec, now);
}

void schedule_check_soon(Device *device)
{
    ProbeState *state = &device->probes[PROBE_CORRECTNESS];
    const uint64_t soonest_usec =
        state->last.finished.boot_usec + (RETRY_USEC << MIN(state->setbacks, 20));
    state->due_usec = MIN(state->due_usec, soonest_usec);
}

void schedule_hold_off(const Node *node, Device *device, Instant now)
{
    const uint64_t interval_usec = node->policy->probes[PROBE_CORRECTNESS].interval_usec;
    if (!node->policy->once)
        device->hold_off_usec = now.boot_usec + MIN(BUSY_POLL_USEC, interval_usec);
}

static bool is_recovering(const Device *device, ProbeKind probe)
{
    return reason_is_held(&device->reasons.of[REASON_HUNG], probe) ||
           reason_is_held(&device->reasons.of[REASON_DEVICE_ERROR], probe);
}

static uint64_t delay_usec(const Node *node, const Device *device, ProbeKind probe)
{
    const uint64_t interval_usec = node->policy->probes[probe].interval_usec;
    const uint32_t setbacks = device->probes[probe].setbacks;
    if (setbacks)
        return MIN(MIN(RETRY_USEC, interval_usec) << MIN(setbacks - 1, 20),
                   MAX_BACKOFF_INTERVALS * interval_usec);
    if (is_recovering(device, probe) || speed_wants_more(node, device, probe))
        return MIN(FOLLOW_UP_USEC, interval_usec);
    return interval_usec;
}

void schedule_plan(Node *node, Device *device, ProbeKind probe, Instant now)
{
    ProbeState *state = &device->probes[probe];
    if (node->policy->once) {
        /* One execution error proves nothing, so even a single run tries twice. */
        state->due_usec =
            state->execution_errors == 1 && state->setbacks == 1 && !device->sensing.contended
                ? 0
                : USEC_NEVER;
    } else if (node->policy->probes[probe].interval_usec != USEC_NEVER)
        state->due_usec = after(node, delay_usec(node, device, probe), now);
}
