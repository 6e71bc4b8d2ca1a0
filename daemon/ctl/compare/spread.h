/* How far below the median a result may lie by chance. Values are logarithms of rates, so that a
 * distance is a ratio. */
#pragma once

#include <stddef.h>

typedef struct Spread {
    double median;
    double limit; /* a value under it is an outlier */
    double fast;  /* the 90th percentile */
} Spread;

/* No value within `tolerance` of the median is an outlier. `chances` is how many such tests each
 * node must pass: the more there are, the wider the limit. `count` is at least 1. */
Spread spread_of(const double *values, size_t count, double tolerance, double chances);
