/* Checked fp32 products for the correctness, throughput and burn probes. Failures follow run.h. */
#pragma once

#include "worker/gemm/series.h"

/* Start-up: builds the job's variant of the kernel, and the check. The run owns the result. */
Series *fp32_build(Run *run);

/* Makes this the kernel that runs, and that the result speaks of. The run must own it. */
void fp32_use_kernel(Series *series, Gemm *gemm);

/* Of the kernel with its tiling and unit ids. The run's own fingerprint leaves the ids out, so that
 * a pass with them qualifies the kernel without them too. */
uint64_t fp32_variant_fingerprint(const Series *series);

/* Begins a series on the run's seed. */
bool fp32_begin(Series *series, PatternKind kind, Shape shape, double max_launch_flops);

/* Launches and verifies. If the run's first launch shows that the compiler has got the unit ids or
 * a tuned tiling wrong, it goes on with the plain kernel. `timings` may be NULL. */
bool fp32_launch(Series *series, Timings *timings);

/* The same for up to `room` launches, as queue.h allows. Returns how many, or 0 for a failure. */
uint32_t fp32_queue(Series *series, uint32_t room, Timings *timings);
