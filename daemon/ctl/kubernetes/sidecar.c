/* kubernetes: a sidecar that keeps its node's condition, and with --enforce its taint, in step with
 * the daemon. It keeps nothing that it cannot read back, so it may be killed at any point. */
#include "base/clock.h"
#include "ctl/command/commands.h"
#include "ctl/kubernetes/node.h"
#include "ctl/kubernetes/pods.h"
#include "ctl/kubernetes/slots.h"

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount"
#define DEFAULT_INTERVAL_USEC (15 * USEC_PER_SEC)
#define VALIDATION_WAIT_USEC (15 * USEC_PER_SEC) /* a pod that is stopped has 30 s to exit */
#define ROUNDS_BETWEEN_VALIDATIONS 20            /* after one that did not pass */

static const Flag flags[] = {
    {"enforce", NULL, "taint the node while it is unhealthy", true},
    {FLAG_BUDGET},
    {FLAG_DRAIN_ON},
    {FLAG_VALIDATE},
    {"daemon-set", "NAME", "whose nodes a share is of; default gpuwatchd", true},
    {"node", "NAME", "default $NODE_NAME", true},
    {"interval", "DURATION", "default 15s", true},
    {"once", NULL, "do one round and exit, with 2 if it failed", true},
    {"api-server", "URL", "default the pod's own", true},
    {"credentials", "FOLDER", "with token, ca.crt and namespace; default the pod's own", true},
    {0},
};

static const Example examples[] = {
    {"--enforce", "In the DaemonSet's pod: taint the node while it is unhealthy."},
    {"--once", "Set the node's condition once, and taint nothing."},
    {0},
};

typedef struct Sidecar {
    Enforcer enforcer;
    Kube kube;
    PodNamer pods;
    const char *node, *daemon_set;
    bool is_settled; /* it is known to hold a slot if `was_tainted`, and none if not */
    bool was_tainted;
    uint32_t rounds_to_validation;
    Error why_kept;    /* the taint, although the node is a go; empty if it is not */
    Error last_logged; /* so that the log follows changes, not rounds */
} Sidecar;

static bool find_limit(Sidecar *sidecar, uint64_t *ret, Error *error)
{
    AUTO_REPLY Reply reply = {0};
    if (sidecar->enforcer.budget.is_percent) {
        AUTO_FREE char *path = xasprintf("/apis/apps/v1/namespaces/%s/daemonsets/%s",
                                         sidecar->kube.namespace, sidecar->daemon_set);
        reply = kube_call(&sidecar->kube, "GET", path, NULL, NULL);
    }
    *error = reply.error;
    *ret =
        budget_limit(sidecar->enforcer.budget,
                     json_get_u32(json_get_object(reply.json, "status"), "desiredNumberScheduled"));
    return !*error->text;
}

/* The slot is taken before the taint is set and given back after it is gone. */
static bool add_taint(Sidecar *sidecar, const json_t *node, const Health *health,
                      const char **ret_what, Error *error)
{
    uint64_t limit;
    const SlotClaim claim = find_limit(sidecar, &limit, error)
                                ? slot_claim(&sidecar->kube, node, limit, error)
                                : SLOT_FAILED;
    if (kube_node_is_tainted(node))
        return claim != SLOT_FAILED;
    if (claim != SLOT_HELD) {
        *ret_what = "over_budget";
        return claim == SLOT_NONE_LEFT;
    }
    *ret_what = "tainted";
    return kube_node_set_taint(&sidecar->kube, sidecar->node, health->code, error);
}

static bool may_untaint(Sidecar *sidecar, const Health *health)
{
    if (sidecar->rounds_to_validation && --sidecar->rounds_to_validation)
        return false;
    const Resumption outcome =
        enforce_may_resume(&sidecar->enforcer, health, VALIDATION_WAIT_USEC, &sidecar->why_kept);
    if (outcome == RESUME_FAILED_VALIDATION)
        sidecar->rounds_to_validation = ROUNDS_BETWEEN_VALIDATIONS;
    return outcome == RESUME_ALLOWED;
}

static bool should_be_tainted(Sidecar *sidecar, const Health *health, bool is_tainted)
{
    if (health->change == CHANGE_RESUME && is_tainted && sidecar->enforcer.enforces &&
        !may_untaint(sidecar, health))
        return true;
    sidecar->why_kept = (Error){""};
    sidecar->rounds_to_validation = 0;
    return health->change == CHANGE_NONE ? is_tainted : health->change == CHANGE_DRAIN;
}

static bool update_taint(Sidecar *sidecar, const json_t *node, const Health *health,
                         const char **ret_what, Error *error)
{
    const bool is_tainted = kube_node_is_tainted(node);
    const bool should_be = should_be_tainted(sidecar, health, is_tainted);
    *ret_what = is_tainted && (should_be || !sidecar->enforcer.enforces) ? "tainted" : "untainted";
    if (!sidecar->enforcer.enforces ||
        (should_be == is_tainted && sidecar->is_settled && sidecar->was_tainted == is_tainted))
        return true;
    sidecar->is_settled =
        should_be
            ? add_taint(sidecar, node, health, ret_what, error)
            : (!is_tainted || kube_node_set_taint(&sidecar->kube, sidecar->node, NULL, error)) &&
                  slot_release(&sidecar->kube, node, error);
    sidecar->was_tainted = text_equal(*ret_what, "tainted");
    return sidecar->is_settled;
}

static void log_change(Sidecar *sidecar, const char *what, const char *message)
{
    Error line;
    TEXT_FORMAT(line.text, "%s %s", what, message);
    if (!text_equal(line.text, sidecar->last_logged.text))
        enforce_log(sidecar->enforcer.ctl, what, "%s: %s", sidecar->node, message);
    sidecar->last_logged = line;
}

static bool do_round(Sidecar *sidecar)
{
    const Health health = enforce_ask(&sidecar->enforcer);
    const char *what = "";
    Error error, taint_error = {""};
    AUTO_JSON json_t *node = kube_node_get(&sidecar->kube, sidecar->node, &error);
    const bool is_updated = node && update_taint(sidecar, node, &health, &what, &taint_error);
    const bool is_over_budget = is_updated && text_equal(what, "over_budget");

    AUTO_FREE char *message =
        xasprintf("%s%s%s", health.summary,
                  is_over_budget            ? "; not tainted, since the cluster's budget is spent"
                  : *sidecar->why_kept.text ? "; still tainted: "
                                            : "",
                  sidecar->why_kept.text);
    const bool ok = node &&
                    kube_node_set_condition(&sidecar->kube, node, &health, message, &error) &&
                    is_updated;
    const char *said = ok ? message : node && !is_updated ? taint_error.text : error.text;
    log_change(sidecar, ok ? what : "error", said);
    enforce_report(&sidecar->enforcer,
                   !ok              ? HOOK_ERROR
                   : is_over_budget ? HOOK_OVER_BUDGET
                                    : HOOK_OK,
                   said);
    if (node)
        pods_name_new(&sidecar->pods, sidecar->enforcer.ctl, &sidecar->kube, sidecar->node);
    return ok;
}

static int run_rounds(Sidecar *sidecar, uint64_t interval_usec)
{
    if (ctl_option(sidecar->enforcer.ctl, "once"))
        return do_round(sidecar) ? EXIT_SUCCESS : DECISION_CANNOT_TELL;
    for (uint64_t delay_usec = 0; ctl_sleep(delay_usec);) {
        do_round(sidecar);
        delay_usec = MAX(interval_usec, clock_usec_until(sidecar->kube.retry_at_usec));
    }
    return EXIT_SUCCESS;
}

static int run(Ctl *ctl)
{
    Sidecar sidecar = {
        .node = ctl_option_or(ctl, "node", getenv("NODE_NAME")),
        .daemon_set = ctl_option_or(ctl, "daemon_set", PACKAGE_NAME),
    };
    uint64_t interval_usec = DEFAULT_INTERVAL_USEC;
    if (!enforcer_init(&sidecar.enforcer, ctl) ||
        !ctl_duration(ctl, "interval", ctl_option(ctl, "interval"), 10 * USEC_PER_MSEC,
                      USEC_PER_DAY, &interval_usec))
        return ctl->failure;
    if (!sidecar.node || !kube_is_name(sidecar.node) || !kube_is_name(sidecar.daemon_set))
        return ctl_misuse(ctl,
                          "--node (or NODE_NAME) and --daemon-set each need a Kubernetes name");

    Error error;
    const int code = kube_open(&sidecar.kube, ctl_option(ctl, "api_server"),
                               ctl_option_or(ctl, "credentials", SERVICE_ACCOUNT), &error)
                         ? run_rounds(&sidecar, interval_usec)
                         : ctl_misuse(ctl, "%s", error.text);
    kube_close(&sidecar.kube);
    json_decref(sidecar.pods.deleted);
    return code;
}

const Subcommand command_kubernetes = {
    .name = "kubernetes",
    .operands = "",
    .summary = "keep this node's condition and taint in step, as a sidecar",
    .flags = flags,
    .examples = examples,
    .run = run,
};
