/* The patterns of pattern.h in the matrix kernel's formats. */
#include "base/util.h"
#include "worker/gemm/matrix_engine.h"
#include "worker/gemm/pattern.h"

#include <math.h>

/* Magnitudes from 0.5 to 4 flip every exponent bit, in every format. */
static double draw_full_mantissa(Rng *rng)
{
    const uint64_t choice = rng_next(rng);
    return ldexp(choice & 1 ? -1 - rng_unit(rng) : 1 + rng_unit(rng), (int)(choice / 2 % 3) - 1);
}

/* The power of two for one line. Inputs, products and sums all stay normal numbers. */
static int draw_band(MatrixInputs inputs, Rng *rng)
{
    const int widest = inputs.format == FORMAT_FP64 ? 450 : 50;
    const int least = inputs.range ? 0 : -1, most = inputs.range ? ilogb(inputs.range) : 2;
    return rng_between(rng, MAX(format_least_exponent(inputs.format) - least, -widest),
                       MIN(format_most_exponent(inputs.format) - most, widest));
}

static uint8_t *draw_lines(MatrixInputs inputs, uint32_t count, Rng *rng, double (*draw)(Rng *rng))
{
    const size_t line_bytes = matrix_line_bytes(inputs.format, inputs.period.k);
    const uint64_t choices = 2 * (uint64_t)inputs.range + 1;
    uint8_t *lines = xcalloc(count, line_bytes);
    for (size_t i = 0; i < count; i++) {
        const double scale = inputs.has_bands ? ldexp(1, draw_band(inputs, rng)) : 1;
        for (size_t x = 0; x < inputs.period.k; x++)
            format_store(inputs.format, lines + i * line_bytes, x,
                         scale * (inputs.range ? (double)(rng_next(rng) % choices) - inputs.range
                                               : draw(rng)));
    }
    return lines;
}

/* The answer is worked out from the very bytes that the device is given. */
static double *decode_lines(const Pattern *pattern, const uint8_t *lines, uint32_t count)
{
    const size_t k = pattern->period.k, bytes = format_bytes(pattern->format);
    const size_t line_bytes = matrix_line_bytes(pattern->format, pattern->period.k);
    double *values = xcalloc(count * k, sizeof *values);
    for (size_t i = 0; i < count; i++)
        for (size_t x = 0; x < k; x++) {
            uint64_t bits = 0;
            for (size_t byte = 0; byte < bytes; byte++)
                bits |= (uint64_t)lines[i * line_bytes + x * bytes + byte] << 8 * byte;
            values[i * k + x] = format_decode(pattern->format, bits);
        }
    return values;
}

/* In four chains, for speed. Integers sum exactly in any order, and the rest only sets a bound. */
static double dot(const double *a, const double *b, size_t k)
{
    double sums[4] = {0};
    size_t x = 0;
    for (; x + ARRAY_SIZE(sums) <= k; x += ARRAY_SIZE(sums))
        for (size_t chain = 0; chain < ARRAY_SIZE(sums); chain++)
            sums[chain] += a[x + chain] * b[x + chain];
    for (; x < k; x++)
        sums[0] += a[x] * b[x];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

/* As a share of the product of the two lines' norms, which is at least the sum of the terms'
 * magnitudes. These are far above any engine's rounding: they only keep nonsense from passing. */
static double tolerance(Format format)
{
    return format == FORMAT_FP64 ? 0x1p-40 : format_bytes(format) == 1 ? 0x1p-3 : 0x1p-10;
}

/* `bounds` may be NULL. */
static void *multiply_with_bounds(const Pattern *pattern, double *bounds)
{
    const Format format = pattern->format;
    const size_t m = pattern->period.m, n = pattern->period.n, k = pattern->period.k;
    AUTO_FREE double *rows = decode_lines(pattern, pattern->rows, pattern->period.m);
    AUTO_FREE double *columns = decode_lines(pattern, pattern->columns, pattern->period.n);
    AUTO_FREE double *column_norms = xcalloc(n, sizeof *column_norms);
    for (size_t j = 0; j < n; j++)
        column_norms[j] = sqrt(dot(columns + j * k, columns + j * k, k));
    void *product = xcalloc(m * n, format_sum_bytes(format));
    for (size_t i = 0; i < m; i++) {
        const double *row = rows + i * k, row_norm = sqrt(dot(row, row, k));
        for (size_t j = 0; j < n; j++) {
            format_store_sum(format, product, i * n + j,
                             format_encode_sum(format, dot(row, columns + j * k, k)));
            if (bounds)
                bounds[i * n + j] = tolerance(format) * row_norm * column_norms[j];
        }
    }
    return product;
}

static void *multiply(const Pattern *pattern)
{
    return multiply_with_bounds(pattern, NULL);
}

Pattern *pattern_draw(MatrixInputs inputs, Rng rng, double (*draw)(Rng *rng))
{
    const size_t entries = (size_t)inputs.period.m * inputs.period.n;
    Pattern pattern = {.format = inputs.format, .period = inputs.period, .multiply = multiply};
    pattern.rows = draw_lines(inputs, inputs.period.m, &rng, draw);
    pattern.columns = draw_lines(inputs, inputs.period.n, &rng, draw);
    if (inputs.range == 0) {
        pattern.voted = xcalloc(entries, format_sum_bytes(inputs.format));
        pattern.bounds = xcalloc(entries, sizeof *pattern.bounds);
    }
    pattern.product = multiply_with_bounds(&pattern, pattern.bounds);
    return xmemdup(&pattern, 1, sizeof pattern);
}

Pattern *pattern_new_matrix(const char *name, MatrixInputs inputs, uint64_t seed)
{
    Rng weights = {seed};
    Pattern *pattern = pattern_draw(inputs, (Rng){rng_next(&weights)}, draw_full_mantissa);
    pattern->name = name;
    pattern->weights = weights;
    return pattern;
}

/* Boyer and Moore's vote: unlike copies cancel in pairs, and a majority outlasts them. */
static uint64_t commonest_copy(const Pattern *pattern, const void *output, uint32_t m, uint32_t n,
                               size_t entry)
{
    const Shape period = pattern->period;
    uint64_t leader = 0, lead = 0;
    for (size_t i = entry / period.n; i < m; i += period.m)
        for (size_t j = entry % period.n; j < n; j += period.n) {
            const uint64_t bits = format_load_sum(pattern->format, output, i * n + j);
            leader = lead ? leader : bits;
            lead = bits == leader ? lead + 1 : lead - 1;
        }
    return leader;
}

void pattern_vote(Pattern *pattern, const void *output, uint32_t m, uint32_t n)
{
    const Format format = pattern->format;
    for (size_t entry = 0; entry < (size_t)pattern->period.m * pattern->period.n; entry++) {
        const uint64_t ours = format_load_sum(format, pattern->product, entry);
        const uint64_t theirs = commonest_copy(pattern, output, m, n, entry);
        const double error =
            fabs(format_decode_sum(format, theirs) - format_decode_sum(format, ours));
        format_store_sum(format, pattern->voted, entry,
                         error <= pattern->bounds[entry] ? theirs : ours);
    }
}
