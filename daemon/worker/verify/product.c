#include "worker/verify/product.h"

#include "worker/stop.h"

#include <math.h>
#include <string.h>

struct ProductScan {
    const ExpectedProduct *product;
    uint32_t row; /* the next one */
    Copies copies;
    /* How each output in C's first period differs from what it should be: 0 where it is right. */
    uint64_t first_errors[];
};

/* The inverse of share_of() in gemm_cpu.cl. */
static uint64_t owner_of(uint64_t tile, uint64_t tiles, uint64_t groups)
{
    return ((tile + 1) * groups - 1) / tiles;
}

static size_t group_of(const GemmLayout *layout, uint32_t row, uint32_t column)
{
    return owner_of(row / layout->tile_rows, layout->tiles_down, layout->groups_down) *
               layout->groups_across +
           owner_of(column / layout->tile_columns, layout->tiles_across, layout->groups_across);
}

size_t product_entry(const ExpectedProduct *product, uint32_t i, uint32_t j)
{
    return (size_t)((i + product->offsets.row) % product->period_rows) * product->period_columns +
           (j + product->offsets.column) % product->period_columns;
}

/* Words that repeat one word of the period share a factor, so their weights are summed first. */
void product_digests(const ExpectedProduct *product, const uint64_t *weights, uint64_t *out)
{
    const size_t words = format_sum_bytes(product->format) / sizeof(uint32_t);
    const size_t line = product->period_columns * words;
    AUTO_FREE uint64_t *folded = xcalloc(line, sizeof *folded);
    for (size_t word = 0; word < product->shape.n * words; word++)
        folded[(word + product->offsets.column * words) % line] += weights[word];

    const uint8_t *next = product->period;
    for (size_t i = 0; i < product->period_rows; i++) {
        out[i] = 0;
        for (size_t word = 0; word < line; word++, next += sizeof(uint32_t)) {
            uint32_t bits;
            memcpy(&bits, next, sizeof bits);
            out[i] += bits * folded[word];
        }
    }
}

ProductScan *product_scan_new(const ExpectedProduct *product)
{
    const size_t entries = (size_t)product->period_rows * product->period_columns;
    ProductScan *scan = xcalloc(1, sizeof *scan + entries * sizeof *scan->first_errors);
    scan->product = product;
    return scan;
}

static bool is_allowed(const ExpectedProduct *product, size_t entry, uint64_t expected,
                       uint64_t actual)
{
    const double difference = fabs(format_decode_sum(product->format, actual) -
                                   format_decode_sum(product->format, expected));
    return product->bounds ? difference <= product->bounds[entry]
                           : product->allows_minus_zero && difference == 0 && expected == 0;
}

static void scan_output(ProductScan *scan, const void *row, uint32_t j, Finding *finding)
{
    const ExpectedProduct *product = scan->product;
    const Format format = product->format;
    const uint32_t i = scan->row;
    const size_t entry = product_entry(product, i, j);
    const uint64_t expected = format_load_sum(format, product->period, entry);
    const uint64_t actual = format_load_sum(format, row, j);
    const bool is_right = actual == expected || is_allowed(product, entry, expected, actual);
    const uint64_t error = is_right ? 0 : actual ^ expected;
    const bool is_first = i < product->period_rows && j < product->period_columns;
    if (is_first)
        scan->first_errors[entry] = error;
    if (error != scan->first_errors[entry])
        scan->copies = COPIES_DIFFER;
    else if (!is_right && !is_first && scan->copies == COPIES_NONE)
        scan->copies = COPIES_AGREE;
    if (is_right)
        return;
    json_t *sample = finding_add(finding, (uint64_t)i << 32 | j, actual);
    if (sample) {
        json_put_u64(sample, "row", i);
        json_put_u64(sample, "column", j);
        sample_put_bits(sample, format_sum_bytes(format), expected, actual);
    }
    if (product->units)
        units_blame(product->units, group_of(&product->layout, i, j), 1);
}

/* The rest of a row need only repeat its first period, if that is right. */
static void scan_row(ProductScan *scan, const uint8_t *row, Finding *finding)
{
    const ExpectedProduct *product = scan->product;
    const size_t width = format_sum_bytes(product->format);
    const uint32_t n = product->shape.n, head = MIN(n, product->period_columns);
    const uint64_t before = finding->mismatches;
    const uint8_t *expected =
        (const uint8_t *)product->period + product_entry(product, scan->row, 0) * width;
    const bool is_plainly_right =
        !before && !product->offsets.column && memcmp(row, expected, head * width) == 0;
    for (uint32_t j = 0; j < head && !is_plainly_right; j++)
        scan_output(scan, row, j, finding);
    if (finding->mismatches > before || memcmp(row + head * width, row, (n - head) * width) != 0)
        for (uint32_t j = head; j < n; j++)
            scan_output(scan, row, j, finding);
}

void product_scan_rows(ProductScan *scan, const void *rows, uint32_t count, Finding *finding)
{
    const ExpectedProduct *product = scan->product;
    const size_t row_bytes = product->shape.n * format_sum_bytes(product->format);
    for (size_t i = 0; i < count; i++, scan->row++)
        scan_row(scan, (const uint8_t *)rows + i * row_bytes, finding);

    finding->spread = (Spread){
        .copies = scan->copies,
        .compared = (uint64_t)scan->row * product->shape.n,
        .wrong = finding->mismatches,
        .groups = product->units
                      ? group_of(&product->layout, scan->row - 1, product->shape.n - 1) + 1
                      : 0,
    };
    finding->units = product->units;
}

bool product_scan_read(ProductScan *scan, Session *session, DeviceBuffer c, bool is_examining,
                       Finding *finding)
{
    const Shape shape = scan->product->shape;
    const size_t row_bytes = shape.n * format_sum_bytes(scan->product->format);
    const uint32_t piece = (uint32_t)MIN(MAX(STAGING_BYTES / row_bytes, 1), shape.m);
    AUTO_FREE void *rows = xcalloc(piece, row_bytes);
    while (scan->row < shape.m && (is_examining || !finding->mismatches)) {
        const uint32_t count = MIN(piece, shape.m - scan->row);
        if (!is_examining && scan->row > 0)
            stop_if_asked();
        if (!session_read_at(session, c, scan->row * row_bytes, rows, count * row_bytes)) {
            finding->spread = (Spread){0};
            return false;
        }
        product_scan_rows(scan, rows, count, finding);
    }
    return true;
}
