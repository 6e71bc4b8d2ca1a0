/* Order statistics, which outliers cannot drag. */
#pragma once

#include <stddef.h>

/* Interpolates between neighbours. `count` is at least 1; `fraction` is from 0 to 1. */
double stats_quantile(const double *values, size_t count, double fraction);
double stats_median(const double *values, size_t count);

/* The standard deviation that the median absolute deviation implies for normal noise. */
double stats_sigma(const double *values, size_t count);
