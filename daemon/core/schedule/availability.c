#include "core/schedule/availability.h"

#include "core/state/selector.h"

bool probe_yields(const Node *node, ProbeId probe)
{
    return probe != PROBE_CORRECTNESS || !node->policy->checks_when_busy;
}

const char *device_obstacle(const Device *device)
{
    if (!device_is_monitored(device))
        return "the device is not monitored";
    if (device->paused || device->held)
        return device->paused ? "the device is paused" : "the device is held";
    if (!device->present)
        return "no OpenCL driver offers the device";
    if (device->base.stuck)
        return "a worker is stuck on the device";
    if (device->base.hold_off_usec == USEC_NEVER)
        return "the device was in use when its sensors last answered";
    if (device->rerun.pending && device->activity == ACTIVITY_BUSY)
        return "the device is in use, and a mismatch has to be run again first";
    return NULL;
}

static bool is_taken(const Device *device)
{
    return device->held || device->paused || device->sensing.occupancy == OCCUPANCY_IN_USE;
}

static bool is_asked_for(const Device *device, const RunRequest *run)
{
    return !run || device_set_has(&run->devices, device->base.id);
}

/* A faulty member could hang the whole job, and have the owner blamed. */
static bool is_free_and_healthy(const Device *device, const RunRequest *run)
{
    return !device_obstacle(device) && !is_taken(device) && !device->sensing.unsafe &&
           !device->rerun.pending && reason_worst(&device->base) >= REASON_NOT_PROBED &&
           is_asked_for(device, run);
}

/* A MIG instance reaches no other device. */
static bool can_be_member(const Device *device, const RunRequest *run)
{
    return !facts_are_of_instance(&device->facts) && is_free_and_healthy(device, run);
}

/* Where there are only instances, one is taken alone, as a node's only GPU would be. */
static Device *find_free_instance(const Node *node, const RunRequest *run)
{
    for (size_t i = 0; i < node->n_listed; i++)
        if (facts_are_of_instance(&node->devices[i]->facts) &&
            is_free_and_healthy(node->devices[i], run))
            return node->devices[i];
    return NULL;
}

static size_t count_members(const Node *node, const char *icd, const RunRequest *run)
{
    size_t count = 0;
    for (size_t i = 0; i < node->n_listed; i++)
        count +=
            can_be_member(node->devices[i], run) && text_equal(node->devices[i]->facts.icd, icd);
    return count;
}

/* A worker sees one ICD, so this finds the one that has the most devices to offer. */
static const char *find_largest_icd(const Node *node, const RunRequest *run)
{
    const char *best = "";
    for (size_t i = 0; i < node->n_listed; i++)
        if (count_members(node, node->devices[i]->facts.icd, run) > count_members(node, best, run))
            best = node->devices[i]->facts.icd;
    return best;
}

static bool is_needed_by_host(const Node *node, ProbeId probe, const RunRequest *run,
                              const Device *device)
{
    if (device->gone || !(device_is_monitored(device) || reason_worst(&device->base) == REASON_MIG))
        return false;
    return probe_has(probe, PROBE_NEEDS_IDLE_NODE) ||
           (selectors_match(&node->policy->probes[probe].devices, device) &&
            is_asked_for(device, run));
}

const Work *running_multi_device_job(const Node *node)
{
    for (size_t i = 0; i < node->n_known; i++) {
        const Work *work = node->devices[i]->base.work;
        if (work && work->n_members)
            return work;
    }
    return NULL;
}

static bool is_multi_device_job_stuck(const Node *node)
{
    const Work *work = running_multi_device_job(node);
    return work && work->owner->stuck;
}

bool waits_for_multi_device_job(const Node *node, const Device *device, ProbeId probe)
{
    const Work *work =
        probe_spec(probe)->scope == SCOPE_WITH_PEERS ? running_multi_device_job(node) : NULL;
    return work && work->owner != &device->base && !work->owner->stuck;
}

/* The ICD whose devices the probe takes, or NULL. */
static const char *choose_icd(const Node *node, const Component *owner, ProbeId probe,
                              const RunRequest *run)
{
    const ProbeScope scope = probe_spec(probe)->scope;
    const Device *device = device_of(owner);
    if (scope == SCOPE_ALL_DEVICES || scope == SCOPE_CLUSTER)
        return find_largest_icd(node, run);
    const bool takes_peers = scope == SCOPE_WITH_PEERS && can_be_member(device, NULL) &&
                             (run || !owner->probes[probe].runs_alone) &&
                             !is_multi_device_job_stuck(node);
    return takes_peers ? device->facts.icd : NULL;
}

size_t list_members(const Node *node, const Component *owner, ProbeId probe, const RunRequest *run,
                    Device **ret)
{
    const char *icd = choose_icd(node, owner, probe, run);
    size_t count = 0;
    for (size_t i = 0; i < node->n_listed; i++) {
        Device *device = node->devices[i];
        if (probe_spec(probe)->scope == SCOPE_HOST
                ? is_needed_by_host(node, probe, run, device)
                : icd && &device->base != owner && can_be_member(device, run) &&
                      text_equal(device->facts.icd, icd))
            ret[count++] = device;
    }
    if (!count && probe_spec(probe)->scope == SCOPE_ALL_DEVICES && find_free_instance(node, run))
        ret[count++] = find_free_instance(node, run);
    return count;
}

/* On a node with one device, the worker is left to say that the probe is unsupported. */
static bool has_enough_devices(const Node *node, const RunRequest *run)
{
    bool all_can_be_members = true;
    for (size_t i = 0; i < node->n_listed; i++) {
        const Device *device = node->devices[i];
        if (device_is_monitored(device) && is_asked_for(device, run))
            all_can_be_members &=
                can_be_member(device, run) || facts_are_of_instance(&device->facts);
    }
    const size_t count = count_members(node, find_largest_icd(node, run), run);
    return count >= 2 || (all_can_be_members && (count || find_free_instance(node, run)));
}

const char *node_obstacle(const Node *node, ProbeId probe, const RunRequest *run)
{
    if (node->self->stuck || is_multi_device_job_stuck(node))
        return "the worker of an earlier probe is stuck";
    if (probe_spec(probe)->scope == SCOPE_ALL_DEVICES)
        return has_enough_devices(node, run) ? NULL : "fewer than two devices are free and healthy";
    size_t needed = 0;
    for (size_t i = 0; i < node->n_listed; i++) {
        const Device *device = node->devices[i];
        if (!is_needed_by_host(node, probe, run, device))
            continue;
        if (is_taken(device) || device->base.stuck)
            return "a device is held, paused, in use or stuck";
        needed++;
    }
    return needed || !node->policy->probes[probe].devices.count
               ? NULL
               : "none of the devices in its devices setting is present";
}
