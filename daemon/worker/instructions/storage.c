/* The tests of what holds values: local memory, registers, caches and device memory. */
#include "worker/harness/sources.h"
#include "worker/instructions/test.h"

#define REGISTERS 128
#define L1_WORDS 4096U
#define CONSTANT_WORDS 4096U
#define CODE_BLOCKS 32
#define BLOCK_STEPS 64

static void predict_local_memory(const Inputs *inputs, uint32_t lane, Trace *trace)
{
    for (uint32_t round = 0; round < inputs->rounds; round++) {
        const uint32_t factor = round % 3 == 2 ? operand(inputs, round, 1, 0) | 1 : 1;
        for (uint32_t i = lane; i < inputs->shared_words; i += inputs->lanes) {
            const uint32_t at = inputs->shared_words - 1 - i;
            NOTE(trace, "read of a local word", round % 3 == 1 ? ~at : at * factor, at);
        }
    }
}

static void predict_registers(const Inputs *inputs, uint32_t lane, Trace *trace)
{
    uint32_t values[REGISTERS];
    for (uint32_t i = 0; i < REGISTERS; i++)
        values[i] = inputs->words[lane] * (2 * i + 1) + i;
    for (uint32_t round = 0; round < inputs->rounds; round++) {
        const uint32_t key = operand(inputs, round, 1, lane);
        for (uint32_t i = 0; i < REGISTERS; i++)
            values[i] = rotate_left(values[i], 5) + (values[(i + 1) % REGISTERS] ^ key);
    }
    for (uint32_t i = 0; i < REGISTERS; i++)
        NOTE(trace, "last state of a value", values[i], i);
}

static void predict_caches(const Inputs *inputs, uint32_t lane, Trace *trace)
{
    const uint32_t steps = OPERANDS * inputs->rounds;
    for (uint32_t step = 0, next = lane; step < steps; step++) {
        const uint32_t at =
            next % (2 * step < steps ? MIN(inputs->n_words, L1_WORDS) : inputs->n_words);
        NOTE(trace, "load of a word", inputs->words[at], at);
        next = inputs->words[at] + step * inputs->lanes + lane;
    }
}

static void predict_constant_memory(const Inputs *inputs, uint32_t lane, Trace *trace)
{
    for (uint32_t round = 0, word = 0; round < inputs->rounds; round++) {
        const uint32_t at = (word + operand(inputs, round, 0, lane)) % CONSTANT_WORDS;
        word = (at ^ 0x5bd1e995U) * 0x9e3779b1U;
        NOTE(trace, "load of a constant", word, at);
    }
}

static void predict_instruction_cache(const uint32_t in[OPERANDS], Trace *trace)
{
    uint32_t x = in[0];
    for (uint32_t block = 0; block < CODE_BLOCKS; block++) {
        const uint32_t before = x;
        for (uint32_t step = 0; step < BLOCK_STEPS; step++)
            x = (x ^ x >> 15) * ((block * BLOCK_STEPS + step + 1) * 0x9e3779b1U | 1);
        NOTE(trace, "a block of code", x, block, before);
    }
}

static void predict_retention(const Inputs *inputs, uint32_t lane, Trace *trace)
{
    for (uint32_t at = lane; at < inputs->n_words; at += inputs->lanes)
        NOTE(trace, "load of a word", inputs->words[at], at);
}

const InstructionTest test_local_memory = {"local_memory", kernel_source_local_memory,
                                           TEST_FILLS_LOCAL_MEMORY, 8,
                                           .predict_lane = predict_local_memory};
const InstructionTest test_registers = {"registers", kernel_source_registers, TEST_FILLS_REGISTERS,
                                        32, .predict_lane = predict_registers};
const InstructionTest test_caches = {"caches", kernel_source_caches, TEST_HAS_LARGE_INPUTS, 64,
                                     .predict_lane = predict_caches};
const InstructionTest test_retention = {"retention", kernel_source_retention,
                                        TEST_HAS_LARGE_INPUTS | TEST_IS_WRITTEN_EARLY, 8,
                                        .predict_lane = predict_retention};
const InstructionTest test_constant_memory = {"constant_memory", kernel_source_constant_memory, 0,
                                              64, .predict_lane = predict_constant_memory};
const InstructionTest test_instruction_cache = {"instruction_cache",
                                                kernel_source_instruction_cache, 0, 2,
                                                .predict_round = predict_instruction_cache};
