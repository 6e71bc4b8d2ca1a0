/* Gives the daemon the names of the pods that it knows only by their UIDs. */
#pragma once

#include "ctl/common/ctl.h"
#include "ctl/kubernetes/api.h"

/* It starts zeroed, and its owner releases `deleted`. */
typedef struct PodNamer {
    json_t *deleted; /* by UID, those that the API server lacks, so that it is not asked again */
    uint64_t retry_at_usec; /* after a failure, on CLOCK_MONOTONIC */
} PodNamer;

/* Asks the API server only if a job has a pod that is new. Logs its own failures. */
void pods_name_new(PodNamer *namer, Ctl *ctl, Kube *kube, const char *node);
