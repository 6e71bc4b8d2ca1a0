/* How far below the median a result may lie by chance. Values are logarithms of rates, so that a
 * distance is a ratio. */
#pragma once

#include <stddef.h>

typedef struct Spread {
    double median, sigma;
    double limit; /* a value under it is an outlier */
    double fast;  /* the 90th percentile */
} Spread;

/* How many sigmas to allow so that about one good node in 10,000 fails by chance, if each node must
 * pass `chances` such tests. */
double sigmas_for_speeds(double chances);
double sigmas_for_noise(double chances);

/* An outlier is over `sigmas`, and over `tolerance`, below the median. `count` is at least 1. */
Spread spread_of(const double *values, size_t count, double tolerance, double sigmas);
