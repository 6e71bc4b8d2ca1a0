/* Opens a TCP connection to rank 0 while the event loop runs. */
#pragma once

#include "supervisor/cluster/placement.h"
#include "supervisor/loop.h"

/* One try at each of its addresses, until that time on CLOCK_MONOTONIC. Returns a descriptor that
 * does not block, or -1 and the cause. */
int dial_master(Loop *loop, Placement *placement, uint64_t end_usec, Error *error);
