/* Has a worker read the RDMA ports every telemetry.interval, and gives core the readings. A node
 * with no adapter costs one look at a folder, and starts no worker. */
#pragma once

#include "core/state/node.h"
#include "supervisor/child.h"

typedef struct PortWorkers PortWorkers;

/* `changed` is called after the node has changed. Everything must outlive the result. */
PortWorkers *port_workers_start(const Launcher *launcher, Node *node,
                                void (*changed)(void *context), void *context);

/* Kills those that are left, without waiting. */
void port_workers_free(PortWorkers *workers);

/* Call after changing the settings. */
void port_workers_reconfigure(PortWorkers *workers);

/* Starts no more, and ends those that there are. */
void port_workers_cancel(PortWorkers *workers);

/* Whether a reading is under way. */
bool port_workers_are_working(const PortWorkers *workers);
