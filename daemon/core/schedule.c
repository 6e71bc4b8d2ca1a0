#include "core/schedule.h"

#include "core/speed.h"

#define RETRY_USEC (10 * USEC_PER_SEC) /* after a first setback; doubles with each further one */
#define MAX_BACKOFF_INTERVALS 4
#define FOLLOW_UP_USEC (30 * USEC_PER_SEC) /* while a verdict is waiting for more results */
#define JITTER 0.1                         /* so that a fleet started together drifts apart */

static bool can_start(const Device *device)
{
    return device->present && device->activity == ACTIVITY_IDLE && device_is_monitored(device);
}

/* The probe that has been due longest, or N_PROBES if all are off or done. */
static ProbeKind next_probe(const Node *node, const Device *device)
{
    ProbeKind next = N_PROBES;
    for (ProbeKind probe = 0; probe < N_PROBES; probe++) {
        const uint64_t due_usec = device->probes[probe].due_usec;
        if (node->policy->probes[probe].interval_usec != USEC_NEVER && due_usec != USEC_NEVER &&
            (next == N_PROBES || due_usec < device->probes[next].due_usec))
            next = probe;
    }
    return next;
}

uint64_t schedule_next_usec(const Node *node, const Device *device)
{
    if (!can_start(device))
        return USEC_NEVER;
    if (device->rerun.pending)
        return 0;
    const ProbeKind probe = next_probe(node, device);
    return probe == N_PROBES ? USEC_NEVER : device->probes[probe].due_usec;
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
        .timeout_usec = policy->timeout_usec,
    };
}

bool schedule_take(Node *node, Device *device, Instant now)
{
    if (schedule_next_usec(node, device) > now.boot_usec)
        return false;
    device->job = device->rerun.pending ? device->rerun.job
                                        : fresh_job(node, device, next_probe(node, device));
    device_set_activity(device, ACTIVITY_PROBING, now);
    return true;
}

void schedule_release(Device *device, Instant now)
{
    device->stuck = false;
    device_set_activity(device, ACTIVITY_IDLE, now);
}

static bool is_recovering(const Device *device, ProbeKind probe)
{
    return reason_has_probe(&device->reasons.of[REASON_HUNG], probe) ||
           reason_has_probe(&device->reasons.of[REASON_DEVICE_ERROR], probe);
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
        state->due_usec = state->execution_errors == 1 && state->setbacks == 1 ? 0 : USEC_NEVER;
    } else if (node->policy->probes[probe].interval_usec != USEC_NEVER) {
        const double factor = 1 + JITTER * (2 * rng_unit(&node->rng) - 1);
        state->due_usec =
            now.boot_usec + (uint64_t)((double)delay_usec(node, device, probe) * factor);
    }
}
