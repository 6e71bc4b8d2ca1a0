/* One rate of one GPU is noisy, so its limit must be wide. Two more views find what that misses: a
 * GPU beside the others of its node, which share its cooling and power, and the mean of a GPU's
 * rates, in which the noise cancels. */
#include "ctl/compare/outliers.h"

#include "base/stats.h"
#include "ctl/compare/spread.h"
#include "model/probe.h"

#include <math.h>

#define MIN_SIBLINGS 4
#define FAR_BELOW_THE_FAST 0.75
#define ALL_PROBES N_PROBES

ShortText series_format(const Series *series, double value)
{
    ShortText out;
    TEXT_FORMAT(out.text, "%s %s", format_rate(value).text, probe_unit(series->name));
    return out;
}

static double log_tolerance(const Comparison *comparison)
{
    return -log1p(-comparison->tolerance);
}

/* How far above its median, as a logarithm. */
static double score_of(const Sample *sample)
{
    return log(sample->value / sample->series->median);
}

static size_t count_nodes(const Point *points, size_t count)
{
    size_t nodes = 0;
    for (size_t i = 0; i < count; i++)
        nodes += i == 0 || points[i].owner->report != points[i - 1].owner->report;
    return nodes;
}

bool points_are_enough(const Point *points, size_t count)
{
    return count >= MIN_RESULTS && count_nodes(points, count) >= MIN_NODES;
}

static void gather_points(Comparison *comparison)
{
    EACH_REPORT (report, comparison)
        EACH_OWNER (owner, report)
            for (uint32_t i = 0; report->is_compared && i < owner->n_samples; i++) {
                Series *series = owner->samples[i].series;
                APPEND(series->points, series->n_points, (Point){owner, i});
            }
}

static double per_node(const Comparison *comparison, size_t count)
{
    size_t nodes = 0;
    EACH_REPORT (report, comparison)
        nodes += report->is_compared;
    return (double)count / (double)MAX(nodes, 1);
}

static double rates_per_node(const Comparison *comparison)
{
    size_t count = 0;
    for (size_t i = 0; i < comparison->n_series; i++)
        count += comparison->series[i]->n_points;
    return per_node(comparison, count);
}

void outliers_measure(const Comparison *comparison, const double *values, size_t count,
                      double *ret_median, double *ret_limit)
{
    AUTO_FREE double *logs = xcalloc(count, sizeof *logs);
    for (size_t i = 0; i < count; i++)
        logs[i] = log(values[i]);
    const Spread spread =
        spread_of(logs, count, log_tolerance(comparison), rates_per_node(comparison));
    *ret_median = exp(spread.median);
    *ret_limit = exp(spread.limit);
}

/* Being slower than fast siblings is no fault, so it must be slow for the fleet too. */
static void judge_among_siblings(const Series *series, const double *logs, double tolerance,
                                 double chances)
{
    AUTO_FREE double *offsets = xcalloc(series->n_points, sizeof *offsets);
    AUTO_FREE Point *points = xcalloc(series->n_points, sizeof *points);
    size_t count = 0;
    for (size_t first = 0, end = 1; first < series->n_points; first = end++) {
        while (end < series->n_points &&
               series->points[end].owner->report == series->points[first].owner->report)
            end++;
        const double median = stats_median(logs + first, end - first);
        for (size_t i = first; i < end && end - first >= MIN_SIBLINGS; i++) {
            points[count] = series->points[i];
            offsets[count++] = logs[i] - median;
        }
    }
    if (!points_are_enough(points, count))
        return;
    /* The median is one of the results, which makes them seem closer to it than they are. */
    const Spread spread = spread_of(offsets, count, tolerance, 10 * chances);
    for (size_t i = 0; i < count; i++) {
        Sample *sample = point_sample(points[i]);
        sample->is_slow |= offsets[i] < spread.limit && score_of(sample) < -tolerance;
    }
}

static void judge_series(Series *series, double tolerance, double chances)
{
    series->n_nodes = count_nodes(series->points, series->n_points);
    if (series->n_points == 0)
        return;
    AUTO_FREE double *logs = xcalloc(series->n_points, sizeof *logs);
    for (size_t i = 0; i < series->n_points; i++)
        logs[i] = log(point_sample(series->points[i])->value);
    const Spread spread = spread_of(logs, series->n_points, tolerance, chances);
    series->median = exp(spread.median);
    series->slowest = exp(stats_quantile(logs, series->n_points, 0));
    series->fastest = exp(stats_quantile(logs, series->n_points, 1));
    if (!points_are_enough(series->points, series->n_points))
        return;
    series->limit = exp(spread.limit);
    series->fast = exp(spread.fast);
    for (size_t i = 0; i < series->n_points; i++)
        point_sample(series->points[i])->is_slow = logs[i] < spread.limit;
    judge_among_siblings(series, logs, tolerance, chances);
}

/* The mean score of one owner's rates, of one probe or of all. */
typedef struct Mean {
    Owner *owner;
    ProbeId probe;
    size_t n_rates;
    double score;
} Mean;

static bool counts_in(const Sample *sample, ProbeId probe)
{
    return sample->series->limit > 0 && (probe == ALL_PROBES || sample->series->probe == probe);
}

static Mean mean_of(Owner *owner, ProbeId probe)
{
    Mean mean = {.owner = owner, .probe = probe};
    for (size_t i = 0; i < owner->n_samples; i++)
        if (counts_in(&owner->samples[i], probe)) {
            mean.score += score_of(&owner->samples[i]);
            mean.n_rates++;
        }
    mean.score /= (double)MAX(mean.n_rates, 1);
    return mean;
}

/* 0 for means that have the same noise, and so can be compared. */
static int compare_kinds(const Mean *a, const Mean *b)
{
    const uintptr_t left = (uintptr_t)a->owner->model, right = (uintptr_t)b->owner->model;
    return left != right          ? (left > right) - (left < right)
           : a->probe != b->probe ? (int)a->probe - (int)b->probe
                                  : (int)a->n_rates - (int)b->n_rates;
}

static int compare_means(const void *left, const void *right)
{
    return compare_kinds(left, right);
}

/* Marks the rates that make a mean slow. */
static void judge_like_means(const Mean *means, size_t count, double tolerance, double chances)
{
    AUTO_FREE double *scores = xcalloc(count, sizeof *scores);
    for (size_t i = 0; i < count; i++)
        scores[i] = means[i].score;
    const Spread spread = spread_of(scores, count, tolerance, chances);
    for (const Mean *mean = means; mean < means + count; mean++)
        for (size_t i = 0; mean->score < spread.limit && i < mean->owner->n_samples; i++) {
            Sample *sample = &mean->owner->samples[i];
            sample->is_slow |= counts_in(sample, mean->probe) && score_of(sample) < -tolerance;
        }
}

static void judge_means(const Comparison *comparison, ProbeId first_probe, ProbeId end_probe)
{
    AUTO_FREE Mean *means = NULL;
    size_t count = 0;
    EACH_REPORT (report, comparison)
        EACH_OWNER (owner, report)
            for (ProbeId probe = first_probe; report->is_compared && probe < end_probe; probe++) {
                const Mean mean = mean_of(owner, probe);
                /* A node's own rates are of its links and its disk, which have nothing in common.
                 */
                if (mean.n_rates > 1 && !(owner->is_node && probe == ALL_PROBES))
                    APPEND(means, count, mean);
            }
    if (count)
        qsort(means, count, sizeof *means, compare_means);
    const double chances = per_node(comparison, count);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && compare_kinds(&means[first], &means[end]) == 0)
            end++;
        if (end - first >= MIN_RESULTS)
            judge_like_means(means + first, end - first, log_tolerance(comparison), chances);
    }
}

static bool is_slow(const Sample *sample)
{
    return sample->is_slow;
}

bool sample_is_far_below_the_fast(const Sample *sample)
{
    return sample->value < FAR_BELOW_THE_FAST * sample->series->fast;
}

/* The slowest of the samples that match, or NULL. */
static const Sample *find_worst(const Owner *owner, bool (*matches)(const Sample *),
                                size_t *ret_count)
{
    const Sample *worst = NULL;
    *ret_count = 0;
    for (size_t i = 0; i < owner->n_samples; i++) {
        const Sample *sample = &owner->samples[i];
        if (!matches(sample))
            continue;
        ++*ret_count;
        if (!worst || score_of(sample) < score_of(worst))
            worst = sample;
    }
    return worst;
}

static void add_findings(Comparison *comparison, Owner *owner)
{
    size_t count;
    const Sample *worst = find_worst(owner, is_slow, &count);
    char others[64] = "";
    if (count > 1)
        TEXT_FORMAT(others, "; %zu of its %zu rates are slow", count, owner->n_samples);
    if (worst)
        report_add_finding(comparison, owner->report, owner, VERDICT_REJECT, CODE_SLOW,
                           "%s is %.0f%% below the median (%s against %s)%s", worst->series->name,
                           -100 * expm1(score_of(worst)),
                           series_format(worst->series, worst->value).text,
                           series_format(worst->series, worst->series->median).text, others);
    else if ((worst = find_worst(owner, sample_is_far_below_the_fast, &count)))
        report_add_finding(comparison, owner->report, owner, VERDICT_INCOMPLETE, "wide_spread",
                           "%s is %s, far below the %s of the fastest tenth, but too many are as "
                           "slow to call it an outlier; run it again, or set a floor",
                           worst->series->name, series_format(worst->series, worst->value).text,
                           series_format(worst->series, worst->series->fast).text);
}

void outliers_find(Comparison *comparison)
{
    gather_points(comparison);
    const double chances = rates_per_node(comparison);
    for (size_t i = 0; i < comparison->n_series; i++)
        judge_series(comparison->series[i], log_tolerance(comparison), chances);
    judge_means(comparison, 0, PROBE_COMMAND);
    judge_means(comparison, ALL_PROBES, ALL_PROBES + 1);
    EACH_REPORT (report, comparison)
        EACH_OWNER (owner, report)
            if (report->is_compared)
                add_findings(comparison, owner);
}
