#include "suites.h"

#include "base/util.h"
#include "worker/gemm/pattern.h"

#include <math.h>
#include <string.h>

static const Shape shape = {130, 140, 51};

/* The dense product, written as plainly as it can be. */
static uint32_t *dense_product(const Pattern *p, Offsets offsets)
{
    uint32_t *c = xcalloc((size_t)shape.m * shape.n, sizeof *c);
    for (size_t i = 0; i < shape.m; i++)
        for (size_t j = 0; j < shape.n; j++) {
            float sum = 0;
            for (size_t x = 0; x < shape.k; x++)
                sum = fmaf(((const float *)p->rows)[(i + offsets.row) % p->period.m * shape.k + x],
                           ((const float *)p->columns)[x * (p->period.n + PATTERN_WRAP) +
                                                       (j + offsets.column) % p->period.n],
                           sum);
            if (sum != 0 && !isnormal(sum))
                ck_abort_msg("%g is not a normal number", sum);
            c[i * shape.n + j] = float_to_bits(sum);
        }
    return c;
}

static Finding scan(const ExpectedProduct *expected, const uint32_t *c)
{
    AUTO_FREE ProductScan *state = product_scan_new(expected);
    Finding finding = {0};
    product_scan_rows(state, c, 100, &finding);
    product_scan_rows(state, c + 100 * (size_t)shape.n, shape.m - 100, &finding);
    return finding;
}

START_TEST(digests_are_those_of_the_dense_product)
{
    Pattern *pattern = pattern_new((PatternKind)_i, 42, 0, shape.k);
    const ExpectedProduct expected = pattern_expected(pattern, shape, 5);
    const Offsets offsets = expected.offsets;
    AUTO_FREE uint32_t *c = dense_product(pattern, offsets);
    ck_assert_uint_eq(scan(&expected, c).mismatches, 0);

    uint64_t weights[140], digests[PATTERN_NORMAL_SIZE];
    pattern_weights(pattern, shape.n, weights);
    product_digests(&expected, weights, digests);
    for (size_t i = 0; i < shape.m; i++) {
        uint64_t sum = 0;
        for (size_t j = 0; j < shape.n; j++)
            sum += c[i * shape.n + j] * weights[j];
        ck_assert_uint_eq(sum, digests[(i + offsets.row) % pattern->period.m]);
        ck_assert(weights[i] & 1);
    }
    pattern_free(pattern);
}

/* Widens the span to take in a number that is not 0. */
static void widen(int span[2], double number)
{
    if (number == 0)
        return;
    span[0] = MIN(span[0], ilogb(number));
    span[1] = MAX(span[1], ilogb(number));
}

START_TEST(the_fp32_bands_span_most_exponents_and_stay_normal)
{
    Pattern *pattern = pattern_new(PATTERN_EXPONENT_BANDS, (uint64_t)_i, 0, 512);
    int inputs[2] = {0}, outputs[2] = {0};
    for (size_t i = 0; i < (size_t)PATTERN_ROWS * 512; i++)
        widen(inputs, ((const float *)pattern->rows)[i]);
    for (size_t i = 0; i < (size_t)PATTERN_OFFSETS; i++)
        widen(outputs, ((const float *)pattern->product)[i]);
    ck_assert(inputs[0] >= -126 && inputs[0] < -90 && inputs[1] > 110 && inputs[1] <= 127);
    ck_assert(outputs[0] >= -126 && outputs[0] < -55 && outputs[1] > 100 && outputs[1] <= 127);
    pattern_free(pattern);
}

START_TEST(each_format_s_bands_are_normal_numbers_and_sum_exactly_in_fp32)
{
    const Format format = (Format)_i;
    const Shape period = {128, 16, 256};
    const MatrixInputs inputs = {format, period, format_exact_range(format, period.k),
                                 format != FORMAT_INT8};
    Pattern *pattern = pattern_new_matrix("bands", inputs, 1);
    const size_t bytes = format_bytes(format);
    int span[2] = {0};
    for (size_t i = 0; inputs.has_bands && i < period.m; i++) {
        double sum = 0;
        for (size_t x = 0; x < period.k; x++) {
            uint64_t a = 0, b = 0;
            memcpy(&a, (const uint8_t *)pattern->rows + (i * period.k + x) * bytes, bytes);
            memcpy(&b, (const uint8_t *)pattern->columns + x * bytes, bytes);
            widen(span, format_decode(format, a));
            sum += format_decode(format, a) * format_decode(format, b);
            sum = format == FORMAT_FP64 ? sum : (float)sum;
        }
        ck_assert(sum == 0 || isnormal(sum));
        ck_assert(sum == format_decode_sum(
                             format, format_load_sum(format, pattern->product, i * period.n)));
    }
    ck_assert(!inputs.has_bands || (span[0] >= format_least_exponent(format) && span[0] <= -6 &&
                                    span[1] <= format_most_exponent(format) && span[1] >= 7));
    pattern_free(pattern);
}

START_TEST(the_float64_product_is_the_plain_sum)
{
    Pattern *p = pattern_new((PatternKind)_i, 42, 0, shape.k);
    AUTO_FREE double *product = xcalloc((size_t)p->period.m * p->period.n, sizeof *product);
    pattern_product_float64(p, product);
    size_t wrong = 0;
    for (size_t i = 0; i < p->period.m; i++)
        for (size_t j = 0; j < p->period.n; j++) {
            double sum = 0;
            for (size_t x = 0; x < shape.k; x++)
                sum += (double)((const float *)p->rows)[i * shape.k + x] *
                       ((const float *)p->columns)[x * (p->period.n + PATTERN_WRAP) + j];
            wrong += product[i * p->period.n + j] != sum;
        }
    ck_assert_uint_eq(wrong, 0);
    pattern_free(p);
}

START_TEST(offsets_do_not_repeat_before_the_reseed)
{
    Pattern *pattern = pattern_new(PATTERN_FULL_MANTISSA, 1, 0, 2);
    Pattern *next = pattern_new(PATTERN_FULL_MANTISSA, 1, 1, 2);
    bool seen[PATTERN_ROWS][PATTERN_COLUMNS] = {{false}};
    for (uint32_t step = 0; step < PATTERN_OFFSETS; step++) {
        const Offsets offsets = pattern_expected(pattern, shape, step).offsets;
        ck_assert(!seen[offsets.row][offsets.column]);
        seen[offsets.row][offsets.column] = true;
    }
    ck_assert_uint_ne(((uint32_t *)pattern->product)[0], ((uint32_t *)next->product)[0]);
    pattern_free(pattern);
    pattern_free(next);
}

START_TEST(cancelling_pairs_leave_only_rounding_residue)
{
    Pattern *pattern = pattern_new(PATTERN_CANCELLING_PAIRS, 1, 0, 512);
    size_t nonzero = 0;
    for (size_t i = 0; i < PATTERN_OFFSETS; i++) {
        const float value = float_from_bits(((uint32_t *)pattern->product)[i]);
        ck_assert(fabsf(value) < 1e-4F);
        nonzero += value != 0;
    }
    ck_assert_uint_gt(nonzero, PATTERN_OFFSETS * 9 / 10);
    pattern_free(pattern);
}

START_TEST(a_fault_in_one_place_is_not_uniform_and_one_everywhere_is)
{
    Pattern *pattern = pattern_new(PATTERN_FULL_MANTISSA, 1, 0, shape.k);
    ExpectedProduct expected = pattern_expected(pattern, shape, 0);
    expected.offsets = (Offsets){60, 66};
    AUTO_FREE uint32_t *c = dense_product(pattern, expected.offsets);
    c[2 * shape.n + 3] ^= 1;
    AUTO_FINDING Finding local = scan(&expected, c);
    const json_t *first = json_array_get(local.first, 0);
    ck_assert(local.mismatches == 1 && !finding_is_everywhere(&local));
    ck_assert(json_get_u32(first, "row") == 2 && json_get_u32(first, "column") == 3);

    c[2 * shape.n + 3] ^= 1;
    for (size_t at = 0; at < (size_t)shape.m * shape.n; at++)
        c[at] |= 1;
    AUTO_FINDING Finding everywhere = scan(&expected, c);
    ck_assert(everywhere.mismatches > 1000 && finding_is_everywhere(&everywhere));
    ck_assert_uint_ne(local.signature, everywhere.signature);
    pattern_free(pattern);
}

START_TEST(a_product_smaller_than_the_period_keeps_to_the_entries_that_were_voted_on)
{
    const MatrixInputs inputs = {FORMAT_BF16, .period = {PATTERN_ROWS, PATTERN_COLUMNS, 8}};
    Pattern *pattern = pattern_new_matrix("voted", inputs, 1);
    const Offsets small = pattern_expected(pattern, (Shape){64, 64, 8}, 5).offsets;
    const Offsets large = pattern_expected(pattern, (Shape){64, 67, 8}, 5).offsets;
    ck_assert(small.row == 0 && small.column == 0 && large.row == 5 && large.column == 5);
    pattern_free(pattern);
}

START_TEST(a_damaged_reference_is_noticed)
{
    Pattern *pattern = pattern_new(PATTERN_FULL_MANTISSA, 1, 0, 8);
    ck_assert(pattern_product_holds(pattern));
    ((uint32_t *)pattern->product)[PATTERN_OFFSETS - 1] ^= 1;
    ck_assert(!pattern_product_holds(pattern));
    pattern_free(pattern);
}

TCase *pattern_tests(void)
{
    TCase *tests = tcase_create("pattern");
    tcase_add_loop_test(tests, digests_are_those_of_the_dense_product, 0, N_PATTERNS);
    tcase_add_loop_test(tests, the_fp32_bands_span_most_exponents_and_stay_normal, 0, 8);
    tcase_add_loop_test(tests, each_format_s_bands_are_normal_numbers_and_sum_exactly_in_fp32, 0,
                        N_FORMATS);
    tcase_add_loop_test(tests, the_float64_product_is_the_plain_sum, 0, N_PATTERNS);
    tcase_add_test(tests, offsets_do_not_repeat_before_the_reseed);
    tcase_add_test(tests, cancelling_pairs_leave_only_rounding_residue);
    tcase_add_test(tests, a_fault_in_one_place_is_not_uniform_and_one_everywhere_is);
    tcase_add_test(tests,
                   a_product_smaller_than_the_period_keeps_to_the_entries_that_were_voted_on);
    tcase_add_test(tests, a_damaged_reference_is_noticed);
    return tests;
}
