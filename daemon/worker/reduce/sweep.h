/* Timed sums of an array over devices, at one size after another. The floats are whole numbers
 * small enough to add exactly in any order, so every device's sum is compared bit for bit. */
#pragma once

#include "worker/peers/payload.h"
#include "worker/reduce/reducer.h"

#define SWEEP_MIN_BYTES (4 * KIB)

/* The ring cannot stand in for a library that fails to connect: it would pass over the very links
 * that may be broken. Nor is the node blamed, since a small /dev/shm or too old a library looks the
 * same. */
#define UNCONNECTED_ADVICE                                                           \
    "check the links between the devices, any fabric manager and /dev/shm, and set " \
    "NCCL_DEBUG=WARN for the cause"

typedef struct Sweep {
    Run *run;
    Reducer reducer;
    uint32_t *payload, *sums, *arrived;
    bool is_library;
    size_t first_rank, n_ranks; /* across nodes, the run's members are only some of the ranks */

    /* The sum that is being checked. */
    uint32_t step;
    size_t offset, words;
    Rank *rank;
} Sweep;

/* The run owns it. `words` is the largest size. */
Sweep *sweep_new(Run *run, size_t words, size_t first_rank, size_t n_ranks);
Footprint sweep_footprint(const Run *run, uint64_t bytes);

/* Makes the inputs and their sums. Call it once, before the ranks are opened. */
void sweep_prepare(Sweep *sweep);
bool sweep_open_ranks(Sweep *sweep, bool is_native);
void sweep_close_ranks(Sweep *sweep);

/* Makes the session's failure an error that blames no device. Returns false. */
bool sweep_give_up(Run *run, const char *advice);

json_t *sweep_member_ids(const Run *run);

/* One checked sum, for a MeasurePlan whose context is the sweep. */
bool sweep_iterate(void *context, Measurement *measurement);

/* Returns the current size's time and rates, or NULL. */
json_t *sweep_measure(Sweep *sweep, const MeasurePlan *plan);
