#include "supervisor/cluster/coordinator.h"

#include "base/stats.h"
#include "supervisor/cluster/rounds.h"

#include <string.h>

typedef struct Coordinator {
    Ranks *ranks;
    Findings findings;
    Task common; /* rank 0's settings, which hold for every rank */
    double min_share;
} Coordinator;

static void rank_list_clear(RankList *list)
{
    free(list->items);
}

#define AUTO_RANK_LIST __attribute__((cleanup(rank_list_clear)))

static RankList rank_list_make(const Coordinator *coordinator)
{
    return (RankList){xcalloc(coordinator->ranks->count, sizeof(RemoteRank *)), 0};
}

/* Takes out those that are lost or at fault, and with `is_strict` all that have not passed. */
static void drop_faulty(const Coordinator *coordinator, RankList *list, bool is_strict)
{
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        const Outcome outcome = coordinator->findings.nodes[list->items[i]->number].outcome;
        if (list->items[i]->state != STATE_LOST &&
            (is_strict ? outcome == OUTCOME_PASS : outcome != OUTCOME_FAIL))
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
}

static Task make_task(const Coordinator *coordinator, TaskKind kind)
{
    Task task = coordinator->common;
    task.kind = kind;
    return task;
}

static void blame_by_result(Coordinator *coordinator, const RemoteRank *rank, const char *what)
{
    const Result *result = &rank->result;
    char port[PORT_ID_SIZE];
    TEXT_COPY(port, json_get_text(result->values, "port"));
    findings_blame(&coordinator->findings, rank,
                   result_went_wrong(result) ? OUTCOME_FAIL : OUTCOME_ERROR, *port ? port : NULL,
                   "%s%s%s", what ? what : "", what ? ", on this node alone: " : "",
                   result->message);
}

/* Goes by each one's last result, and leaves in the list those that passed. `what` is the test, or
 * NULL for their own checks. */
static void judge_each(Coordinator *coordinator, RankList *list, const char *what)
{
    size_t kept = 0, n_unsupported = 0;
    const char *cause = NULL;
    for (size_t i = 0; i < list->count; i++) {
        RemoteRank *rank = list->items[i];
        const Result *result = &rank->result;
        if (result->outcome == OUTCOME_PASS)
            list->items[kept++] = rank;
        else if (result->outcome == OUTCOME_UNSUPPORTED && what)
            cause = n_unsupported++ ? cause : result->message;
        else if (rank->state != STATE_LOST)
            blame_by_result(coordinator, rank, what);
    }
    list->count = kept;
    if (n_unsupported)
        json_array_append_new(coordinator->findings.not_tested,
                              json_sprintf("%s, on %zu of %zu nodes: %s", what, n_unsupported,
                                           coordinator->ranks->count, cause));
}

static bool run_on_each(Coordinator *coordinator, RankList *list, TaskKind kind,
                        const char *activity)
{
    AUTO_FREE Group *groups = xcalloc(list->count, sizeof *groups);
    for (size_t i = 0; i < list->count; i++)
        groups[i] = (Group){make_task(coordinator, kind), &list->items[i], .n_members = 1};
    return ranks_run(coordinator->ranks, groups, list->count, activity);
}

typedef struct NodePorts {
    RemoteRank *rank;
    TextList up, down;
} NodePorts;

static int compare_ids(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

/* A rail is the ports that have one id. */
static TextList list_rails(const NodePorts *nodes, size_t count)
{
    AUTO_JSON json_t *seen = json_object();
    TextList rails = {0};
    for (const NodePorts *node = nodes; node < nodes + count; node++)
        for (size_t i = 0; i < node->up.count; i++)
            if (!json_object_get(seen, node->up.items[i])) {
                json_put_bool(seen, node->up.items[i], true);
                text_list_add(&rails, node->up.items[i]);
            }
    if (rails.count)
        qsort(rails.items, rails.count, sizeof *rails.items, compare_ids);
    return rails;
}

/* A node that has as many ports up as most do may just name or cable them otherwise. */
static void blame_missing_port(Coordinator *coordinator, const NodePorts *nodes, size_t count,
                               const char *rail, size_t n_on_rail)
{
    AUTO_FREE double *counts = xcalloc(count, sizeof *counts);
    for (size_t i = 0; i < count; i++)
        counts[i] = (double)nodes[i].up.count;
    const double usual_count = stats_median(counts, count);
    for (const NodePorts *node = nodes; node < nodes + count; node++)
        if (!text_list_contains(&node->up, rail) && (double)node->up.count < usual_count)
            findings_blame(&coordinator->findings, node->rank, OUTCOME_FAIL, rail,
                           "%s is %s, though it is up on %zu of %zu nodes; check the adapter, its "
                           "address and its cable",
                           rail, text_list_contains(&node->down, rail) ? "down" : "missing",
                           n_on_rail, count);
}

static bool test_rail(Coordinator *coordinator, const NodePorts *nodes, size_t count,
                      const char *rail)
{
    AUTO_RANK_LIST RankList on_rail = rank_list_make(coordinator);
    size_t n_up = 0;
    for (const NodePorts *node = nodes; node < nodes + count; node++) {
        const bool is_up = text_list_contains(&node->up, rail);
        n_up += is_up;
        if (is_up && node->rank->state != STATE_LOST)
            on_rail.items[on_rail.count++] = node->rank;
    }
    if (2 * n_up > count)
        blame_missing_port(coordinator, nodes, count, rail, n_up);
    Task task = make_task(coordinator, TASK_PERFTEST);
    TEXT_COPY(task.port, rail);
    return rounds_run(coordinator->ranks, on_rail, &task, coordinator->min_share,
                      &coordinator->findings);
}

/* One rail at a time, so that no two ports compete for a node's memory or PCIe links. */
static bool test_rails(Coordinator *coordinator, RankList checked)
{
    AUTO_RANK_LIST RankList list = {
        xmemdup(checked.items, coordinator->ranks->count, sizeof(RemoteRank *)), checked.count};
    if (!run_on_each(coordinator, &list, TASK_LIST_PORTS, "listing each node's RDMA ports"))
        return false;
    judge_each(coordinator, &list, "perftest");
    AUTO_FREE NodePorts *nodes = xcalloc(list.count, sizeof *nodes);
    for (size_t i = 0; i < list.count; i++) {
        const json_t *values = list.items[i]->result.values;
        nodes[i] = (NodePorts){list.items[i], json_to_texts(json_object_get(values, "up")),
                               json_to_texts(json_object_get(values, "down"))};
    }
    AUTO_TEXT_LIST TextList rails = list_rails(nodes, list.count);
    if (list.count && !rails.count)
        json_array_append_new(coordinator->findings.not_tested,
                              json_string("perftest: no InfiniBand or RoCE port is up"));
    bool goes_on = true;
    for (size_t i = 0; goes_on && i < rails.count; i++)
        goes_on = test_rail(coordinator, nodes, list.count, rails.items[i]);
    for (size_t i = 0; i < list.count; i++) {
        text_list_clear(&nodes[i].up);
        text_list_clear(&nodes[i].down);
    }
    return goes_on;
}

static bool sum_over_all(Coordinator *coordinator, RankList list)
{
    Findings *findings = &coordinator->findings;
    Group group = {make_task(coordinator, TASK_SUM), list.items, .n_members = list.count};
    AUTO_FREE char *activity = xasprintf("the all-reduce over %zu nodes", list.count);
    if (!ranks_run(coordinator->ranks, &group, 1, activity))
        return false;
    const GroupOutcome outcome = group_judge(&group);
    if (outcome.worst)
        findings_blame_no_node(
            findings, result_went_wrong(&outcome.worst->result) ? OUTCOME_FAIL : OUTCOME_ERROR,
            "%s failed, as seen on %s: %s", activity, rank_name(outcome.worst).text,
            outcome.worst->result.message);
    else {
        findings->n_summed = list.count;
        findings->bus_gb_per_second = outcome.gb_per_second;
    }
    return true;
}

/* A sum on each node alone shows which have the library, and spares a pair a fault within a node.
 */
static bool test_sums(Coordinator *coordinator, RankList checked)
{
    AUTO_RANK_LIST RankList list = rank_list_make(coordinator);
    for (size_t i = 0; i < checked.count; i++)
        if (checked.items[i]->n_gpus)
            list.items[list.count++] = checked.items[i];
    if (list.count < checked.count)
        json_array_append_new(
            coordinator->findings.not_tested,
            json_sprintf("the all-reduce, on %zu of %zu nodes: no whole GPU is free and healthy",
                         checked.count - list.count, coordinator->ranks->count));
    drop_faulty(coordinator, &list, false);
    if (!run_on_each(coordinator, &list, TASK_SUM, "the all-reduce within each node"))
        return false;
    judge_each(coordinator, &list, "the all-reduce");
    const Task task = make_task(coordinator, TASK_SUM);
    if (!rounds_run(coordinator->ranks, list, &task, coordinator->min_share,
                    &coordinator->findings))
        return false;
    drop_faulty(coordinator, &list, true);
    return list.count < 2 || sum_over_all(coordinator, list);
}

static bool test_all(Coordinator *coordinator)
{
    Ranks *ranks = coordinator->ranks;
    AUTO_FREE char *activity =
        xasprintf("waiting for %zu of %zu ranks to join and check their devices", ranks->n_awaited,
                  ranks->count);
    const bool all_have_answered = !ranks->n_awaited || ranks_await(ranks, activity);
    AUTO_RANK_LIST RankList checked = rank_list_make(coordinator);
    for (RemoteRank *rank = ranks->items; rank < ranks->items + ranks->count; rank++)
        if (rank->state == STATE_IDLE)
            checked.items[checked.count++] = rank;
        else if (rank->state != STATE_LOST)
            findings_blame(&coordinator->findings, rank, OUTCOME_ERROR, NULL,
                           "it had not %s when rank 0 was stopped",
                           rank->state == STATE_ABSENT ? "joined" : "checked its devices");
    judge_each(coordinator, &checked, NULL);
    return all_have_answered && !ranks->loop->quit && test_rails(coordinator, checked) &&
           test_sums(coordinator, checked);
}

Result coordinator_run(Ranks *ranks, const Policy *policy, uint64_t seed)
{
    const json_t *own = policy->probes[probe_that_spans_nodes()].options,
                 *of_perftest = policy->probes[probe_that_writes_by_rdma()].options;
    Coordinator coordinator = {ranks,
                               findings_make(ranks),
                               {.message_bytes = json_get_u64(of_perftest, "size"),
                                .duration_usec = json_get_u64(of_perftest, "duration_usec"),
                                .iterations = json_get_u32(own, "iterations"),
                                .sum_bytes = json_get_u64(own, "size"),
                                .seed = seed},
                               json_get_real(own, "min_percent") / 100};
    if (!test_all(&coordinator))
        findings_blame_no_node(
            &coordinator.findings, OUTCOME_ERROR,
            "a signal or the deadline stopped rank 0 before the tests had ended");
    Result result = findings_conclude(&coordinator.findings);
    result.seed = seed;
    findings_clear(&coordinator.findings);
    return result;
}
