#include "ctl/slurm/drain.h"

#include "base/clock.h"
#include "base/rng.h"

#define FIRST_RETRY_USEC (100 * USEC_PER_MSEC)
#define MAX_RETRY_USEC (5 * USEC_PER_SEC)
#define LOCKED_WORK_USEC (2 * USEC_PER_SEC) /* no lock is taken with less time than this left */

#define REASON_END " (next: %s)"

/* One that a person has added to is theirs. */
static bool is_our_reason(const char *reason)
{
    bool has_our_end = false;
    for (Action action = 0; action < N_ACTIONS; action++) {
        AUTO_FREE char *end = xasprintf(REASON_END, action_names[action]);
        has_our_end |= text_ends_with(reason, end);
    }
    return has_our_end && text_starts_with(reason, DRAIN_PREFIX);
}

static Standing give_up(const Enforcer *enforcer, const Error *error)
{
    enforce_note(enforcer->ctl, "error", "%s", error->text);
    return STANDING_UNKNOWN;
}

/* Whether the node is in service and the budget has room. If not, `ret` says where that leaves it.
 */
static bool should_drain(const Enforcer *enforcer, const char *reason, Standing *ret)
{
    const char *node = enforcer->cluster.node;
    Census census;
    Error error;
    if (!cluster_census(&enforcer->cluster, true, &census, &error)) {
        *ret = give_up(enforcer, &error);
        return false;
    }
    const uint64_t limit = budget_limit(enforcer->budget, census.gpu_nodes);
    *ret = census.is_drained ? STANDING_DRAINED : STANDING_IN_SERVICE;
    if (census.is_drained || census.is_down || *census.reason) {
        if (!is_our_reason(census.reason))
            enforce_note(enforcer->ctl, "left",
                         "%s already has the reason \"%s\"; ours would be: %s", node, census.reason,
                         reason);
    } else if (census.drained_by_us >= limit)
        enforce_note(enforcer->ctl, "over_budget",
                     "%s stays in service, since %s of %s nodes are drained already: %s", node,
                     format_u64(census.drained_by_us).text, format_u64(limit).text, reason);
    else if (!enforcer->enforces)
        enforce_note(enforcer->ctl, "observed", "--enforce would drain %s: %s", node, reason);
    else
        return true;
    return false;
}

/* Health checks run on every node at the same moment, so the count is read again under a lock. It
 * is also read before, so that a fleet that is over its budget does not queue for the lock. */
static Standing drain(const Enforcer *enforcer, const char *reason)
{
    const Cluster *cluster = &enforcer->cluster;
    Rng rng = {hash_text(clock_usec(CLOCK_REALTIME), cluster->node)};
    Standing standing;
    Error error;
    for (uint64_t retry_usec = FIRST_RETRY_USEC;;
         retry_usec = MIN(2 * retry_usec, MAX_RETRY_USEC)) {
        if (!should_drain(enforcer, reason, &standing))
            return standing;
        if (cluster_lock(cluster, &error))
            break;
        const uint64_t delay_usec = (uint64_t)((double)retry_usec * rng_unit(&rng));
        if (clock_usec(CLOCK_MONOTONIC) + delay_usec + LOCKED_WORK_USEC > cluster->deadline_usec)
            return give_up(enforcer, &error);
        usleep((useconds_t)delay_usec);
    }
    if (should_drain(enforcer, reason, &standing)) {
        standing =
            cluster_drain(cluster, reason, &error) ? STANDING_DRAINED : give_up(enforcer, &error);
        if (standing == STANDING_DRAINED)
            enforce_note(enforcer->ctl, "drained", "%s: %s", cluster->node, reason);
    }
    cluster_unlock(cluster);
    return standing;
}

static Standing resume(const Enforcer *enforcer)
{
    const Cluster *cluster = &enforcer->cluster;
    Census census;
    Error error;
    if (!cluster_census(cluster, false, &census, &error))
        return give_up(enforcer, &error);
    if (!(census.is_drained || census.is_down) || !is_our_reason(census.reason))
        return census.is_drained ? STANDING_DRAINED : STANDING_IN_SERVICE;
    if (!enforcer->enforces) {
        enforce_note(enforcer->ctl, "observed", "--enforce would resume %s", cluster->node);
        return STANDING_DRAINED;
    }
    if (!cluster_resume(cluster, &error))
        return give_up(enforcer, &error);
    enforce_note(enforcer->ctl, "resumed", "%s, which was drained with: %s", cluster->node,
                 census.reason);
    return STANDING_IN_SERVICE;
}

Standing drain_follow(const Enforcer *enforcer, const Health *health)
{
    if (health->decision == DECISION_GO)
        return resume(enforcer);
    if (health->decision == DECISION_CANNOT_TELL) {
        enforce_note(enforcer->ctl, "unknown", "nothing is changed: %s", health->summary);
        return STANDING_IN_SERVICE;
    }
    AUTO_FREE char *reason =
        xasprintf(DRAIN_PREFIX "%s" REASON_END, health->summary, action_names[health->action]);
    return drain(enforcer, reason);
}
