/* gpuwatchd --once: runs the probes one time and reports. Opens no port and stores nothing. */
#pragma once

#include "core/node.h"
#include "supervisor/loop.h"
#include "supervisor/options.h"

/* Returns the exit code. */
int once_run(Loop *loop, const Options *options, Node *node);
