/* Finds the devices and nodes that are slower than their like. */
#pragma once

#include "base/quantity.h"
#include "ctl/compare/comparison.h"

/* Fills in each series, marks the slow samples, and adds the findings. */
void outliers_find(Comparison *comparison);

/* Whether they can be judged against each other. Those of one report must be side by side. */
bool points_are_enough(const Point *points, size_t count);

/* Where half the fleet is slow, or a rate is that noisy, being near the median proves nothing. */
bool sample_is_far_below_the_fast(const Sample *sample);

/* The median and limit that these values of one rate would give. */
void outliers_measure(const Comparison *comparison, const double *values, size_t count,
                      double *ret_median, double *ret_limit);

/* With the series' unit. */
ShortText series_format(const Series *series, double value);
