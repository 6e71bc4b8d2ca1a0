/* An RDMA port as a component. See health/ports/ports.h for how it is judged. */
#pragma once

#include "core/state/fault.h"
#include "core/state/flaps.h"
#include "model/telemetry/port_reading.h"

#define REFUSALS_TO_STOP 3

/* What is normal for it. All of this is stored. */
typedef struct PortNorms {
    bool was_up;
    double best_rate_gbps;
    /* An operator has said that it may differ from its siblings so. */
    bool may_be_unused, may_be_slower;
} PortNorms;

typedef struct CounterWindow {
    uint64_t began_usec, growth;
} CounterWindow;

/* What its readings have shown since the daemon started. */
typedef struct PortWatch {
    uint64_t read_usec;   /* when it last gave its state; 0 before that */
    PortState last_state; /* which was this */
    bool has_been_up;
    uint32_t silent_in_row; /* readings that it has not wholly answered */
    uint32_t logged_drops;  /* by the kernel log, since that reading */
    uint32_t open_drops;    /* that it has not come back from */
    Flaps flaps;
    CounterWindow windows[N_PORT_COUNTERS];
    uint64_t refused_usec;    /* when the kernel last logged that its firmware refused a query */
    uint32_t refusals_in_row; /* readings that have provoked such a line */
} PortWatch;

typedef struct Port {
    Component base;
    PortFacts facts;
    PortCounters counters;
    bool is_gone;
    bool is_expected; /* to be up */
    PortNorms norms;
    PortWatch watch;
} Port;

typedef struct Ports {
    Port **items; /* in the order of their ids */
    size_t count;
    bool is_read;           /* a reading has ended since the daemon started, however it went */
    bool has_met_the_count; /* of ports.expect, in that time */
} Ports;

/* Declares `port` for each of the node's. `break` does not end it. */
#define EACH_PORT(port, node)                                                \
    for (size_t port##_at = 0; port##_at < (node)->ports.count; port##_at++) \
        for (Port * (port) = (node)->ports.items[port##_at]; port; (port) = NULL)

/* Its state is unknown until it is read. */
Port *ports_add(Ports *ports, const PortFacts *facts);
void ports_remove_at(Ports *ports, size_t i);
void ports_sort(Ports *ports);
Port *ports_find(const Ports *ports, const char *id);
Ports ports_copy(const Ports *ports);
void ports_clear(Ports *ports);

/* A data port that no setting leaves out. No other has faults. */
bool port_is_watched(const Port *port, const Policy *policy);
bool port_wants_counters(const Port *port, const Policy *policy);

/* Unmonitored if it is not watched, or is not in use. */
Status port_status(const Port *port, const Policy *policy);
