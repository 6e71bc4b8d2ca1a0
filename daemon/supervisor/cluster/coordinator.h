/* The order of the tests across nodes: each node's own checks, perftest between pairs on each rail,
 * an all-reduce on each node and between pairs, and one over all the nodes that passed. */
#pragma once

#include "core/state/policy.h"
#include "supervisor/cluster/ranks.h"

/* Runs the loop until the tests have ended, or it is told to quit. The caller clears the result. */
Result coordinator_run(Ranks *ranks, const Policy *policy, uint64_t seed);
