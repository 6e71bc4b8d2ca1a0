/* The throughput probe: fp32 GEMM speed after warm-up, with every launch verified. */
#include "worker/gemm/tuner.h"
#include "worker/harness/measure.h"

#define LARGEST_CHOSEN_SIZE 4096 /* 192 MiB, and a thousand work-groups */

static bool iterate(void *series, Measurement *measurement)
{
    measurement->made = fp32_queue(series, measurement->room, measurement->timers);
    return measurement->made > 0;
}

void probe_throughput(Run *run)
{
    Series *series = tuner_prepare(run, LARGEST_CHOSEN_SIZE);
    const MeasurePlan plan = {iterate,
                              series,
                              .warm_up_seconds = TUNER_WARM_UP_SECONDS,
                              .iterations = run->job->iterations,
                              .seconds = 1,
                              .min_iterations = 5,
                              .max_iterations = 1000,
                              .n_steps = 1,
                              .marks_load = true};
    AUTO_MEASUREMENT Measurement measurement = {0};
    if (!series || !measure(run, &plan, &measurement))
        return;

    const double gflops = timings_rate(measurement.timers, shape_flops(series->shape)) / 1e9;
    json_put_real(run->result.values, "gflops", gflops);
    json_put_u64(run->result.values, "queued_launches", series->queue.launches);
    measurement_report(&measurement, run, series->shape.m, 0);
    run_conclude(run, OUTCOME_PASS, "%.1f GFLOP/s over %u exact products of size %u%s", gflops,
                 measurement.iterations, series->shape.m, measurement_note(&measurement));
    units_report_pass(&series->gemm->units, &run->result);
}
