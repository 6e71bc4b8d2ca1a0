/* Turns a small table into a full-size matmul, and its product into one digest a row.
 *
 * The host supplies P rows and Q columns of length k, whose P x Q product G it knows. With
 *
 *     A[i][x] = rows[(i + r) % P][x]        B[x][j] = columns[x][(j + s) % Q]
 *
 * every output of the dense product is known too: C[i][j] = G[(i + r) % P][(j + s) % Q].
 *
 * One work-group handles one matrix row, and its LANES work-items take turns along it, eight words
 * at a time. Everything moves as uint, so no float unit can alter a bit on the way. */

#ifndef LANES
#define LANES 64 /* a power of two: 64 coalesces on a GPU, 1 streams on a CPU */
#endif
#ifndef POISON
#define POISON 0x7fc0deadu /* a NaN that no arithmetic produces */
#endif

#define ROW_KERNEL __kernel __attribute__((reqd_work_group_size(LANES, 1, 1))) void
#define FOR_EACH_EIGHT(x, length) for (uint x = 8 * lane; x + 8 <= (length); x += 8 * LANES)
#define FOR_EACH_LEFTOVER(x, length) \
    for (uint x = ((length) & ~7u) + lane; x < (length); x += LANES)

ROW_KERNEL fill_a(uint k, uint period, uint offset, __global const uint *rows, __global uint *a)
{
    const uint i = get_group_id(0), lane = get_local_id(0);
    __global const uint *from = rows + (size_t)((i + offset) % period) * k;
    __global uint *to = a + (size_t)i * k;

    FOR_EACH_EIGHT (x, k)
        vstore8(vload8(0, from + x), 0, to + x);
    FOR_EACH_LEFTOVER (x, k)
        to[x] = from[x];
}

/* Each line of `columns` repeats its first eight entries at its end, so no load has to wrap. */
ROW_KERNEL fill_b(uint n, uint period, uint offset, __global const uint *columns, __global uint *b)
{
    const uint x = get_group_id(0), lane = get_local_id(0);
    __global const uint *from = columns + (size_t)x * (period + 8);
    __global uint *to = b + (size_t)x * n;

    const uint step = 8 * LANES % period;
    uint column = (8 * lane + offset) % period;
    FOR_EACH_EIGHT (j, n) {
        vstore8(vload8(0, from + column), 0, to + j);
        column += column + step < period ? step : step - period;
    }
    FOR_EACH_LEFTOVER (j, n)
        to[j] = from[(j + offset) % period];
}

/* So that a launch that writes nothing cannot pass on what an earlier one left. */
ROW_KERNEL poison(uint n, __global uint *c, __global ulong *digests)
{
    const uint i = get_group_id(0), lane = get_local_id(0);
    __global uint *to = c + (size_t)i * n;

    FOR_EACH_EIGHT (j, n)
        vstore8((uint8)POISON, 0, to + j);
    FOR_EACH_LEFTOVER (j, n)
        to[j] = POISON;
    if (lane == 0)
        digests[i] = POISON;
}

/* digests[i] = sum over j of bits(C[i][j]) * weights[j], mod 2^64. The weights are odd, so any one
 * wrong output changes the sum. */
ROW_KERNEL digest(uint n, __global const uint *c, __global const ulong *weights,
                  __global ulong *digests)
{
    __local ulong partial[LANES];
    const uint i = get_group_id(0), lane = get_local_id(0);
    __global const uint *from = c + (size_t)i * n;

    ulong8 sums = 0;
    FOR_EACH_EIGHT (j, n)
        sums += convert_ulong8(vload8(0, from + j)) * vload8(0, weights + j);
    const ulong4 halves = sums.lo + sums.hi;
    ulong sum = halves.x + halves.y + halves.z + halves.w;
    FOR_EACH_LEFTOVER (j, n)
        sum += from[j] * weights[j];

    partial[lane] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane == 0) {
        for (uint other = 1; other < LANES; other++)
            sum += partial[other];
        digests[i] = sum;
    }
}
