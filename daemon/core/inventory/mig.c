#include "core/inventory/mig.h"

#include "core/health/card_faults.h"
#include "core/schedule/job_verdict.h"

#include <string.h>

/* A runtime shows an instance as a GPU at its card's address. The name tells even without NVML. */
static bool is_on_mig_card(const Inventory *inventory, const DeviceFacts *device)
{
    for (size_t i = 0; i < inventory->n_units; i++)
        if (inventory->units[i].mig && pci_equal(inventory->units[i].pci, device->pci))
            return true;
    return device->vendor_id == PCI_VENDOR_NVIDIA && strstr(device->name, " MIG ");
}

static const DeviceFacts *find_in_cuda(const Inventory *inventory, const char *uuid)
{
    for (size_t i = 0; i < inventory->n_devices; i++)
        if (inventory->devices[i].backend == BACKEND_CUDA &&
            (!uuid || text_equal(inventory->devices[i].uuid, uuid)))
            return &inventory->devices[i];
    return NULL;
}

/* One that is down may recover, and says why meanwhile. One that is up and shows nothing is not
 * installed, or has no kernels in this build. */
static bool may_use_cuda(const Inventory *inventory, BackendChoice choice)
{
    for (size_t i = 0; choice != BACKENDS_OPENCL && i < inventory->n_sources; i++)
        if (text_equal(inventory->sources[i].name, SOURCE_CUDA))
            return inventory->sources[i].state != SOURCE_UP || find_in_cuda(inventory, NULL);
    return false;
}

/* What CUDA will say of it once it is asked for that UUID alone. */
static DeviceFacts as_cuda_would_offer(const Inventory *inventory, DeviceFacts facts)
{
    const DeviceFacts *any = find_in_cuda(inventory, NULL);
    facts.backend = BACKEND_CUDA;
    facts.ordinal = 0;
    TEXT_COPY(facts.icd, SOURCE_CUDA);
    TEXT_COPY(facts.platform, CUDA_PLATFORM);
    TEXT_FORMAT(facts.runtime_uuid, "GPU%s", strchrnul(facts.uuid, '-'));
    if (any)
        TEXT_COPY(facts.driver, any->driver);
    return facts;
}

/* Older drivers show a process no whole GPU once it can see an instance. */
static void add_hidden_cards(const Inventory *inventory, MigSplit *split)
{
    for (const DeviceFacts *unit = split->units; unit < split->units + split->cards.n_units; unit++)
        if (text_equal(unit->icd, SOURCE_NVML) && *unit->uuid && !unit->mig &&
            !unit->is_vgpu_host && !find_in_cuda(inventory, unit->uuid))
            split->devices[split->cards.n_devices++] = as_cuda_would_offer(inventory, *unit);
}

MigSplit mig_split(const Inventory *inventory, BackendChoice choice)
{
    MigSplit split = {*inventory,
                      xcalloc(inventory->n_devices + inventory->n_units, sizeof(DeviceFacts)),
                      xcalloc(inventory->n_units, sizeof(DeviceFacts)),
                      {xcalloc(inventory->n_units, sizeof(DiscoveredDevice)), 0}};
    split.cards.devices = split.devices;
    split.cards.units = split.units;
    split.cards.n_devices = split.cards.n_units = 0;
    for (size_t i = 0; i < inventory->n_devices; i++)
        if (!is_on_mig_card(inventory, &inventory->devices[i]))
            split.devices[split.cards.n_devices++] = inventory->devices[i];
    for (size_t i = 0; i < inventory->n_units; i++) {
        const DeviceFacts *unit = &inventory->units[i];
        if (!facts_are_of_instance(unit))
            split.units[split.cards.n_units++] = *unit;
        else if (may_use_cuda(inventory, choice)) {
            DiscoveredDevice *instance = &split.instances.items[split.instances.count++];
            instance->facts = as_cuda_would_offer(inventory, *unit);
            TEXT_COPY(instance->id, unit->uuid);
        }
    }
    if (split.instances.count && find_in_cuda(inventory, NULL))
        add_hidden_cards(inventory, &split);
    return split;
}

void mig_split_clear(MigSplit *split)
{
    free(split->devices);
    free(split->units);
    free(split->instances.items);
}

void mig_add_instances(const MigSplit *split, DiscoveredDevices *found_devices)
{
    const size_t n_cards = found_devices->count;
    found_devices->items = xreallocarray(found_devices->items, n_cards + split->instances.count + 1,
                                         sizeof(DiscoveredDevice));
    /* A driver may still list the instances of a card that the bus has lost. */
    for (size_t i = 0; i < split->instances.count; i++)
        for (size_t card = 0; card < n_cards; card++)
            if (text_equal(found_devices->items[card].facts.uuid,
                           split->instances.items[i].facts.parent)) {
                found_devices->items[found_devices->count++] = split->instances.items[i];
                break;
            }
}

void mig_forget_destroyed(Node *node, Instant now)
{
    for (size_t i = node->n_known; i-- > 0;) {
        Device *device = node->devices[i], *card = node_find_card(node, device);
        if (!facts_are_of_instance(&device->facts) || device->listed)
            continue;
        if (card) {
            card_faults_take_over(card, device);
            job_verdict_leave_to_card(node, device, card, now);
        }
        reason_drop(&device->base, REASON_WRONG_RESULT);
        if (!device->base.work)
            node_remove(node, device);
    }
}
