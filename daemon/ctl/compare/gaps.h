/* Finds what could not be compared, so that no node is accepted on rates that nobody judged. */
#pragma once

#include "ctl/compare/comparison.h"

/* After outliers_find() and comparison_sort_series(). */
void gaps_find(Comparison *comparison);

/* The conditions in which a series differs from another, such as "size 1024, library CLBlast". The
 * caller frees it. */
char *series_unlike(const Series *series, const Series *other);
