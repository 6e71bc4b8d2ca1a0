/* This process as one rank of gpuwatchd --once cluster. The calls come in the order below. */
#pragma once

#include "supervisor/engine.h"
#include "supervisor/loop.h"

typedef struct Cluster Cluster;

/* Reads the launcher's variables, and on rank 0 starts to listen. NULL for bad usage. */
Cluster *cluster_new(Loop *loop, Node *node, Error *error);

/* Only rank 0 does. */
bool cluster_prints_report(const Cluster *cluster);

/* Runs the loop until rank 0 has welcomed this rank. False if it has not. */
bool cluster_join(Cluster *cluster);

/* Whether rank 0 has stopped waiting for this rank, or is gone. */
bool cluster_has_left(const Cluster *cluster);

/* Call once the node's own checks are judged. Runs the loop until the tests across nodes have
 * ended. On rank 0 it returns their result, which the caller clears. */
Result cluster_run(Cluster *cluster, Engine *engine);

/* Frees it, and returns this rank's exit code. Rank 0 gives its own, and passes it on to the rest.
 */
int cluster_end(Cluster *cluster, int exit_code);
