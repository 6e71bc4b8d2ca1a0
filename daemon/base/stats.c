#include "base/stats.h"

#include "base/util.h"

#include <math.h>
#include <string.h>

static int compare(const void *a, const void *b)
{
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

double stats_quantile(const double *values, size_t count, double fraction)
{
    AUTO_FREE double *sorted = xcalloc(count, sizeof *sorted);
    memcpy(sorted, values, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare);

    const double position = fraction * (double)(count - 1);
    const size_t below = (size_t)position, above = MIN(below + 1, count - 1);
    return sorted[below] + (position - (double)below) * (sorted[above] - sorted[below]);
}

double stats_median(const double *values, size_t count)
{
    return stats_quantile(values, count, 0.5);
}

double stats_sigma(const double *values, size_t count)
{
    const double median = stats_median(values, count);
    AUTO_FREE double *deviations = xcalloc(count, sizeof *deviations);
    for (size_t i = 0; i < count; i++)
        deviations[i] = fabs(values[i] - median);
    return 1.4826 * stats_median(deviations, count);
}
