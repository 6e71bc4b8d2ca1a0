#include "worker/gemm/format_test.h"

#include "worker/gemm/build.h"
#include "worker/gemm/queue.h"
#include "worker/harness/sources.h"

#include <math.h>

#define GROUPS_PER_UNIT 8     /* more than a unit holds at once, so that every unit gets some */
#define FEWEST_TILES_A_SIDE 3 /* for a majority */
#define LONGEST_DEPTH 4096    /* FP8's short accumulators allow little more */
#define MEMORY_SHARE 0.5

#define SAMPLED_DEPTH 1024 /* keeps the engine busy, and the host's product to milliseconds */
#define EXACT_LAUNCHES 2
#define WARM_UP_SECONDS 0.1 /* by when a power limit has taken hold */

static const char *const phase_names[N_PHASES] = {"same_tile_integers", "same_tile_full_mantissa",
                                                  "small_integers", "same_tile_exponent_bands",
                                                  "full_mantissa"};

bool format_test_build(FormatTest *test)
{
    Run *run = test->series->run;
    Session *session = run->session;
    if (!matrix_engine_choose(session, run->facts, test->format, &test->engine)) {
        part_conclude(&test->part, OUTCOME_UNSUPPORTED,
                      "no kernel suits this device's work-group and local-memory limits");
        return true;
    }
    AUTO_FREE char *check =
        xasprintf("%s%s", kernel_source_exact, test->is_partial ? "partial" : "");
    test->gemm = run_own_gemm(run, gemm_new_matrix(run, session, &test->engine, check));
    if (session_lacks_memory(session))
        return false;
    if (!session_ok(session))
        part_conclude(&test->part, OUTCOME_UNSUPPORTED,
                      "its kernel does not build; try another driver: %s", session->error_text);
    else if (!test->gemm)
        part_conclude(&test->part, OUTCOME_UNSUPPORTED, QUALIFICATION_DISABLED_TEXT);
    session_forget_error(session);
    return true;
}

/* An error at a kernel's first launch may be the driver mishandling an instruction. */
static bool survives_error(FormatTest *test)
{
    return part_survives_error(&test->part, test->series->run, test->gemm->fingerprint,
                               !test->has_launched);
}

static CheckOutcome verify_launch(FormatTest *test, Finding *finding)
{
    AUTO_FREE char *subject = xasprintf("%s on %s", format_names[test->format], test->engine.name);
    json_put_text(finding_details(finding), "format", format_names[test->format]);
    json_put_text(finding_details(finding), "engine", test->engine.name);
    Check check = series_check(test->series);
    check.size = test->size ? test->size : FORMAT_TEST_SMALLEST_SIZE;
    check.launch += test->phase <= PHASE_INTEGERS ? test->phase : 0;
    check.subject = subject;
    check.tiles_may_differ = test->phase == PHASE_MANTISSAS;
    check.part = test->gemm->fingerprint;
    return verify(test->series->run, &check, finding);
}

/* False unless the launch was right. The caller deals with an error from the device. */
static bool check_launch(void *context)
{
    FormatTest *test = context;
    AUTO_FINDING Finding finding = {0};
    const CheckOutcome outcome = verify_launch(test, &finding);
    if (outcome == CHECK_WRONG) {
        test->mismatches = finding.mismatches;
        part_conclude(&test->part, OUTCOME_FAIL, "%s", finding.message);
    } else if (outcome == CHECK_EXCUSED)
        part_conclude(&test->part, OUTCOME_UNSUPPORTED, "%s: %s",
                      qualification_mismatch_text(test->series->run), finding.message);
    else if (outcome == CHECK_HOST_UNSURE)
        part_conclude(&test->part, OUTCOME_ERROR, "the host's reference is in doubt");
    return outcome == CHECK_RIGHT;
}

uint32_t format_test_queue(FormatTest *test, uint32_t room, Timings *timings)
{
    Series *series = test->series;
    const uint32_t count = queue_length(series, room), before = series->launches;
    if (!test->has_launched) /* it was built, so it is not disabled */
        qualification_begin(series->run, test->gemm->fingerprint);
    const bool ok = count > 1 ? queue_launches(series, count, timings, check_launch, test)
                              : series_launch(series, timings) && check_launch(test);
    if (!test->has_launched)
        qualification_end();
    if (!ok && test->part.outcome == OUTCOME_PASS)
        survives_error(test);
    test->has_launched = true;
    return ok ? series->launches - before : 0;
}

static bool iterate(void *test, Measurement *measurement)
{
    measurement->made = format_test_queue(test, measurement->room, measurement->timers);
    return measurement->made > 0;
}

static bool fits(const FormatTest *test, Shape shape)
{
    return series_fits(test->series, test->format, shape, MEMORY_SHARE);
}

/* An inexact engine's sums are rounded to integers, which would undo any scaling. */
static Pattern *draw_pattern(const FormatTest *test, uint32_t depth)
{
    const Phase phase = test->phase;
    const bool is_full_size = phase == PHASE_INTEGERS || phase == PHASE_MANTISSAS;
    const bool is_float = test->format != FORMAT_INT8;
    const bool has_mantissas =
        is_float && (phase == PHASE_SAME_MANTISSAS || phase == PHASE_MANTISSAS ||
                     (phase == PHASE_SAME_BANDS && test->engine.is_inexact));
    const MatrixInputs inputs = {
        test->format,
        is_full_size ? (Shape){PATTERN_ROWS, PATTERN_COLUMNS, depth}
                     : (Shape){test->engine.tile_rows, test->engine.tile_columns, depth},
        .range = has_mantissas ? 0 : matrix_engine_range(&test->engine, depth),
        .has_bands = is_float && phase == PHASE_SAME_BANDS};
    const uint64_t stream = (uint64_t)(phase / 3 * N_FORMATS + test->format) * 3 + phase % 3;
    Rng rng = rng_stream(test->series->run->seed, stream);
    return pattern_new_matrix(phase_names[phase], inputs, rng_next(&rng));
}

/* False, with the format concluded, if it cannot. */
static bool begin(FormatTest *test, Phase phase, Shape shape)
{
    if (test->part.outcome != OUTCOME_PASS)
        return false;
    if (!fits(test, shape)) {
        part_conclude(&test->part, OUTCOME_UNSUPPORTED,
                      "a %ux%ux%u product does not fit the free memory; %s", shape.m, shape.n,
                      shape.k, run_memory_advice(test->series->run).text);
        return false;
    }
    const bool is_full_size = phase == PHASE_INTEGERS || phase == PHASE_MANTISSAS;
    test->phase = phase;
    test->series->gemm = test->gemm;
    if (!series_begin(test->series, draw_pattern(test, shape.k), shape,
                      is_full_size ? test->screening_flops_per_second * MAX_LAUNCH_SECONDS : 0))
        survives_error(test);
    return test->part.outcome == OUTCOME_PASS;
}

static bool probe_goes_on(const FormatTest *test)
{
    return test->part.outcome != OUTCOME_ERROR && session_ok(test->series->run->session);
}

/* Whole tiles, enough for every unit if the memory allows. The depth is the same at every size
 * that the probe can choose, so that a replay with the size pinned meets the same inputs. */
static Shape screening_shape(const FormatTest *test)
{
    const uint32_t units = test->series->run->session->limits.compute_units;
    const uint32_t wanted = (uint32_t)ceil(sqrt((double)GROUPS_PER_UNIT * units));
    const uint32_t depth = MIN(test->size ? test->size : UINT32_MAX, FORMAT_TEST_SMALLEST_SIZE);
    for (uint32_t side = MAX(wanted, FEWEST_TILES_A_SIDE);; side--) {
        const Shape shape = {side * test->engine.tile_rows, side * test->engine.tile_columns,
                             depth};
        if (side == FEWEST_TILES_A_SIDE || fits(test, shape))
            return shape;
    }
}

static void screen(FormatTest *test, Phase phase)
{
    const Shape shape = screening_shape(test);
    AUTO_TIMINGS Timings timings = {0};
    if (begin(test, phase, shape) && format_test_queue(test, 1, &timings))
        test->screening_flops_per_second = shape_flops(shape) / timings_shortest(&timings);
}

bool format_test_screen(FormatTest *test)
{
    screen(test, PHASE_SAME_INTEGERS);
    screen(test, PHASE_SAME_MANTISSAS);
    screen(test, PHASE_SAME_BANDS);
    return probe_goes_on(test);
}

static Shape full_shape(uint32_t size)
{
    return (Shape){size, size, MIN(size, LONGEST_DEPTH)};
}

bool format_test_suits(const FormatTest *test, uint32_t size, double seconds)
{
    const Shape shape = full_shape(size);
    return shape_flops(shape) <= test->screening_flops_per_second * seconds && fits(test, shape);
}

bool format_test_draw(FormatTest *test)
{
    const Shape shape = full_shape(test->size);
    if (test->phase != PHASE_MANTISSAS)
        return begin(test, PHASE_MANTISSAS, shape);
    if (test->part.outcome == OUTCOME_PASS &&
        !series_redraw(test->series, draw_pattern(test, shape.k)))
        survives_error(test);
    return test->part.outcome == OUTCOME_PASS;
}

bool format_test_time(FormatTest *test, uint32_t step, uint32_t n_steps)
{
    if (test->part.outcome != OUTCOME_PASS)
        return true;
    Run *run = test->series->run;
    const Shape shape = full_shape(test->size);
    const double seconds = shape_flops(shape) / test->screening_flops_per_second;
    const uint32_t iterations = run->job->iterations;
    /* The phases still to come get equal shares of the time. */
    const double limit_seconds = run_seconds_left(run) / (2 * (n_steps - step));
    const MeasurePlan exact = {iterate, test,
                               .iterations = iterations ? iterations : EXACT_LAUNCHES,
                               .limit_seconds = limit_seconds};
    const MeasurePlan timed = {iterate,
                               test,
                               .warm_up_seconds = iterations ? 0 : WARM_UP_SECONDS,
                               .iterations = iterations,
                               .seconds = 0.25,
                               .min_iterations = 5,
                               .max_iterations = 2000,
                               .limit_seconds = limit_seconds,
                               .step = step,
                               .n_steps = n_steps,
                               .marks_load = true};
    AUTO_MEASUREMENT Measurement untimed = {0};
    if (fits(test, shape) && 2 * seconds > run_seconds_left(run))
        part_conclude(&test->part, OUTCOME_SKIPPED,
                      "one product of size %u would take about %.1f s; %s", test->size, seconds,
                      run_timeout_advice(run).text);
    else if (begin(test, PHASE_INTEGERS, shape) && measure(run, &exact, &untimed) &&
             format_test_draw(test) && measure(run, &timed, &test->measurement)) {
        test->gflops = timings_rate(test->measurement.timers, shape_flops(shape)) / 1e9;
        qualification_grant(run, test->gemm->fingerprint);
    }
    return probe_goes_on(test);
}

bool format_test_sample(FormatTest *test, double seconds)
{
    if (test->part.outcome != OUTCOME_PASS)
        return true;
    Run *run = test->series->run;
    screen(test, PHASE_SAME_BANDS);
    Shape shape = screening_shape(test);
    shape.k = SAMPLED_DEPTH;
    const MeasurePlan plan = {iterate, test, .iterations = run->job->iterations,
                              .seconds = seconds};
    const bool has_time =
        plan.iterations || shape_flops(shape) <= test->screening_flops_per_second * seconds;
    AUTO_MEASUREMENT Measurement measurement = {0};
    if (has_time && fits(test, shape) && begin(test, PHASE_MANTISSAS, shape))
        measure(run, &plan, &measurement);
    return probe_goes_on(test);
}
