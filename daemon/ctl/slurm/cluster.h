/* Slurm, through its own commands. Linking libslurm would tie us to one of its releases. */
#pragma once

#include "base/error.h"

#include <stdint.h>

#define DRAIN_PREFIX "gpuwatchd: "

typedef struct Cluster {
    const char *folders;    /* where its commands may be, with colons between */
    const char *node;       /* this one's name */
    uint64_t deadline_usec; /* on CLOCK_MONOTONIC, for everything that we ask of it */
} Cluster;

/* What the controller says of this node, and of those with GPUs. */
typedef struct ClusterState {
    bool is_drained;
    bool is_down;
    char reason[512]; /* empty if it has none */
    uint64_t gpu_nodes;
    uint64_t drained_by_us;
} ClusterState;

/* Every healthy node asks at every check, so without `whole_fleet` it counts only this one. */
bool cluster_read_state(const Cluster *cluster, bool whole_fleet, ClusterState *ret, Error *error);

/* Whether the job has yet to leave this node. */
bool cluster_has_job(const Cluster *cluster, const char *job, bool *ret, Error *error);

#define ACCOUNTED_COMMENT_SIZE 256

/* What the accounting database has of a job. */
typedef struct AccountedJob {
    char id[48]; /* such as 8 or 7_1; empty if it has no such job, or the cluster has no database */
    bool has_one_node;
    char comment[ACCOUNTED_COMMENT_SIZE];
} AccountedJob;

/* `field` is the name of one of a job's comments. The first fills in one of `ret`, which starts
 * zeroed, for each job's number. The second takes an AccountedJob's id. */
bool cluster_read_comments(const Cluster *cluster, const TextList *jobs, const char *field,
                           AccountedJob *ret, Error *error);
bool cluster_write_comment(const Cluster *cluster, const char *id, const char *field,
                           const char *comment, Error *error);

/* Adds the device file of each of this node's GPUs, in the order of SLURM_JOB_GPUS. */
bool cluster_list_gpu_files(const Cluster *cluster, TextList *out, Error *error);

bool cluster_drain(const Cluster *cluster, const char *reason, Error *error);

/* Also from "down", where a repair that outlasts SlurmdTimeout leaves it. */
bool cluster_resume(const Cluster *cluster, Error *error);

/* A lock for the whole cluster. Fails at once if another node has it. */
bool cluster_lock(const Cluster *cluster, Error *error);
void cluster_unlock(const Cluster *cluster);
