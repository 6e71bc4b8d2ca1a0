#include "worker/probes/gemm/operands.h"

#include "base/quantity.h"
#include "worker/stop.h"

#include <string.h>

#define N_LINES (PATTERN_ROWS + PATTERN_COLUMNS)
#define MAX_RANGE (1U << 20)
/* In every byte, it is far above any sum as a float, a double or an int32_t. It is not a NaN,
 * since CLBlast multiplies the old C by a beta of 0. */
#define POISON 0x7f

/* None is subnormal, even in FP8, since some engines flush those. */
static double draw_fraction(Rng *rng)
{
    const double magnitude = (1 + 31 * rng_unit(rng)) / 32;
    return rng_next(rng) & 1 ? magnitude : -magnitude;
}

Operands operands_make(Product product, uint64_t seed)
{
    const Format format = product.format;
    const Shape period = {PATTERN_ROWS, PATTERN_COLUMNS, product.shape.k};
    const uint32_t range = MIN(format_exact_range(format, period.k), MAX_RANGE);
    const MatrixInputs integers = {format, period, .range = range};
    const MatrixInputs fractions = {format, period, .range = format == FORMAT_INT8 ? range : 0};
    return (Operands){product, pattern_draw(integers, rng_stream(seed, 0), NULL),
                      pattern_draw(fractions, rng_stream(seed, 1), draw_fraction)};
}

void operands_clear(Operands *operands)
{
    pattern_free(operands->integers);
    pattern_free(operands->fractions);
}

uint64_t operands_host_bytes(Product product)
{
    const Shape shape = product.shape;
    const uint64_t row_bytes = shape.n * sizeof(double);
    return 3 * (uint64_t)N_LINES * shape.k * (sizeof(float) + format_bytes(product.format)) +
           MAX(MIN(STAGING_BYTES, row_bytes * MAX(shape.m, shape.k)), row_bytes);
}

/* Writes one period, and has the device double it until the operand is full. */
static bool fill(Implementation *to, Operand operand, const void *period, size_t period_bytes)
{
    DeviceBuffer buffer = to->buffers[operand];
    const size_t total = implementation_bytes(to, operand);
    bool ok = session_write(&to->session, buffer, period, MIN(period_bytes, total));
    for (size_t done = period_bytes; ok && done < total; done *= 2)
        ok = session_copy(&to->session,
                          (Copy){buffer, buffer, 0, done, .bytes = MIN(done, total - done)});
    return ok;
}

/* `operand` is A, or a transposed B. */
static bool fill_with_lines(Implementation *to, Operand operand, const uint8_t *lines, size_t count,
                            uint32_t shift)
{
    const Product product = to->product;
    const size_t width = format_bytes(product.format), stride = to->k_stride * width;
    const size_t line_bytes = matrix_line_bytes(product.format, product.shape.k);
    AUTO_FREE uint8_t *period = xcalloc(count, stride);
    for (size_t i = 0; i < count; i++)
        memcpy(period + i * stride, lines + (i + shift) % count * line_bytes,
               product.shape.k * width);
    return fill(to, operand, period, count * stride);
}

static void make_line_of_b(const Pattern *inputs, size_t n, size_t x, uint8_t *out)
{
    const size_t width = format_bytes(inputs->format);
    const size_t line_bytes = matrix_line_bytes(inputs->format, inputs->period.k);
    for (size_t j = 0; j < MIN(n, PATTERN_COLUMNS); j++)
        memcpy(out + j * width, (const uint8_t *)inputs->columns + j * line_bytes + x * width,
               width);
    for (size_t done = PATTERN_COLUMNS; done < n; done *= 2)
        memcpy(out + done * width, out, MIN(done, n - done) * width);
}

bool operands_load_b(const Pattern *inputs, Implementation *to)
{
    if (to->b_is_transposed)
        return fill_with_lines(to, OPERAND_B, inputs->columns, PATTERN_COLUMNS, 0);

    const Shape shape = to->product.shape;
    const size_t line_bytes = shape.n * format_bytes(inputs->format);
    const size_t batch = MIN(MAX(STAGING_BYTES / line_bytes, 1), shape.k);
    AUTO_FREE uint8_t *staging = xcalloc(batch, line_bytes);
    for (size_t first = 0; first < shape.k; first += batch) {
        const size_t count = MIN(batch, shape.k - first);
        stop_if_asked();
        for (size_t i = 0; i < count; i++)
            make_line_of_b(inputs, shape.n, first + i, staging + i * line_bytes);
        if (!session_copy(&to->session, (Copy){.from_host = staging,
                                               .to = to->buffers[OPERAND_B],
                                               .to_offset = first * line_bytes,
                                               .bytes = count * line_bytes}))
            return false;
    }
    return true;
}

bool operands_load_launch(const Pattern *inputs, Implementation *to, uint32_t launch)
{
    const size_t bytes = MIN(implementation_bytes(to, OPERAND_C), 256 * KIB);
    AUTO_FREE uint8_t *poison = xcalloc(bytes, 1);
    memset(poison, POISON, bytes);
    return fill_with_lines(to, OPERAND_A, inputs->rows, PATTERN_ROWS, launch) &&
           fill(to, OPERAND_C, poison, bytes);
}
