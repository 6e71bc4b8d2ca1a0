/* One instruction test: its kernel, its inputs and the host's reference. kernels/instructions/
 * trace.cl has the device's side. Recorded seeds must replay, so no draw may ever change. */
#pragma once

#include "base/rng.h"
#include "base/util.h"

#include <stdbool.h>
#include <string.h>

#define MAX_LANES 256U
#define OPERANDS 8 /* words, for each lane in each round */

typedef struct Inputs {
    uint32_t *words;
    uint32_t n_words, rounds, lanes, shared_words;
    uint64_t seed;
    uint32_t launch;
    bool is_for_amd; /* whose matrix instruction has another layout */
} Inputs;

/* One result, and what it was made of. */
typedef struct Operation {
    const char *name; /* NULL if there is none */
    uint32_t result;
    uint64_t operands[3];
    size_t n_operands;
} Operation;

/* One lane's results, folded as the kernel folds them. */
typedef struct Trace {
    uint32_t digest, count, limit, sampled;
    Operation sample;
} Trace;

typedef enum TestFlag {
    TEST_VOTES = 1 << 0, /* its results are approximate, and so is its reference */
    TEST_NEEDS_ROUNDING = 1 << 1,
    TEST_NEEDS_FP64 = 1 << 2,
    TEST_NEEDS_FP16 = 1 << 3,
    TEST_FILLS_LOCAL_MEMORY = 1 << 4,
    TEST_HAS_LARGE_INPUTS = 1 << 5, /* of which it reads any, and not by round */
    TEST_HAS_ONE_INPUT = 1 << 6,
    TEST_IS_WRITTEN_EARLY = 1 << 7, /* its inputs, before any test runs; it is launched once */
    TEST_FILLS_REGISTERS = 1 << 8,
} TestFlag;

typedef struct InstructionTest {
    const char *name, *source;
    uint32_t flags;
    uint32_t rounds;     /* at the default size */
    const char *options; /* may be NULL */

    /* Both may be NULL. One shapes a lane's operands for a round, and the other all the inputs,
     * which start as random words. */
    void (*draw_operands)(Rng *rng, uint32_t operands[OPERANDS]);
    void (*draw_inputs)(const Inputs *inputs);

    /* It has one of these, by what its results depend on. */
    void (*predict_round)(const uint32_t operands[OPERANDS], Trace *trace);
    void (*predict_lane)(const Inputs *inputs, uint32_t lane, Trace *trace);
    void (*predict_group)(const Inputs *inputs, Trace *traces);

    uint32_t voted_results; /* in each round, if it votes */

    /* For a test that needs vendor.cl: the architectures that have its instructions, as an extended
     * fnmatch() pattern. Intel's are all "intel". */
    const char *targets;
} InstructionTest;

#define FROM_SM_75 "sm_@(75|[89]?|1[0-9]?)"
#define CDNA "gfx9@(08|0a|4[012]|50)*"

/* arithmetic.c */
extern const InstructionTest test_bands_fp32, test_bands_fp64, test_integer, test_divide,
    test_conversions, test_mixed;
/* approximate.c */
extern const InstructionTest test_special, test_tanh, test_norms;
/* exchange.c */
extern const InstructionTest test_routing, test_shuffles, test_atomics, test_float_atomics,
    test_mixed_matrix;
/* narrow.c */
extern const InstructionTest test_bf16, test_fp8, test_packed_half;
/* storage.c */
extern const InstructionTest test_local_memory, test_registers, test_caches, test_constant_memory,
    test_instruction_cache, test_retention;

typedef struct FloatFormat {
    int mantissa_bits, bias;
} FloatFormat;

/* Half are random. The others end in a run of ones, which carries far, or in a tie, or next to one.
 */
uint64_t draw_bits(Rng *rng, int count);

/* The bits of a normal number with such a mantissa, and as near that exponent as the format goes.
 */
uint64_t draw_float(Rng *rng, FloatFormat format, int exponent);

void test_draw(const InstructionTest *test, const Inputs *inputs);

/* Sets a trace for each lane. */
void test_predict(const InstructionTest *test, const Inputs *inputs, uint32_t limit,
                  uint32_t sampled, Trace *ret);

static inline uint32_t operand(const Inputs *inputs, uint32_t round, uint32_t word, uint32_t lane)
{
    return inputs->words[(round * OPERANDS + word) * inputs->lanes + lane];
}

static inline uint64_t low_bits(int count)
{
    return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

static inline uint32_t rotate_left(uint32_t bits, uint32_t by)
{
    return bits << (by & 31) | bits >> (-by & 31);
}

static inline void trace_add(Trace *trace, Operation operation)
{
    if (trace->count < trace->limit)
        trace->digest = rotate_left((trace->digest ^ operation.result) * 0x9e3779b1U, 13);
    if (trace->count++ == trace->sampled)
        trace->sample = operation;
}

/* Notes a result, after which come its one to three operands. `name` is static, and for a wide
 * result a literal. */
#define NOTE(trace, name, result, ...) \
    trace_add(trace,                   \
              (Operation){name, result, {__VA_ARGS__}, ARRAY_SIZE(((uint64_t[]){__VA_ARGS__}))})
#define NOTE_WIDE(trace, name, result, ...)                            \
    (NOTE(trace, name " (low half)", (uint32_t)(result), __VA_ARGS__), \
     NOTE(trace, name " (high half)", (uint32_t)((uint64_t)(result) >> 32), __VA_ARGS__))

static inline float as_float(uint32_t bits)
{
    float number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static inline uint32_t as_bits(float number)
{
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}
