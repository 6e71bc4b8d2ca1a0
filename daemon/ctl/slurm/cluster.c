#include "ctl/slurm/cluster.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "base/subprocess.h"

#include <string.h>

/* Slurm has no compare-and-swap, but it refuses a second reservation of one name, and ends one by
 * itself if its maker dies. */
#define LOCK "ReservationName=gpuwatchd-drain-lock"
#define UNLOCK_USEC USEC_PER_SEC
#define GRES_USEC (3 * USEC_PER_SEC) /* under AutoDetect, slurmd asks the GPUs' driver */

#define ARGUMENTS(...) ((const char *[]){__VA_ARGS__, NULL})

/* Only what finds the controller is passed on: SQUEUE_* and SINFO_* would filter the answers. */
static bool run_with(const Cluster *cluster, const char **argv, StrBuf *out, StrBuf *errors,
                     Error *error)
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
                          errors, error);
}

static bool run(const Cluster *cluster, const char **argv, StrBuf *out, Error *error)
{
    AUTO_STRBUF StrBuf ignored = {0};
    return run_with(cluster, argv, out ? out : &ignored, NULL, error);
}

bool cluster_read_state(const Cluster *cluster, bool whole_fleet, ClusterState *ret, Error *error)
{
    AUTO_STRBUF StrBuf out = {0};
    AUTO_FREE char *only = whole_fleet ? NULL : xasprintf("--nodes=%s", cluster->node);
    if (!run(cluster,
             ARGUMENTS("sinfo", "--all", "--noheader", "--Node", "--sort=N", "--format=%N|%T|%G|%E",
                       only),
             &out, error))
        return false;

    ClusterState state = {0};
    bool found = false;
    const char *previous = "";
    for (char *rest = out.data; rest;) {
        char *reason = strsep(&rest, "\n");
        const char *name = strsep(&reason, "|"), *status = strsep(&reason, "|");
        const char *resources = strsep(&reason, "|");
        if (!reason || text_equal(name, previous)) /* a node has a line for each partition */
            continue;
        previous = name;
        state.gpu_nodes += strstr(resources, "gpu:") != NULL;
        state.drained_by_us += text_starts_with(reason, DRAIN_PREFIX);
        if (!text_equal(name, cluster->node))
            continue;
        found = true;
        state.is_drained = text_starts_with(status, "drain");
        state.is_down = text_starts_with(status, "down") || text_starts_with(status, "fail");
        TEXT_COPY(state.reason, text_equal(reason, "none") ? "" : reason);
    }
    *ret = state;
    return found || FAIL(error, "sinfo lists no node \"%s\"; give --node, or put it in a partition",
                         cluster->node);
}

/* Given one job, squeue asks the controller for that job. Given a node or several jobs, it fetches
 * every job in the cluster and filters them itself. */
bool cluster_has_job(const Cluster *cluster, const char *job, bool *ret, Error *error)
{
    /* A state that we do not know counts as running, which errs towards leaving a job alone. */
    static const char *const absent[] = {"PENDING",  "COMPLETED",    "CANCELLED", "FAILED",
                                         "TIMEOUT",  "NODE_FAIL",    "PREEMPTED", "BOOT_FAIL",
                                         "DEADLINE", "OUT_OF_MEMORY"};
    AUTO_FREE char *node = xasprintf("--nodelist=%s", cluster->node);
    AUTO_FREE char *only = xasprintf("--jobs=%s", job);
    AUTO_STRBUF StrBuf lines = {0};
    if (!run(cluster,
             ARGUMENTS("squeue", "--all", "--noheader", "--states=all", only, node,
                       "--format=%A %T"),
             &lines, error) &&
        !strstr(error->text, "Invalid job id")) /* the controller has forgotten it */
        return false;
    *ret = false;
    for (char *rest = lines.data; rest;) { /* the id of an array's last task lists the others too */
        char *state = strsep(&rest, "\n");
        const char *id = strsep(&state, " ");
        *ret |= state && text_equal(id, job) && NAME_LOOKUP(absent, state) < 0;
    }
    return true;
}

/* The number of an array's last task also stands for the whole array, hence the two kinds of id. */
bool cluster_read_comments(const Cluster *cluster, const TextList *jobs, const char *field,
                           AccountedJob *ret, Error *error)
{
    AUTO_FREE char *program = subprocess_find("sacct", cluster->folders);
    AUTO_FREE char *numbers = text_list_join(jobs, ",");
    AUTO_FREE char *only = xasprintf("--jobs=%s", numbers);
    AUTO_FREE char *format = xasprintf("--format=JobIDRaw,JobID,NNodes,%s", field);
    AUTO_STRBUF StrBuf lines = {0};
    if (program &&
        !run(cluster,
             ARGUMENTS("sacct", "--allocations", "--noheader", "--parsable2", only, format), &lines,
             error))
        return strstr(error->text, "accounting storage is disabled") != NULL;
    for (char *rest = lines.data; rest;) {
        char *comment = strsep(&rest, "\n");
        const char *number = strsep(&comment, "|"), *id = strsep(&comment, "|");
        const char *nodes = strsep(&comment, "|");
        if (!comment || strchr(id, '[')) /* tasks yet to start */
            continue;
        for (size_t i = 0; i < jobs->count; i++)
            if (text_equal(number, jobs->items[i]) && !*ret[i].id) {
                TEXT_COPY(ret[i].id, id);
                TEXT_COPY(ret[i].comment, comment);
                ret[i].has_one_node = text_equal(nodes, "1");
            }
    }
    return true;
}

bool cluster_write_comment(const Cluster *cluster, const char *id, const char *field,
                           const char *comment, Error *error)
{
    AUTO_FREE char *job = xasprintf("JobID=%s", id);
    AUTO_FREE char *setting = xasprintf("%s=\"%s\"", field, comment);
    return run(cluster,
               ARGUMENTS("sacctmgr", "--immediate", "modify", "job", "where", job, "set", setting),
               NULL, error);
}

/* `files` is in Slurm's host list form, such as /dev/nvidia[0-3]. */
static bool expand_files(const Cluster *cluster, const char *files, TextList *out, Error *error)
{
    AUTO_STRBUF StrBuf names = {0};
    if (!strpbrk(files, "[,"))
        strbuf_add(&names, files);
    else if (!run(cluster, ARGUMENTS("scontrol", "show", "hostnames", files), &names, error))
        return false;
    text_list_split(out, names.length ? text_trim(names.data) : "", "\n");
    return true;
}

/* slurmd is in sbin, beside the folder of the other commands. The caller frees it. */
static char *add_sbin_folders(const char *folders)
{
    AUTO_TEXT_LIST TextList each = {0};
    text_list_split(&each, folders, ":");
    StrBuf all = {0};
    strbuf_add(&all, folders);
    for (size_t i = 0; i < each.count; i++)
        strbuf_printf(&all, ":%s/../sbin", each.items[i]);
    return strbuf_take(&all);
}

/* slurmd -G logs a line for each entry of its own list, such as
 * "slurmd: Gres Name=gpu Type=h100 Count=2 Index=0 ID=7696487 File=/dev/nvidia[2-3] Links=...". */
bool cluster_list_gpu_files(const Cluster *cluster, TextList *out, Error *error)
{
    AUTO_FREE char *folders = add_sbin_folders(cluster->folders);
    const uint64_t deadline_usec = clock_usec(CLOCK_MONOTONIC) + GRES_USEC;
    const Cluster local = {folders, cluster->node, MIN(deadline_usec, cluster->deadline_usec)};
    AUTO_STRBUF StrBuf log = {0};
    if (!run_with(&local, ARGUMENTS("slurmd", "-G", "-N", cluster->node), &log, &log, error))
        return false;
    uint64_t gpus = 0;
    for (char *rest = log.data; rest;) {
        const char *entry = strstr(strsep(&rest, "\n"), "Gres Name=gpu ");
        const char *count = entry ? strstr(entry, " Count=") : NULL;
        char *files = count ? strstr(count, " File=") : NULL;
        if (!count)
            continue;
        gpus += strtoull(count + strlen(" Count="), NULL, 10);
        files = files ? files + strlen(" File=") : NULL;
        if (files && !expand_files(&local, strsep(&files, " "), out, error))
            return false;
        if (out->count != gpus)
            return FAIL(error, "slurmd -G lists a GPU that has no device file, or several");
    }
    return true;
}

bool cluster_drain(const Cluster *cluster, const char *reason, Error *error)
{
    AUTO_FREE char *node = xasprintf("NodeName=%s", cluster->node);
    AUTO_FREE char *because = xasprintf("Reason=%s", reason);
    return run(cluster, ARGUMENTS("scontrol", "update", node, "State=DRAIN", because), NULL, error);
}

bool cluster_resume(const Cluster *cluster, Error *error)
{
    AUTO_FREE char *node = xasprintf("NodeName=%s", cluster->node);
    return run(cluster, ARGUMENTS("scontrol", "update", node, "State=RESUME"), NULL, error);
}

bool cluster_lock(const Cluster *cluster, Error *error)
{
    AUTO_FREE char *node = xasprintf("Nodes=%s", cluster->node);
    return run(cluster,
               ARGUMENTS("scontrol", "create", "reservation", LOCK, node, "Users=root",
                         "StartTime=now", "Duration=1", "Flags=OVERLAP,IGNORE_JOBS"),
               NULL, error);
}

void cluster_unlock(const Cluster *cluster)
{
    Cluster extended = *cluster;
    extended.deadline_usec = MAX(cluster->deadline_usec, clock_usec(CLOCK_MONOTONIC) + UNLOCK_USEC);
    Error ignored; /* it ends by itself */
    run(&extended, ARGUMENTS("scontrol", "delete", LOCK), NULL, &ignored);
}
