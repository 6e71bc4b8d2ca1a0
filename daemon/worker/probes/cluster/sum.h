/* The all-reduce across nodes. */
#pragma once

#include "model/cluster/task.h"
#include "worker/harness/run.h"

/* This node's part in a sum by NCCL or RCCL, at the task's one size. Sets `gb_per_second`, which is
 * the bus bandwidth. */
void sum_across_nodes(Run *run, const Task *task);
