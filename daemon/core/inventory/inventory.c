#include "core/inventory/inventory.h"

#include "core/health/runtime.h"
#include "core/inventory/backend_choice.h"
#include "core/inventory/grant.h"
#include "core/inventory/identity.h"
#include "core/inventory/mig.h"
#include "core/inventory/presence.h"
#include "core/inventory/relocation.h"
#include "core/schedule/hold.h"
#include "core/state/selector.h"

static const Source *find_source(const Node *node, const char *name)
{
    for (size_t i = 0; i < node->n_sources; i++)
        if (text_equal(node->sources[i].name, name))
            return &node->sources[i];
    return NULL;
}

static const Source *first_source_in(const Node *node, SourceState state)
{
    for (size_t i = 0; i < node->n_sources; i++)
        if (node->sources[i].state == state)
            return &node->sources[i];
    return NULL;
}

/* Any hint of a GPU counts, or a node that lost its driver would pass on the strength of its CPU.
 */
static bool has_sign_of_gpu(const Node *node, const DiscoveredDevices *found_devices)
{
    for (size_t i = 0; i < found_devices->count; i++)
        if (found_devices->items[i].facts.type != DEVICE_CPU)
            return true;
    for (size_t i = 0; i < node->n_known; i++)
        if (node->devices[i]->facts.type != DEVICE_CPU)
            return true;
    return node->policy->expect > 0 || first_source_in(node, SOURCE_PENDING);
}

static bool is_watched(const Node *node, const DeviceFacts *facts)
{
    return facts->type != DEVICE_CPU || node->policy->types == TYPES_ALL || node->cpu_fallback;
}

static void update_facts(Device *device, const DeviceFacts *facts)
{
    if (identity_is_repartitioned(&device->facts, facts)) {
        device->base.n_baselines = 0;
        for (ProbeId probe = 0; probe < N_PROBES; probe++) {
            device->base.probes[probe].chosen_size = 0;
            device->base.probes[probe].chosen_tiling = NULL;
        }
    } else if (*device->facts.icd && !*facts->icd) {
        /* While OpenCL is down, what it last said of the device still holds. */
        device->facts.pci = facts->pci;
        device->facts.kfd_id = facts->kfd_id;
        device->facts.mig = facts->mig;
        device->facts.mig_layout = facts->mig_layout;
        device->facts.is_vgpu_host = facts->is_vgpu_host;
        return;
    }
    if (!text_equal(device->facts.driver, facts->driver)) {
        device->unit_id_test = (UnitIdTest){0};
        /* The old driver's fingerprints would crowd the siblings' out of a job. */
        if (*device->facts.driver && *facts->driver)
            device->base.qualified = (FingerprintSet){0};
    }
    device->facts = *facts;
}

static void adopt(Node *node, const DiscoveredDevice *discovered, Instant now)
{
    Device *device = node_find(node, discovered->id);
    if (!device) {
        if (!is_watched(node, &discovered->facts))
            return;
        device = device_new(discovered->id, &discovered->facts, now);
        node_add(node, device);
    }
    update_facts(device, &discovered->facts);
    device->listed = true;
    device->retired_wall_usec = 0;
}

static void reconcile(const Node *node, const Inventory *inventory,
                      const DiscoveredDevices *found_devices, Device *device, Instant now)
{
    Evidence evidence = {
        .runtime = find_source(node, device->facts.icd),
        .has_bus = inventory->has_bus,
        .place = inventory->place,
        .card = inventory_find_card(inventory, device->facts.pci),
    };
    bool replaced = false;
    for (const DiscoveredDevice *s = found_devices->items;
         s < found_devices->items + found_devices->count; s++)
        if (text_equal(s->id, device->base.id))
            evidence.discovered = s;
        else
            replaced |= identity_replaces(s, device);
    for (size_t i = 0; i < inventory->n_devices; i++)
        evidence.vendor_is_offered |= inventory->devices[i].vendor_id == device->facts.vendor_id;
    for (size_t i = 0; i < inventory->n_bus; i++)
        evidence.vendor_on_bus |= inventory->bus[i].vendor_id == device->facts.vendor_id;

    if ((replaced && !evidence.discovered) || !is_watched(node, &device->facts))
        device->listed = false;
    presence_judge(device, &evidence, now);
    const bool is_listed_by_driver =
        evidence.discovered && !evidence.discovered->bare && presence_standby(device) == N_REASONS;
    runtime_judge_listing(node, device, find_source(node, SOURCE_CUDA), is_listed_by_driver, now);
}

static void explain_no_devices(Node *node, const Inventory *inventory, Instant now)
{
    const bool has_gpu = inventory->has_gpu_file;
    const char *advice = place_advice(node->place, 0);
    const Source *down = first_source_in(node, SOURCE_DOWN);
    const char *for_cpu = inventory->n_devices ? ", or set devices.types=all to probe the CPU" : "";
    if (node->n_listed)
        fault_raise(node->self, REASON_NO_DEVICES, FROM_DAEMON, now,
                    "no device is to be probed; see each one's reason, check devices.include and "
                    "devices.exclude%s",
                    for_cpu);
    else if (!node->n_sources)
        fault_raise(node->self, REASON_NO_DEVICES, FROM_DAEMON, now,
                    "no OpenCL driver (ICD) is installed; %s%s", advice,
                    has_gpu ? "" : ", or install pocl-opencl-icd to probe the CPU");
    else if (down)
        fault_raise(node->self, REASON_NO_DEVICES, FROM_DAEMON, now, "no GPU was found; %s: %s",
                    down->name, down->message);
    else
        fault_raise(node->self, REASON_NO_DEVICES, FROM_DAEMON, now, "%s; %s%s",
                    has_gpu ? "there is a GPU's device file, but no runtime offers a GPU"
                            : "neither OpenCL nor the PCI bus shows a GPU",
                    advice, for_cpu);
}

/* An instance needs its card's sensors and log. */
static bool is_included(const Node *node, const Device *device)
{
    const TextList *include = &node->policy->include;
    for (size_t i = 0; device->facts.mig && i < node->n_listed; i++)
        if (node_find_card(node, node->devices[i]) == device &&
            selectors_match(include, node->devices[i]))
            return true;
    return !include->count || selectors_name(node, include, device);
}

/* Returns how many devices are monitored. */
static size_t apply_exclusions(Node *node, Instant now)
{
    const Policy *policy = node->policy;
    size_t monitored = 0;
    for (size_t i = 0; i < node->n_listed; i++) {
        Device *device = node->devices[i];
        const bool was_excluded = device_has(device, REASON_EXCLUDED);
        if (selectors_name(node, &policy->exclude, device))
            fault_raise(&device->base, REASON_EXCLUDED, FROM_DAEMON, now,
                        "devices.exclude names it");
        else if (!is_included(node, device))
            fault_raise(&device->base, REASON_EXCLUDED, FROM_DAEMON, now, "it was not selected");
        else
            reason_drop(&device->base, REASON_EXCLUDED);
        if (was_excluded != device_has(device, REASON_EXCLUDED)) {
            device_forget_readings(device, now);
            device_require_new_pass(device, now);
        }
        if (device_has(device, REASON_EXCLUDED))
            reason_drop(&device->base, REASON_MISSING);
        monitored += device_is_monitored(device);
    }
    return monitored;
}

static void check_count(Node *node, Instant now)
{
    const size_t found = node_count_found(node);
    if (found >= node->policy->expect && node->n_listed >= node->n_granted)
        reason_drop(node->self, REASON_TOO_FEW_DEVICES);
    else if (node->ready && found < node->policy->expect)
        fault_raise(node->self, REASON_TOO_FEW_DEVICES, FROM_DAEMON, now,
                    "found %zu of the %u devices in devices.expect; check lspci and the kernel log",
                    found, node->policy->expect);
    else if (node->ready)
        fault_raise(
            node->self, REASON_TOO_FEW_DEVICES, FROM_DAEMON, now,
            "found %zu of the %u GPUs whose device files were granted; check the host's kernel log",
            node->n_listed, node->n_granted);
}

void inventory_settle(Node *node, Instant now)
{
    node_reindex(node);
    holds_apply(node, now);
    if (apply_exclusions(node, now) > 0)
        reason_drop(node->self, REASON_NO_DEVICES);
    else if (!reason_stands(node->self, REASON_NO_DEVICES))
        fault_raise(node->self, REASON_NO_DEVICES, FROM_DAEMON, now, "no device is left to watch");
    check_count(node, now);
    workloads_follow_devices(node, now);
}

/* Earlier releases took these for GPUs, so they are remembered, and must not go missing. */
static void forget_non_gpus(Node *node, const Inventory *inventory)
{
    for (size_t i = node->n_known; i-- > 0;) {
        Device *device = node->devices[i];
        bool is_gpu = true;
        for (size_t j = 0; j < inventory->n_non_gpus; j++)
            is_gpu &= !pci_equal(device->facts.pci, inventory->non_gpus[j]);
        if (is_gpu || device->facts.uuid[0] != '\0' || device->facts.icd[0] != '\0')
            device->on_bus &= is_gpu; /* a runtime may offer it all the same */
        else if (!device->base.work)
            node_remove(node, device);
    }
    node_reindex(node);
}

static bool is_real_nvidia(const DeviceFacts *facts)
{
    return facts->vendor_id == PCI_VENDOR_NVIDIA && !join_is_tegra_placeholder(facts);
}

/* A Jetson's GPU is on no bus, so with no runtime nothing else would list it. */
static void account_for_tegra(Node *node, const Inventory *inventory, DiscoveredDevices *found)
{
    bool is_needed = inventory->is_tegra && node->ready;
    for (size_t i = 0; i < found->count; i++)
        is_needed &= !is_real_nvidia(&found->items[i].facts);
    for (size_t i = 0; i < node->n_listed; i++)
        is_needed &= !is_real_nvidia(&node->devices[i]->facts);
    if (is_needed) {
        found->items = xreallocarray(found->items, found->count + 1, sizeof *found->items);
        found->items[found->count++] = join_tegra_placeholder();
    }
    for (size_t i = node->n_known; !is_needed && i-- > 0;)
        if (join_is_tegra_placeholder(&node->devices[i]->facts) && !node->devices[i]->base.work)
            node_remove(node, node->devices[i]);
    node_reindex(node);
}

void inventory_apply(Node *node, const Inventory *everything, Instant now)
{
    AUTO_GRANTED Granted granted = grant_apply(node, everything);
    AUTO_MIG_SPLIT MigSplit split = mig_split(&granted.inventory, node->policy->backend);
    const Inventory *inventory = &split.cards;
    free(node->sources);
    node->sources = xmemdup(inventory->sources, inventory->n_sources, sizeof(Source));
    node->n_sources = inventory->n_sources;
    node->place = inventory->place;
    node->ready |= !first_source_in(node, SOURCE_PENDING);

    Inventory chosen = *inventory;
    AUTO_FREE DeviceFacts *used =
        backend_choose(inventory, node->policy->backend, &chosen.n_devices);
    chosen.devices = used;
    DiscoveredDevices found_devices = join_sources(&chosen);
    forget_non_gpus(node, inventory);
    account_for_tegra(node, inventory, &found_devices);
    relocation_apply(node, inventory, &found_devices, now);
    identity_assign(node, inventory, &found_devices);
    mig_add_instances(&split, &found_devices);
    node->cpu_fallback = node->policy->types == TYPES_AUTO && !inventory->has_gpu_file &&
                         !inventory->is_tegra && !has_sign_of_gpu(node, &found_devices);
    for (size_t i = 0; i < found_devices.count; i++)
        adopt(node, &found_devices.items[i], now);
    /* A device that is being reset may leave the bus for a while. */
    for (size_t i = 0; i < node->n_known; i++)
        if (!node->devices[i]->paused)
            reconcile(node, inventory, &found_devices, node->devices[i], now);
    free(found_devices.items);
    mig_forget_destroyed(node, now);

    inventory_settle(node, now);
    if (node->ready && reason_stands(node->self, REASON_NO_DEVICES))
        explain_no_devices(node, inventory, now);
}

bool inventory_doubts(const Node *node, const char *source)
{
    const Source *found = find_source(node, source);
    if (!found || found->state != SOURCE_UP || !node->n_listed ||
        reason_stands(node->self, REASON_TOO_FEW_DEVICES))
        return true;
    /* A device that no ICD has ever offered might come from any. */
    for (size_t i = 0; i < node->n_listed; i++) {
        const Device *device = node->devices[i];
        if (!device->present && device_is_monitored(device) &&
            (!found->is_icd || !*device->facts.icd || text_equal(device->facts.icd, source)))
            return true;
    }
    return false;
}
