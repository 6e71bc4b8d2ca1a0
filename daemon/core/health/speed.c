#include "core/health/speed.h"

#include "base/stats.h"
#include "core/health/minimum.h"
#include "core/health/throttle.h"
#include "core/schedule/variant.h"
#include "core/state/baseline.h"

#include <math.h>

#define MEASUREMENTS_PER_SLOW_PROBE 3 /* the first, and two spaced repeats */
#define PROBES_TO_RAISE 3
#define PROBES_TO_CLEAR 3
#define SINGLE_PEER_SHARE 0.5 /* one other card is a rough yardstick, so the bar is lower */

static const ReasonCode rule_reasons[N_SPEED_RULES] = {REASON_SLOW, REASON_SLOWER_THAN_PEERS,
                                                       REASON_BELOW_MINIMUM};

/* What one rule makes of one measurement. */
typedef struct Finding {
    bool slow;
    char message[MESSAGE_SIZE];
} Finding;

/* Begins the message with the measurement. */
static Finding find_slow(ProbeId probe, const char *rate, double speed)
{
    Finding finding = {.slow = true};
    TEXT_FORMAT(finding.message, "%.1f %s", speed, probe_unit(rate));
    if (!probe_has(probe, PROBE_RATES_DEVICE))
        TEXT_FORMAT(finding.message, "%s (%s's %s)", finding.message, probe_spec(probe)->name,
                    rate);
    return finding;
}

/* `device` is NULL for the node. */
static Finding against_baseline(const Node *node, const Device *device, const Baseline *baseline,
                                double speed)
{
    if (speed >= baseline_slow_below(baseline, node->policy))
        return (Finding){0};
    Finding finding = find_slow(baseline->probe, baseline->rate, speed);
    TEXT_FORMAT(finding.message, "%s is %.0f%% below its baseline of %.1f", finding.message,
                100 * (1 - speed / baseline->speed), baseline->speed);
    if (!device)
        return finding;
    if (!text_equal(baseline->driver, device->facts.driver))
        TEXT_FORMAT(finding.message, "%s, learned under driver %s (now %s)", finding.message,
                    baseline->driver, device->facts.driver);
    const double clock = readings_get(&device->sensing.load, GAUGE_CLOCK);
    const double limit = readings_get(&device->sensing.load, GAUGE_POWER_LIMIT);
    if (clock < baseline->clock_hertz * (1 - node->policy->slow_percent / 200))
        TEXT_FORMAT(finding.message, "%s; its clock was %.0f MHz, down from %.0f", finding.message,
                    clock / 1e6, baseline->clock_hertz / 1e6);
    if (baseline->power_limit_watts > 0 && fabs(limit - baseline->power_limit_watts) >= 1)
        TEXT_FORMAT(finding.message, "%s; its power limit is %.0f W, and was %.0f", finding.message,
                    limit, baseline->power_limit_watts);
    return finding;
}

/* In a single run each has tuned for itself, and their bests are what there is to compare. */
static bool are_peers(const Node *node, const Device *a, const Device *b, ProbeId probe)
{
    const SpeedState *left = &a->base.probes[probe].speed, *right = &b->base.probes[probe].speed;
    return a != b && facts_same_model(&a->facts, &b->facts) &&
           (node->policy->once ||
            (text_equal(left->kernel, right->kernel) && left->size == right->size));
}

/* CPU devices share their cores, so they are never compared, and nor are MIG instances, which share
 * their card's power and link with jobs. `device` is NULL for the node. */
static bool has_siblings(const Device *device)
{
    return device && device->facts.type != DEVICE_CPU && !facts_are_of_instance(&device->facts);
}

/* Names the first rate that is slow. */
static Finding against_peers(const Node *node, const Device *device, ProbeId probe)
{
    const RateSpec *rates = probe_spec(probe)->rates;
    AUTO_FREE double *speeds = xcalloc(node->n_listed, sizeof *speeds);
    for (size_t rate = 0; rates[rate].name && has_siblings(device); rate++) {
        size_t count = 0;
        for (size_t i = 0; i < node->n_listed; i++) {
            speeds[count] = node->devices[i]->base.probes[probe].speed.speeds[rate];
            count += speeds[count] > 0 && are_peers(node, device, node->devices[i], probe);
        }
        const double speed = device->base.probes[probe].speed.speeds[rate];
        const double median = count ? stats_median(speeds, count) : 0;
        const double share =
            fmin(1 - node->policy->peer_percent / 100, count > 1 ? 1 : SINGLE_PEER_SHARE);
        if (speed <= 0 || speed >= median * share)
            continue;
        Finding finding = find_slow(probe, rates[rate].name, speed);
        AUTO_FREE char *peers = count > 1 ? xasprintf("the median of its %zu siblings", count)
                                          : xstrdup("its only sibling");
        TEXT_FORMAT(finding.message, "%s is %.0f%% below %s, %.1f", finding.message,
                    100 * (1 - speed / median), peers, median);
        return finding;
    }
    return (Finding){0};
}

/* Names the first rate that is slow. */
static Finding against_minimum(const Node *node, const Component *owner, ProbeId probe,
                               const MeasuredRates *measured)
{
    Finding finding = {0};
    for (size_t rate = 0; probe_spec(probe)->rates[rate].name && !finding.slow; rate++)
        finding.slow = minimum_is_missed(node, owner, probe, rate, measured, finding.message);
    return finding;
}

static Finding last_against_minimum(const Node *node, const Component *owner, ProbeId probe)
{
    const ProbeState *state = &owner->probes[probe];
    if (!state->has_result || state->last.outcome != OUTCOME_PASS)
        return (Finding){0};
    const MeasuredRates measured = rates_read(probe, &state->last, true);
    return against_minimum(node, owner, probe, &measured);
}

static void raise_finding(Component *owner, ProbeId probe, SpeedRule rule, const Finding *finding,
                          Instant now)
{
    const Device *device = device_of(owner);
    const char *advice = probe_spec(probe)->slow_advice;
    AUTO_FREE char *throttle = throttle_describe(device ? device->sensing.load.throttle : 0);
    fault_raise(owner, rule_reasons[rule], probe, now, "%s; %s%s", finding->message,
                *throttle ? "under load it was held back by "
                : advice  ? advice
                          : "check its cooling, power limit and clocks",
                throttle);
}

static void follow_streak(const Work *work, SpeedRule rule, Finding finding, Instant now)
{
    const ProbeId probe = work->job.probe;
    SpeedState *state = &work_state(work)->speed;
    Streak *streak = &state->streaks[rule];
    if (!finding.slow) {
        streak->slow = 0;
        if (++streak->normal >= PROBES_TO_CLEAR)
            fault_drop(work->owner, rule_reasons[rule], probe);
    } else if (++streak->slow % MEASUREMENTS_PER_SLOW_PROBE != 0)
        /* Once the fault stands, repeats could only confirm it. */
        state->wants_repeat |= !fault_find(work->owner, rule_reasons[rule], probe);
    else {
        streak->normal = 0;
        if (streak->slow >= MEASUREMENTS_PER_SLOW_PROBE * PROBES_TO_RAISE)
            raise_finding(work->owner, probe, rule, &finding, now);
    }
}

/* A probe is as slow as the first of its rates that is. */
static void judge_by_baselines(const Node *node, const Work *work, Annotations *annotations,
                               Instant now)
{
    const RateSpec *declared = probe_spec(work->job.probe)->rates;
    SpeedState *state = &work_state(work)->speed;
    Finding finding = {0};
    bool judged = false;
    for (size_t i = 0; declared[i].name; i++) {
        const Rate *rate = &annotations->measurement.rates[i];
        if (rate->speed <= 0)
            continue;
        Baseline *baseline =
            baseline_find_or_add(work->owner, work->job.probe, declared[i].name, rate);
        judged |= baseline->speed > 0;
        if (baseline->speed <= 0)
            baseline_learn(baseline, node->policy->baseline_samples, rate->speed);
        else if (!finding.slow)
            finding = against_baseline(node, device_of(work->owner), baseline, rate->speed);
        annotations->comparisons[i] =
            (Comparison){baseline->speed, baseline_slow_below(baseline, node->policy)};
        state->wants_repeat |= baseline->speed <= 0;
    }
    state->baseline_ratio = annotations_least_ratio(annotations);
    if (judged)
        follow_streak(work, RULE_BASELINE, finding, now);
}

void speed_record(const Node *node, const Work *work, Annotations *annotations, Instant now)
{
    const ProbeId probe = work->job.probe;
    const MeasuredRates *measurement = &annotations->measurement;
    SpeedState *state = &work_state(work)->speed;
    /* A re-run is cut to the launch that went wrong, which makes it no measurement. */
    state->was_discarded = rates_are_empty(measurement) || work->origin == ORIGIN_RERUN ||
                           (!variant_settle(node, work, measurement) && !node->policy->once);
    state->wants_repeat = state->was_discarded;
    if (state->was_discarded)
        return;
    state->size = measurement->size;
    TEXT_COPY(state->kernel, measurement->kernel);
    for (size_t i = 0; i < MAX_RATES; i++)
        state->speeds[i] = measurement->rates[i].speed;
    if (node->policy->once)
        return;

    if (!work->subject || !facts_are_of_instance(&work->subject->facts))
        judge_by_baselines(node, work, annotations, now);
    follow_streak(work, RULE_PEERS, against_peers(node, device_of(work->owner), probe), now);
    follow_streak(work, RULE_MINIMUM, against_minimum(node, work->owner, probe, measurement), now);
}

void speed_judge_once(const Node *node, Instant now)
{
    for (size_t i = 0; i <= node->n_listed; i++)
        for (ProbeId probe = 0; probe < N_PROBES; probe++) {
            Component *owner = node_component(node, i);
            const Finding peers = against_peers(node, device_of(owner), probe);
            const Finding minimum = last_against_minimum(node, owner, probe);
            if (peers.slow)
                raise_finding(owner, probe, RULE_PEERS, &peers, now);
            if (minimum.slow)
                raise_finding(owner, probe, RULE_MINIMUM, &minimum, now);
        }
}

/* A replacement card has no baseline yet, and may have no sibling, but the old card had one. */
static Finding against_same_model(const Node *node, const Device *device, ProbeId probe)
{
    if (!probe_has(probe, PROBE_RATES_DEVICE) || !has_siblings(device))
        return (Finding){0};
    const SpeedState *state = &device->base.probes[probe].speed;
    for (size_t i = 0; i < node->n_known; i++) {
        const Device *other = node->devices[i];
        for (size_t j = 0; j < other->base.n_baselines; j++) {
            const Baseline *baseline = &other->base.baselines[j];
            if (baseline->probe != probe || baseline->size != state->size ||
                !facts_same_model(&other->facts, &device->facts) ||
                state->speeds[0] >= baseline->speed * SINGLE_PEER_SHARE)
                continue;
            Finding finding = find_slow(probe, baseline->rate, state->speeds[0]);
            TEXT_FORMAT(finding.message, "%s is under half the baseline of %s, %.1f",
                        finding.message, other->base.id, baseline->speed);
            return finding;
        }
    }
    return (Finding){0};
}

/* health.slow_percent is too fine for one measurement, so this takes health.peer_percent. */
static Finding far_below_baseline(const Node *node, double ratio)
{
    Finding finding = {.slow = ratio > 0 && ratio < 1 - node->policy->peer_percent / 100};
    TEXT_FORMAT(finding.message, "it is %.0f%% below its baseline", 100 * (1 - ratio));
    return finding;
}

bool speed_is_far_too_slow(const Node *node, const Component *owner, ProbeId probe, char *message,
                           size_t size)
{
    const Finding findings[] = {
        far_below_baseline(node, owner->probes[probe].speed.baseline_ratio),
        against_peers(node, device_of(owner), probe),
        last_against_minimum(node, owner, probe),
        against_same_model(node, device_of(owner), probe),
    };
    for (size_t i = 0; i < ARRAY_SIZE(findings); i++)
        if (findings[i].slow) {
            text_format(message, size, "%s", findings[i].message);
            return true;
        }
    return false;
}
