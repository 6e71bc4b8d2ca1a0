#include "ctl/slurm/cluster.h"

#include "base/clock.h"
#include "base/units.h"
#include "ctl/subprocess.h"

#include <string.h>

/* Slurm has no compare-and-swap, but it refuses a second reservation of one name, and ends one by
 * itself if its maker dies. */
#define LOCK "ReservationName=gpuwatchd-drain-lock"
#define UNLOCK_USEC (2 * USEC_PER_SEC)

#define ARGUMENTS(...) ((const char *[]){__VA_ARGS__, NULL})

/* Only what finds the controller is passed on: SQUEUE_* and SINFO_* would filter the answers. */
static bool run(const Cluster *cluster, const char **argv, StrBuf *out, Error *error)
{
    AUTO_FREE char *path = subprocess_find(argv[0], cluster->folders);
    if (!path)
        return FAIL(error, "%s is not in %s; give --slurm-bin", argv[0], cluster->folders);
    AUTO_TEXT_LIST TextList environment = {0};
    text_list_add(&environment, "LC_ALL=C");
    for (char **each = environ; *each; each++)
        if (text_starts_with(*each, "SLURM_CONF") || text_starts_with(*each, "LD_LIBRARY_PATH="))
            text_list_add(&environment, *each);
    argv[0] = path;
    return subprocess_run(argv, (const char *const *)environment.items, cluster->deadline_usec, out,
                          error);
}

static bool run_quietly(const Cluster *cluster, const char **argv, Error *error)
{
    AUTO_STRBUF StrBuf out = {0};
    return run(cluster, argv, &out, error);
}

bool cluster_census(const Cluster *cluster, bool whole_fleet, Census *ret, Error *error)
{
    AUTO_STRBUF StrBuf out = {0};
    AUTO_FREE char *only = whole_fleet ? NULL : xasprintf("--nodes=%s", cluster->node);
    if (!run(cluster,
             ARGUMENTS("sinfo", "--all", "--noheader", "--Node", "--sort=N", "--format=%N|%T|%G|%E",
                       only),
             &out, error))
        return false;

    Census census = {0};
    bool found = false;
    const char *previous = "";
    for (char *rest = out.data; rest;) {
        char *reason = strsep(&rest, "\n");
        const char *name = strsep(&reason, "|"), *state = strsep(&reason, "|");
        const char *resources = strsep(&reason, "|");
        if (!reason || text_equal(name, previous)) /* a node has a line for each partition */
            continue;
        previous = name;
        census.gpu_nodes += strstr(resources, "gpu:") != NULL;
        census.drained_by_us += text_starts_with(reason, DRAIN_PREFIX);
        if (!text_equal(name, cluster->node))
            continue;
        found = true;
        census.is_drained = text_starts_with(state, "drain");
        census.is_down = text_starts_with(state, "down") || text_starts_with(state, "fail");
        TEXT_COPY(census.reason, text_equal(reason, "none") ? "" : reason);
    }
    *ret = census;
    return found || FAIL(error, "sinfo lists no node \"%s\"; give --node, or put it in a partition",
                         cluster->node);
}

bool cluster_list_jobs(const Cluster *cluster, TextList *out, Error *error)
{
    /* A state that we do not know counts as running, which errs towards leaving a job alone. */
    static const char *const absent[] = {"PENDING",  "COMPLETED",    "CANCELLED", "FAILED",
                                         "TIMEOUT",  "NODE_FAIL",    "PREEMPTED", "BOOT_FAIL",
                                         "DEADLINE", "OUT_OF_MEMORY"};
    AUTO_FREE char *node = xasprintf("--nodelist=%s", cluster->node);
    AUTO_STRBUF StrBuf lines = {0};
    if (!run(cluster,
             ARGUMENTS("squeue", "--all", "--noheader", "--states=all", node, "--format=%A %T"),
             &lines, error))
        return false;
    for (char *rest = lines.data; rest;) {
        char *state = strsep(&rest, "\n");
        const char *id = strsep(&state, " ");
        if (state && NAME_LOOKUP(absent, state) < 0)
            text_list_add(out, id);
    }
    return true;
}

bool cluster_drain(const Cluster *cluster, const char *reason, Error *error)
{
    AUTO_FREE char *node = xasprintf("NodeName=%s", cluster->node);
    AUTO_FREE char *because = xasprintf("Reason=%s", reason);
    return run_quietly(cluster, ARGUMENTS("scontrol", "update", node, "State=DRAIN", because),
                       error);
}

bool cluster_resume(const Cluster *cluster, Error *error)
{
    AUTO_FREE char *node = xasprintf("NodeName=%s", cluster->node);
    return run_quietly(cluster, ARGUMENTS("scontrol", "update", node, "State=RESUME"), error);
}

bool cluster_lock(const Cluster *cluster, Error *error)
{
    AUTO_FREE char *node = xasprintf("Nodes=%s", cluster->node);
    return run_quietly(cluster,
                       ARGUMENTS("scontrol", "create", "reservation", LOCK, node, "Users=root",
                                 "StartTime=now", "Duration=1", "Flags=OVERLAP,IGNORE_JOBS"),
                       error);
}

void cluster_unlock(const Cluster *cluster)
{
    Cluster extended = *cluster;
    extended.deadline_usec = MAX(cluster->deadline_usec, clock_usec(CLOCK_MONOTONIC) + UNLOCK_USEC);
    Error ignored; /* it ends by itself */
    run_quietly(&extended, ARGUMENTS("scontrol", "delete", LOCK), &ignored);
}
