/* The burn probe: checked work at full load for a set time.
 *
 * It goes in turns of a few seconds, each with a seed of its own. Within a turn, short queues of
 * fp32 products and of matrix products alternate, with one instruction test after each pair. The
 * evidence has the turn's seed, and a job with iterations is a single turn, so a replay is short.
 */
#include "base/clock.h"
#include "base/quantity.h"
#include "base/strbuf.h"
#include "model/acceptance/coverage.h"
#include "worker/gemm/format_test.h"
#include "worker/gemm/tuner.h"
#include "worker/instructions/suite.h"
#include "worker/probes/burn/windows.h"
#include "worker/stop.h"

#include <math.h>
#include <unistd.h>

#define LARGEST_CHOSEN_SIZE 8192 /* so that filling and checking are a small part of the time */
#define LARGEST_PULSED_SIZE 4096 /* so that a launch hardly outlasts its pulse */
#define TURN_SECONDS 4
#define MATRIX_WEIGHT 2 /* its time, over that of fp32: it draws the most power */
#define TEST_LAUNCH_SECONDS 0.01
#define PULSE_USEC USEC_PER_SEC /* loaded for the first half, and idle for the second */
#define NAP_USEC (20 * USEC_PER_MSEC)

typedef struct Burn {
    Run *run;
    BurnLoad load;
    Series *fp32;
    FormatTest matrix; /* a pass for as long as it takes part */
    Suite *suite;      /* NULL if the load has none */

    uint32_t turn, next_test;
    uint32_t last_made; /* launches of the latest iteration */
    uint64_t turn_start_usec;
    double seconds[N_ENGINES]; /* that each has had */
    Measurement measurement;
    Windows windows; /* once the warm-up is over */
} Burn;

static bool has_matrix(const Burn *burn)
{
    return burn->load != BURN_FP32 && burn->matrix.part.outcome == OUTCOME_PASS;
}

/* A matrix kernel that the software has got wrong just drops out, unless it is the whole load. */
static bool goes_on(Burn *burn)
{
    Run *run = burn->run;
    if (run->result.outcome != OUTCOME_PASS || !session_ok(run->session))
        return false;
    if (burn->load == BURN_MATRIX && !has_matrix(burn))
        run_conclude(run, OUTCOME_UNSUPPORTED,
                     "the matrix engine cannot be loaded: %s; set probe.burn.load to mixed",
                     burn->matrix.part.message);
    return run->result.outcome == OUTCOME_PASS;
}

/* Every engine that we can reach has bf16, and training uses it most. */
static bool build_matrix(Burn *burn)
{
    Run *run = burn->run;
    FormatTest *test = &burn->matrix;
    MatrixEngine engine;
    *test = (FormatTest){FORMAT_BF16, .is_partial = true};
    if (!matrix_engine_choose(run->session, run->facts, test->format, &engine) ||
        matrix_engine_is_vector(&engine)) {
        part_conclude(&test->part, OUTCOME_UNSUPPORTED, "we can reach none on this device");
        return true;
    }
    test->series = series_build(run, run_memory_bytes(run));
    return test->series && format_test_build(test);
}

static bool start(Burn *burn)
{
    Run *run = burn->run;
    const bool has_tests = burn->load == BURN_MIXED || burn->load == BURN_PULSE;
    if ((burn->load != BURN_FP32 && !build_matrix(burn)) ||
        (has_tests && !(burn->suite = suite_build(run, SUITE_USUAL_SIZE))) ||
        !(burn->fp32 = tuner_prepare(run, burn->load == BURN_PULSE ? LARGEST_PULSED_SIZE
                                                                   : LARGEST_CHOSEN_SIZE)) ||
        !fp32_launch(burn->fp32, NULL))
        return false;
    const uint32_t size = burn->matrix.size = burn->fp32->shape.m;
    json_put_u64(run->result.values, "size", size);
    json_put_text(run->result.values, "load", burn_load_names[burn->load]);
    if (has_matrix(burn) && format_test_screen(&burn->matrix) && format_test_draw(&burn->matrix) &&
        format_test_queue(&burn->matrix, 1, NULL))
        qualification_grant(run, burn->matrix.gemm->fingerprint);
    if (burn->suite)
        burn->suite->space.replay_size = size;
    burn->turn_start_usec = clock_usec(CLOCK_MONOTONIC);
    return goes_on(burn) && (!burn->suite || suite_begin(burn->suite));
}

/* Every worker on the node reads the same clock, so their pulses rise together. */
static uint64_t usec_until_pulse(void)
{
    const uint64_t phase_usec = clock_usec(CLOCK_MONOTONIC) % PULSE_USEC;
    return phase_usec < PULSE_USEC / 2 ? 0 : PULSE_USEC - phase_usec;
}

static void wait_for_pulse(const Burn *burn)
{
    if (burn->load != BURN_PULSE || burn->measurement.is_warming_up)
        return;
    for (uint64_t usec; (usec = usec_until_pulse()); stop_if_asked())
        usleep((useconds_t)MIN(usec, NAP_USEC));
}

/* Returns how many launches it made, or 0 for a failure. */
static uint32_t load_engine(Burn *burn, Engine engine, uint32_t room)
{
    wait_for_pulse(burn);
    const uint64_t start_usec = clock_usec(CLOCK_MONOTONIC);
    AUTO_TIMINGS Timings timings = {0};
    const uint32_t made = engine == ENGINE_FP32 ? fp32_queue(burn->fp32, room, &timings)
                                                : format_test_queue(&burn->matrix, room, &timings);
    if (!burn->measurement.is_warming_up) {
        const Series *series = engine == ENGINE_FP32 ? burn->fp32 : burn->matrix.series;
        windows_add(&burn->windows, engine, &timings, shape_flops(series->shape));
        burn->seconds[engine] += clock_seconds_since(start_usec);
    }
    return made;
}

static bool catch_up_on_matrix(Burn *burn)
{
    while (has_matrix(burn) &&
           burn->seconds[ENGINE_MATRIX] <= MATRIX_WEIGHT * burn->seconds[ENGINE_FP32])
        load_engine(burn, ENGINE_MATRIX, UINT32_MAX);
    return goes_on(burn);
}

/* The last test reads what was written as the turn began, so it waits for the turn's end. */
static bool run_tests(Burn *burn, bool ends_turn)
{
    if (!burn->suite)
        return true;
    const uint32_t end =
        ends_turn ? burn->suite->count : MIN(burn->next_test + 1, burn->suite->count - 1);
    bool ok = true;
    while (ok && burn->next_test < end)
        ok = suite_sample(&burn->suite->runs[burn->next_test++], 1, TEST_LAUNCH_SECONDS);
    return ok;
}

static bool begin_next_turn(Burn *burn)
{
    Run *run = burn->run;
    if (!run_tests(burn, true))
        return false;
    Rng rng = rng_stream(run->job->seed, ++burn->turn);
    run->seed = rng_next(&rng);
    burn->next_test = 0;
    burn->turn_start_usec = clock_usec(CLOCK_MONOTONIC);
    if (has_matrix(burn))
        format_test_draw(&burn->matrix);
    return goes_on(burn) && (!burn->suite || suite_begin(burn->suite)) &&
           series_redraw(burn->fp32,
                         pattern_new(PATTERN_FULL_MANTISSA, run->seed, 0, burn->fp32->shape.k));
}

/* A pulsed load draws its new operands while it would be idle anyway. */
static bool is_turn_over(const Burn *burn)
{
    return !burn->run->job->iterations &&
           clock_seconds_since(burn->turn_start_usec) >= TURN_SECONDS &&
           (burn->load != BURN_PULSE || usec_until_pulse());
}

static bool iterate(void *context, Measurement *measurement)
{
    Burn *burn = context;
    const Job *job = burn->run->job;
    const Engine first = burn->load == BURN_MATRIX ? ENGINE_MATRIX : ENGINE_FP32;
    if (!measurement->is_warming_up) {
        if (!burn->windows.samples)
            burn->windows = windows_plan(
                burn->run, job->iterations
                               ? job->iterations * measurement->last_seconds / burn->last_made
                               : usec_to_seconds(job->duration_usec));
        windows_advance(&burn->windows, measurement->seconds, measurement->share_done);
        if (is_turn_over(burn) && !begin_next_turn(burn))
            return false;
        if (first == ENGINE_FP32 && (!catch_up_on_matrix(burn) || !run_tests(burn, false)))
            return false;
    }
    burn->last_made = measurement->made = load_engine(burn, first, measurement->room);
    return goes_on(burn) && measurement->made;
}

static void describe_load(const Burn *burn, StrBuf *text)
{
    const Windows *windows = &burn->windows;
    const double gflops = windows_gflops(windows, ENGINE_FP32);
    if (burn->load != BURN_MATRIX)
        strbuf_printf(
            text, "%.1f GFLOP/s, and %.1f at the slowest, over %.1f s of exact products of size %u",
            gflops, windows->speeds[ENGINE_FP32].min_gflops, burn->measurement.seconds,
            burn->matrix.size);
    else
        strbuf_printf(text, "%.1f s of products of size %u", burn->measurement.seconds,
                      burn->matrix.size);
    if (has_matrix(burn))
        strbuf_printf(text, "; %.1f GFLOP/s in %s on %s", windows_gflops(windows, ENGINE_MATRIX),
                      format_names[burn->matrix.format], burn->matrix.engine.name);
    else if (burn->load != BURN_FP32)
        strbuf_printf(text, "; no matrix engine was loaded: %.120s", burn->matrix.part.message);
    if (!burn->suite)
        return;
    strbuf_printf(text, "; %u instruction tests", suite_count_passed(burn->suite));
    suite_name_left_out(burn->suite, text);
}

static void report(const Burn *burn)
{
    Run *run = burn->run;
    const Windows *windows = &burn->windows;
    json_t *values = run->result.values;
    const double gflops = windows_gflops(windows, ENGINE_FP32);
    json_put_real(values, "gflops", gflops);
    json_put_real(values, "min_gflops", fmin(windows->speeds[ENGINE_FP32].min_gflops, gflops));
    json_put_real(values, "matrix_gflops",
                  has_matrix(burn) ? windows_gflops(windows, ENGINE_MATRIX) : NAN);
    json_put_u64(values, "iterations", burn->measurement.iterations);
    json_put_u64(values, "queued_launches",
                 burn->fp32->queue.launches +
                     (has_matrix(burn) ? burn->matrix.series->queue.launches : 0));
    json_put_u64(values, "tests_checked", burn->suite ? suite_count_passed(burn->suite) : 0);
    json_put_real(values, "max_temperature_celsius", windows->hottest_celsius);

    AUTO_STRBUF StrBuf text = {0};
    describe_load(burn, &text);
    if (!isnan(windows->hottest_celsius))
        strbuf_printf(&text, "; up to %.0f C", windows->hottest_celsius);
    for (Throttle throttle = 0; throttle < N_THROTTLES; throttle++)
        if (windows->throttle & 1U << throttle)
            strbuf_printf(&text, "; throttled (%s)", throttle_names[throttle]);
    run_conclude(run, OUTCOME_PASS, "%s%s", strbuf_text(&text),
                 measurement_note(&burn->measurement));
    if (burn->load != BURN_FP32 && !has_matrix(burn) && facts_have_matrix_engine(run->facts))
        coverage_note_gap(&run->result, "the matrix engine: %s", burn->matrix.part.message);
    if (burn->suite)
        suite_note_gaps(burn->suite);
    units_report_pass(burn->load == BURN_MATRIX ? &burn->matrix.gemm->units
                                                : &burn->fp32->gemm->units,
                      &run->result);
}

static BurnLoad load_of(const Job *job)
{
    for (BurnLoad load = 0; load < N_BURN_LOADS; load++)
        if (text_equal(json_get_text(job->options, "load"), burn_load_names[load]))
            return load;
    return BURN_MIXED;
}

void probe_burn(Run *run)
{
    Burn burn = {run, .load = load_of(run->job)};
    /* A replay has its iterations set, to reach its launch however long that takes this time. */
    const MeasurePlan plan = {iterate,
                              &burn,
                              .warm_up_seconds = TUNER_WARM_UP_SECONDS,
                              .iterations = run->job->iterations,
                              .seconds = usec_to_seconds(run->job->duration_usec),
                              .n_steps = 1,
                              .marks_load = true};
    const bool ok =
        start(&burn) && measure(run, &plan, &burn.measurement) && run_tests(&burn, true);
    /* After a mismatch too: the heat that led up to it is evidence. */
    windows_close(&burn.windows, burn.measurement.seconds);
    if (ok)
        report(&burn);
}
