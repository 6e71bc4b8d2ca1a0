#include "ctl/slurm/job.h"

#include "base/clock.h"
#include "ctl/slurm/accounting.h"
#include "ctl/slurm/gpu_map.h"
#include "ctl/slurm/holds.h"

/* Counted from the end of the wait for a verdict. After the default 4 s of that, the prolog ends
 * within the 10 s that Slurm gives it. */
#define ANSWER_USEC (3 * USEC_PER_SEC)
#define PROLOG_END_USEC (5 * USEC_PER_SEC)

#define EPILOG_DRAIN_USEC (30 * USEC_PER_SEC)
#define REPORT_MARGIN_USEC (1500 * USEC_PER_MSEC) /* to report a Slurm command that timed out */
#define RETRY_USEC USEC_PER_SEC
#define MAX_RECONNECTS 30   /* enough for a restart, and all that a dead daemon may cost a job */
#define MAX_PROBE_RETRIES 2 /* after cannot_probe, unless a --drain-on rule's time is running */

/* For every request to the daemon, and every Slurm command, from now on. */
static void set_deadline(SlurmJob *job, uint64_t deadline_usec)
{
    job->enforcer->ctl->client.deadline_usec = deadline_usec;
    job->cluster.deadline_usec = deadline_usec - REPORT_MARGIN_USEC;
}

static void select_devices(SlurmJob *job)
{
    if (job->selection)
        return;
    Error why_not = {""};
    AUTO_FREE char *selectors =
        gpu_map_resolve(job->enforcer->ctl, &job->cluster, job->gpus, &why_not);
    job->selection = json_pack("{s:s*}", "devices", selectors);
    if (*why_not.text)
        enforce_log(job->enforcer->ctl, "whole_node", "%s: %s", job->hold, why_not.text);
}

/* If the daemon has refused the job's selectors, selects the whole node and clears the reply. */
static bool fall_back_to_node(SlurmJob *job, Reply *reply)
{
    static const char *const refusals[] = {"no_such_device", "bad_selector", "not_ready"};
    if (NAME_LOOKUP(refusals, reply_error_code(reply)) < 0 ||
        json_object_del(job->selection, "devices") < 0)
        return false;
    enforce_log(job->enforcer->ctl, "whole_node", "%s: the daemon refuses --gpu-map's devices: %s",
                job->hold, reply->error.text);
    reply_clear(reply);
    return true;
}

static Health preflight(SlurmJob *job, json_t *parameters)
{
    select_devices(job);
    AUTO_REPLY Reply reply = {0};
    do {
        AUTO_JSON json_t *all = json_pack("{s:s}", "after_last_job", "true");
        json_object_update(all, parameters);
        json_object_update(all, job->selection);
        reply = client_call_waiting(&job->enforcer->ctl->client, "POST", "/v1/preflight", all,
                                    clock_usec_until(job->wait_until_usec));
    } while (fall_back_to_node(job, &reply));
    return health_from_reply(&reply);
}

/* `more` has any further parameters, and may be NULL. */
static Reply take_hold(SlurmJob *job, json_t *more)
{
    Ctl *ctl = job->enforcer->ctl;
    AUTO_FREE char *path = xasprintf("/v1/holds/%s", job->hold);
    Reply reply;
    do {
        AUTO_JSON json_t *parameters = json_pack(
            "{s:O*, s:s*}", "ttl", json_object_get(ctl->parameters, "ttl"), "user", job->user);
        json_object_update(parameters, more);
        json_object_update(parameters, job->selection);
        reply = client_call(&ctl->client, "PUT", path, parameters, CLIENT_ACTION_USEC);
    } while (fall_back_to_node(job, &reply));
    return reply;
}

/* Waits for the check that follows, and for overdue probes within `upkeep_percent`. */
static Reply release_hold(const SlurmJob *job, const char *upkeep_percent)
{
    Ctl *ctl = job->enforcer->ctl;
    AUTO_JSON json_t *parameters = json_pack("{s:s*}", "upkeep", upkeep_percent);
    AUTO_FREE char *path = xasprintf("/v1/holds/%s", job->hold);
    Reply reply = client_call_waiting(&ctl->client, "DELETE", path, parameters,
                                      clock_usec_until(job->wait_until_usec));
    if (reply_is_ok(&reply))
        enforce_log(ctl, "released", "%s", job->hold);
    return reply;
}

/* Calls `ask` until it gives a verdict, --drain-on decides, or waiting longer is of no use. */
static Health await_verdict(SlurmJob *job, Health (*ask)(SlurmJob *job))
{
    set_deadline(job, job->wait_until_usec + ANSWER_USEC);
    for (unsigned reconnects = 0, probe_retries = 0;; usleep(RETRY_USEC)) {
        const Health health = enforce_apply_rules(job->enforcer, ask(job));
        const bool may_change = health.awaits_check ||
                                (health.is_unreachable && reconnects++ < MAX_RECONNECTS) ||
                                (text_equal(health.code, reason_table[REASON_CANNOT_PROBE].code) &&
                                 (health.awaits_rule || probe_retries++ < MAX_PROBE_RETRIES));
        if (health.change != CHANGE_NONE || !may_change || !job->gpus ||
            clock_usec_until(job->wait_until_usec) <= RETRY_USEC)
            return health;
    }
}

/* Returns whether jobs are to be kept off the node, even if Slurm could not be told. A check that
 * has not ended drains it too, since nothing else makes the next job wait for the verdict. */
static bool drain_if_needed(const SlurmJob *job, const Health *health)
{
    return (health->change == CHANGE_DRAIN ||
            (health->change == CHANGE_NONE && health->awaits_check)) &&
           drain_node(job->enforcer, &job->cluster, health) != DRAIN_OVER_BUDGET &&
           job->enforcer->enforces;
}

/* A GPU is not checked while it has a hold, so this releases those that epilogs have left behind:
 * the job's own, if it has been requeued, and those of jobs that have ended. */
static Health ask_before_job(SlurmJob *job)
{
    Ctl *ctl = job->enforcer->ctl;
    AUTO_REPLY Reply own = release_hold(job, NULL);
    if (reply_is_outage(&own))
        return health_from_reply(&own);
    AUTO_JSON json_t *parameters = json_copy(ctl->parameters);
    json_put_text(parameters, "hold", job->hold);
    if (job->user)
        json_put_text(parameters, "user", job->user);
    const Health health = preflight(job, parameters);
    if (health.change != CHANGE_NONE || health.is_unreachable || job->has_synced_holds)
        return health;

    /* Only a prolog that got no verdict asks the controller which jobs have ended. */
    Error error;
    job->has_synced_holds = true;
    if (!holds_sync(ctl, &job->cluster, &error))
        enforce_report(job->enforcer, HOOK_ERROR, error.text);
    return preflight(job, parameters);
}

bool job_prolog(SlurmJob *job)
{
    Ctl *ctl = job->enforcer->ctl;
    if (!job->gpus)
        return true;
    const Health health = await_verdict(job, ask_before_job);
    set_deadline(job, job->wait_until_usec + PROLOG_END_USEC);
    if (drain_if_needed(job, &health)) {
        enforce_log(ctl, "refused", "%s: %s", job->hold, health.summary);
        return false;
    }
    if (health.verdict == DECISION_GO) {
        enforce_log(ctl, "held", "%s: %s", job->hold, health.summary);
        return true;
    }
    /* The job starts without a go, and still must not meet a probe. */
    AUTO_REPLY Reply held = take_hold(job, NULL);
    enforce_log(ctl, "unchecked", "%s starts%s: %s", job->hold,
                reply_is_ok(&held) ? " all the same" : ", perhaps with no hold", health.summary);
    return true;
}

/* By its cgroup, or by a hold that has ended. Such a hold may be from before a requeue, unless an
 * earlier try of this epilog may have released it. */
static bool is_on_record(const SlurmJob *job)
{
    AUTO_JSON json_t *records = accounting_fetch_records(job->enforcer->ctl, job->hold);
    const json_t *newest = json_array_get(records, 0);
    return newest && (job->has_tried_release || text_equal(json_get_text(newest, "kind"), "slurm"));
}

/* The job has no hold if its prolog refused it or found the daemon down, or if an earlier try
 * released it and got no answer. It then gets one for a moment, since the daemon checks a GPU when
 * its hold ends. The daemon knows which jobs were refused, and records none of those. */
static Health ask_after_job(SlurmJob *job)
{
    if (job->release_status == 200)
        return preflight(job, NULL);
    AUTO_REPLY Reply reply = release_hold(job, job->upkeep_percent);
    if (reply.status == 404 && job->gpus) {
        select_devices(job);
        reply_clear(&reply);
        AUTO_JSON json_t *more =
            json_pack("{s:s, s:s*}", "late", "true", "record", is_on_record(job) ? "false" : NULL);
        reply = take_hold(job, more);
        if (reply_is_ok(&reply)) {
            reply_clear(&reply);
            reply = release_hold(job, job->upkeep_percent);
        }
    }
    job->release_status = reply.status;
    job->has_tried_release = true;
    return health_from_reply(&reply);
}

void job_epilog(SlurmJob *job)
{
    Ctl *ctl = job->enforcer->ctl;
    const Health health = await_verdict(job, ask_after_job);
    if (job->release_status == 200)
        enforce_log(ctl, health.verdict == DECISION_CANNOT_TELL ? "unchecked" : "checked",
                    "after %s: %s", job->hold, health.summary);
    else if (job->gpus || job->release_status != 404)
        enforce_log(ctl, "error",
                    "%s is left without a verdict; if it still has a hold, the next prolog or "
                    "health check releases that: %s",
                    job->hold, health.summary);
    set_deadline(job, clock_usec(CLOCK_MONOTONIC) + EPILOG_DRAIN_USEC);
    drain_if_needed(job, &health);
    if (job->sacct_field && job->release_status == 200)
        accounting_record_job(ctl, &job->cluster, job->sacct_field, job->hold);
}
