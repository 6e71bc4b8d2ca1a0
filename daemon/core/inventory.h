/* Reconciles what discovery found with what is remembered. */
#pragma once

#include "core/node.h"

typedef struct Inventory {
    const Runtime *runtimes;
    size_t n_runtimes;
    const DeviceFacts *devices; /* of the runtimes that are up, in their order */
    size_t n_devices;
    const PciAddress *bus; /* the GPUs and accelerators on the PCI bus */
    size_t n_bus;
} Inventory;

/* Runtimes that are still pending leave their remembered devices as they are. */
void inventory_apply(Node *node, const Inventory *inventory, Instant now);

/* Call after devices were restored or forgotten; inventory_apply() does so itself. */
void inventory_settle(Node *node, Instant now);

/* Whether to list this ICD's devices again although nothing has visibly changed. */
bool inventory_doubts(const Node *node, const char *icd);
