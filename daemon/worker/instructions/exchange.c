/* The tests in which lanes pass values to each other. */
#include "worker/harness/sources.h"
#include "worker/instructions/test.h"

#include <math.h>

#define EXPERTS OPERANDS
#define SEGMENT 32

/* Ties go to the lower index. */
static uint32_t best_expert(const Inputs *inputs, uint32_t round, uint32_t lane,
                            uint32_t other_than)
{
    uint32_t best = other_than == 0;
    for (uint32_t expert = 0; expert < EXPERTS; expert++)
        if (expert != other_than &&
            operand(inputs, round, expert, lane) >> 27 > operand(inputs, round, best, lane) >> 27)
            best = expert;
    return best;
}

static void predict_routing_round(const Inputs *inputs, uint32_t round, Trace *traces)
{
    uint32_t choices[MAX_LANES], places[MAX_LANES] = {0}, slots[MAX_LANES] = {0};
    uint32_t counts[EXPERTS] = {0}, n_placed = 0;
    for (uint32_t lane = 0; lane < inputs->lanes; lane++)
        counts[choices[lane] = best_expert(inputs, round, lane, EXPERTS)]++;
    for (uint32_t expert = 0; expert < EXPERTS; expert++)
        for (uint32_t lane = 0; lane < inputs->lanes; lane++)
            if (choices[lane] == expert)
                slots[places[lane] = n_placed++] = operand(inputs, round, 0, lane);
    for (uint32_t lane = 0; lane < inputs->lanes; lane++) {
        const uint32_t best = choices[lane];
        Trace *trace = &traces[lane];
        NOTE(trace, "top-2 of a round", best * EXPERTS + best_expert(inputs, round, lane, best),
             round);
        NOTE(trace, "histogram of an expert", counts[best], best);
        NOTE(trace, "prefix sum to an expert", places[lane], best);
        NOTE(trace, "scatter to a slot", slots[lane], lane);
        NOTE(trace, "gather from a slot", slots[places[lane]], places[lane]);
    }
}

static void predict_routing(const Inputs *inputs, Trace *traces)
{
    for (uint32_t round = 0; round < inputs->rounds; round++)
        predict_routing_round(inputs, round, traces);
}

static void predict_shuffles(const Inputs *inputs, uint32_t lane, Trace *trace)
{
    static const char *const names[] = {"butterfly from a lane", "rotation from a lane",
                                        "broadcast from a lane", "shuffle from a lane"};
    const uint32_t first = lane - lane % SEGMENT;
    for (uint32_t round = 0; round < inputs->rounds; round++) {
        const uint32_t sources[] = {lane ^ round, lane + round, round,
                                    operand(inputs, round, 1, lane)};
        for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
            const uint32_t from = first + sources[i] % SEGMENT;
            NOTE(trace, names[i], operand(inputs, round, 0, from), from);
        }
        uint32_t sum = 0;
        for (uint32_t from = first; from <= lane; from++)
            sum += operand(inputs, round, 0, from);
        NOTE(trace, "scan of a round", sum, round);
        uint32_t votes = 0;
        for (uint32_t i = 0; i < SEGMENT; i++)
            votes |= (operand(inputs, round, 0, first + i) & 1) << i;
        NOTE(trace, "ballot of a round", votes, round);
    }
}

typedef struct Totals {
    uint32_t sum, parity, least, most, swapped;
} Totals;

static void note_totals(Trace *trace, const Totals *totals, uint32_t tickets, bool is_global)
{
    NOTE(trace, is_global ? "global atomic add" : "local atomic add", totals->sum, 0);
    NOTE(trace, is_global ? "global atomic xor" : "local atomic xor", totals->parity, 0);
    NOTE(trace, is_global ? "global atomic min" : "local atomic min", totals->least, UINT32_MAX);
    NOTE(trace, is_global ? "global atomic max" : "local atomic max", totals->most, 0);
    NOTE(trace, is_global ? "global compare-and-swap" : "local compare-and-swap", totals->swapped,
         0);
    NOTE(trace, is_global ? "global atomic increment" : "local atomic increment", tickets, 0);
    NOTE(trace, is_global ? "holders of a global ticket" : "holders of a local ticket", 1, 0);
}

/* The operand is the word's first value. */
static void predict_atomics(const Inputs *inputs, Trace *traces)
{
    for (uint32_t round = 0; round < inputs->rounds; round++) {
        Totals slots[MAX_LANES];
        for (uint32_t slot = 0; slot < MAX_LANES; slot++)
            slots[slot] = (Totals){.least = UINT32_MAX};
        for (uint32_t lane = 0; lane < inputs->lanes; lane++) {
            const uint32_t value = operand(inputs, round, 0, lane);
            Totals *slot =
                &slots[operand(inputs, round, 1, lane) % (round % 2 ? inputs->lanes : 4)];
            *slot = (Totals){slot->sum + value, slot->parity ^ value, MIN(slot->least, value),
                             MAX(slot->most, value), slot->swapped + (value >> 12)};
        }
        for (uint32_t lane = 0; lane < inputs->lanes; lane++) {
            note_totals(&traces[lane], &slots[lane], lane ? 0 : inputs->lanes, false);
            note_totals(&traces[lane], &slots[lane], lane ? 0 : inputs->lanes, true);
        }
    }
}

static void predict_float_atomics(const Inputs *inputs, Trace *traces)
{
    for (uint32_t round = 0; round < inputs->rounds; round++) {
        uint32_t sums[MAX_LANES] = {0};
        for (uint32_t lane = 0; lane < inputs->lanes; lane++)
            sums[operand(inputs, round, 1, lane) % (round % 2 ? inputs->lanes : 4)] +=
                operand(inputs, round, 0, lane) >> 16;
        for (uint32_t lane = 0; lane < inputs->lanes; lane++)
            NOTE(&traces[lane], "global atomic fp32 add", as_bits((float)sums[lane]), 0);
    }
}

static uint32_t dot_bytes(uint32_t a, uint32_t b)
{
    int32_t sum = 0;
    for (uint32_t shift = 0; shift < 32; shift += 8)
        sum += (int8_t)(a >> shift) * (int8_t)(b >> shift);
    return (uint32_t)sum;
}

/* In NVIDIA's 8x8x16 product, four lanes hold a row of A or a column of B, and each has two sums of
 * its row. In AMD's 4x4x4 products, a lane holds a row and a column, and has the sums of that
 * column. */
static uint32_t matrix_sum(const Inputs *inputs, uint32_t round, const uint32_t *a, uint32_t lane,
                           uint32_t which)
{
    const uint32_t row = lane - lane % 4,
                   column = lane - lane % SEGMENT + 4 * (2 * (lane % 4) + which);
    if (inputs->is_for_amd)
        return dot_bytes(a[row + which], operand(inputs, round, 2, lane));
    uint32_t sum = 0;
    for (uint32_t i = 0; i < 4; i++)
        sum += dot_bytes(a[row + i], operand(inputs, round, 2, column + i));
    return sum;
}

static uint32_t step_before_matrix(const Inputs *inputs, uint32_t round, uint32_t lane, uint32_t x)
{
    const uint32_t y = operand(inputs, round, 1, lane), kind = operand(inputs, round, 0, 0) % 3;
    const float whole = (float)(y >> 20);
    return kind == 0   ? x % (y >> 12 | 1)
           : kind == 1 ? as_bits(fmaf(whole, whole, (float)(x >> 12)))
                       : inputs->words[x % inputs->n_words];
}

static void predict_mixed_matrix(const Inputs *inputs, Trace *traces)
{
    uint32_t x[MAX_LANES] = {0}, a[MAX_LANES] = {0};
    memcpy(x, inputs->words, inputs->lanes * sizeof *x);
    for (uint32_t round = 0; round < inputs->rounds; round++) {
        for (uint32_t lane = 0; lane < inputs->lanes; lane++)
            a[lane] = x[lane] + step_before_matrix(inputs, round, lane, x[lane]);
        for (uint32_t lane = 0; lane < inputs->lanes; lane++) {
            const uint32_t sums[] = {matrix_sum(inputs, round, a, lane, 0),
                                     matrix_sum(inputs, round, a, lane, 1)};
            for (size_t i = 0; i < ARRAY_SIZE(sums); i++)
                NOTE(&traces[lane], "int8 matrix product", sums[i], a[lane],
                     operand(inputs, round, 2, lane));
            x[lane] = a[lane] + (sums[0] ^ sums[1] << 12);
        }
    }
}

const InstructionTest test_float_atomics = {"float_atomics",
                                            kernel_source_float_atomics,
                                            0,
                                            8,
                                            .predict_group = predict_float_atomics,
                                            .targets = "@(sm_*|gfx@(90a|94[012]|950|1[12])*)"};
const InstructionTest test_mixed_matrix = {"mixed_matrix",
                                           kernel_source_mixed_matrix,
                                           TEST_NEEDS_ROUNDING,
                                           64,
                                           .predict_group = predict_mixed_matrix,
                                           .targets = "@(" FROM_SM_75 "|" CDNA ")"};
const InstructionTest test_routing = {"routing", kernel_source_routing, 0, 8,
                                      .predict_group = predict_routing};
const InstructionTest test_shuffles = {
    "shuffles", kernel_source_shuffles,           0,
    32,         .predict_lane = predict_shuffles, .targets = "@(sm_*|gfx*|intel)"};
const InstructionTest test_atomics = {"atomics", kernel_source_atomics, 0, 8,
                                      .predict_group = predict_atomics};
