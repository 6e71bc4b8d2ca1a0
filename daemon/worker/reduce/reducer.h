/* One way to sum an array of floats over the job's devices, so that each ends with the whole sum.
 * Every failure is recorded in the run's session, and the run owns what is started here. */
#pragma once

#include "worker/peers/ranks.h"

typedef struct Reducer Reducer;

struct Reducer {
    Run *run;
    Rank *ranks;         /* one for each of the run's peers */
    size_t output_words; /* the most that one sum will have */

    /* The rest is set by ring_start() or nccl_load(). */
    const char *name;
    char version[16]; /* of a library */
    void *state;
    /* Sums `words` from `offset` on in each input. Returns once every output has the sum. */
    bool (*reduce)(Reducer *reducer, size_t offset, size_t words);
};

/* Whether no rank has failed. Otherwise it passes the first one's failure on to the run. */
bool reducer_ranks_are_ok(const Reducer *reducer);

/* NCCL or RCCL, as the devices call for. Load it before the ranks are opened, so that we get the
 * version of HIP that RCCL was built for, and connect it after. */
bool nccl_load(Reducer *reducer);
bool nccl_connect(Reducer *reducer);

/* Across nodes, these two take the place of nccl_connect(). The first reads the id from a Task's
 * `address`; if that is empty, it makes one and sends it to the supervisor. */
bool nccl_share_id(Reducer *reducer, const char *address);
bool nccl_join(Reducer *reducer, uint32_t first_rank, uint32_t n_ranks);

/* A ring through the host, on ranks that are open with OpenCL. */
bool ring_start(Reducer *reducer);
