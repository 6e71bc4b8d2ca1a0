/* A simulated cluster for the pairing logic, shared with the benchmark. */
#pragma once

#include "base/rng.h"
#include "base/util.h"
#include "model/cluster/pairing.h"

#define SIM_MIN_SHARE 0.7

typedef enum UnitFault {
    UNIT_HEALTHY,
    UNIT_FAILS,
    UNIT_IS_SLOW, /* as a link at half its width */
} UnitFault;

typedef struct PairingScore {
    size_t n_missed, n_wrongly_blamed, n_unjudged;
    uint32_t n_rounds;
} PairingScore;

/* Healthy rates vary by a tenth. */
static inline void sim_test_pair(const UnitFault *faults, Pair *pair, Rng *rng)
{
    const UnitFault a = faults[pair->units[0]], b = faults[pair->units[1]];
    pair->outcome = a == UNIT_FAILS || b == UNIT_FAILS ? PAIR_FAILED : PAIR_COMPLETED;
    pair->rate = (a == UNIT_IS_SLOW || b == UNIT_IS_SLOW ? 25 : 50) * (1 - 0.1 * rng_unit(rng));
}

static inline PairingScore sim_pair_up(const UnitFault *faults, size_t n_units, Rng *rng)
{
    AUTO_PAIRING Pairing pairing = pairing_make(n_units, SIM_MIN_SHARE);
    for (size_t count; (count = pairing_next_round(&pairing));)
        for (size_t i = pairing.n_pairs - count; i < pairing.n_pairs; i++)
            sim_test_pair(faults, &pairing.pairs[i], rng);
    PairingScore score = {.n_rounds = pairing.n_rounds};
    for (size_t i = 0; i < n_units; i++) {
        const Standing standing = pairing.units[i].standing;
        score.n_missed += faults[i] != UNIT_HEALTHY && standing != STANDING_BAD;
        score.n_wrongly_blamed += faults[i] == UNIT_HEALTHY && standing == STANDING_BAD;
        score.n_unjudged += faults[i] == UNIT_HEALTHY && standing != STANDING_GOOD;
    }
    return score;
}

/* Anywhere, or side by side as under one switch. The caller frees them. */
static inline UnitFault *sim_break_units(size_t n_units, size_t n_bad, bool side_by_side, Rng *rng)
{
    UnitFault *faults = xcalloc(n_units, sizeof *faults);
    for (size_t at = rng_next(rng) % n_units; n_bad;
         at = (side_by_side ? at + 1 : rng_next(rng)) % n_units)
        if (faults[at] == UNIT_HEALTHY) {
            faults[at] = rng_next(rng) % 2 ? UNIT_FAILS : UNIT_IS_SLOW;
            n_bad--;
        }
    return faults;
}
