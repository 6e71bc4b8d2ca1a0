/* slurm: the options of its three steps, and the health check. job.c has the other two. */
#include "base/clock.h"
#include "ctl/command/commands.h"
#include "ctl/slurm/accounting.h"
#include "ctl/slurm/holds.h"
#include "ctl/slurm/job.h"
#include "model/history/process.h"

#include <limits.h>
#include <string.h>

#define SLURM_FOLDERS "/usr/bin:/usr/local/bin:/opt/slurm/bin"
#define HEALTHCHECK_USEC (50 * USEC_PER_SEC) /* Slurm kills it at 60 */
#define PROLOG_WAIT "4s"
#define EPILOG_WAIT "5m" /* longer than a check can take at the default settings */
#define UPKEEP_PERCENT "1"

static const Flag flags[] = {
    {"enforce", NULL, "drain and resume the node, rather than only say so", true},
    {FLAG_BUDGET},
    {FLAG_DRAIN_ON},
    {FLAG_VALIDATE},
    {"gpu-map", "MAP",
     "what SLURM_JOB_GPUS means: auto (default), node, pci, or a selector a position", true},
    {FLAG_MAX_AGE},
    {"wait", "DURATION", "how long the prolog waits for a fresh probe; default " PROLOG_WAIT, true},
    {"epilog-wait", "DURATION", "how long the epilog waits for its probes; default " EPILOG_WAIT,
     true},
    {"upkeep", "PERCENT",
     "the share of time that epilogs may spend on overdue probes; default " UPKEEP_PERCENT, true},
    {FLAG_TTL},
    {"sacct-field", "FIELD",
     "where a job's verdict goes: " ACCOUNTING_FIELD_DEFAULT " (default), SystemComment or none",
     true},
    {"node", "NAME", "default $SLURMD_NODENAME, or the short host name", true},
    {"slurm-bin", "FOLDER", "where Slurm's commands are; default " SLURM_FOLDERS, true},
    {"root", "FOLDER", "in a container, where the host's sys and proc are mounted", true},
    {"syslog", NULL, "log there too, since Slurm keeps no output of these", true},
    {0},
};

static const Example examples[] = {
    {"healthcheck", "Say whether this node would be drained, and change nothing."},
    {"healthcheck --enforce --budget 10%",
     "Drain it if it is unhealthy, unless a tenth of the nodes are already out."},
    {"prolog --enforce", "In Slurm's Prolog: check the job's GPUs and hold them."},
    {"epilog --enforce", "In Slurm's Epilog: release them and check them again."},
    {0},
};

static int healthcheck(const Enforcer *enforcer, const Cluster *cluster, const char *sacct_field)
{
    const Health health = enforce_ask(enforcer);
    DrainOutcome outcome = DRAIN_NONE;
    if (health.change == CHANGE_DRAIN)
        outcome = drain_node(enforcer, cluster, &health);
    else if (health.change == CHANGE_RESUME)
        outcome = drain_lift(enforcer, cluster, &health);
    else
        enforce_log(enforcer->ctl, "unknown", "nothing is changed: %s", health.summary);
    Error error = {""};
    const bool is_synced = holds_sync(enforcer->ctl, cluster, &error);
    if (outcome == DRAIN_NONE || outcome == DRAIN_IN_PLACE) /* the others have been reported */
        enforce_report(enforcer, is_synced ? HOOK_OK : HOOK_ERROR, error.text);
    if (sacct_field)
        accounting_record_suspects(enforcer->ctl, cluster, sacct_field);
    return outcome == DRAIN_FAILED || !is_synced ? DECISION_CANNOT_TELL : EXIT_SUCCESS;
}

/* The daemon would refuse these too, but by then the job would be starting unchecked. */
static bool check_parameters(Ctl *ctl, const char *upkeep)
{
    const char *max_age = json_string_value(json_object_get(ctl->parameters, "max_age"));
    const char *ttl = json_string_value(json_object_get(ctl->parameters, "ttl"));
    uint64_t usec;
    double percent;
    return ctl_duration(ctl, "max-age", max_age, 0, MAX_DURATION_USEC, &usec) &&
           ctl_duration(ctl, "ttl", ttl, USEC_PER_MSEC, MAX_DURATION_USEC, &usec) &&
           ((parse_decimal(upkeep, &percent) && percent <= 100) ||
            !ctl_misuse(ctl, "--upkeep takes a percentage from 0 to 100, such as 0.5"));
}

static int run_for_job(Ctl *ctl, SlurmJob *job, const char *step, uint64_t wait_usec)
{
    const char *id = getenv("SLURM_JOB_ID"), *gpus = getenv("SLURM_JOB_GPUS");
    uint64_t number;
    if (!id || !parse_u64(id, &number))
        return ctl_misuse(ctl, "SLURM_JOB_ID is not a job's number; slurmd runs the %s", step);
    AUTO_FREE char *hold = xasprintf(SLURM_HOLD_PREFIX "%s", id);
    char user[USER_NAME_SIZE]; /* cut to fit, since no name may cost the job its hold */
    const char *given = getenv("SLURM_JOB_USER");
    TEXT_COPY(user, given ? given : "");
    job->user = *user ? user : NULL;
    job->hold = hold;
    job->gpus = gpus && *gpus ? gpus : NULL;
    job->wait_until_usec = clock_usec(CLOCK_MONOTONIC) + wait_usec;
    bool ok = true;
    if (text_equal(step, "prolog"))
        ok = job_prolog(job);
    else
        job_epilog(job);
    json_decref(job->selection);
    return ok ? EXIT_SUCCESS : DECISION_NO_GO;
}

static int run(Ctl *ctl)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    host[strcspn(host, ".")] = '\0';
    const char *node = ctl_option_or(ctl, "node", getenv("SLURMD_NODENAME"));
    const char *step = ctl_operand(ctl, 0);
    AUTO_FREE char *upkeep = xstrdup(ctl_option_or(ctl, "upkeep", UPKEEP_PERCENT));
    upkeep[strlen(upkeep) - text_ends_with(upkeep, "%")] = '\0';
    Enforcer enforcer;
    SlurmJob job = {
        .enforcer = &enforcer,
        .cluster = {ctl_option_or(ctl, "slurm_bin", SLURM_FOLDERS), node ? node : host,
                    clock_usec(CLOCK_MONOTONIC) + HEALTHCHECK_USEC},
        .upkeep_percent = upkeep,
    };
    uint64_t prolog_usec = 0, epilog_usec = 0;
    if (!enforcer_init(&enforcer, ctl) || !check_parameters(ctl, upkeep) ||
        !accounting_parse_field(ctl, &job.sacct_field) ||
        !ctl_duration(ctl, "wait", ctl_option_or(ctl, "wait", PROLOG_WAIT), 0, USEC_PER_HOUR,
                      &prolog_usec) ||
        !ctl_duration(ctl, "epilog-wait", ctl_option_or(ctl, "epilog_wait", EPILOG_WAIT), 0,
                      USEC_PER_HOUR, &epilog_usec))
        return ctl->failure;

    if (text_equal(step, "healthcheck"))
        return healthcheck(&enforcer, &job.cluster, job.sacct_field);
    if (text_equal(step, "prolog") || text_equal(step, "epilog"))
        return run_for_job(ctl, &job, step, text_equal(step, "prolog") ? prolog_usec : epilog_usec);
    return ctl_misuse(ctl, "slurm takes prolog, epilog or healthcheck, not \"%.80s\"", step);
}

const Subcommand command_slurm = {
    .name = "slurm",
    .operands = "prolog|epilog|healthcheck",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "check GPUs between jobs, hold them, and drain a node with a bad one",
    .flags = flags,
    .examples = examples,
    .run = run,
};
