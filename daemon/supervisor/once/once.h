/* gpuwatchd --once: runs the probes one time and reports. Stores nothing, and listens only as
 * rank 0 of a run across nodes. */
#pragma once

#include "config/options.h"
#include "core/state/node.h"
#include "supervisor/loop.h"

/* Returns the exit code. */
int once_run(Loop *loop, Options *options, Node *node);
