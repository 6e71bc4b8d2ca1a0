#include "core/speed.h"

#include "base/stats.h"
#include "core/condition.h"

#include <math.h>
#include <string.h>

#define MEASUREMENTS_PER_SLOW_PROBE 3 /* the first, and two spaced repeats */
#define PROBES_TO_RAISE 3
#define PROBES_TO_CLEAR 3
#define SIGMAS 3
#define MIN_PEERS 2

static const ReasonCode rule_reasons[N_SPEED_RULES] = {REASON_SLOW, REASON_SLOWER_THAN_PEERS,
                                                       REASON_BELOW_MINIMUM};

/* What one rule makes of one measurement. */
typedef struct Finding {
    bool slow;
    char message[MESSAGE_SIZE];
} Finding;

uint32_t speed_chosen_size(const Node *node, const Device *device, ProbeKind probe)
{
    uint32_t size = device->probes[probe].chosen_size;
    for (size_t i = 0; !size && i < node->n_known; i++)
        if (facts_same_model(&node->devices[i]->facts, &device->facts))
            size = node->devices[i]->probes[probe].chosen_size;
    return size;
}

/* Siblings that start together each choose for themselves. The first to finish decides. */
static bool settle_size(const Node *node, Device *device, uint32_t size)
{
    const ProbeKind probe = device->job.probe;
    if (device->job.size_is_pinned)
        return size == node->policy->probes[probe].size;
    const uint32_t chosen = speed_chosen_size(node, device, probe);
    device->probes[probe].chosen_size = chosen ? chosen : size;
    return node->policy->once || size == device->probes[probe].chosen_size;
}

static Baseline *baseline_for(Device *device, const char *kernel, uint32_t size)
{
    for (size_t i = 0; i < device->n_baselines; i++) {
        Baseline *baseline = &device->baselines[i];
        if (baseline->probe == device->job.probe && baseline->size == size &&
            text_equal(baseline->kernel, kernel))
            return baseline;
    }
    if (device->n_baselines == DEVICE_MAX_BASELINES)
        memmove(device->baselines, device->baselines + 1, --device->n_baselines * sizeof(Baseline));
    Baseline *baseline = &device->baselines[device->n_baselines++];
    *baseline = (Baseline){.probe = device->job.probe, .size = size};
    TEXT_COPY(baseline->kernel, kernel);
    TEXT_COPY(baseline->driver, device->facts.driver);
    baseline->clock_hertz = fmax(readings_get(&device->sensing.load, GAUGE_CLOCK), 0);
    baseline->power_limit_watts = fmax(readings_get(&device->sensing.load, GAUGE_POWER_LIMIT), 0);
    return baseline;
}

static void baseline_learn(Baseline *baseline, uint32_t wanted, double gflops)
{
    if (baseline->n_samples < BASELINE_MAX_SAMPLES)
        baseline->samples[baseline->n_samples++] = gflops;
    if (baseline->n_samples < wanted)
        return;
    baseline->gflops = stats_median(baseline->samples, baseline->n_samples);
    baseline->sigma = stats_sigma(baseline->samples, baseline->n_samples);
    baseline->n_samples = 0;
}

static double slow_below(const Policy *policy, const Baseline *baseline)
{
    const double margin = baseline->gflops * policy->slow_percent / 100;
    return baseline->gflops - MAX(margin, SIGMAS * baseline->sigma);
}

static Finding against_baseline(const Node *node, const Device *device, const Baseline *baseline,
                                double gflops)
{
    Finding finding = {.slow = gflops < slow_below(node->policy, baseline)};
    if (!finding.slow)
        return finding;
    TEXT_FORMAT(finding.message, "%.1f GFLOP/s is %.0f%% below its baseline of %.1f", gflops,
                100 * (1 - gflops / baseline->gflops), baseline->gflops);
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

/* CPU devices share their cores, so they are nobody's peers. */
static Finding against_peers(const Node *node, const Device *device, ProbeKind probe)
{
    AUTO_FREE double *speeds = xcalloc(node->n_listed, sizeof *speeds);
    size_t count = 0;
    for (size_t i = 0; i < node->n_listed && device->facts.type != DEVICE_CPU; i++) {
        const Device *peer = node->devices[i];
        if (peer != device && peer->probes[probe].gflops > 0 &&
            facts_same_model(&peer->facts, &device->facts))
            speeds[count++] = peer->probes[probe].gflops;
    }
    if (count < MIN_PEERS)
        return (Finding){0};

    const double gflops = device->probes[probe].gflops, median = stats_median(speeds, count);
    Finding finding = {.slow = gflops < median * (1 - node->policy->peer_percent / 100)};
    if (finding.slow)
        TEXT_FORMAT(finding.message,
                    "%.1f GFLOP/s is %.0f%% below the median of its %zu siblings, %.1f", gflops,
                    100 * (1 - gflops / median), count, median);
    return finding;
}

static Finding against_minimum(const Node *node, double gflops)
{
    Finding finding = {.slow = gflops < node->policy->min_gflops};
    if (finding.slow)
        TEXT_FORMAT(finding.message, "%.1f GFLOP/s is below health.min_gflops, %.1f", gflops,
                    node->policy->min_gflops);
    return finding;
}

static void raise_finding(Device *device, ProbeKind probe, SpeedRule rule, const Finding *finding,
                          Instant now)
{
    AUTO_FREE char *throttle = condition_name_throttle(device->sensing.load.throttle);
    reason_hold(reasons_raise(&device->reasons, rule_reasons[rule], now, "%s; %s%s",
                              finding->message,
                              *throttle ? "under load it was held back by "
                                        : "check its cooling, power limit and clocks",
                              throttle),
                probe);
}

static void follow_streak(Device *device, SpeedRule rule, Finding finding, Instant now)
{
    const ProbeKind probe = device->job.probe;
    Streak *streak = &device->probes[probe].streaks[rule];
    if (!finding.slow) {
        streak->slow = 0;
        if (++streak->normal >= PROBES_TO_CLEAR)
            reasons_let_go(&device->reasons, rule_reasons[rule], probe);
        return;
    }
    if (++streak->slow % MEASUREMENTS_PER_SLOW_PROBE != 0)
        return;
    streak->normal = 0;
    if (streak->slow >= MEASUREMENTS_PER_SLOW_PROBE * PROBES_TO_RAISE)
        raise_finding(device, probe, rule, &finding, now);
}

static void annotate(const Node *node, const Baseline *baseline, double gflops, json_t *values)
{
    const bool frozen = baseline && baseline->gflops > 0;
    json_put_real(values, "baseline_ratio", frozen ? gflops / baseline->gflops : NAN);
    json_put_real(values, "baseline_gflops", frozen ? baseline->gflops : NAN);
    json_put_real(values, "slow_below_gflops", frozen ? slow_below(node->policy, baseline) : NAN);
}

void speed_record(Node *node, Device *device, Result *result, Instant now)
{
    const ProbeKind probe = device->job.probe;
    const double gflops = json_get_real(result->values, "gflops");
    const uint32_t size = json_get_u32(result->values, "size");
    annotate(node, NULL, gflops, result->values);
    /* A re-run is cut to the launch that went wrong, which makes it no measurement. */
    if (device->rerun.pending || gflops <= 0 || !settle_size(node, device, size))
        return;
    device->probes[probe].gflops = gflops;
    if (node->policy->once)
        return;

    Baseline *baseline = baseline_for(device, json_get_text(result->values, "kernel"), size);
    if (baseline->gflops > 0)
        follow_streak(device, RULE_BASELINE, against_baseline(node, device, baseline, gflops), now);
    else
        baseline_learn(baseline, node->policy->baseline_samples, gflops);
    annotate(node, baseline, gflops, result->values);
    follow_streak(device, RULE_PEERS, against_peers(node, device, probe), now);
    follow_streak(device, RULE_MINIMUM, against_minimum(node, gflops), now);
}

void speed_judge_once(Node *node, Instant now)
{
    for (size_t i = 0; i < node->n_listed; i++)
        for (ProbeKind probe = 0; probe < N_PROBES; probe++) {
            Device *device = node->devices[i];
            if (device->probes[probe].gflops <= 0)
                continue;
            const Finding peers = against_peers(node, device, probe);
            const Finding minimum = against_minimum(node, device->probes[probe].gflops);
            if (peers.slow)
                raise_finding(device, probe, RULE_PEERS, &peers, now);
            if (minimum.slow)
                raise_finding(device, probe, RULE_MINIMUM, &minimum, now);
        }
}

bool speed_wants_more(const Node *node, const Device *device, ProbeKind probe)
{
    const ProbeState *state = &device->probes[probe];
    if (!probe_table[probe].timed || node->policy->once)
        return false;
    if (json_get_real(state->last.values, "baseline_gflops") <= 0)
        return true;
    /* Once a reason stands, repeats could only confirm it. */
    for (SpeedRule rule = 0; rule < N_SPEED_RULES; rule++)
        if (state->streaks[rule].slow % MEASUREMENTS_PER_SLOW_PROBE != 0 &&
            !reason_is_held(&device->reasons.of[rule_reasons[rule]], probe))
            return true;
    return false;
}
