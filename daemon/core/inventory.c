#include "core/inventory.h"

#include "core/identity.h"
#include "core/selector.h"

static const Runtime *find_runtime(const Node *node, const char *icd)
{
    for (size_t i = 0; i < node->n_runtimes; i++)
        if (text_equal(node->runtimes[i].icd, icd))
            return &node->runtimes[i];
    return NULL;
}

static const Runtime *first_runtime_in(const Node *node, RuntimeState state)
{
    for (size_t i = 0; i < node->n_runtimes; i++)
        if (node->runtimes[i].state == state)
            return &node->runtimes[i];
    return NULL;
}

static bool is_on_bus(const Inventory *inventory, PciAddress address)
{
    for (size_t i = 0; i < inventory->n_bus; i++)
        if (pci_equal(inventory->bus[i], address))
            return true;
    return false;
}

/* Any hint of a GPU counts, or a node that lost its driver would pass on the strength of its CPU.
 */
static bool has_sign_of_gpu(const Node *node, const Inventory *inventory)
{
    for (size_t i = 0; i < inventory->n_devices; i++)
        if (inventory->devices[i].type != DEVICE_CPU)
            return true;
    for (size_t i = 0; i < node->n_known; i++)
        if (node->devices[i]->facts.type != DEVICE_CPU)
            return true;
    return inventory->n_bus > 0 || node->policy->expect > 0 ||
           first_runtime_in(node, RUNTIME_PENDING);
}

static bool is_watched(const Node *node, const DeviceFacts *facts)
{
    return facts->type != DEVICE_CPU || node->policy->types == TYPES_ALL || node->cpu_fallback;
}

static void mark_present(Device *device, Instant now)
{
    if (!device->present)
        device_start_afresh(device, now);
    device->present = true;
    reasons_drop(&device->reasons, REASON_NO_RUNTIME);
}

static void mark_absent(Device *device, Instant now)
{
    if (device->present)
        device_start_afresh(device, now);
    device->present = false;
    reasons_drop(&device->reasons, REASON_CANNOT_PROBE);
    reasons_drop(&device->reasons, REASON_NO_RUNTIME);
}

static void adopt(Node *node, const Inventory *inventory, const Sighting *sighting, Instant now)
{
    Device *device = node_find(node, sighting->id);
    if (!device) {
        if (!is_watched(node, &sighting->facts))
            return;
        device = device_new(sighting->id, &sighting->facts, now);
        node_add(node, device);
    }
    device->facts = sighting->facts;
    device->listed = is_watched(node, &sighting->facts);
    device->on_bus = is_on_bus(inventory, sighting->facts.pci);
    mark_present(device, now);
    if (reasons_have(&device->reasons, REASON_MISSING))
        reasons_raise(&device->reasons, REASON_MISSING, now, "it is back, and has yet to pass");
}

/* Only the bus, or a runtime that works, can say that a device is gone. */
static void judge_unseen(Node *node, const Inventory *inventory, Device *device, Instant now)
{
    const Runtime *runtime = find_runtime(node, device->facts.icd);
    const bool on_bus = is_on_bus(inventory, device->facts.pci);
    const bool left_bus = device->on_bus && !on_bus;

    if (!left_bus && runtime && runtime->state == RUNTIME_PENDING)
        return;
    if (!left_bus && runtime && runtime->state == RUNTIME_DOWN) {
        /* One hung device can hang the listing. Each device's own probes will tell. */
        if (!reasons_have(&device->reasons, REASON_MISSING))
            mark_present(device, now);
        return;
    }

    mark_absent(device, now);
    if (left_bus || (runtime && !on_bus))
        reasons_raise(&device->reasons, REASON_MISSING, now,
                      "it is gone from %s; check the kernel log, or forget it if it was removed",
                      left_bus ? "the PCI bus" : "OpenCL");
    else
        reasons_raise(&device->reasons, REASON_NO_RUNTIME, now,
                      runtime ? "it is on the PCI bus, but %s does not list it; check the kernel "
                                "log and this user's access to the GPU's device files"
                              : "%s is no longer installed; reinstall the OpenCL driver",
                      device->facts.icd);
}

static void reconcile(Node *node, const Inventory *inventory, Device *device,
                      const Sighting *sightings, size_t count, Instant now)
{
    bool replaced = false;
    for (size_t i = 0; i < count; i++) {
        if (text_equal(sightings[i].id, device->id))
            return;
        /* Another partition of the same card is a neighbour, not a replacement. */
        const Device *successor = node_find(node, sightings[i].id);
        replaced |= pci_equal(sightings[i].facts.pci, device->facts.pci) && successor &&
                    (!facts_same_model(&successor->facts, &device->facts) ||
                     !text_equal(successor->facts.uuid, device->facts.uuid));
    }
    if (replaced || !is_watched(node, &device->facts)) {
        device->listed = false;
        mark_absent(device, now);
    } else if (device->listed)
        judge_unseen(node, inventory, device, now);
}

static void explain_no_devices(Node *node, size_t n_offered, size_t n_bus, Instant now)
{
    const Runtime *down = first_runtime_in(node, RUNTIME_DOWN);
    Reasons *reasons = &node->reasons;
    if (node->n_listed)
        reasons_raise(reasons, REASON_NO_DEVICES, now,
                      "every device is excluded; check devices.include and devices.exclude");
    else if (!node->n_runtimes)
        reasons_raise(reasons, REASON_NO_DEVICES, now,
                      "no OpenCL driver (ICD) is installed; install your GPU vendor's "
                      "(nvidia-opencl-icd, rocm-opencl-runtime or intel-opencl-icd), or "
                      "pocl-opencl-icd to probe the CPU");
    else if (down)
        reasons_raise(reasons, REASON_NO_DEVICES, now, "no GPU was found; %s: %s", down->icd,
                      down->message);
    else
        reasons_raise(reasons, REASON_NO_DEVICES, now,
                      "OpenCL lists no GPU%s; install your GPU vendor's OpenCL driver and check "
                      "this user's access to the GPU's device files%s",
                      n_bus ? ", though the PCI bus has one" : "",
                      n_offered ? ", or set devices.types=all to probe the CPU" : "");
}

/* Returns how many devices are monitored. */
static size_t apply_exclusions(Node *node, Instant now)
{
    const Policy *policy = node->policy;
    size_t monitored = 0;
    for (size_t i = 0; i < node->n_listed; i++) {
        Device *device = node->devices[i];
        if (selectors_match(&policy->exclude, device))
            reasons_raise(&device->reasons, REASON_EXCLUDED, now, "devices.exclude names it");
        else if (policy->include.count && !selectors_match(&policy->include, device))
            reasons_raise(&device->reasons, REASON_EXCLUDED, now, "it was not selected");
        else
            reasons_drop(&device->reasons, REASON_EXCLUDED);
        monitored += device_is_monitored(device);
    }
    return monitored;
}

static void check_count(Node *node, Instant now)
{
    const size_t found = node_count_found(node);
    if (found >= node->policy->expect)
        reasons_drop(&node->reasons, REASON_TOO_FEW_DEVICES);
    else if (node->ready)
        reasons_raise(
            &node->reasons, REASON_TOO_FEW_DEVICES, now,
            "found %zu of the %u devices in devices.expect; check lspci and the kernel log", found,
            node->policy->expect);
}

void inventory_settle(Node *node, Instant now)
{
    node_reindex(node);
    if (apply_exclusions(node, now) > 0)
        reasons_drop(&node->reasons, REASON_NO_DEVICES);
    else if (!reasons_have(&node->reasons, REASON_NO_DEVICES))
        reasons_raise(&node->reasons, REASON_NO_DEVICES, now, "no device is left to watch");
    check_count(node, now);
}

void inventory_apply(Node *node, const Inventory *inventory, Instant now)
{
    node->n_runtimes = inventory->n_runtimes;
    node->runtimes = xreallocarray(node->runtimes, node->n_runtimes, sizeof(Runtime));
    for (size_t i = 0; i < node->n_runtimes; i++)
        node->runtimes[i] = inventory->runtimes[i];
    node->ready |= !first_runtime_in(node, RUNTIME_PENDING);
    node->cpu_fallback = node->policy->types == TYPES_AUTO && !has_sign_of_gpu(node, inventory);

    size_t count;
    AUTO_FREE Sighting *sightings = identify_devices(node, inventory, &count);
    for (size_t i = 0; i < count; i++)
        adopt(node, inventory, &sightings[i], now);
    for (size_t i = 0; i < node->n_known; i++)
        reconcile(node, inventory, node->devices[i], sightings, count, now);

    inventory_settle(node, now);
    if (node->ready && reasons_have(&node->reasons, REASON_NO_DEVICES))
        explain_no_devices(node, count, inventory->n_bus, now);
}

bool inventory_doubts(const Node *node, const char *icd)
{
    const Runtime *runtime = find_runtime(node, icd);
    if (!runtime || runtime->state != RUNTIME_UP || !node->n_listed ||
        reasons_have(&node->reasons, REASON_TOO_FEW_DEVICES))
        return true;
    for (size_t i = 0; i < node->n_listed; i++)
        if (!node->devices[i]->present && text_equal(node->devices[i]->facts.icd, icd))
            return true;
    return false;
}
