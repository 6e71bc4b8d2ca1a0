#include "worker/instructions/test.h"

uint64_t draw_bits(Rng *rng, int count)
{
    const uint64_t bits = rng_next(rng) & low_bits(count);
    const uint64_t tail = low_bits(rng_between(rng, 1, count)), tie = (tail >> 1) + 1;
    switch (rng_next(rng) % 8) {
    case 0:
        return bits | tail;
    case 1:
    case 2:
        return (bits & ~tail) | tie;
    case 3:
        return (bits & ~tail) | ((tie + (bits & 2) - 1) & tail);
    default:
        return bits;
    }
}

uint64_t draw_float(Rng *rng, FloatFormat format, int exponent)
{
    const uint64_t field =
        (uint64_t)(MAX(MIN(exponent, format.bias), 1 - format.bias) + format.bias);
    const uint64_t sign = rng_next(rng) % 2 * 2 * (uint64_t)(format.bias + 1);
    return (sign | field) << format.mantissa_bits | draw_bits(rng, format.mantissa_bits);
}

void test_draw(const InstructionTest *test, const Inputs *inputs)
{
    Rng rng = rng_stream(inputs->seed, hash_text(HASH_START, test->name) + inputs->launch);
    for (uint32_t i = 0; i < inputs->n_words; i++)
        inputs->words[i] = (uint32_t)rng_next(&rng);
    if (test->draw_inputs)
        test->draw_inputs(inputs);
    for (uint32_t round = 0; test->draw_operands && round < inputs->rounds; round++)
        for (uint32_t lane = 0; lane < inputs->lanes; lane++) {
            uint32_t operands[OPERANDS] = {0};
            test->draw_operands(&rng, operands);
            for (uint32_t word = 0; word < OPERANDS; word++)
                inputs->words[(round * OPERANDS + word) * inputs->lanes + lane] = operands[word];
        }
}

static void predict_rounds(const InstructionTest *test, const Inputs *inputs, uint32_t lane,
                           Trace *trace)
{
    for (uint32_t round = 0; round < inputs->rounds; round++) {
        uint32_t operands[OPERANDS];
        for (uint32_t word = 0; word < OPERANDS; word++)
            operands[word] = operand(inputs, round, word, lane);
        test->predict_round(operands, trace);
    }
}

void test_predict(const InstructionTest *test, const Inputs *inputs, uint32_t limit,
                  uint32_t sampled, Trace *ret)
{
    for (uint32_t lane = 0; lane < inputs->lanes; lane++) {
        ret[lane] = (Trace){.digest = 1, .limit = limit, .sampled = sampled};
        if (test->predict_round)
            predict_rounds(test, inputs, lane, &ret[lane]);
        else if (test->predict_lane)
            test->predict_lane(inputs, lane, &ret[lane]);
    }
    if (test->predict_group)
        test->predict_group(inputs, ret);
}
