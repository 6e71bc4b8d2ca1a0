#include "supervisor/cluster/cluster.h"

#include "api/render/report.h"
#include "base/clock.h"
#include "supervisor/cluster/client.h"
#include "supervisor/cluster/coordinator.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

struct Cluster {
    Placement placement;
    Client client;
    Ranks *ranks; /* NULL but on rank 0 */
};

/* A second rank 0 on another host would listen there, and wait for ranks that never come. Slurm
 * gives no number twice. */
static bool is_only_rank_0(const Client *own, Error *error)
{
    Client caller = *own;
    return own->placement->master_is_slurm_name || !client_meets_twin(&caller) ||
           FAIL(error, "%s", caller.error.text);
}

Cluster *cluster_new(Loop *loop, Node *node, Error *error)
{
    Cluster *cluster = xcalloc(1, sizeof *cluster);
    Placement *placement = &cluster->placement;
    const uint64_t timeout_usec = node->policy->probes[probe_that_spans_nodes()].timeout_usec;
    cluster->client =
        (Client){loop, placement, node, timeout_usec, .exit_code = DECISION_CANNOT_TELL};
    if (!placement_read(placement, error) ||
        (placement->rank == 0 &&
         (!is_only_rank_0(&cluster->client, error) ||
          !(cluster->ranks = ranks_new(loop, placement, timeout_usec, error))))) {
        free(cluster);
        return NULL;
    }
    if (cluster->ranks && !placement->has_token && placement->n_ranks > 1)
        log_warning(
            "GPUWATCH_JOB_TOKEN is not set, so anyone who can reach port %s could join as a rank",
            placement->master.port);
    return cluster;
}

bool cluster_prints_report(const Cluster *cluster)
{
    return cluster->ranks != NULL;
}

bool cluster_join(Cluster *cluster)
{
    int fds[2] = {-1, -1};
    if (cluster->ranks &&
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, fds) < 0)
        return FAIL(&cluster->client.error, "cannot make a socket pair: %s", strerror(errno));
    if (cluster->ranks)
        listener_take(cluster->ranks->listener, fds[1]);
    return client_join(&cluster->client, fds[0]);
}

bool cluster_has_left(const Cluster *cluster)
{
    return cluster->client.has_ended;
}

/* Rank 0 prints only its own devices, so this must name the device and the cause. */
static void explain(const Acceptance *acceptance, Result *result)
{
    report_headline(acceptance, result->message, sizeof result->message);
    const AskedProbe *worst = NULL;
    for (size_t i = 0; i < acceptance->n_asked; i++) {
        const Result *each = acceptance->asked[i].result;
        if (each && each->outcome != OUTCOME_PASS && (!worst || each->outcome == OUTCOME_FAIL))
            worst = &acceptance->asked[i];
    }
    const Remark *cause = NULL;
    for (size_t i = 0; i < acceptance->n_judged && !cause; i++)
        cause =
            acceptance_find_cause(acceptance, acceptance->judged[i].owner, acceptance->decision);
    if (cause && (!worst || worst->result->outcome != OUTCOME_FAIL))
        TEXT_FORMAT(result->message, "%.200s; %s on %s: %s", result->message, cause->subject,
                    cause->owner->id, cause->message);
    else if (worst)
        TEXT_FORMAT(result->message, "%.200s; %s on %s: %s", result->message,
                    node_probe_name(acceptance->node, worst->probe), worst->owner->id,
                    worst->result->message);
}

static Result describe_checks(const Node *node)
{
    static const Outcome outcomes[N_DECISIONS] = {[DECISION_GO] = OUTCOME_PASS,
                                                  [DECISION_NO_GO] = OUTCOME_FAIL,
                                                  [DECISION_CANNOT_TELL] = OUTCOME_ERROR};
    AUTO_ACCEPTANCE Acceptance acceptance = acceptance_of_once(node);
    Result result = {.outcome = outcomes[acceptance.decision],
                     .values = json_object(),
                     .evidence = json_object()};
    json_put_u64(result.values, "gpus", task_count_gpus(node));
    EACH_PORT (port, node)
        if (port_status(port, node->policy) == STATUS_UNHEALTHY &&
            !json_object_get(result.values, "port"))
            json_put_text(result.values, "port", port->facts.id);
    if (result.outcome != OUTCOME_PASS)
        explain(&acceptance, &result);
    return result;
}

Result cluster_run(Cluster *cluster, Engine *engine)
{
    Client *client = &cluster->client;
    Node *node = client->node;
    const Instant start = clock_now();
    AUTO_RESULT Result checks = describe_checks(node);
    client_report(client, engine, &checks);
    Result result = {0};
    if (cluster->ranks)
        result =
            coordinator_run(cluster->ranks, node->policy,
                            node->policy->has_seed ? node->policy->seed : rng_next(&node->rng));
    while (!cluster->ranks && !client->has_ended && !client->loop->quit)
        loop_turn(client->loop);
    client_clear(client);
    result.finished = clock_now();
    result.duration_usec = result.finished.boot_usec - start.boot_usec;
    return result;
}

int cluster_end(Cluster *cluster, int exit_code)
{
    Client *client = &cluster->client;
    if (*client->error.text && (!cluster->ranks || !client->is_welcome))
        log_error("%s", client->error.text);
    if (cluster->ranks)
        ranks_end(cluster->ranks, (Decision)MIN(exit_code, DECISION_CANNOT_TELL));
    else
        exit_code = client->exit_code;
    client_clear(client);
    ranks_free(cluster->ranks);
    free(cluster);
    return exit_code;
}
