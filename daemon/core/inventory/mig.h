/* MIG instances. NVML lists them and CUDA runs them, one to a process. They are named by their
 * UUIDs alone, so they stay out of the matching of cards. */
#pragma once

#include "core/inventory/join.h"

/* An inventory whose lists are its own, with the instances taken out of them. */
typedef struct MigSplit {
    Inventory cards;
    DeviceFacts *devices, *units;
    DiscoveredDevices instances;
} MigSplit;

MigSplit mig_split(const Inventory *inventory, BackendChoice choice);
void mig_split_clear(MigSplit *split);

#define AUTO_MIG_SPLIT __attribute__((cleanup(mig_split_clear)))

/* Once the cards have their ids. */
void mig_add_instances(const MigSplit *split, DiscoveredDevices *found_devices);

/* Forgets the instances that their cards no longer have. */
void mig_forget_destroyed(Node *node, Instant now);
