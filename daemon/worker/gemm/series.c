#include "worker/gemm/series.h"

#include "worker/stop.h"

#include <inttypes.h>

#define MAX_TIMED_ALONE 32

static void series_free(void *object)
{
    Series *series = object;
    pattern_free(series->pattern);
    free(series->weights);
    timings_clear(&series->queue.alone);
    scratch_clear(&series->queue.c);
    scratch_clear(&series->queue.units);
    session_unpin(series->run->session, &series->queue.digests);
    free(series);
}

Series *series_build(Run *run, uint64_t memory_bytes)
{
    const Series series = {run, rows_build(run), .memory_bytes = memory_bytes};
    return series.rows ? run_own(run, xmemdup(&series, 1, sizeof series), series_free) : NULL;
}

/* Of a row of A, or a column of B. */
static size_t line_bytes(Format format, uint32_t k)
{
    return format == FORMAT_FP32 ? k * sizeof(float) : matrix_line_bytes(format, k);
}

size_t series_row_bytes(const Series *series)
{
    return series->shape.n * format_sum_bytes(series->pattern->format);
}

static uint32_t words_in(size_t bytes)
{
    return (uint32_t)(bytes / sizeof(uint32_t));
}

bool series_fits(const Series *series, Format format, Shape shape, double share)
{
    const size_t line = line_bytes(format, shape.k), a = shape.m * line, b = shape.n * line;
    const size_t c = (size_t)shape.m * shape.n * format_sum_bytes(format);
    return MAX(MAX(a, b), c) <= series->run->session->limits.max_alloc_bytes &&
           (double)(a + b + c) <= share * (double)series->memory_bytes;
}

/* Takes over the pattern, makes room for its product, and uploads it. */
static bool load(Series *series, Pattern *pattern)
{
    pattern_free(series->pattern);
    series->pattern = pattern;
    const size_t words = words_in(series_row_bytes(series));
    series->weights = xreallocarray(series->weights, words, sizeof *series->weights);
    pattern_weights(pattern, words, series->weights);

    const Shape shape = series->shape;
    const size_t line = line_bytes(pattern->format, shape.k);
    const uint32_t wrap = pattern->format == FORMAT_FP32 ? PATTERN_WRAP : 0;
    const struct {
        size_t bytes;
        const void *data;
    } buffers[N_ROW_BUFFERS] = {
        [BUFFER_A] = {shape.m * line, NULL},
        [BUFFER_B] = {shape.n * line, NULL},
        [BUFFER_C] = {shape.m * series_row_bytes(series), NULL},
        [BUFFER_LINES_OF_A] = {pattern->period.m * line, pattern->rows},
        [BUFFER_LINES_OF_B] = {(pattern->period.n + wrap) * line, pattern->columns},
        [BUFFER_WEIGHTS] = {words * sizeof(uint64_t), series->weights},
        [BUFFER_DIGESTS] = {shape.m * sizeof(uint64_t), NULL},
    };
    uint64_t total = series->queue.c.bytes;
    for (RowBuffer i = 0; i < N_ROW_BUFFERS; i++)
        total += MAX(buffers[i].bytes, series->rows->buffers[i].bytes);
    run_expect_more_memory(series->run, total - series->announced_bytes);
    series->announced_bytes = total;

    bool ok = true;
    for (RowBuffer i = 0; ok && i < N_ROW_BUFFERS; i++)
        ok = rows_load(series->rows, i, buffers[i].data, buffers[i].bytes);
    return ok;
}

bool series_begin(Series *series, Pattern *pattern, Shape shape, double max_launch_flops)
{
    series->shape = shape;
    series->max_launch_flops = max_launch_flops;
    series->launches = 0;
    series->is_redrawn = false;
    timings_clear(&series->queue.alone);
    return load(series, pattern);
}

bool series_redraw(Series *series, Pattern *pattern)
{
    series->launches = 0;
    series->is_redrawn = true;
    return load(series, pattern);
}

static bool fill(Series *series, DeviceEvent *ret_event)
{
    const ExpectedProduct *product = &series->expected;
    const Shape shape = series->shape;
    const uint32_t words = words_in(line_bytes(product->format, shape.k));
    const Repetition a = {shape.m, words, product->period_rows, product->offsets.row, false};
    Repetition b = {shape.n, words, product->period_columns, product->offsets.column, false};
    if (product->format == FORMAT_FP32)
        b = (Repetition){shape.k, shape.n, b.period, b.offset, .is_across = true};
    return rows_fill_product(series->rows, a, b, words_in(series_row_bytes(series)), ret_event);
}

bool series_fill_next(Series *series, DeviceEvent *ret_event, GemmProblem *ret)
{
    /* A burn outlasts the offsets, so in fp32 new data is drawn before they repeat. */
    const Pattern *last = series->pattern;
    const uint32_t round = series->launches / PATTERN_OFFSETS;
    const uint32_t step = series->launches++ % PATTERN_OFFSETS;
    if (round > 0 && step == 0 && last->format == FORMAT_FP32 &&
        !load(series, pattern_new(last->kind, last->seed, round, series->shape.k)))
        return false;

    series->expected = pattern_expected(series->pattern, series->shape, step);
    const Scratch *buffers = series->rows->buffers;
    *ret = (GemmProblem){series->shape,
                         buffers[BUFFER_A].memory,
                         buffers[BUFFER_B].memory,
                         buffers[BUFFER_C].memory,
                         series->max_launch_flops,
                         .has_integers = !series->pattern->voted};
    return fill(series, ret_event);
}

/* It waits for the inputs, so that the host's clock sees the product alone. */
bool series_launch(Series *series, Timings *timings)
{
    stop_if_asked();
    DeviceEvent filled;
    GemmProblem problem;
    AUTO_TIMINGS Timings one = {0};
    if (!series_fill_next(series, &filled, &problem) ||
        !session_finish(series->run->session, filled) ||
        !gemm_multiply(series->gemm, &problem, &one))
        return false;
    if (timings)
        timings_add(timings, *one.device_seconds, *one.host_seconds);
    if (series->queue.alone.count < MAX_TIMED_ALONE)
        timings_add(&series->queue.alone, *one.device_seconds, *one.host_seconds);
    return true;
}

bool series_vote(Pattern *pattern, Session *session, DeviceBuffer c, Shape shape, size_t count)
{
    const size_t row_bytes = shape.n * format_sum_bytes(pattern->format);
    count = MIN(MAX(count, pattern->period.m), shape.m);
    AUTO_FREE void *rows = xcalloc(count, row_bytes);
    if (!session_read(session, c, rows, count * row_bytes))
        return false;
    pattern_vote(pattern, rows, (uint32_t)count, shape.n);
    return true;
}

/* The later launches are held to the first one's vote. */
static bool vote(Series *series, size_t count)
{
    return !series->pattern->voted || series->launches > 1 ||
           series_vote(series->pattern, series->run->session,
                       series->rows->buffers[BUFFER_C].memory, series->shape, count);
}

static void describe_digests(const Series *series, Finding *finding, const char *read_back)
{
    TEXT_FORMAT(finding->message,
                "%" PRIu64 " of %u row digests were wrong (%s), and the product %s",
                finding->mismatches, series->shape.m, series->pattern->name, read_back);
}

static bool compare(void *context, Finding *finding)
{
    Series *series = context;
    const ExpectedProduct *product = &series->expected;
    const uint32_t m = series->shape.m;
    AUTO_FREE uint64_t *read = series->digests ? NULL : xcalloc(m, sizeof *read);
    AUTO_FREE uint64_t *expected = xcalloc(product->period_rows, sizeof *expected);
    if (read && (!rows_digest(series->rows, BUFFER_C, m, words_in(series_row_bytes(series))) ||
                 !rows_read_digests(series->rows, m, read) || !vote(series, 0)))
        return false;

    product_digests(product, series->weights, expected);
    finding_compare_digests(finding, read ? read : series->digests, m, expected,
                            product->period_rows, product->offsets.row);
    if (!finding->mismatches) /* reading the ids would wait for a launch that is queued behind */
        return series->digests || units_collect(&series->gemm->units);

    describe_digests(series, finding, "could not be read back");
    json_t *details = finding_details(finding);
    json_put_text(details, "pattern", series->pattern->name);
    json_put_u64(details, "depth", series->shape.k);
    json_put(details, "offsets", json_pack("[ii]", product->offsets.row, product->offsets.column));
    json_put_bool(details, "queued", series->digests != NULL);
    json_put_u64(details, "wrong_rows", finding->mismatches);
    json_put(details, "wrong_outputs", NULL);
    return true;
}

static bool reference_holds(void *context)
{
    const Series *series = context;
    return pattern_product_holds(series->pattern);
}

/* If C shows no wrong output, the finding stays that of the digests, which a compiler would have
 * spoiled in every row. */
static void examine(void *context, Finding *finding)
{
    Series *series = context;
    ExpectedProduct product = series->expected;
    product.layout = gemm_layout(series->gemm, series->shape);
    product.units = units_collect(&series->gemm->units) ? &series->gemm->units : NULL;
    AUTO_FINDING Finding outputs = {0};
    AUTO_FREE ProductScan *scan = product_scan_new(&product);
    if (!vote(series, STAGING_BYTES / series_row_bytes(series)) ||
        !product_scan_read(scan, series->run->session, series->rows->buffers[BUFFER_C].memory, true,
                           &outputs)) {
        finding->spread = (Spread){0};
        return;
    }

    json_put_u64(finding->details, "wrong_outputs", outputs.mismatches);
    json_put(finding->details, "grid",
             json_pack("[II]", (json_int_t)product.layout.groups_down,
                       (json_int_t)product.layout.groups_across));
    if (!outputs.mismatches) {
        finding->spread.least_wrong = finding->spread.compared;
        describe_digests(series, finding, "read back clean");
        return;
    }
    finding_replace(finding, &outputs);
    TEXT_FORMAT(finding->message, "%" PRIu64 " of %" PRIu64 " outputs were wrong (%s)",
                finding->mismatches, finding->spread.compared, series->pattern->name);
    finding_describe_first(finding);
}

Check series_check(Series *series)
{
    return (Check){compare,
                   reference_holds,
                   examine,
                   series,
                   .outputs = (uint64_t)series->shape.m * series->shape.n,
                   .size = series->shape.m,
                   .launch = series->launches - 1,
                   .is_first_launch = series->launches == 1 && !series->is_redrawn};
}
