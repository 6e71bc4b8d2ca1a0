/* The tests of arithmetic that is defined to the bit. Inputs and results are normal numbers, since
 * a device may flush subnormal ones, and NaNs differ. */
#include "worker/harness/sources.h"
#include "worker/instructions/test.h"

#include <float.h>
#include <math.h>

static const FloatFormat fp32 = {23, 127}, fp64 = {52, 1023};

/* Two factors, whose product may be anywhere in the range, and an addend near that product. */
static void draw_fma(Rng *rng, FloatFormat format, uint64_t ret[3])
{
    const int first = rng_between(rng, 1 - format.bias, format.bias);
    const int product = rng_between(rng, 1 - format.bias, format.bias);
    const int gap = format.mantissa_bits + 7;
    ret[0] = draw_float(rng, format, first);
    ret[1] = draw_float(rng, format, product - first);
    ret[2] = draw_float(rng, format, product + rng_between(rng, -gap, gap));
}

/* One time in four, the addend all but cancels the product. */
static uint64_t perhaps_cancel(Rng *rng, uint64_t addend, uint64_t negated_product)
{
    return rng_next(rng) % 4 ? addend : negated_product ^ (1 + rng_next(rng) % 255);
}

static bool is_plain_float(float number)
{
    return isnormal(number) && fabsf(number) > 2 * FLT_MIN;
}

static void draw_bands_fp32(Rng *rng, uint32_t operands[OPERANDS])
{
    float a, b, c, d;
    do {
        uint64_t bits[3];
        draw_fma(rng, fp32, bits);
        a = as_float((uint32_t)bits[0]);
        b = as_float((uint32_t)bits[1]);
        d = a * b;
        c = as_float((uint32_t)perhaps_cancel(rng, bits[2], as_bits(-d)));
    } while (!is_plain_float(c) || !is_plain_float(d) || !is_plain_float(fmaf(a, b, c)) ||
             !is_plain_float(c + d) || !is_plain_float(c - d));
    memcpy(operands, (const float[]){a, b, c, d}, 4 * sizeof(float));
}

static void predict_bands_fp32(const uint32_t in[OPERANDS], Trace *trace)
{
    const float a = as_float(in[0]), b = as_float(in[1]), c = as_float(in[2]), d = as_float(in[3]);
    NOTE(trace, "fp32 fma", as_bits(fmaf(a, b, c)), in[0], in[1], in[2]);
    NOTE(trace, "fp32 multiply", as_bits(a * b), in[0], in[1]);
    NOTE(trace, "fp32 add", as_bits(c + d), in[2], in[3]);
    NOTE(trace, "fp32 subtract", as_bits(c - d), in[2], in[3]);
}

static double as_double(uint64_t bits)
{
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static uint64_t as_wide_bits(double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

static uint64_t wide_operand(const uint32_t *words)
{
    return (uint64_t)words[1] << 32 | words[0];
}

static void put_wide_operand(uint32_t *words, uint64_t bits)
{
    words[0] = (uint32_t)bits;
    words[1] = (uint32_t)(bits >> 32);
}

static bool is_plain_double(double number)
{
    return isnormal(number) && fabs(number) > 2 * DBL_MIN;
}

static void draw_bands_fp64(Rng *rng, uint32_t operands[OPERANDS])
{
    uint64_t bits[4];
    double c, d;
    do {
        draw_fma(rng, fp64, bits);
        d = as_double(bits[0]) * as_double(bits[1]);
        bits[2] = perhaps_cancel(rng, bits[2], as_wide_bits(-d));
        bits[3] = as_wide_bits(d);
        c = as_double(bits[2]);
    } while (!is_plain_double(c) || !is_plain_double(d) || !is_plain_double(c + d) ||
             !is_plain_double(c - d) ||
             !is_plain_double(fma(as_double(bits[0]), as_double(bits[1]), c)));
    for (size_t i = 0; i < ARRAY_SIZE(bits); i++)
        put_wide_operand(&operands[2 * i], bits[i]);
}

static void predict_bands_fp64(const uint32_t in[OPERANDS], Trace *trace)
{
    const uint64_t a = wide_operand(in), b = wide_operand(in + 2);
    const uint64_t c = wide_operand(in + 4), d = wide_operand(in + 6);
    NOTE_WIDE(trace, "fp64 fma", as_wide_bits(fma(as_double(a), as_double(b), as_double(c))), a, b,
              c);
    NOTE_WIDE(trace, "fp64 multiply", as_wide_bits(as_double(a) * as_double(b)), a, b);
    NOTE_WIDE(trace, "fp64 add", as_wide_bits(as_double(c) + as_double(d)), c, d);
    NOTE_WIDE(trace, "fp64 subtract", as_wide_bits(as_double(c) - as_double(d)), c, d);
    const uint64_t in_range = (a & UINT64_C(0x83ffffffffffffff)) | UINT64_C(0x3c) << 56;
    const float narrow = (float)as_double(in_range);
    NOTE(trace, "fp64 to fp32", as_bits(narrow), in_range);
    NOTE_WIDE(trace, "fp32 to fp64", as_wide_bits(narrow), as_bits(narrow));
}

/* The divisors are of every length. */
static void draw_integer(Rng *rng, uint32_t operands[OPERANDS])
{
    put_wide_operand(&operands[0], draw_bits(rng, 64));
    put_wide_operand(&operands[2], draw_bits(rng, 64));
    const uint64_t wide = draw_bits(rng, rng_between(rng, 1, 64));
    const uint64_t narrow = draw_bits(rng, rng_between(rng, 1, 32));
    put_wide_operand(&operands[4], wide ? wide : 1);
    operands[6] = narrow ? (uint32_t)narrow : 1;
}

static void predict_integer32(uint32_t a, uint32_t b, uint32_t c, Trace *trace)
{
    NOTE(trace, "add", a + b, a, b);
    NOTE(trace, "multiply", a * b, a, b);
    NOTE(trace, "mul_hi", (uint32_t)((uint64_t)a * b >> 32), a, b);
    NOTE(trace, "divide", a / c, a, c);
    NOTE(trace, "modulo", a % c, a, c);
    NOTE(trace, "shift left", a << b % 32, a, b);
    NOTE(trace, "shift right", a >> b % 32, a, b);
    NOTE(trace, "rotate", rotate_left(a, b), a, b);
    NOTE(trace, "popcount", (uint32_t)__builtin_popcount(a), a);
    NOTE(trace, "clz", (uint32_t)__builtin_clz(c), c);
    NOTE(trace, "min", MIN(a, b), a, b);
    NOTE(trace, "max", MAX(a, c), a, c);
    NOTE(trace, "select", c & 1 ? a : b, a, b, c);
}

static void predict_integer64(uint64_t a, uint64_t b, uint64_t c, Trace *trace)
{
    NOTE_WIDE(trace, "64-bit add", a + b, a, b);
    NOTE_WIDE(trace, "64-bit multiply", a * b, a, b);
    NOTE_WIDE(trace, "64-bit mul_hi", (__uint128_t)a * b >> 64, a, b);
    NOTE_WIDE(trace, "64-bit divide", a / c, a, c);
    NOTE_WIDE(trace, "64-bit modulo", a % c, a, c);
    NOTE_WIDE(trace, "64-bit shift left", a << b % 64, a, b);
    NOTE_WIDE(trace, "64-bit shift right", a >> b % 64, a, b);
    NOTE_WIDE(trace, "64-bit rotate", a << b % 64 | a >> -b % 64, a, b);
    NOTE_WIDE(trace, "64-bit popcount", __builtin_popcountll(a), a);
    NOTE_WIDE(trace, "64-bit clz", __builtin_clzll(c), c);
    NOTE_WIDE(trace, "64-bit min", MIN(a, b), a, b);
    NOTE_WIDE(trace, "64-bit max", MAX(a, c), a, c);
    NOTE_WIDE(trace, "64-bit select", c & 1 ? a : b, a, b, c);
}

static void predict_integer(const uint32_t in[OPERANDS], Trace *trace)
{
    predict_integer32(in[0], in[2], in[6], trace);
    predict_integer64(wide_operand(in), wide_operand(in + 2), wide_operand(in + 4), trace);
}

static void draw_divide(Rng *rng, uint32_t operands[OPERANDS])
{
    do
        for (size_t i = 0; i < 2; i++)
            operands[i] = (uint32_t)draw_float(rng, fp32, rng_between(rng, -126, 127));
    while (!is_plain_float(as_float(operands[0]) / as_float(operands[1])));
}

static void predict_divide(const uint32_t in[OPERANDS], Trace *trace)
{
    const float a = as_float(in[0]);
    NOTE(trace, "fp32 divide", as_bits(a / as_float(in[1])), in[0], in[1]);
    NOTE(trace, "fp32 square root", as_bits(sqrtf(fabsf(a))), as_bits(fabsf(a)));
}

typedef enum Rounding {
    TO_NEAREST_EVEN,
    TOWARDS_ZERO,
    UPWARDS,
    DOWNWARDS,
    N_ROUNDINGS,
} Rounding;

/* Drops that many low bits of a magnitude, at most 63. */
static uint64_t round_off(uint64_t magnitude, int bits, bool is_negative, Rounding rounding)
{
    const uint64_t kept = magnitude >> bits, rest = magnitude & low_bits(bits);
    const uint64_t half = (low_bits(bits) >> 1) + 1;
    if (rounding == TO_NEAREST_EVEN)
        return kept + (rest > half || (rest == half && kept % 2));
    return kept + (rest && rounding == (is_negative ? DOWNWARDS : UPWARDS));
}

static uint32_t to_half(uint32_t bits, Rounding rounding)
{
    const uint32_t rebiased = (bits & INT32_MAX) - ((127U - 15) << 23);
    return bits >> 31 << 15 | (uint32_t)round_off(rebiased, 23 - 10, bits >> 31, rounding);
}

/* Of a float from 2^-8 to 2^39. It saturates at -1 - `most` and at `most`. */
static uint32_t to_integer(uint32_t bits, Rounding rounding, int64_t most)
{
    const uint64_t mantissa = (bits & 0x7fffff) | 0x800000;
    const int fraction_bits = 127 + 23 + 16 - (int)(bits >> 23 & 0xff);
    const int64_t magnitude =
        (int64_t)round_off(mantissa << 16, fraction_bits, bits >> 31, rounding);
    return (uint32_t)(bits >> 31 ? MAX(-magnitude, -1 - most) : MIN(magnitude, most));
}

static uint32_t to_float(uint32_t bits, Rounding rounding)
{
    const uint32_t magnitude = bits >> 31 ? -bits : bits;
    const int dropped = MAX(8 - __builtin_clz(magnitude | 1), 0);
    const uint64_t rounded = round_off(magnitude, dropped, bits >> 31, rounding) << dropped;
    return bits >> 31 << 31 | as_bits((float)rounded);
}

static void draw_conversions(Rng *rng, uint32_t operands[OPERANDS])
{
    operands[0] = (uint32_t)draw_float(rng, fp32, rng_between(rng, -14, 14));
    operands[1] = (uint32_t)draw_float(rng, fp32, rng_between(rng, -3, 33));
    operands[2] = (uint32_t)draw_bits(rng, 32);
    operands[2] -= operands[2] == INT32_MAX; /* which libclc 15 rounds upwards in every mode */
    operands[3] = (uint32_t)draw_float(rng, (FloatFormat){10, 15}, rng_between(rng, -14, 15));
}

static void predict_conversions(const uint32_t in[OPERANDS], Trace *trace)
{
    const uint32_t widened = in[3] >> 15 << 31 | (((in[3] & 0x7fff) << 13) + ((127U - 15) << 23));
    NOTE(trace, "fp16 to fp32", widened, in[3]);
    NOTE(trace, "fp32 to int8", to_integer(in[1], TO_NEAREST_EVEN, INT8_MAX), in[1]);
    for (Rounding mode = 0; mode < N_ROUNDINGS; mode++) {
        NOTE(trace, "fp32 to fp16, in a rounding mode", to_half(in[0], mode), in[0], mode);
        NOTE(trace, "fp32 to int32, in a rounding mode", to_integer(in[1], mode, INT32_MAX), in[1],
             mode);
        NOTE(trace, "int32 to fp32, in a rounding mode", to_float(in[2], mode), in[2], mode);
    }
}

static float from_one_to_two(uint32_t bits)
{
    return as_float(0x3f800000 | bits >> 9);
}

static Operation mixed_step(const Inputs *inputs, uint32_t kind, uint32_t x, uint32_t y)
{
    const float a = from_one_to_two(x), b = from_one_to_two(y), c = from_one_to_two(~y);
    const float whole = (float)(y >> 9);
    switch (kind) {
    case 0:
        return (Operation){"mul_hi", (uint32_t)((uint64_t)x * y >> 32), {x, y}, 2};
    case 1:
        return (Operation){"modulo", x % (y >> 12 | 1), {x, y >> 12 | 1}, 2};
    case 2:
        return (Operation){
            "fp32 fma", as_bits(fmaf(a, b, c)), {as_bits(a), as_bits(b), as_bits(c)}, 3};
    case 3:
        return (Operation){"load", inputs->words[x % inputs->n_words], {x % inputs->n_words}, 1};
    case 4:
        return (Operation){
            "rotate by a popcount", rotate_left(x, (uint32_t)__builtin_popcount(y)), {x, y}, 2};
    default:
        return (Operation){
            "fp32 multiply and truncate", (uint32_t)(a * whole), {as_bits(a), as_bits(whole)}, 2};
    }
}

static void predict_mixed(const Inputs *inputs, uint32_t lane, Trace *trace)
{
    uint32_t x = inputs->words[lane];
    for (uint32_t round = 0; round < inputs->rounds; round++)
        for (uint32_t step = 0; step < OPERANDS; step++) {
            const uint32_t y = operand(inputs, round, step, lane);
            const Operation done = mixed_step(inputs, operand(inputs, round, step, 0) % 6, x, y);
            trace_add(trace, done);
            x += done.result ^ y;
        }
}

const InstructionTest test_bands_fp32 = {
    "bands_fp32", kernel_source_bands_fp32,         TEST_NEEDS_ROUNDING,
    64,           .draw_operands = draw_bands_fp32, .predict_round = predict_bands_fp32};
const InstructionTest test_bands_fp64 = {
    "bands_fp64", kernel_source_bands_fp64,         TEST_NEEDS_ROUNDING | TEST_NEEDS_FP64,
    64,           .draw_operands = draw_bands_fp64, .predict_round = predict_bands_fp64};
const InstructionTest test_integer = {
    "integer", kernel_source_integer,         0,
    32,        .draw_operands = draw_integer, .predict_round = predict_integer};
const InstructionTest test_divide = {"divide",
                                     kernel_source_divide,
                                     TEST_NEEDS_ROUNDING,
                                     64,
                                     "-cl-fp32-correctly-rounded-divide-sqrt",
                                     draw_divide,
                                     .predict_round = predict_divide};
const InstructionTest test_conversions = {"conversions",
                                          kernel_source_conversions,
                                          0,
                                          32,
                                          .draw_operands = draw_conversions,
                                          .predict_round = predict_conversions};
const InstructionTest test_mixed = {"mixed", kernel_source_mixed, TEST_NEEDS_ROUNDING, 32,
                                    .predict_lane = predict_mixed};
