/* slurm: the prolog, the epilog and the health check.
 *
 * Slurm drains a node whose prolog or epilog fails. So the epilog never does, and the prolog only
 * once the node is drained anyway: any other failure would get round the budget. */
#include "base/clock.h"
#include "ctl/command/commands.h"
#include "ctl/slurm/drain.h"
#include "ctl/slurm/gpu_map.h"

#include <limits.h>
#include <string.h>

#define HOLD_PREFIX "slurm-"
#define SLURM_FOLDERS "/usr/bin:/usr/local/bin:/opt/slurm/bin"

/* Slurm wants a prolog done in 10 s, and kills a health check at 60. */
#define PROLOG_USEC (9 * USEC_PER_SEC)
#define HEALTHCHECK_USEC (50 * USEC_PER_SEC)
#define DEFAULT_WAIT_USEC (4 * USEC_PER_SEC)
#define CALL_USEC (2 * USEC_PER_SEC)

static const Flag flags[] = {
    {"enforce", NULL, "drain and resume the node, rather than only say so", true},
    {"budget", "N|P%", "drain no more nodes than this in the cluster; default " BUDGET_DEFAULT,
     true},
    {"gpu-map", "MAP", "what SLURM_JOB_GPUS means: node (default), pci, or a selector a position",
     true},
    FLAG_MAX_AGE,
    {"wait", "DURATION", "how long the prolog waits for a fresh probe; default 4s", true},
    FLAG_TTL,
    {"node", "NAME", "default $SLURMD_NODENAME, or the short host name", true},
    {"slurm-bin", "FOLDER", "where scontrol, sinfo and squeue are; default " SLURM_FOLDERS, true},
    {"syslog", NULL, "log there too, since Slurm keeps no output of these", true},
    {0},
};

static Reply call_on_hold(Ctl *ctl, const char *method, const char *name, json_t *parameters)
{
    AUTO_FREE char *escaped = web_escape(name);
    AUTO_FREE char *path = xasprintf("/v1/holds/%s", escaped);
    return client_call(&ctl->client, method, path, parameters, CALL_USEC);
}

/* Sets the parameter `devices`, or leaves it out for the whole node. */
static void choose_devices(Ctl *ctl, const char *hold, const char *positions)
{
    const char *map = ctl_option_or(ctl, "gpu_map", GPU_MAP_NODE);
    AUTO_REPLY Reply listed = {0};
    if (text_equal(map, GPU_MAP_PCI))
        listed = client_call(&ctl->client, "GET", "/v1/devices", NULL, CALL_USEC);
    Error doubt = {""};
    AUTO_FREE char *selectors =
        gpu_map_resolve(map, positions, json_object_get(listed.json, "devices"), &doubt);
    if (selectors)
        json_put(ctl->parameters, "devices", json_string(selectors));
    if (*doubt.text && !*listed.error.text)
        enforce_note(ctl, "whole_node", "%s: %s", hold, doubt.text);
}

static Health check_and_hold(Ctl *ctl, const char *hold, uint64_t wait_usec)
{
    AUTO_JSON json_t *parameters = json_copy(ctl->parameters);
    json_put_text(parameters, "hold", hold);
    json_put(parameters, "wait", json_sprintf("%sms", format_u64(wait_usec / USEC_PER_MSEC).text));
    AUTO_REPLY Reply reply =
        client_call(&ctl->client, "POST", "/v1/preflight", parameters, wait_usec + CALL_USEC);
    const char *code = json_get_text(json_get_object(reply.json, "error"), "code");
    if (text_equal(code, "no_such_device") || text_equal(code, "bad_selector")) {
        enforce_note(ctl, "whole_node", "%s: check --gpu-map: %s", hold, reply.error.text);
        json_object_del(ctl->parameters, "devices");
        json_object_del(parameters, "devices");
        reply_clear(&reply);
        reply =
            client_call(&ctl->client, "POST", "/v1/preflight", parameters, wait_usec + CALL_USEC);
    }
    return health_from_reply(&reply);
}

/* The job starts although it was not cleared to, and still must not meet a probe. */
static void hold_anyway(Ctl *ctl, const char *hold, const Health *health)
{
    json_object_del(ctl->parameters, "max_age");
    AUTO_REPLY Reply reply = call_on_hold(ctl, "PUT", hold, ctl->parameters);
    /* Before its first discovery, the daemon knows no selectors. */
    if (reply.status && !reply_is_ok(&reply) && json_object_del(ctl->parameters, "devices") == 0) {
        reply_clear(&reply);
        reply = call_on_hold(ctl, "PUT", hold, ctl->parameters);
    }
    enforce_note(ctl, "unchecked", "%s starts%s: %s", hold,
                 reply_is_ok(&reply) ? " all the same" : " with no hold", health->summary);
}

static int prolog(const Enforcer *enforcer, const char *hold, uint64_t wait_usec)
{
    Ctl *ctl = enforcer->ctl;
    const char *positions = getenv("SLURM_JOB_GPUS");
    if (!positions || !*positions)
        return EXIT_SUCCESS;
    choose_devices(ctl, hold, positions);
    const Health health = check_and_hold(ctl, hold, wait_usec);
    if (health.decision == DECISION_GO) {
        enforce_note(ctl, "held", "%s: %s", hold, health.summary);
        return EXIT_SUCCESS;
    }
    if (health.decision == DECISION_NO_GO && drain_follow(enforcer, &health) == STANDING_DRAINED &&
        enforcer->enforces) {
        enforce_note(ctl, "refused", "%s: %s", hold, health.summary);
        return DECISION_NO_GO;
    }
    hold_anyway(ctl, hold, &health);
    return EXIT_SUCCESS;
}

static int epilog(Ctl *ctl, const char *hold)
{
    AUTO_REPLY Reply reply = call_on_hold(ctl, "DELETE", hold, NULL);
    if (reply_is_ok(&reply))
        enforce_note(ctl, "released", "%s", hold);
    else if (reply.status != 404)
        enforce_note(ctl, "error", "%s is left for the health check: %s", hold, reply.error.text);
    return EXIT_SUCCESS;
}

/* Names its devices, or a hold that the epilog has just released would come back as the node's. */
static void renew(Ctl *ctl, const json_t *hold)
{
    AUTO_JSON json_t *parameters = json_object();
    if (!json_get_bool(hold, "whole_node"))
        json_put_shared(parameters, "devices", json_object_get(hold, "devices"));
    AUTO_REPLY Reply reply = call_on_hold(ctl, "PUT", json_get_text(hold, "name"), parameters);
    /* A device may have been replaced meanwhile. */
    if (reply.status == 404) {
        reply_clear(&reply);
        reply = call_on_hold(ctl, "PUT", json_get_text(hold, "name"), NULL);
    }
    if (!reply_is_ok(&reply))
        enforce_note(ctl, "error", "cannot renew %s: %s", json_get_text(hold, "name"),
                     reply.error.text);
}

/* The holds are listed before the jobs, so that of a job that has just started is not among them.
 */
static void tend_holds(const Enforcer *enforcer)
{
    Ctl *ctl = enforcer->ctl;
    AUTO_REPLY Reply listed = client_call(&ctl->client, "GET", "/v1/holds", NULL, CALL_USEC);
    const json_t *holds = json_object_get(listed.json, "holds");
    AUTO_TEXT_LIST TextList jobs = {0};
    Error error;
    const bool knows_jobs =
        !json_array_size(holds) || cluster_list_jobs(&enforcer->cluster, &jobs, &error);
    if (!knows_jobs)
        enforce_note(ctl, "error", "every job's hold is kept: %s", error.text);
    JSON_EACH (hold, holds) {
        const char *name = json_get_text(hold, "name");
        const char *job = text_starts_with(name, HOLD_PREFIX) ? name + strlen(HOLD_PREFIX) : "";
        uint64_t number;
        if (!parse_u64(job, &number))
            continue;
        if (!knows_jobs || text_list_contains(&jobs, job))
            renew(ctl, hold);
        else
            epilog(ctl, name);
    }
}

static int healthcheck(const Enforcer *enforcer)
{
    const Health health = health_ask(&enforcer->ctl->client);
    const Standing standing = drain_follow(enforcer, &health);
    tend_holds(enforcer);
    return standing == STANDING_UNKNOWN ? DECISION_CANNOT_TELL : EXIT_SUCCESS;
}

/* The daemon would refuse these too, but by then the job would be starting unchecked. */
static bool check_durations(Ctl *ctl, uint64_t *wait_usec)
{
    uint64_t usec = 1;
    const char *wait = ctl_option(ctl, "wait");
    const json_t *age = json_object_get(ctl->parameters, "max_age"),
                 *ttl = json_object_get(ctl->parameters, "ttl");
    if (wait && (!parse_duration(wait, wait_usec) || *wait_usec > USEC_PER_HOUR))
        ctl_misuse(ctl, "--wait takes a duration such as 4s, up to 1h");
    else if (age && (!parse_duration(json_string_value(age), &usec) || usec > MAX_DURATION_USEC))
        ctl_misuse(ctl, "--max-age takes a duration such as 10m");
    else if (ttl &&
             (!parse_duration(json_string_value(ttl), &usec) || !usec || usec > MAX_DURATION_USEC))
        ctl_misuse(ctl, "--ttl takes a duration above 0, such as 24h");
    return ctl->failure == 0;
}

static int run(Ctl *ctl)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    host[strcspn(host, ".")] = '\0';
    const char *node = ctl_option_or(ctl, "node", getenv("SLURMD_NODENAME"));
    const char *step = ctl_operand(ctl, 0);
    const char *job = getenv("SLURM_JOB_ID");
    Enforcer enforcer = {
        .ctl = ctl,
        .cluster = {ctl_option_or(ctl, "slurm_bin", SLURM_FOLDERS), node ? node : host,
                    clock_usec(CLOCK_MONOTONIC)},
        .enforces = ctl_option(ctl, "enforce") != NULL,
    };
    uint64_t wait_usec = DEFAULT_WAIT_USEC, unused;
    if (!budget_from_option(ctl, &enforcer.budget) || !check_durations(ctl, &wait_usec))
        return ctl->failure;

    if (text_equal(step, "healthcheck")) {
        enforcer.cluster.deadline_usec += HEALTHCHECK_USEC;
        return healthcheck(&enforcer);
    }
    if (!text_equal(step, "prolog") && !text_equal(step, "epilog"))
        return ctl_misuse(ctl, "slurm takes prolog, epilog or healthcheck, not \"%.80s\"", step);
    if (!job || !parse_u64(job, &unused))
        return ctl_misuse(ctl, "SLURM_JOB_ID is not a job's number; slurmd runs the %s", step);
    AUTO_FREE char *hold = xasprintf(HOLD_PREFIX "%s", job);
    enforcer.cluster.deadline_usec +=
        PROLOG_USEC - DEFAULT_WAIT_USEC + MAX(wait_usec, DEFAULT_WAIT_USEC);
    return text_equal(step, "prolog") ? prolog(&enforcer, hold, wait_usec) : epilog(ctl, hold);
}

const Subcommand command_slurm = {"slurm",
                                  "prolog|epilog|healthcheck",
                                  1,
                                  1,
                                  "check and hold a job's GPUs, and drain a node with a bad one",
                                  flags,
                                  run};
