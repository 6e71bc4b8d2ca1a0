/* Reads the RDMA ports for the daemon. */
#pragma once

#include "worker/telemetry/sensors.h"

/* Sends a reading of each port but the virtual functions, and then the end of the listing. The
 * order is an object that may have:
 *
 *     "finds_roles"  true to tell management ports from data ports
 *     "blocked"      ids of the ports to leave alone, since an earlier worker still waits for them
 *     "no_counters"  names of those whose counters are not to be read
 *
 * Returns false if it does not understand it. Threads may outlast it, so the caller must exit. */
bool ports_read(Roots roots, const char *order_text);
