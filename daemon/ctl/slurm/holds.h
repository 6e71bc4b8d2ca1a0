/* Jobs' holds: their names, and keeping them in step with Slurm's jobs. */
#pragma once

#include "ctl/common/ctl.h"
#include "ctl/slurm/cluster.h"

/* Renews the holds of the jobs on this node, and releases those of jobs that have left it. If
 * squeue fails, it renews them all. Logs the last failure, which is also in `error`. */
bool holds_sync(Ctl *ctl, const Cluster *cluster, Error *error);
