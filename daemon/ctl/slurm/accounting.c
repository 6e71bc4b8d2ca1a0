#include "ctl/slurm/accounting.h"

#include "base/clock.h"
#include "ctl/enforce/enforce.h"
#include "model/history/job_change.h"

#include <string.h>
#include <strings.h>

#define PATIENCE_USEC (5 * USEC_PER_SEC) /* the node takes no job until its epilog ends */
#define RETRY_FOR_USEC USEC_PER_HOUR
#define SUSPECT_COMMENT DRAIN_PREFIX "suspect"

bool accounting_parse_field(Ctl *ctl, const char **ret)
{
    const char *field = ctl_option_or(ctl, "sacct_field", ACCOUNTING_FIELD_DEFAULT);
    *ret = strcasecmp(field, "none") == 0 ? NULL : field;
    return !*ret || strcasecmp(field, "AdminComment") == 0 ||
           strcasecmp(field, "SystemComment") == 0 ||
           !ctl_misuse(ctl,
                       "--sacct-field takes AdminComment, SystemComment or none, not \"%.80s\"",
                       field);
}

static bool is_suspect(const json_t *job)
{
    return text_equal(json_get_text(job, "verdict"), job_verdict_names[JOB_SUSPECT]);
}

static void describe(const json_t *job, const char *node, char *out, size_t size)
{
    const json_t *fault = json_array_get(json_object_get(job, "faults"), 0);
    text_format(out, size, DRAIN_PREFIX "%s", json_get_text(job, "verdict"));
    if (fault)
        text_format(out, size, "%s: %s on %s of %s", out, json_get_text(fault, "code"),
                    json_get_text(fault, "device"), node);
    for (char *c = out; (c = strpbrk(c, "'\"\\"));) /* slurmdbd puts it into SQL as it is */
        *c = '_';
}

/* Slurm cannot update a field conditionally. So the nodes of a job that has several write only
 * `suspect`, which another node's `passed` could otherwise replace. False if Slurm has failed. */
static bool record(Ctl *ctl, const Cluster *cluster, const char *field, const json_t *job)
{
    const char *name = json_get_text(job, "name");
    char comment[ACCOUNTED_COMMENT_SIZE];
    describe(job, cluster->node, comment, sizeof comment);
    AccountedJob stored;
    Error error;
    bool ok = cluster_read_comment(cluster, slurm_job_of_hold(name), field, &stored, &error);
    if (ok && (!*stored.id || text_starts_with(stored.comment, SUSPECT_COMMENT) ||
               (!stored.has_one_node && !is_suspect(job))))
        return true;

    if (ok && *stored.comment && !text_starts_with(stored.comment, DRAIN_PREFIX))
        enforce_log(ctl, "left", "%s is %s, but its %s is in use; give another --sacct-field", name,
                    json_get_text(job, "verdict"), field);
    else if (ok && (ok = cluster_write_comment(cluster, stored.id, field, comment, &error)))
        enforce_log(ctl, "recorded", "%s: %s", name, comment + strlen(DRAIN_PREFIX));
    else
        enforce_log(ctl, "error", "the verdict of %s is not in sacct: %s", name, error.text);
    return ok;
}

static Cluster with_patience(const Cluster *cluster)
{
    return (Cluster){cluster->folders, cluster->node,
                     MIN(cluster->deadline_usec, clock_usec(CLOCK_MONOTONIC) + PATIENCE_USEC)};
}

/* A job may have had several holds here, as after a requeue. One that is suspect decides. */
void accounting_record_job(Ctl *ctl, const Cluster *cluster, const char *field, const char *hold)
{
    AUTO_FREE char *path = xasprintf("/v1/jobs?name=%s", hold);
    AUTO_REPLY Reply reply = client_get(&ctl->client, path);
    const json_t *jobs = json_object_get(reply.json, "jobs"), *job = json_array_get(jobs, 0);
    JSON_EACH (each, jobs)
        job = is_suspect(each) ? each : job;
    const Cluster limited = with_patience(cluster);
    if (job)
        record(ctl, &limited, field, job);
}

static bool is_recent(const char *time)
{
    uint64_t usec;
    return parse_time(time, &usec) && usec + RETRY_FOR_USEC > clock_usec(CLOCK_REALTIME);
}

void accounting_record_suspects(Ctl *ctl, const Cluster *cluster, const char *field)
{
    AUTO_REPLY Reply reply = client_get(&ctl->client, "/v1/jobs?verdict=suspect&limit=20");
    const Cluster limited = with_patience(cluster);
    JSON_EACH (job, json_object_get(reply.json, "jobs")) {
        const json_t *fault = json_array_get(json_object_get(job, "faults"), 0);
        const char *ended_at = json_get_text(job, "ended_at");
        if (slurm_job_of_hold(json_get_text(job, "name")) && *ended_at &&
            (is_recent(ended_at) || is_recent(json_get_text(fault, "at"))) &&
            !record(ctl, &limited, field, job))
            return;
    }
}
