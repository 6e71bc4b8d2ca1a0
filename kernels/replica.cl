/* Poisons outputs before a launch, and digests them after it. See probe/replica.h. */

#ifndef TEAM
#define TEAM 64 /* work-items that share a piece: 1 on a CPU, so that it is read in order */
#endif

#define ONE_TEAM __attribute__((reqd_work_group_size(TEAM, 1, 1)))

/* Work-group p fills piece p with NaNs. */
__kernel ONE_TEAM void replica_poison(uint words, uint piece, __global uint *data)
{
    const size_t first = get_group_id(0) * piece;
    const uint length = min(piece, (uint)(words - first));
    for (uint i = get_local_id(0); i < length; i += TEAM)
        data[first + i] = 0xffffffffu;
}

/* Work-group (p, c) digests piece p of copy c. The weight is replica_weight() on the host. */
__kernel ONE_TEAM void replica_digest(uint words, uint piece, __global const uint *restrict data,
                                      __global ulong *restrict digests)
{
    __local ulong sums[TEAM];
    const size_t first = get_group_id(0) * piece;
    const uint length = min(piece, (uint)(words - first));
    __global const uint *from = data + get_group_id(1) * words + first;

    ulong sum = 0;
    for (uint i = get_local_id(0); i < length; i += TEAM) {
        const uint mixed = (i + 1) * 0x9e3779b1u;
        sum += (ulong)from[i] * ((mixed ^ (mixed >> 15)) | 1);
    }
    sums[get_local_id(0)] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (get_local_id(0) == 0) {
        for (uint i = 1; i < TEAM; i++)
            sum += sums[i];
        digests[get_group_id(1) * get_num_groups(0) + get_group_id(0)] = sum;
    }
}
