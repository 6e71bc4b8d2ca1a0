/* The prolog and the epilog of one job.
 *
 * Slurm drains a node whose prolog or epilog fails, whatever our budget says. So the epilog never
 * fails, and the prolog only where the node is drained, or would be if Slurm had answered. */
#pragma once

#include "ctl/slurm/drain.h"

/* Set the first eight, and zero the rest. */
typedef struct SlurmJob {
    const Enforcer *enforcer;
    Cluster cluster;
    const char *hold;
    const char *gpus;         /* SLURM_JOB_GPUS; NULL if the job has none */
    uint64_t wait_until_usec; /* for a verdict, on CLOCK_MONOTONIC */
    const char *upkeep_percent;
    const char *user;        /* may be NULL */
    const char *sacct_field; /* NULL for none */

    json_t *selection; /* NULL until known; then {"devices": selectors}, or {} for the whole node */
    bool has_synced_holds;
    bool has_tried_release;
    int release_status; /* of the epilog's last request to release the hold */
} SlurmJob;

/* Returns whether the job may start. The caller releases `selection` after either. */
bool job_prolog(SlurmJob *job);
void job_epilog(SlurmJob *job);
