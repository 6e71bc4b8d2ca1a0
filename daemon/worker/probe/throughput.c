/* The throughput probe: fp32 GEMM speed after warm-up, with every launch verified. */
#include "worker/channel.h"
#include "worker/probe/run.h"
#include "worker/probe/timing.h"

#define FIRST_SIZE 256
#define LARGEST_CHOSEN_SIZE 4096 /* 192 MiB, and a thousand work-groups */
#define MEMORY_SHARE 0.125
#define LAUNCH_SECONDS                                                         \
    0.25 /* the longest we ask of a device at once: drivers kill long launches \
          */
#define WARM_UP_SECONDS 0.2
#define TIMED_SECONDS 1.0
#define MIN_ITERATIONS 5
#define MAX_CHOSEN_ITERATIONS 1000

static Shape cube(uint32_t size)
{
    return (Shape){size, size, size};
}

static double flops(uint32_t size)
{
    return 2.0 * size * size * size;
}

/* The better of two launches, since some runtimes compile during the first. */
static bool measure_rate(Run *run, uint32_t size, double *ret_flops_per_second)
{
    Launch first, second;
    if (!run_begin(run, PATTERN_FULL_MANTISSA, cube(size), 0) || !run_launch(run, &first) ||
        !run_launch(run, &second))
        return false;
    *ret_flops_per_second = flops(size) / MIN(first.host_seconds, second.host_seconds);
    return true;
}

/* Doubles from a size that no device finds long, for as long as the measured rate says that the
 * next will be short too. The rate is 0 if there was nothing to climb. */
static bool climb(Run *run, uint32_t limit, uint32_t *ret_size, double *ret_flops_per_second)
{
    uint32_t size = MIN(FIRST_SIZE, limit);
    double rate = 0;
    for (; size < limit; size *= 2) {
        if (!measure_rate(run, size, &rate))
            return false;
        if (flops(2 * size) > rate * LAUNCH_SECONDS ||
            !exact_fits(run->exact, cube(2 * size), MEMORY_SHARE))
            break;
    }
    *ret_size = size;
    *ret_flops_per_second = rate;
    return true;
}

/* Returns how long one launch takes, with its filling and verifying. */
static bool warm_up(Run *run, double *ret_cycle_seconds)
{
    const double start = run_seconds(run);
    double now = start, cycle;
    do {
        Launch launch;
        if (!run_launch(run, &launch))
            return false;
        cycle = run_seconds(run) - now;
        now += cycle;
    } while (now - start < WARM_UP_SECONDS && run_seconds_left(run) > TIMED_SECONDS);
    *ret_cycle_seconds = cycle;
    return true;
}

static bool time_launches(Run *run, uint32_t wanted, double cycle_seconds, Timings *timings)
{
    do {
        Launch launch;
        if (!run_launch(run, &launch))
            return false;
        timings_add(timings, launch.device_seconds, launch.host_seconds);
        if (timings->count % DIV_ROUND_UP(wanted, 100) == 0)
            channel_progress((double)timings->count / wanted);
    } while (timings->count < wanted && run_seconds_left(run) > cycle_seconds);
    return true;
}

static void report(Run *run, uint32_t size, uint32_t wanted, const Timings *timings)
{
    const double gflops = timings_rate(timings, flops(size)) / 1e9;
    json_t *values = run->result.values;
    json_put_real(values, "gflops", gflops);
    json_put_u64(values, "size", size);
    json_put_u64(values, "iterations", timings->count);
    json_put_text(values, "timer", timings_timer(timings));
    run_conclude(run, OUTCOME_PASS, "%.1f GFLOP/s over %u exact products of size %u%s", gflops,
                 timings->count, size,
                 timings->count < wanted ? "; stopped early to stay within the timeout" : "");
}

void probe_throughput(Run *run)
{
    if (!run_build_gemm(run))
        return;
    run_start(run, gemm_name(exact_gemm(run->exact)));

    const Job *job = run->job;
    uint32_t size;
    double rate, cycle_seconds;
    if (!climb(run, job->size ? (uint32_t)job->size : LARGEST_CHOSEN_SIZE, &size, &rate))
        return;
    size = job->size ? (uint32_t)job->size : size;
    if (!run_begin(run, PATTERN_FULL_MANTISSA, cube(size), rate * LAUNCH_SECONDS))
        return;
    if (job->size_is_pinned && rate > 0 && 2 * flops(size) / rate > run_seconds_left(run)) {
        run_conclude(run, OUTCOME_SKIPPED,
                     "one product of size %u would take about %.0f s; lower probe.throughput.size "
                     "or raise probe.throughput.timeout",
                     size, flops(size) / rate);
        return;
    }
    if (!warm_up(run, &cycle_seconds))
        return;
    watch_mark_load(run->watch);

    const double by_time = MIN(TIMED_SECONDS / cycle_seconds, MAX_CHOSEN_ITERATIONS);
    const uint32_t wanted =
        job->iterations ? job->iterations : MAX((uint32_t)by_time, MIN_ITERATIONS);
    AUTO_TIMINGS Timings timings = {0};
    if (time_launches(run, wanted, cycle_seconds, &timings))
        report(run, size, wanted, &timings);
}
