/* What a probe left untested of the hardware that it is meant to test. The worker notes it among
 * the result's values, and an acceptance report lists it. */
#pragma once

#include "model/result.h"

/* Adds a line to the value `not_tested`: the part, a colon, and why. */
void coverage_note_gap(Result *result, const char *format, ...) PRINTF_LIKE(2, 3);

/* For a probe that is `unsupported` only because the node has no such hardware. */
void coverage_note_nothing_to_test(Result *result);

/* For a number format that our kernel can only widen, so that just the vendor's library reaches its
 * own units. */
void coverage_note_widened(Result *result, const char *format);

/* Adds a line for each thing that the result left untested, or tested only by a fallback. `others`
 * are all the results that the same device gave in the run, since one may make up for another. */
void coverage_list_gaps(const Result *result, const Result *const *others, size_t n_others,
                        TextList *out);
