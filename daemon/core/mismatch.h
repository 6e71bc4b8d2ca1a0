/* Decides whom a wrong answer condemns: the device, the compiler, or nobody yet. */
#pragma once

#include "core/node.h"

/* Takes every result of `device->job`, since any of them may be a re-run's. */
void mismatch_judge(Node *node, Device *device, Result *result, Instant now);

/* `device->job` passed on this path, which from now on can condemn the device and its siblings. */
void mismatch_qualify(Node *node, Device *device, uint64_t path);

/* The paths within probes that have passed on the device or on an identical sibling. */
PathSet mismatch_proven_paths(const Node *node, const Device *device);
