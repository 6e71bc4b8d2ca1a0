#include "ctl/slurm/holds.h"

#include "ctl/enforce/enforce.h"

/* A renewal takes no new hold, since the epilog may have released this one since it was listed. */
static bool renew_or_release(Ctl *ctl, const char *name, bool renews, Error *error)
{
    AUTO_FREE char *path = xasprintf("/v1/holds/%s%s", name, renews ? "?renew=true" : "");
    AUTO_REPLY Reply reply =
        client_call(&ctl->client, renews ? "PUT" : "DELETE", path, NULL, CLIENT_ACTION_USEC);
    if (reply_is_ok(&reply) && !renews)
        enforce_log(ctl, "released", "%s", name);
    return reply_is_ok(&reply) || reply.status == 404 ||
           FAIL(error, "cannot %s %s: %s", renews ? "renew" : "release", name, reply.error.text);
}

bool holds_sync(Ctl *ctl, const Cluster *cluster, Error *error)
{
    AUTO_REPLY Reply listed = client_get(&ctl->client, "/v1/holds");
    bool squeue_works = true, ok = true;
    JSON_EACH (hold, json_object_get(listed.json, "holds")) {
        const char *name = json_get_text(hold, "name");
        const char *job = slurm_job_of_hold(name);
        if (!job)
            continue;
        bool is_running = true;
        if (squeue_works && !cluster_has_job(cluster, job, &is_running, error))
            ok = squeue_works = FAIL(error, "ended jobs keep their holds: %s", error->text);
        ok &= renew_or_release(ctl, name, is_running, error);
    }
    if (!ok)
        enforce_log(ctl, "error", "%s", error->text);
    return ok;
}
