#include "worker/gemm/pattern.h"

#include "base/util.h"
#include "worker/verify/host_gemm.h"

#include <math.h>
#include <string.h>

_Static_assert(PATTERN_WRAP >= HOST_PRODUCT_LANES, "the wrapped columns are the padding");

static const char *const names[N_PATTERNS] = {"full_mantissa", "cancelling_pairs", "small_integers",
                                              "normal", "exponent_bands"};

/* Magnitudes from 0.5 to 2 keep every partial sum far from both denormals and overflow. */
static float full_mantissa(Rng *rng)
{
    return float_from_bits(((uint32_t)rng_next(rng) & 0x80ffffffU) | 0x3f000000U);
}

static float draw(PatternKind kind, Rng *rng)
{
    switch (kind) {
    case PATTERN_SMALL_INTEGERS: /* sums stay below 2^24 up to k = 65536 */
        return (float)(rng_next(rng) % 31) - 15;
    case PATTERN_NORMAL: {
        const double radius = sqrt(-2 * log(rng_unit(rng)));
        return (float)(radius * cos(2 * M_PI * rng_unit(rng)));
    }
    default:
        return full_mantissa(rng);
    }
}

static void draw_inputs(Pattern *pattern, Rng *rng)
{
    const Shape period = pattern->period;
    const size_t line = period.n + PATTERN_WRAP;
    float *rows = pattern->rows = xcalloc((size_t)period.m * period.k, sizeof(float));
    float *columns = pattern->columns = xcalloc(line * period.k, sizeof(float));
    for (size_t x = 0; x < period.k; x++) {
        const bool cancels = pattern->kind == PATTERN_CANCELLING_PAIRS && x % 2 == 1;
        for (size_t i = 0; i < period.m; i++) {
            float *a = &rows[i * period.k + x];
            *a = cancels ? -a[-1] : draw(pattern->kind, rng);
        }
        float *b = &columns[x * line];
        for (size_t j = 0; j < period.n; j++)
            b[j] = cancels ? (b - line)[j] : draw(pattern->kind, rng);
        memcpy(b + period.n, b, PATTERN_WRAP * sizeof *b);
    }
}

/* A partial sum is a multiple of 2^-48 and at most 4 k, times its row's scale and its column's, so
 * it stays normal up to k = 512. A factor that A and B share at each k cancels, and takes the
 * inputs over the rest of the range. */
static void scale_lines(Pattern *pattern, Rng *rng)
{
    enum {
        LEAST = -39,
        MOST = 58,
        MOST_SHARED = 68
    };
    const Shape period = pattern->period;
    int down[PATTERN_ROWS], across[PATTERN_COLUMNS];
    for (size_t i = 0; i < PATTERN_ROWS; i++)
        down[i] = rng_between(rng, LEAST, MOST);
    for (size_t j = 0; j < PATTERN_COLUMNS; j++)
        across[j] = rng_between(rng, LEAST, MOST);
    float *rows = pattern->rows, *b = pattern->columns;
    for (size_t x = 0; x < period.k; x++) {
        const int shared = rng_between(rng, -MOST_SHARED, MOST_SHARED);
        for (size_t i = 0; i < PATTERN_ROWS; i++)
            rows[i * period.k + x] = ldexpf(rows[i * period.k + x], down[i] + shared);
        for (size_t j = 0; j < PATTERN_COLUMNS + PATTERN_WRAP; j++, b++)
            *b = ldexpf(*b, across[j % PATTERN_COLUMNS] - shared);
    }
}

static Factors factors_of(const Pattern *pattern)
{
    return (Factors){pattern->period, pattern->rows, pattern->columns,
                     pattern->period.n + PATTERN_WRAP};
}

static void *multiply(const Pattern *pattern)
{
    uint32_t *product = xcalloc((size_t)pattern->period.m * pattern->period.n, sizeof *product);
    host_product_fp32(factors_of(pattern), product);
    return product;
}

Pattern *pattern_new(PatternKind kind, uint64_t seed, uint32_t round, uint32_t k)
{
    const Shape period = kind == PATTERN_NORMAL
                             ? (Shape){PATTERN_NORMAL_SIZE, PATTERN_NORMAL_SIZE, k}
                             : (Shape){PATTERN_ROWS, PATTERN_COLUMNS, k};
    Pattern pattern = {names[kind],          FORMAT_FP32,  period,
                       .multiply = multiply, .kind = kind, .seed = seed};
    Rng rng = rng_stream(seed, (uint64_t)round << 32 | kind);
    pattern.weights = (Rng){rng_next(&rng)};
    pattern.first_offset = (uint32_t)(rng_next(&rng) % PATTERN_OFFSETS);
    draw_inputs(&pattern, &rng);
    if (kind == PATTERN_EXPONENT_BANDS)
        scale_lines(&pattern, &rng);
    pattern.product = multiply(&pattern);
    return xmemdup(&pattern, 1, sizeof pattern);
}

void pattern_free(Pattern *pattern)
{
    if (!pattern)
        return;
    free(pattern->rows);
    free(pattern->columns);
    free(pattern->product);
    free(pattern->voted);
    free(pattern->bounds);
    free(pattern);
}

ExpectedProduct pattern_expected(const Pattern *pattern, Shape shape, uint32_t step)
{
    const Shape period = pattern->period;
    const uint32_t position = pattern->first_offset + step;
    /* The vote knows only the entries that the first product had. */
    const bool moves = !pattern->voted || (shape.m >= period.m && shape.n >= period.n);
    const Offsets offsets = {position % period.m, position % period.n};
    return (ExpectedProduct){pattern->format,
                             shape,
                             period.m,
                             period.n,
                             .period = pattern->voted ? pattern->voted : pattern->product,
                             .offsets = moves ? offsets : (Offsets){0}};
}

void pattern_weights(const Pattern *pattern, size_t count, uint64_t *out)
{
    Rng rng = pattern->weights;
    for (size_t i = 0; i < count; i++)
        out[i] = rng_next(&rng) | 1;
}

bool pattern_product_holds(const Pattern *pattern)
{
    AUTO_FREE void *again = pattern->multiply(pattern);
    const size_t entries = (size_t)pattern->period.m * pattern->period.n;
    return memcmp(again, pattern->product, entries * format_sum_bytes(pattern->format)) == 0;
}

void pattern_product_float64(const Pattern *pattern, double *out)
{
    host_product_fp64(factors_of(pattern), out);
}
