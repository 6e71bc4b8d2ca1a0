/* Finds the bad ones among units that can be tested only two at a time: nodes, or one port of each.
 *
 * The first round pairs neighbours. Both units of a pair that passes are good. In each later round,
 * every other unit gets a new partner, a good one if any is free. A unit is bad once it has failed
 * with two good partners, so with only two units, or none good, nobody is blamed. It does no I/O.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PAIRING_MAX_ROUNDS 4

typedef enum PairOutcome {
    PAIR_VOID, /* it says nothing of either unit, as when one of them was lost */
    PAIR_COMPLETED,
    PAIR_FAILED,
} PairOutcome;

typedef struct Pair {
    uint32_t units[2];
    uint32_t round; /* from 1 */
    PairOutcome outcome;
    double rate; /* if it completed */
} Pair;

typedef enum Standing {
    STANDING_UNTESTED,
    STANDING_GOOD,
    STANDING_SUSPECT, /* it has only failed, and its partners may be the cause */
    STANDING_BAD,
} Standing;

typedef struct PairingUnit {
    Standing standing;
    bool is_withdrawn;                  /* set it, and the unit is in no further pair */
    uint32_t pairs[PAIRING_MAX_ROUNDS]; /* the indices of those that it was in */
    uint32_t n_pairs;
} PairingUnit;

typedef struct Pairing {
    PairingUnit *units;
    size_t n_units;
    Pair *pairs;
    size_t n_pairs;
    uint32_t n_rounds;
    double min_share;  /* of the usual rate, below which a pair is slow */
    double usual_rate; /* 0 until a pair has completed */
} Pairing;

#define AUTO_PAIRING __attribute__((cleanup(pairing_clear)))

Pairing pairing_make(size_t n_units, double min_share);
void pairing_clear(Pairing *pairing);

/* Judges the pairs so far, and adds the next round's at the end of `pairs`. The caller tests them
 * and sets their outcomes. Returns how many it added; after 0 the standings are final. */
size_t pairing_next_round(Pairing *pairing);

bool pairing_is_slow(const Pairing *pairing, const Pair *pair);

/* Whether it failed or was slow. */
bool pairing_went_wrong(const Pairing *pairing, const Pair *pair);

static inline uint32_t pair_partner(const Pair *pair, uint32_t unit)
{
    return pair->units[pair->units[0] == unit];
}
