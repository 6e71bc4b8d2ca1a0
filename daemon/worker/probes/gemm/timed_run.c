#include "worker/probes/gemm/timed_run.h"

#include "base/clock.h"
#include "worker/gemm/series.h"

#include <inttypes.h>
#include <math.h>

#define EXACT_LAUNCHES 2
#define QUEUE_SECONDS 0.1 /* long enough for a power limit to take hold */
#define SHORTEST_QUEUE                                                        \
    4 /* else a launch is so long that the host's call is no part of its time \
       */
#define LONGEST_QUEUE 1000
#define VOTING_ROWS 384 /* three tiles, for a product that is only one wide */

static void describe(const Implementation *implementation, Finding *finding)
{
    const Shape sides = implementation->product.shape;
    const ShapeListText shape = shapes_format(&(ShapeList){1, {sides}});
    const char *format = format_names[implementation->product.format];
    TEXT_FORMAT(finding->message, "%" PRIu64 " of %" PRIu64 " outputs of %s were wrong at %s in %s",
                finding->mismatches, (uint64_t)sides.m * sides.n,
                implementation_label(implementation), shape.text, format);
    json_put_text(finding_details(finding), "kernel", implementation->name);
    json_put_text(finding_details(finding), "shape", shape.text);
    json_put_text(finding_details(finding), "format", format);
}

/* It is called again as the examination, and then reads the rest of C. */
static bool compare(void *context, Finding *finding)
{
    const TimedRun *timed = context;
    Implementation *from = timed->implementation;
    const bool ok = product_scan_read(timed->scan, &from->session, from->buffers[OPERAND_C],
                                      finding->mismatches > 0, finding);
    if (finding->mismatches) {
        describe(from, finding);
        json_put_text(finding_details(finding), "pattern",
                      timed->pattern == timed->operands->integers ? "small_integers" : "fractions");
    }
    return ok;
}

static bool reference_holds(void *context)
{
    const TimedRun *timed = context;
    return pattern_product_holds(timed->pattern);
}

static void examine(void *context, Finding *finding)
{
    compare(context, finding);
}

/* Our work-groups vote on fractions. A library may sum each tile in another order, so its outputs
 * are only held to a bound. */
static CheckOutcome verify_launch(TimedRun *timed, uint32_t launch, uint32_t step)
{
    Implementation *from = timed->implementation;
    Gemm *gemm = from->gemm;
    Pattern *pattern = timed->pattern;
    const Shape shape = from->product.shape;
    if (pattern->voted && gemm && launch == 0 &&
        !series_vote(pattern, &from->session, from->buffers[OPERAND_C], shape, VOTING_ROWS))
        return CHECK_DEVICE_ERROR;
    ExpectedProduct product = pattern_expected(pattern, shape, step);
    if (!gemm) {
        product.period = pattern->product;
        product.bounds = pattern->bounds;
    }
    product.offsets.column = 0; /* B is loaded only once */
    product.allows_minus_zero = true;
    if (gemm) {
        product.units = &gemm->units;
        product.layout = gemm_layout(gemm, product.shape);
    }
    AUTO_FREE ProductScan *scan = product_scan_new(&product);
    timed->scan = scan;
    const Check check = {
        compare,
        reference_holds,
        examine,
        timed,
        .outputs = timed->is_calibration ? 0 : (uint64_t)product.shape.m * product.shape.n,
        .size = product.shape.m,
        .launch = launch,
        .is_first_launch = launch == 0,
        .tiles_may_differ = true,
        .part = timed->fingerprint,
        .replaces_failure = !timed->is_calibration,
    };
    return verify(timed->run, &check, NULL);
}

/* A moves on by one row at each launch of integers. */
static bool iterate(void *context, Measurement *measurement)
{
    TimedRun *timed = context;
    Implementation *implementation = timed->implementation;
    const uint32_t launch = measurement->launches;
    const uint32_t step = timed->pattern == timed->operands->integers ? launch : 0;
    const uint64_t start_usec = clock_usec(CLOCK_MONOTONIC);
    timed->outcome = CHECK_DEVICE_ERROR;
    if (!operands_load_launch(timed->pattern, implementation, step) ||
        !implementation_multiply(implementation, timed->queue_length, measurement->timers))
        return false;
    timed->outcome = verify_launch(timed, launch, step);
    if (timed->queue_length == 1)
        timed->host_seconds =
            clock_seconds_since(start_usec) - measurement->timers->host_seconds[launch];
    return timed->outcome == CHECK_RIGHT;
}

static bool read_corner(TimedRun *timed)
{
    Implementation *implementation = timed->implementation;
    const Product product = implementation->product;
    const size_t columns = MIN(product.shape.n, PATTERN_COLUMNS),
                 width = format_sum_bytes(product.format);
    for (size_t i = 0; i < MIN(product.shape.m, PATTERN_ROWS); i++) {
        uint64_t row[PATTERN_COLUMNS] = {0};
        if (!session_read_at(&implementation->session, implementation->buffers[OPERAND_C],
                             i * product.shape.n * width, row, columns * width))
            return false;
        for (size_t j = 0; j < columns; j++)
            timed->corner[timed->corner_count++] =
                format_decode_sum(product.format, format_load_sum(product.format, row, j));
    }
    return true;
}

/* False unless every launch was right. */
static bool run_pattern(TimedRun *timed, Pattern *pattern, const MeasurePlan *plan,
                        Measurement *measurement)
{
    timed->pattern = pattern;
    timed->outcome = CHECK_DEVICE_ERROR;
    const bool ok =
        operands_load_b(pattern, timed->implementation) && measure(timed->run, plan, measurement);
    if (timed->outcome != CHECK_DEVICE_ERROR)
        timed->seconds = 1 / timings_rate(measurement->timers, 1);
    timed->was_cut_short |= measurement->was_cut_short;
    return ok;
}

/* A CPU's speed does not sag under a queue, and the host's call takes the same cores either way. */
static uint32_t choose_queue_length(const TimedRun *timed, const Timings *alone)
{
    const double length = fmin(QUEUE_SECONDS / timings_shortest(alone), LONGEST_QUEUE);
    return timed->is_calibration || timed->run->session->limits.is_cpu || length < SHORTEST_QUEUE
               ? 1
               : (uint32_t)length;
}

static void run_both_patterns(TimedRun *timed, double limit_seconds)
{
    const uint64_t start_usec = clock_usec(CLOCK_MONOTONIC);
    const uint32_t iterations = timed->is_calibration ? 1 : timed->run->job->iterations;
    AUTO_MEASUREMENT Measurement exact = {0};
    AUTO_MEASUREMENT Measurement queued = {0};
    MeasurePlan plan = {iterate, timed, .iterations = iterations ? iterations : EXACT_LAUNCHES,
                        .limit_seconds = limit_seconds / 2};
    timed->queue_length = 1;
    if (!run_pattern(timed, timed->operands->integers, &plan, &exact))
        return;
    timed->queue_length = choose_queue_length(timed, exact.timers);
    plan = (MeasurePlan){iterate,
                         timed,
                         .iterations = iterations,
                         .seconds = 0.5,
                         .min_iterations = 3,
                         .max_iterations = 50,
                         .limit_seconds = limit_seconds - clock_seconds_since(start_usec)};
    if (run_pattern(timed, timed->operands->fractions, &plan, &queued) && !read_corner(timed))
        timed->outcome = CHECK_DEVICE_ERROR;
}

CheckOutcome timed_run_execute(TimedRun *timed, double limit_seconds)
{
    timed->outcome = CHECK_DEVICE_ERROR;
    if (implementation_allocate(timed->implementation))
        run_both_patterns(timed, limit_seconds);
    implementation_release(timed->implementation);
    return timed->outcome;
}

Difference timed_run_difference(const TimedRun *a, const TimedRun *b)
{
    double max = 0, sum = 0;
    for (size_t i = 0; i < a->corner_count; i++) {
        const double difference = fabs(a->corner[i] - b->corner[i]);
        max = fmax(max, difference);
        sum += difference;
    }
    return (Difference){isnan(sum) ? sum : max, sum / (double)a->corner_count};
}
