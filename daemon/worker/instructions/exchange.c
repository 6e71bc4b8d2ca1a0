/* The tests in which lanes pass values to each other. */
#include "worker/harness/sources.h"
#include "worker/instructions/test.h"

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

const InstructionTest test_routing = {"routing", kernel_source_routing, 0, 8,
                                      .predict_group = predict_routing};
const InstructionTest test_shuffles = {"shuffles", kernel_source_shuffles, TEST_NEEDS_SHUFFLES, 32,
                                       .predict_lane = predict_shuffles};
const InstructionTest test_atomics = {"atomics", kernel_source_atomics, 0, 8,
                                      .predict_group = predict_atomics};
