#include "ctl/slurm/accounting.h"

#include "base/clock.h"
#include "ctl/enforce/enforce.h"
#include "model/history/job_change.h"

#include <string.h>
#include <strings.h>

#define PATIENCE_USEC (5 * USEC_PER_SEC) /* the node takes no job until its epilog ends */
#define RETRY_FOR_USEC USEC_PER_HOUR
#define PAGE_JOBS 200 /* asked of the daemon, and then of sacct, at once */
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

/* A user can give any name to a program. */
static bool is_of_slurm(const json_t *job)
{
    const char *kind = json_get_text(job, "kind");
    return (text_equal(kind, "hold") || text_equal(kind, "slurm")) &&
           slurm_job_of_hold(json_get_text(job, "name"));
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
static bool record(Ctl *ctl, const Cluster *cluster, const char *field, const json_t *job,
                   const AccountedJob *stored, Error *error)
{
    const char *name = json_get_text(job, "name");
    char comment[ACCOUNTED_COMMENT_SIZE];
    describe(job, cluster->node, comment, sizeof comment);
    if (!*stored->id || text_starts_with(stored->comment, SUSPECT_COMMENT) ||
        (!stored->has_one_node && !is_suspect(job)))
        return true;
    if (*stored->comment && !text_starts_with(stored->comment, DRAIN_PREFIX))
        enforce_log(ctl, "left", "%s is %s, but its %s is in use; give another --sacct-field", name,
                    json_get_text(job, "verdict"), field);
    else if (cluster_write_comment(cluster, stored->id, field, comment, error))
        enforce_log(ctl, "recorded", "%s: %s", name, comment + strlen(DRAIN_PREFIX));
    else
        return false;
    return true;
}

/* `jobs` has each under its number. One call reads all their comments, so those that are already
 * written cost nothing, and a run that is cut short is taken up by the next. */
static bool record_all(Ctl *ctl, const Cluster *cluster, const char *field, json_t *jobs)
{
    AUTO_TEXT_LIST TextList numbers = {0};
    const char *number;
    json_t *job;
    json_object_foreach (jobs, number, job)
        text_list_add(&numbers, number);
    if (!numbers.count)
        return true;
    AUTO_FREE AccountedJob *stored = xcalloc(numbers.count, sizeof *stored);
    Error error;
    size_t done = 0;
    if (cluster_read_comments(cluster, &numbers, field, stored, &error))
        while (done < numbers.count &&
               record(ctl, cluster, field, json_object_get(jobs, numbers.items[done]),
                      &stored[done], &error))
            done++;
    if (done < numbers.count)
        enforce_log(ctl, "error", "the verdict of " SLURM_HOLD_PREFIX "%s is not in sacct%s: %s",
                    numbers.items[done], done + 1 < numbers.count ? ", and others may not be" : "",
                    error.text);
    return done == numbers.count;
}

json_t *accounting_fetch_records(Ctl *ctl, const char *hold)
{
    AUTO_FREE char *path = xasprintf("/v1/jobs?name=%s", hold);
    AUTO_REPLY Reply reply = client_get(&ctl->client, path);
    json_t *records = json_array();
    JSON_EACH (job, json_object_get(reply.json, "jobs"))
        if (is_of_slurm(job))
            json_array_append(records, job);
    return records;
}

/* A job may have several records here, as after a requeue. One that is suspect decides. */
void accounting_record_job(Ctl *ctl, const Cluster *cluster, const char *field, const char *hold)
{
    AUTO_JSON json_t *records = accounting_fetch_records(ctl, hold);
    AUTO_JSON json_t *jobs = json_object();
    JSON_EACH (job, records)
        if (job_at == 0 || is_suspect(job))
            json_put_shared(jobs, slurm_job_of_hold(hold), job);
    const Cluster limited = {
        cluster->folders, cluster->node,
        MIN(cluster->deadline_usec, clock_usec(CLOCK_MONOTONIC) + PATIENCE_USEC)};
    record_all(ctl, &limited, field, jobs);
}

static bool is_recent(const char *time)
{
    uint64_t usec;
    return parse_time(time, &usec) && usec + RETRY_FOR_USEC > clock_usec(CLOCK_REALTIME);
}

static bool may_be_unwritten(const json_t *job)
{
    const json_t *fault = json_array_get(json_object_get(job, "faults"), 0);
    const char *ended_at = json_get_text(job, "ended_at");
    return is_of_slurm(job) && *ended_at &&
           (is_recent(ended_at) || is_recent(json_get_text(fault, "at")));
}

void accounting_record_suspects(Ctl *ctl, const Cluster *cluster, const char *field)
{
    uint64_t before_id = 0;
    do {
        AUTO_FREE char *path = xasprintf("/v1/jobs?verdict=suspect&limit=%d&before=%s", PAGE_JOBS,
                                         format_u64(before_id).text);
        AUTO_REPLY Reply reply = client_get(&ctl->client, path);
        if (reply.status && !reply_is_ok(&reply))
            enforce_log(ctl, "error", "suspect jobs may be missing from sacct: %s",
                        reply.error.text);
        const json_t *page = json_object_get(reply.json, "jobs");
        AUTO_JSON json_t *jobs = json_object();
        JSON_EACH (job, page)
            if (may_be_unwritten(job))
                json_put_shared(jobs, slurm_job_of_hold(json_get_text(job, "name")), job);
        if (!record_all(ctl, cluster, field, jobs))
            return;
        before_id = json_get_u64(json_array_get(page, PAGE_JOBS - 1), "id");
    } while (before_id && clock_usec_until(cluster->deadline_usec));
}
