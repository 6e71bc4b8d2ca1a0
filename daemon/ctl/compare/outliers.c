/* A result's distance from the median is made of its node's offset, its GPU's, and noise, so its
 * limit must be wide. Three more views each take out a part, and find what that limit misses: a GPU
 * beside the others of its node, a rate beside the GPU's other rates, and the mean of its rates. */
#include "ctl/compare/outliers.h"

#include "base/stats.h"
#include "ctl/compare/spread.h"
#include "model/probe.h"

#include <math.h>

#define MIN_OTHERS 3 /* siblings, or rates, to make a yardstick */
#define FAR_BELOW_THE_FAST 0.75
#define ALL_PROBES N_PROBES

ShortText series_format(const Series *series, double value)
{
    ShortText out;
    const bool is_large = value >= 1000 && value < 1e18;
    const ShortText number = is_large ? format_u64((uint64_t)llround(value)) : format_rate(value);
    TEXT_FORMAT(out.text, "%s %s", number.text, probe_unit(series->name));
    return out;
}

static double log_tolerance(const Comparison *comparison)
{
    return -log1p(-comparison->tolerance);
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
    const Spread spread = spread_of(logs, count, log_tolerance(comparison),
                                    sigmas_for_speeds(rates_per_node(comparison)));
    *ret_median = exp(spread.median);
    *ret_limit = exp(spread.limit);
}

/* The scores of a series' points, each less that of something that it should equal. */
typedef struct Offsets {
    Point *points;
    double *values;
    size_t count;
} Offsets;

static Offsets offsets_new(const Series *series)
{
    return (Offsets){.points = xcalloc(series->n_points, sizeof(Point)),
                     .values = xcalloc(series->n_points, sizeof(double))};
}

static void offsets_add(Offsets *offsets, Point point, double expected)
{
    offsets->points[offsets->count] = point;
    offsets->values[offsets->count++] = point_sample(point)->score - expected;
}

/* Being slower than something fast is no fault, so a result must be slow for the fleet too. */
static void judge_and_free(Offsets offsets, double tolerance, double sigmas)
{
    if (points_are_enough(offsets.points, offsets.count)) {
        const Spread spread = spread_of(offsets.values, offsets.count, tolerance, sigmas);
        for (size_t i = 0; i < offsets.count; i++) {
            Sample *sample = point_sample(offsets.points[i]);
            sample->is_slow |= offsets.values[i] < spread.limit && sample->score < -tolerance;
        }
    }
    free(offsets.points);
    free(offsets.values);
}

static Offsets offsets_from_siblings(const Series *series)
{
    Offsets offsets = offsets_new(series);
    AUTO_FREE double *scores = xcalloc(series->n_points, sizeof *scores);
    for (size_t first = 0, count; first < series->n_points; first += count) {
        const Point *points = series->points + first;
        for (count = 0; first + count < series->n_points &&
                        points[count].owner->report == points->owner->report;
             count++)
            scores[count] = point_sample(points[count])->score;
        const double median = stats_median(scores, count);
        for (size_t i = 0; i < count && count > MIN_OTHERS; i++)
            offsets_add(&offsets, points[i], median);
    }
    return offsets;
}

static Offsets offsets_from_other_rates(const Series *series)
{
    Offsets offsets = offsets_new(series);
    for (const Point *point = series->points; point < series->points + series->n_points; point++) {
        double sum = 0, count = 0;
        for (size_t i = 0; i < point->owner->n_samples; i++)
            if (i != point->sample && point->owner->samples[i].series->limit > 0) {
                sum += point->owner->samples[i].score;
                count++;
            }
        if (count >= MIN_OTHERS && !point->owner->is_node)
            offsets_add(&offsets, *point, sum / count);
    }
    return offsets;
}

static void judge_series(Series *series, double tolerance, double sigmas)
{
    series->n_nodes = count_nodes(series->points, series->n_points);
    if (series->n_points == 0)
        return;
    AUTO_FREE double *logs = xcalloc(series->n_points, sizeof *logs);
    series->slowest = INFINITY;
    for (size_t i = 0; i < series->n_points; i++) {
        const double value = point_sample(series->points[i])->value;
        logs[i] = log(value);
        series->slowest = fmin(series->slowest, value);
        series->fastest = fmax(series->fastest, value);
    }
    const Spread spread = spread_of(logs, series->n_points, tolerance, sigmas);
    series->median = exp(spread.median);
    if (!points_are_enough(series->points, series->n_points))
        return;
    series->limit = exp(spread.limit);
    series->fast = exp(spread.fast);
    for (size_t i = 0; i < series->n_points; i++) {
        Sample *sample = point_sample(series->points[i]);
        sample->score = (float)(logs[i] - spread.median);
        sample->is_slow = logs[i] < spread.limit;
    }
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
            mean.score += owner->samples[i].score;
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
static void judge_like_means(const Mean *means, size_t count, double tolerance, double sigmas)
{
    AUTO_FREE double *scores = xcalloc(count, sizeof *scores);
    for (size_t i = 0; i < count; i++)
        scores[i] = means[i].score;
    const Spread spread = spread_of(scores, count, tolerance, sigmas);
    /* A mean has little noise but all of the slow tail, so it must clear the tolerance too. */
    const double limit = fmin(spread.limit, spread.median - tolerance - spread.sigma);
    for (const Mean *mean = means; mean < means + count; mean++)
        for (size_t i = 0; mean->score < limit && i < mean->owner->n_samples; i++) {
            Sample *sample = &mean->owner->samples[i];
            sample->is_slow |= counts_in(sample, mean->probe) && sample->score < -tolerance;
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
    const double sigmas = sigmas_for_speeds(per_node(comparison, count));
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && compare_kinds(&means[first], &means[end]) == 0)
            end++;
        if (end - first >= MIN_RESULTS)
            judge_like_means(means + first, end - first, log_tolerance(comparison), sigmas);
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
        if (!worst || sample->score < worst->score)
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
                           -100 * expm1((double)worst->score),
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
    const double chances = rates_per_node(comparison), tolerance = log_tolerance(comparison);
    for (size_t i = 0; i < comparison->n_series; i++)
        judge_series(comparison->series[i], tolerance, sigmas_for_speeds(chances));
    for (size_t i = 0; i < comparison->n_series; i++) {
        const Series *series = comparison->series[i];
        if (series->limit == 0)
            continue;
        /* A node's median is one of its results, which makes them seem closer than they are. */
        judge_and_free(offsets_from_siblings(series), tolerance, sigmas_for_speeds(chances) + 1);
        judge_and_free(offsets_from_other_rates(series), tolerance, sigmas_for_noise(chances));
    }
    judge_means(comparison, 0, PROBE_COMMAND);
    judge_means(comparison, ALL_PROBES, ALL_PROBES + 1);
    EACH_REPORT (report, comparison)
        EACH_OWNER (owner, report)
            if (report->is_compared)
                add_findings(comparison, owner);
}
