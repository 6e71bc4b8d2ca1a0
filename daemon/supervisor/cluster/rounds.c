#include "supervisor/cluster/rounds.h"

#include "base/strbuf.h"
#include "model/cluster/pairing.h"

#include <math.h>

typedef struct Rounds {
    Ranks *ranks;
    RankList nodes;
    const Task *task;
    Findings *findings;
    char name[PORT_ID_SIZE + 16];
    Pairing pairing;
    json_t *entries;   /* one for each of the pairing's pairs */
    const char *cause; /* why the first node that could not take part could not; in `entries` */
} Rounds;

static bool takes_no_part(const RemoteRank *rank)
{
    return rank->state == STATE_LOST || rank->result.outcome == OUTCOME_UNSUPPORTED ||
           (rank->result.outcome == OUTCOME_SKIPPED && !rank->was_stopped);
}

/* One that we stopped may have ended in any way, but a mismatch stands. */
static int weigh(const RemoteRank *rank)
{
    if (rank->result.outcome == OUTCOME_PASS)
        return 0;
    return rank->result.outcome == OUTCOME_FAIL ? 4
           : takes_no_part(rank)                ? 3
           : rank->was_stopped                  ? 1
                                                : 2;
}

GroupOutcome group_judge(const Group *group)
{
    GroupOutcome outcome = {.gb_per_second = INFINITY};
    for (size_t i = 0; i < group->n_members; i++) {
        const RemoteRank *rank = group->members[i];
        if (weigh(rank) > (outcome.worst ? weigh(outcome.worst) : 0))
            outcome.worst = rank;
        outcome.gb_per_second =
            MIN(outcome.gb_per_second, json_get_real(rank->result.values, "gb_per_second"));
    }
    outcome.is_void = outcome.worst && takes_no_part(outcome.worst);
    return outcome;
}

static void record_pair(Rounds *rounds, Pair *pair, const Group *group)
{
    const GroupOutcome outcome = group_judge(group);
    const RemoteRank *a = group->members[0], *b = group->members[1], *worst = outcome.worst;
    pair->outcome = outcome.is_void ? PAIR_VOID : worst ? PAIR_FAILED : PAIR_COMPLETED;
    pair->rate = outcome.gb_per_second;
    for (size_t i = 0; i < ARRAY_SIZE(pair->units); i++)
        rounds->pairing.units[pair->units[i]].is_withdrawn = takes_no_part(group->members[i]);

    const Outcome named = outcome.is_void                     ? OUTCOME_SKIPPED
                          : !worst                            ? OUTCOME_PASS
                          : result_went_wrong(&worst->result) ? OUTCOME_FAIL
                                                              : OUTCOME_ERROR;
    json_t *entry = json_object();
    json_put_text(entry, "test", task_kind_names[rounds->task->kind]);
    json_put_text(entry, "port", rounds->task->port);
    json_put_u64(entry, "round", pair->round);
    json_put(entry, "ranks", json_pack("[i, i]", (int)a->number, (int)b->number));
    json_put_text(entry, "outcome", outcome_names[named]);
    json_put(entry, "gb_per_second", worst ? NULL : json_real(pair->rate));
    json_put_text(entry, "message", worst ? worst->result.message : "");
    json_array_append_new(rounds->entries, entry);
    if (outcome.is_void && !rounds->cause && worst->state != STATE_LOST)
        rounds->cause = json_get_text(entry, "message");
    /* Whatever later rounds show, a wrong sum is never a pass. */
    if (rounds->task->kind == TASK_SUM && worst && worst->result.outcome == OUTCOME_FAIL)
        findings_blame_no_node(rounds->findings, OUTCOME_FAIL, "sums between nodes were wrong");
}

static bool run_round(Rounds *rounds, size_t n_pairs)
{
    Pairing *pairing = &rounds->pairing;
    Pair *pairs = pairing->pairs + pairing->n_pairs - n_pairs;
    AUTO_FREE Group *groups = xcalloc(n_pairs, sizeof *groups);
    AUTO_FREE RemoteRank **members = xcalloc(2 * n_pairs, sizeof(RemoteRank *));
    for (size_t i = 0; i < n_pairs; i++) {
        members[2 * i] = rounds->nodes.items[pairs[i].units[0]];
        members[2 * i + 1] = rounds->nodes.items[pairs[i].units[1]];
        groups[i] = (Group){*rounds->task, &members[2 * i], .n_members = 2};
    }
    AUTO_FREE char *activity = xasprintf("%s, round %u: %zu pair%s", rounds->name,
                                         pairing->n_rounds, n_pairs, n_pairs == 1 ? "" : "s");
    if (!ranks_run(rounds->ranks, groups, n_pairs, activity))
        return false;
    for (size_t i = 0; i < n_pairs; i++)
        record_pair(rounds, &pairs[i], &groups[i]);
    return true;
}

/* Slowness is known only once the usual rate is. */
static void judge_pairs(Rounds *rounds)
{
    const Pairing *pairing = &rounds->pairing;
    size_t n_wrong = 0;
    for (size_t i = 0; i < pairing->n_pairs; i++) {
        const Pair *pair = &pairing->pairs[i];
        json_t *entry = json_array_get(rounds->entries, i);
        if (pairing_is_slow(pairing, pair)) {
            json_put_text(entry, "outcome", outcome_names[OUTCOME_FAIL]);
            json_put(entry, "message",
                     json_sprintf("slow: %.3g GB/s, where %.3g is usual", pair->rate,
                                  pairing->usual_rate));
        }
        if (!pairing_went_wrong(pairing, pair))
            continue;
        n_wrong++;
        rounds->findings->n_unexplained +=
            pairing->units[pair->units[0]].standing == STANDING_GOOD &&
            pairing->units[pair->units[1]].standing == STANDING_GOOD;
    }
    json_t *test = json_object();
    json_put_text(test, "test", task_kind_names[rounds->task->kind]);
    json_put_text(test, "port", rounds->task->port);
    json_put_u64(test, "nodes", pairing->n_units);
    json_put_u64(test, "rounds", pairing->n_rounds);
    json_put_u64(test, "pairs", pairing->n_pairs);
    json_put_u64(test, "failed_pairs", n_wrong);
    json_put(test, "gb_per_second",
             pairing->usual_rate > 0 ? json_real(pairing->usual_rate) : NULL);
    json_array_append_new(rounds->findings->tests, test);
    json_array_extend(rounds->findings->pairs, rounds->entries);
    rounds->findings->n_rounds = MAX(rounds->findings->n_rounds, pairing->n_rounds);
}

/* One that only ever failed to start is named, but not as broken. */
static void blame_node(const Rounds *rounds, uint32_t index)
{
    const Pairing *pairing = &rounds->pairing;
    const PairingUnit *unit = &pairing->units[index];
    const bool is_bad = unit->standing == STANDING_BAD;
    AUTO_STRBUF StrBuf partners = {0};
    const char *cause = "";
    bool is_broken = false;
    for (uint32_t i = 0; i < unit->n_pairs; i++) {
        const Pair *pair = &pairing->pairs[unit->pairs[i]];
        const json_t *entry = json_array_get(rounds->entries, unit->pairs[i]);
        const uint32_t partner = pair_partner(pair, index);
        if (!pairing_went_wrong(pairing, pair) ||
            (is_bad && pairing->units[partner].standing != STANDING_GOOD))
            continue;
        strbuf_printf(&partners, "%s%s", partners.length ? " and " : "",
                      rank_name(rounds->nodes.items[partner]).text);
        cause = json_get_text(entry, "message");
        is_broken |= text_equal(json_get_text(entry, "outcome"), outcome_names[OUTCOME_FAIL]);
    }
    findings_blame(rounds->findings, rounds->nodes.items[index],
                   is_bad && is_broken ? OUTCOME_FAIL : OUTCOME_ERROR,
                   is_bad && *rounds->task->port ? rounds->task->port : NULL,
                   "%s failed with %s, %s: %s", rounds->name, strbuf_text(&partners),
                   is_bad ? "which passed with others"
                          : "and too few nodes passed to tell which is at fault",
                   cause);
}

static void judge_nodes(const Rounds *rounds)
{
    size_t n_untested = 0;
    for (uint32_t i = 0; i < rounds->nodes.count; i++) {
        const Standing standing = rounds->pairing.units[i].standing;
        if (rounds->nodes.items[i]->state == STATE_LOST && standing != STANDING_BAD)
            continue;
        if (standing == STANDING_BAD || standing == STANDING_SUSPECT)
            blame_node(rounds, i);
        n_untested += standing == STANDING_UNTESTED;
    }
    if (n_untested)
        json_array_append_new(rounds->findings->not_tested,
                              json_sprintf("%s, on %zu of %zu nodes: %s", rounds->name, n_untested,
                                           rounds->ranks->count,
                                           rounds->cause ? rounds->cause : "there was no partner"));
}

bool rounds_run(Ranks *ranks, RankList nodes, const Task *task, double min_share,
                Findings *findings)
{
    AUTO_JSON json_t *entries = json_array();
    Rounds rounds = {ranks,
                     nodes,
                     task,
                     findings,
                     .pairing = pairing_make(nodes.count, min_share),
                     .entries = entries};
    TEXT_FORMAT(rounds.name, "%s%s", task->kind == TASK_SUM ? "the all-reduce" : "perftest on ",
                task->port);
    bool goes_on = true;
    for (size_t n_pairs; goes_on && (n_pairs = pairing_next_round(&rounds.pairing));)
        goes_on = run_round(&rounds, n_pairs);
    if (goes_on && rounds.pairing.n_pairs)
        judge_pairs(&rounds);
    if (goes_on)
        judge_nodes(&rounds);
    pairing_clear(&rounds.pairing);
    return goes_on;
}
