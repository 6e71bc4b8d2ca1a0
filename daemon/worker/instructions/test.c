#include "worker/instructions/test.h"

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
