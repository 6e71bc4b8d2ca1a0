/* One reading of an RDMA port, and the error counters that it has. */
#pragma once

#include "model/telemetry/port.h"

#define MAX_WATCHED_PORTS 256

/* Positions in port_counter_table. Only this one has a rule of its own. */
enum {
    PORT_LINK_DOWNED,
    N_PORT_COUNTERS = 17,
};

typedef struct PortCounterInfo {
    const char *name;     /* its file in counters/ or hw_counters/ */
    uint64_t maximum;     /* at which it sticks; 0 for one of 64 bits */
    uint64_t window_usec; /* 0 if its growth is only shown */
    uint64_t limit;       /* the most that it may grow by in a window */
} PortCounterInfo;

extern const PortCounterInfo port_counter_table[N_PORT_COUNTERS];

typedef struct PortCounters {
    uint32_t known; /* a bit for each */
    uint64_t values[N_PORT_COUNTERS];
} PortCounters;

typedef struct PortReading {
    PortFacts facts;
    PortCounters counters;
    bool is_blocked; /* one of its files has not answered */
} PortReading;

/* Leaves out a value that is absurd. */
void port_counter_set(PortCounters *counters, size_t counter, uint64_t value);

/* NaN if it is not known. */
double port_counter_get(const PortCounters *counters, size_t counter);

/* Such a counter shows no more errors until it is reset. */
bool port_counter_is_saturated(const PortCounters *counters, size_t counter);

/* An object of those that are known, by name. */
json_t *port_counters_to_json(const PortCounters *counters);

/* The form on the worker channel. */
json_t *port_reading_to_message(const PortReading *reading);
bool port_reading_from_message(const json_t *json, PortReading *ret);
