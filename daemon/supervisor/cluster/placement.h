/* Which rank this process is, and where rank 0 listens, from the variables that its launcher set.
 */
#pragma once

#include "base/error.h"
#include "config/endpoint.h"
#include "model/cluster/rank_message.h"

typedef struct Placement {
    uint32_t rank, n_ranks;
    char host[HOST_NAME_SIZE]; /* this node's name in the report */
    Endpoint master;
    bool master_is_slurm_name; /* which need not be a host's */
    char token[256];
    bool has_token; /* otherwise it is empty, or only names Slurm's job */
} Placement;

bool placement_read(Placement *ret, Error *error);

/* The first name in one of Slurm's lists: "gpu007" for "gpu[007-009,012],login1". */
bool placement_first_host(const char *list, char *out, size_t size);

/* Replaces a name of Slurm's with that node's NodeAddr. It asks the controller, so call it only if
 * the name does not resolve. */
void placement_ask_slurm(Placement *placement);
