/* A server may give some of its GPUs a slower path to the host, by design. */
#pragma once

#include "ctl/compare/comparison.h"

#define CONDITION_SLOT "gpu" /* the index, among the conditions of such a GPU's series */

/* Where the GPU of one index copies more slowly than the others on most nodes, moves its results to
 * a series of their own. Before outliers_find(). */
void slots_separate(Comparison *comparison);
