/* Turns what the runtimes listed into one entry a device, each with its stable id. */
#pragma once

#include "core/inventory.h"

typedef struct Sighting {
    char id[DEVICE_ID_SIZE];
    DeviceFacts facts;
} Sighting;

/* The ids are distinct. The caller frees the array. */
Sighting *identify_devices(const Node *node, const Inventory *inventory, size_t *ret_count);
