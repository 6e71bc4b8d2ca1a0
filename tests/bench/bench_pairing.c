/* The pairing logic on simulated clusters with up to 5% of their nodes or ports bad. */
#include "../unit/cluster_sim.h"
#include "base/clock.h"

#include <stdio.h>

#define RAILS 8
#define UNITS_A_CASE (1 << 20) /* so that small clusters are tried in more ways */

typedef struct Tally {
    size_t n_clusters, n_bad;
    PairingScore worst;
    double seconds;
} Tally;

/* Each rail is searched by itself, with the bad ports that fell to it. */
static void try_cluster(size_t n_nodes, size_t n_rails, Rng *rng, Tally *tally)
{
    const size_t n_units = n_nodes * n_rails, most = DIV_ROUND_UP(n_units, 20);
    const size_t n_bad = tally->n_clusters % 2 ? most : rng_next(rng) % (most + 1);
    const bool side_by_side = n_rails == 1 && tally->n_clusters % 4 < 2;
    AUTO_FREE UnitFault *faults = sim_break_units(n_units, n_bad, side_by_side, rng);
    const uint64_t start_usec = clock_usec(CLOCK_MONOTONIC);
    for (size_t rail = 0; rail < n_rails; rail++) {
        const PairingScore score = sim_pair_up(faults + rail * n_nodes, n_nodes, rng);
        tally->worst.n_missed += score.n_missed;
        tally->worst.n_wrongly_blamed += score.n_wrongly_blamed;
        tally->worst.n_rounds = MAX(tally->worst.n_rounds, score.n_rounds);
    }
    tally->seconds += clock_seconds_since(start_usec);
    tally->n_bad += n_bad;
    tally->n_clusters++;
}

int main(void)
{
    static const size_t sizes[] = {16, 1024, 16384};
    Rng rng = rng_stream(1, 0);
    for (size_t i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
        const size_t n_nodes = sizes[i / 2], n_rails = i % 2 ? RAILS : 1;
        Tally tally = {0};
        while (tally.n_clusters * n_nodes * n_rails < UNITS_A_CASE)
            try_cluster(n_nodes, n_rails, &rng, &tally);
        const PairingScore *score = &tally.worst;
        const bool is_met = !score->n_missed && !score->n_wrongly_blamed && score->n_rounds <= 4;
        printf("pairing, %5zu clusters of %5zu nodes: %zu of %zu bad %s found, %zu good blamed, at "
               "most %u rounds, %.2f ms each   target all, none, 4: %s\n",
               tally.n_clusters, n_nodes, tally.n_bad - score->n_missed, tally.n_bad,
               n_rails > 1 ? "ports" : "nodes", score->n_wrongly_blamed, score->n_rounds,
               1e3 * tally.seconds / (double)tally.n_clusters, is_met ? "met" : "MISSED");
    }
    return EXIT_SUCCESS;
}
