/* Which probe a device runs next, and when. */
#pragma once

#include "core/node.h"

/* If a probe is due on the device, marks the device as being probed and returns true. The job is
 * then `device->job`, and schedule_release() is owed. */
bool schedule_take(Node *node, Device *device, Instant now);

/* The worker is gone, so the device is free again. */
void schedule_release(Device *device, Instant now);

/* Sets when the probe is next due, from its state after a result. */
void schedule_plan(Node *node, Device *device, ProbeKind probe, Instant now);

/* When schedule_take() will next succeed, or USEC_NEVER. */
uint64_t schedule_next_usec(const Node *node, const Device *device);
