/* The part of the fake NCCL that joins processes, as if they were on different nodes. They meet in
 * files in the folder "network" of native.c's configuration. With "link": {"usec": N, "do":
 * ACTION}, each sum that leaves the process takes that long, and the action is flip (one bit of
 * what it sends), hang, or refuse (to connect). */
#pragma once

#include "worker/reduce/nccl_abi.h"

/* Of the ranks that ncclCommInitRank() was given in this group. Returns NCCL's status. */
unsigned network_connect(void);

/* Replaces this process's sums with those of all the processes. */
void network_sum(float *sums, size_t words);

void network_add_rank(const NcclUniqueId *id, int rank, int n_ranks);
void network_make_id(NcclUniqueId *id);
