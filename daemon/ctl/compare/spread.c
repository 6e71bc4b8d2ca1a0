#include "ctl/compare/spread.h"

#include "base/stats.h"
#include "base/util.h"

#include <math.h>

/* A few results say little about their spread, so they are joined by this many of a usual one. */
#define USUAL_SIGMA 0.025
#define USUAL_RESULTS 10.0

#define FALSE_ALARMS_PER_NODE 1e-4
#define TRIM_SIGMAS 3.5
#define FAST_QUANTILE 0.9

/* Speeds have a long tail on the slow side. It falls off exponentially, so each tenfold rise in the
 * chances costs the same. The constants are set by the fleets of tests/unit/ctl/test_compare.c. */
double sigmas_for_speeds(double chances)
{
    return 3.3 + 1.4 * log10(fmax(chances, 1));
}

/* Noise is normal. */
double sigmas_for_noise(double chances)
{
    return sqrt(2 * log(fmax(chances, 1) / FALSE_ALARMS_PER_NODE));
}

/* From the slow side alone, since that is the wider one and the one that is judged. Results that
 * are clearly slow are left out, or they would hide each other. */
static double slow_side_sigma(const double *values, size_t count, double median, double tolerance)
{
    const double trim = fmax(tolerance, TRIM_SIGMAS * stats_sigma(values, count));
    double squares = USUAL_RESULTS * USUAL_SIGMA * USUAL_SIGMA, weight = USUAL_RESULTS;
    for (size_t i = 0; i < count; i++) {
        const double below = median - values[i];
        if (below >= 0 && below <= trim) {
            squares += below * below;
            weight++;
        }
    }
    return sqrt(squares / weight);
}

Spread spread_of(const double *values, size_t count, double tolerance, double sigmas)
{
    const double median = stats_median(values, count);
    const double sigma = slow_side_sigma(values, count, median, tolerance);
    const double last = (double)MAX(count - 1, 1);
    return (Spread){.median = median,
                    .sigma = sigma,
                    .limit = median - fmax(tolerance, sigmas * sigma),
                    /* A whole position, so that one freak result among five does not count. */
                    .fast = stats_quantile(values, count, floor(FAST_QUANTILE * last) / last)};
}
