#include "model/cluster/pairing.h"

#include "base/stats.h"
#include "base/util.h"

#define PARTNERS_TO_BLAME 2
#define FEW_PAIRS 3
#define USUAL_QUANTILE 0.75 /* a bad unit slows a whole pair, so half the pairs may be slow */
#define NO_UNIT UINT32_MAX

Pairing pairing_make(size_t n_units, double min_share)
{
    return (Pairing){.units = xcalloc(n_units, sizeof(PairingUnit)),
                     .n_units = n_units,
                     .pairs = xcalloc(PAIRING_MAX_ROUNDS * (n_units / 2), sizeof(Pair)),
                     .min_share = min_share};
}

void pairing_clear(Pairing *pairing)
{
    free(pairing->units);
    free(pairing->pairs);
    *pairing = (Pairing){0};
}

bool pairing_is_slow(const Pairing *pairing, const Pair *pair)
{
    return pair->outcome == PAIR_COMPLETED && pair->rate < pairing->min_share * pairing->usual_rate;
}

bool pairing_went_wrong(const Pairing *pairing, const Pair *pair)
{
    return pair->outcome == PAIR_FAILED || pairing_is_slow(pairing, pair);
}

/* It goes by the earliest pairs, since the later ones are mostly of suspects. */
static double find_usual_rate(const Pairing *pairing)
{
    const size_t most = MAX(pairing->n_units / 2, FEW_PAIRS);
    AUTO_FREE double *rates = xcalloc(most, sizeof *rates);
    size_t count = 0;
    for (size_t i = 0; i < pairing->n_pairs && count < most; i++)
        if (pairing->pairs[i].outcome == PAIR_COMPLETED)
            rates[count++] = pairing->pairs[i].rate;
    return count ? stats_quantile(rates, count, count <= FEW_PAIRS ? 1 : USUAL_QUANTILE) : 0;
}

static Standing standing_by_own_pairs(const Pairing *pairing, const PairingUnit *unit)
{
    Standing standing = STANDING_UNTESTED;
    for (uint32_t i = 0; i < unit->n_pairs; i++) {
        const Pair *pair = &pairing->pairs[unit->pairs[i]];
        if (pairing_went_wrong(pairing, pair))
            standing = STANDING_SUSPECT;
        else if (pair->outcome == PAIR_COMPLETED)
            return STANDING_GOOD;
    }
    return standing;
}

static uint32_t count_failures_with_good(const Pairing *pairing, uint32_t index)
{
    const PairingUnit *unit = &pairing->units[index];
    uint32_t count = 0;
    for (uint32_t i = 0; i < unit->n_pairs; i++) {
        const Pair *pair = &pairing->pairs[unit->pairs[i]];
        count += pairing_went_wrong(pairing, pair) &&
                 pairing->units[pair_partner(pair, index)].standing == STANDING_GOOD;
    }
    return count;
}

static void judge(Pairing *pairing)
{
    pairing->usual_rate = find_usual_rate(pairing);
    for (uint32_t i = 0; i < pairing->n_units; i++)
        pairing->units[i].standing = standing_by_own_pairs(pairing, &pairing->units[i]);
    for (uint32_t i = 0; i < pairing->n_units; i++)
        if (pairing->units[i].standing == STANDING_SUSPECT &&
            count_failures_with_good(pairing, i) >= PARTNERS_TO_BLAME)
            pairing->units[i].standing = STANDING_BAD;
}

static bool is_free(const Pairing *pairing, uint32_t index)
{
    const PairingUnit *unit = &pairing->units[index];
    return !unit->is_withdrawn &&
           (!unit->n_pairs ||
            pairing->pairs[unit->pairs[unit->n_pairs - 1]].round <= pairing->n_rounds);
}

/* Of three units, two pairs may both hold the slow one, and so all three pairs are needed. */
static bool needs_partner(const Pairing *pairing, uint32_t index)
{
    const Standing standing = pairing->units[index].standing;
    return standing == STANDING_UNTESTED || standing == STANDING_SUSPECT ||
           (standing == STANDING_GOOD && pairing->n_units == 3);
}

static bool is_good(const Pairing *pairing, uint32_t index)
{
    return pairing->units[index].standing == STANDING_GOOD;
}

static bool have_met(const Pairing *pairing, uint32_t a, uint32_t b)
{
    const PairingUnit *unit = &pairing->units[a];
    for (uint32_t i = 0; i < unit->n_pairs; i++)
        if (pair_partner(&pairing->pairs[unit->pairs[i]], a) == b)
            return true;
    return false;
}

typedef bool Suits(const Pairing *pairing, uint32_t index);

/* The nearest, since launchers number the nodes of one switch in a row. */
static uint32_t find_partner(const Pairing *pairing, uint32_t index, Suits *suits)
{
    for (uint32_t distance = 1; distance < pairing->n_units; distance++) {
        const uint32_t sides[] = {index - distance, index + distance}; /* the first may wrap */
        for (size_t i = 0; i < ARRAY_SIZE(sides); i++)
            if (sides[i] < pairing->n_units && suits(pairing, sides[i]) &&
                is_free(pairing, sides[i]) && !have_met(pairing, index, sides[i]))
                return sides[i];
    }
    return NO_UNIT;
}

static void add_pair(Pairing *pairing, uint32_t a, uint32_t b)
{
    const uint32_t index = (uint32_t)pairing->n_pairs++;
    pairing->pairs[index] = (Pair){{MIN(a, b), MAX(a, b)}, .round = pairing->n_rounds + 1};
    pairing->units[a].pairs[pairing->units[a].n_pairs++] = index;
    pairing->units[b].pairs[pairing->units[b].n_pairs++] = index;
}

static void give_partners(Pairing *pairing, Suits *suits)
{
    size_t n_left = 0; /* at most; it spares a search of all the units for each */
    for (uint32_t i = 0; i < pairing->n_units; i++)
        n_left += suits(pairing, i) && is_free(pairing, i);
    for (uint32_t i = 0; i < pairing->n_units && n_left; i++) {
        if (!needs_partner(pairing, i) || !is_free(pairing, i))
            continue;
        const uint32_t partner = find_partner(pairing, i, suits);
        if (partner != NO_UNIT) {
            add_pair(pairing, i, partner);
            n_left--;
        }
    }
}

size_t pairing_next_round(Pairing *pairing)
{
    judge(pairing);
    if (pairing->n_rounds == PAIRING_MAX_ROUNDS)
        return 0;
    const size_t n_before = pairing->n_pairs;
    give_partners(pairing, is_good);
    give_partners(pairing, needs_partner);
    pairing->n_rounds += pairing->n_pairs > n_before;
    return pairing->n_pairs - n_before;
}
