/* Checked products with no pause between them, which load a GPU as a job does.
 *
 * The next launch is always in the device's queue while the host checks the last. The two write to
 * different buffers, so a wrong product is still there for the evidence. The launches are those
 * that series_launch() would make, so a replay need not queue them alike. */
#pragma once

#include "worker/gemm/series.h"

/* How many launches to queue at once, up to `room`. It is 1 until profiling events have been seen
 * to agree with the host's clock, since only they can time a queued launch. */
uint32_t queue_length(const Series *series, uint32_t room);

/* Makes up to `count` launches, as queue_length() allows, and calls `check` after each, for which
 * series_check() is ready. It ends early for a stop request, and leaves the device idle. False if
 * `check` was, or if the device reported an error. `timings` may be NULL. */
bool queue_launches(Series *series, uint32_t count, Timings *timings, bool (*check)(void *context),
                    void *context);
