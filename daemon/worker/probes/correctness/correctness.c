/* The correctness probe: four patterns checked bit for bit on every compute unit, and the error
 * against float64 that people are used to comparing. */
#include "worker/channel.h"
#include "worker/gemm/fp32.h"
#include "worker/probes/correctness/beyond_fp32.h"

#include <inttypes.h>
#include <math.h>

#define DEPTH 512 /* k; a work-group's share then takes milliseconds on any device */
#define SIZE_STEP 128
#define MIN_SIZE 256      /* so that each entry of the pattern is computed in several places */
#define GROUPS_PER_UNIT 4 /* OpenCL cannot place a work-group, so crowd every unit */
#define MEMORY_SHARE 0.25
#define BYTES_BESIDE_A_JOB (64 * MIB)

static Shape shape_of(uint32_t size)
{
    return (Shape){size, size, DEPTH};
}

static uint32_t covering_size(const Series *series)
{
    const uint64_t wanted = (uint64_t)GROUPS_PER_UNIT * series->run->session->limits.compute_units;
    const double most_bytes = series->run->job->yields ? INFINITY : (double)BYTES_BESIDE_A_JOB;
    const double share = fmin(MEMORY_SHARE, most_bytes / (double)series->memory_bytes);
    uint32_t size = MIN_SIZE;
    while (gemm_work_groups(series->gemm, shape_of(size)) < wanted &&
           series_fits(series, FORMAT_FP32, shape_of(size + SIZE_STEP), share))
        size += SIZE_STEP;
    return size;
}

static bool report_error_against_float64(const Series *series)
{
    const uint32_t size = PATTERN_NORMAL_SIZE;
    const size_t count = (size_t)size * size;
    AUTO_FREE float *output = xcalloc(count, sizeof *output);
    AUTO_FREE double *reference = xcalloc(count, sizeof *reference);
    if (!session_read(series->run->session, series->rows->buffers[BUFFER_C].memory, output,
                      count * sizeof *output))
        return false;
    pattern_product_float64(series->pattern, reference);

    double largest = 0, total = 0;
    for (uint32_t at = 0; at < count; at++) {
        const double error =
            fabs(output[at] - reference[product_entry(&series->expected, at / size, at % size)]);
        largest = MAX(largest, error);
        total += error;
    }
    /* A maximum forgets a NaN; the sum does not. */
    json_put_real(series->run->result.values, "max_abs_error", isnan(total) ? total : largest);
    json_put_real(series->run->result.values, "mean_abs_error", total / (double)count);
    return true;
}

void probe_correctness(Run *run)
{
    Series *series = fp32_build(run);
    if (!series)
        return;
    BeyondFp32 beyond = {0};
    const bool goes_beyond = run->job->duration_usec != 0;
    if (goes_beyond)
        beyond_fp32_build(&beyond, series);
    fp32_use_kernel(series, series->gemm); /* the others stay out of the run's fingerprint */
    run_start(run, series->gemm->name);

    const Shape shape = shape_of(run->job->size ? (uint32_t)run->job->size : covering_size(series));
    json_t *values = run->result.values;
    json_put_u64(values, "size", shape.m);
    json_put_u64(values, "work_groups", gemm_work_groups(series->gemm, shape));
    json_put(values, "max_abs_error", NULL);
    json_put(values, "mean_abs_error", NULL);

    for (PatternKind kind = 0; kind < N_PATTERNS; kind++) {
        const Shape used = kind == PATTERN_NORMAL ? shape_cube(PATTERN_NORMAL_SIZE) : shape;
        if (!fp32_begin(series, kind, used, 0) || !fp32_launch(series, NULL) ||
            (kind == PATTERN_NORMAL && !report_error_against_float64(series)))
            return;
        channel_progress((double)(kind + 1) / N_PATTERNS / (goes_beyond ? 2 : 1));
    }
    run_conclude(run, OUTCOME_PASS, "all %" PRIu64 " outputs were exact", run->elements_checked);
    units_report_pass(&series->gemm->units, &run->result);
    if (goes_beyond)
        beyond_fp32_run(&beyond);
}
