/* The tests that the compute units vote on. The host's float64 answers only bound the sampled
 * result, so the other rounds are just counted. */
#include "worker/harness/sources.h"
#include "worker/instructions/test.h"

#include <math.h>

#define MANTISSA 0x7fffffU
#define SPECIAL_RESULTS 6
#define NORM_RESULTS 3

/* False if no round is sampled. Else the caller notes that round's results. */
static bool skip_to_sample(Trace *trace, uint32_t rounds, uint32_t results, uint32_t *ret_round)
{
    *ret_round = MIN(trace->sampled / results, rounds);
    trace->count = *ret_round * results;
    return *ret_round < rounds;
}

/* Each launch goes on where the last one ended, at an exponent of -2, -1 or 0. */
static void draw_special(const Inputs *inputs)
{
    Rng rng = {inputs->seed};
    const uint32_t start = (uint32_t)rng_next(&rng);
    const uint64_t swept = (uint64_t)inputs->launch * inputs->rounds * inputs->lanes;
    const uint32_t exponent = 125 + (uint32_t)((rng_next(&rng) % 3 + (swept >> 23)) % 3);
    inputs->words[0] = exponent << 23 | ((start + (uint32_t)swept) & MANTISSA);
}

static uint32_t swept_bits(const Inputs *inputs, uint32_t round, uint32_t lane)
{
    const uint32_t first = inputs->words[0];
    return (first & ~MANTISSA) | ((first + round * inputs->lanes + lane) & MANTISSA);
}

static void predict_special(const Inputs *inputs, uint32_t lane, Trace *trace)
{
    uint32_t round;
    if (skip_to_sample(trace, inputs->rounds, SPECIAL_RESULTS, &round)) {
        const uint32_t bits = swept_bits(inputs, round, lane);
        const double x = as_float(bits);
        NOTE(trace, "exp2", as_bits((float)exp2(x)), bits);
        NOTE(trace, "log2", as_bits((float)log2(x)), bits);
        NOTE(trace, "rsqrt", as_bits((float)(1 / sqrt(x))), bits);
        NOTE(trace, "reciprocal", as_bits((float)(1 / x)), bits);
        NOTE(trace, "sin", as_bits((float)sin(x)), bits);
        NOTE(trace, "cos", as_bits((float)cos(x)), bits);
    }
    trace->count = inputs->rounds * SPECIAL_RESULTS;
}

static void predict_tanh(const Inputs *inputs, uint32_t lane, Trace *trace)
{
    uint32_t round;
    if (skip_to_sample(trace, inputs->rounds, 1, &round)) {
        const uint32_t bits = swept_bits(inputs, round, lane);
        NOTE(trace, "tanh", as_bits(tanhf(as_float(bits))), bits);
    }
    trace->count = inputs->rounds;
}

static void draw_norms(Rng *rng, uint32_t operands[OPERANDS])
{
    operands[0] = as_bits((float)(8 * rng_unit(rng) - 4));
}

static void predict_norms(const Inputs *inputs, Trace *traces)
{
    uint32_t round;
    double squares = 0, powers = 0;
    const bool is_sampled = skip_to_sample(traces, inputs->rounds, NORM_RESULTS, &round);
    for (uint32_t lane = 0; is_sampled && lane < inputs->lanes; lane++) {
        const double x = as_float(operand(inputs, round, 0, lane));
        squares += x * x;
        powers += exp(x);
    }
    for (uint32_t lane = 0; lane < inputs->lanes; lane++) {
        Trace *trace = &traces[lane];
        if (skip_to_sample(trace, inputs->rounds, NORM_RESULTS, &round)) {
            const uint32_t bits = operand(inputs, round, 0, lane);
            const double x = as_float(bits);
            const double gelu = x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
            NOTE(trace, "RMSNorm", as_bits((float)(x / sqrt(squares / inputs->lanes))), bits);
            NOTE(trace, "softmax", as_bits((float)(inputs->lanes * exp(x) / powers)), bits);
            NOTE(trace, "GELU", as_bits((float)gelu), bits);
        }
        trace->count = inputs->rounds * NORM_RESULTS;
    }
}

const InstructionTest test_special = {"special",
                                      kernel_source_special,
                                      TEST_VOTES | TEST_HAS_ONE_INPUT,
                                      512,
                                      .draw_inputs = draw_special,
                                      .predict_lane = predict_special,
                                      .voted_results = SPECIAL_RESULTS};
const InstructionTest test_norms = {"norms",
                                    kernel_source_norms,
                                    TEST_VOTES,
                                    16,
                                    .draw_operands = draw_norms,
                                    .predict_group = predict_norms,
                                    .voted_results = NORM_RESULTS};
const InstructionTest test_tanh = {"tanh",
                                   kernel_source_tanh,
                                   TEST_VOTES | TEST_HAS_ONE_INPUT,
                                   512,
                                   .draw_inputs = draw_special,
                                   .predict_lane = predict_tanh,
                                   .voted_results = 1,
                                   .targets = FROM_SM_75};
