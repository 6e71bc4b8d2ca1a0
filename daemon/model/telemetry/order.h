/* What a worker is told of one device: which it is, and how to read its sensors. */
#pragma once

#include "model/facts.h"
#include "model/telemetry/readings.h"

typedef struct DeviceOrder {
    char id[DEVICE_ID_SIZE];
    DeviceFacts facts;
    bool discount_load; /* our last probe may still show in its utilisation */
    bool reads_flash;
    bool profiles;               /* telemetry.profiling */
    char left_out[BLOCKED_SIZE]; /* queries that are known to block, as in Readings.blocked */
} DeviceOrder;

json_t *device_order_to_json(const DeviceOrder *order);
bool device_order_parse(const char *text, DeviceOrder *ret);
