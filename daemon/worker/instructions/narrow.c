/* The tests of the narrow floats that training stores its tensors in. All are normal numbers. */
#include "worker/harness/sources.h"
#include "worker/instructions/test.h"
#include "worker/verify/format.h"

#include <math.h>

#define FP8_LARGEST 448

static const FloatFormat fp32 = {23, 127}, fp16 = {10, 15}, fp8 = {3, 7};

static void draw_bf16(Rng *rng, uint32_t operands[OPERANDS])
{
    for (size_t i = 0; i < 2; i++)
        operands[i] = (uint32_t)draw_float(rng, fp32, rng_between(rng, -126, 126));
}

static void predict_bf16(const uint32_t in[OPERANDS], Trace *trace)
{
    const uint64_t pair = format_encode(FORMAT_BF16, as_float(in[0])) |
                          format_encode(FORMAT_BF16, as_float(in[1])) << 16;
    NOTE(trace, "fp32 pair to bf16", (uint32_t)pair, in[0], in[1]);
}

/* Some are beyond the largest number, to which they saturate. */
static void draw_fp8(Rng *rng, uint32_t operands[OPERANDS])
{
    for (size_t i = 0; i < 2; i++)
        operands[i] = (uint32_t)draw_float(rng, fp32, rng_between(rng, -6, 9));
    operands[2] = (uint32_t)draw_float(rng, fp8, rng_between(rng, -6, 7));
}

static uint32_t to_fp8(uint32_t bits)
{
    return (uint32_t)format_encode(FORMAT_FP8_OCP,
                                   fmaxf(fminf(as_float(bits), FP8_LARGEST), -FP8_LARGEST));
}

static void predict_fp8(const uint32_t in[OPERANDS], Trace *trace)
{
    NOTE(trace, "fp32 pair to fp8", to_fp8(in[0]) | to_fp8(in[1]) << 8, in[0], in[1]);
    NOTE(trace, "fp8 to fp32", as_bits((float)format_decode(FORMAT_FP8_OCP, in[2])), in[2]);
}

/* Exact in float64, for the exponents that are drawn. */
static double half_fma(const uint32_t in[OPERANDS], uint32_t shift)
{
    double values[3];
    for (size_t i = 0; i < ARRAY_SIZE(values); i++)
        values[i] = format_decode(FORMAT_FP16, in[i] >> shift & 0xffff);
    return values[0] * values[1] + values[2];
}

static void draw_packed_half(Rng *rng, uint32_t operands[OPERANDS])
{
    do
        for (size_t i = 0; i < 3; i++) {
            const int widest = i < 2 ? 6 : 12;
            operands[i] = (uint32_t)draw_float(rng, fp16, rng_between(rng, -widest, widest));
            operands[i] |= (uint32_t)draw_float(rng, fp16, rng_between(rng, -widest, widest)) << 16;
        }
    while (fmin(fabs(half_fma(operands, 0)), fabs(half_fma(operands, 16))) < 0x1p-14);
}

static void predict_packed_half(const uint32_t in[OPERANDS], Trace *trace)
{
    const uint64_t pair = format_encode(FORMAT_FP16, half_fma(in, 0)) |
                          format_encode(FORMAT_FP16, half_fma(in, 16)) << 16;
    NOTE(trace, "packed fp16 fma", (uint32_t)pair, in[0], in[1], in[2]);
}

const InstructionTest test_bf16 = {"bf16",
                                   kernel_source_bf16,
                                   0,
                                   64,
                                   .draw_operands = draw_bf16,
                                   .predict_round = predict_bf16,
                                   .targets = "@(sm_@([89]?|1[0-9]?)|gfx950*)"};
const InstructionTest test_fp8 = {"fp8",
                                  kernel_source_fp8,
                                  0,
                                  64,
                                  .draw_operands = draw_fp8,
                                  .predict_round = predict_fp8,
                                  .targets = "@(sm_@(89|9?|1[0-9]?)|gfx@(94[012]|950|120[01])*)"};
const InstructionTest test_packed_half = {"packed_half",
                                          kernel_source_packed_half,
                                          TEST_NEEDS_FP16,
                                          32,
                                          .draw_operands = draw_packed_half,
                                          .predict_round = predict_packed_half};
