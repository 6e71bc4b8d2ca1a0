#include "core/plan.h"

#include "core/batch.h"
#include "core/crew.h"

bool plan_yields(const Node *node, ProbeKind probe)
{
    return probe != PROBE_CORRECTNESS || !node->policy->checks_when_busy;
}

const char *plan_obstacle(const Device *device)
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

static uint64_t after_hold_off(const Node *node, const Device *device, ProbeKind probe,
                               uint64_t due_usec)
{
    return plan_yields(node, probe) ? MAX(due_usec, device->hold_off_usec) : due_usec;
}

/* The probe that has been due longest. */
static Plan plan_by_interval(const Node *node, const Device *device)
{
    Plan plan = {.due_usec = USEC_NEVER};
    for (ProbeKind probe = 0; probe < N_PROBES; probe++) {
        const bool demanded = probe == PROBE_CORRECTNESS && device->demand != DEMAND_NONE;
        const uint64_t due_usec =
            after_hold_off(node, device, probe, demanded ? 0 : device->probes[probe].due_usec);
        if (due_usec < plan.due_usec && (demanded || node_schedules(node, device, probe)) &&
            (device == node->self ? !crew_obstacle(node, probe, NULL)
                                  : !crew_puts_off(node, device, probe)))
            plan = (Plan){.due_usec = due_usec, .probe = probe};
    }
    return plan;
}

/* Those who are waiting do not wait out a hold-off: the worker looks whether the job has ended. */
static Plan plan_for_device(const Node *node, const Device *device)
{
    if (!device->present || !device_is_monitored(device) || device->held || device->paused)
        return (Plan){.due_usec = USEC_NEVER};
    if (device->rerun.pending) {
        const ProbeKind probe = device->rerun.job.probe;
        const bool waits = plan_yields(node, probe) || device->probes[probe].deferred;
        return (Plan){waits ? device->hold_off_usec : 0, probe, ORIGIN_RERUN, NULL};
    }
    if (plan_obstacle(device))
        return plan_by_interval(node, device);
    if (device->demand == DEMAND_NOW)
        return (Plan){0, PROBE_CORRECTNESS, ORIGIN_PREFLIGHT, NULL};
    Plan plan = {.origin = ORIGIN_BATCH};
    plan.batch = batches_next(node, device, &plan.probe);
    return plan.batch && !crew_puts_off(node, device, plan.probe) ? plan
                                                                  : plan_by_interval(node, device);
}

static bool has_probes_left(const Node *node)
{
    for (size_t i = 0; i < node->n_listed; i++) {
        const Device *device = node->devices[i];
        if (!device->stuck &&
            (device->work == WORK_PROBE || plan_for_device(node, device).due_usec == 0))
            return true;
    }
    return false;
}

/* In a single run the node's probes come last, so that they do not break into the devices'. */
static Plan plan_for_node(const Node *node)
{
    if (!node->ready || (node->policy->once && has_probes_left(node)))
        return (Plan){.due_usec = USEC_NEVER};
    Plan plan = {.due_usec = node->self->hold_off_usec, .origin = ORIGIN_BATCH};
    plan.batch = batches_next(node, node->self, &plan.probe);
    return plan.batch && !crew_obstacle(node, plan.probe, plan.batch)
               ? plan
               : plan_by_interval(node, node->self);
}

Plan plan_next(const Node *node, const Device *owner)
{
    return owner == node->self ? plan_for_node(node) : plan_for_device(node, owner);
}

bool plan_is_urgent(const Device *device, Plan plan)
{
    return plan.origin == ORIGIN_RERUN ||
           (plan.probe == PROBE_CORRECTNESS &&
            (device->demand != DEMAND_NONE || (reasons_have(&device->reasons, REASON_NOT_PROBED) &&
                                               device->probes[PROBE_CORRECTNESS].setbacks == 0)));
}
