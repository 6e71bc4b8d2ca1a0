/* fp32 C = A x B for GPUs. All three matrices are row-major, and
 *
 *     C[i][j] = fma(A[i][k-1], B[k-1][j], ... fma(A[i][0], B[0][j], +0))
 *
 * A work-group of TALL x WIDE work-items computes ROWS x COLUMNS outputs. It walks k in slices of
 * DEPTH, and fetches the next slice while it multiplies this one from local memory:
 *
 *     a_slice[p][r] = A[top + r][DEPTH * s + p]       top  = first_row + ROWS * group_id(1)
 *     b_slice[p][c] = B[DEPTH * s + p][left + c]      left = COLUMNS * group_id(0)
 *
 * Work-item (x, y) keeps four 4x4 blocks of the tile in registers. Setting them half a tile apart
 * makes neighbours read neighbouring float4s, which neither conflicts in a bank nor splits a store.
 *
 *                   4x      COLUMNS/2 + 4x
 *                +---------+---------+
 *            4y  |  ##     |  ##     |
 *                |         |         |
 *                +---------+---------+
 *   ROWS/2 + 4y  |  ##     |  ##     |
 *                |         |         |
 *                +---------+---------+
 *
 * It is built behind unit.cl, in the tilings of daemon/model/tiling.c.
 */

#ifndef TALL
#define TALL 16 /* work-items down a work-group: 1, 2, 4, 8 or 16 */
#define WIDE 16 /* and across it */
#define DEEP 1  /* eights of k in a slice: 1 or 2 */
#endif
#define DEPTH (8 * DEEP)
#define ROWS (8 * TALL) /* of C, for a work-group */
#define COLUMNS (8 * WIDE)
#define A_PITCH (ROWS + 4) /* row length of a_slice; the 4 spreads its stores over the banks */
#define A_FETCHES (2 * DEPTH / WIDE) /* float4s of each slice that one work-item fetches */
#define B_FETCHES (2 * DEPTH / TALL)

/* Arrays passed to a function stay in registers only if it is inlined. */
#define INLINE static inline __attribute__((always_inline))

/* Where a float4 lies in a slice of A or B, before any transposition. */
typedef struct Place {
    uint row, column;
} Place;

/* Consecutive work-items fetch consecutive addresses, so their loads coalesce. */
INLINE Place place_of(uint fetch, uint slice_columns)
{
    const uint item = (uint)get_local_id(1) * WIDE + (uint)get_local_id(0);
    const uint index = 4 * (fetch * TALL * WIDE + item);
    const Place place = {index / slice_columns, index % slice_columns};
    return place;
}

/* Four elements of a row, with `padding` for those outside the matrix. vload4 promises only scalar
 * alignment and would become four loads, so the aligned case goes through a float4 pointer. */
INLINE float4 load_four(__global const float *matrix, uint rows, uint columns, uint row,
                        uint column, float padding)
{
    float4 four = (float4)(padding);
    if (row >= rows || column >= columns)
        return four;

    __global const float *from = matrix + (size_t)row * columns + column;
    if (columns % 4 == 0)
        return *(__global const float4 *)from;

    const uint rest = columns - column;
    four.x = from[0];
    if (rest > 1)
        four.y = from[1];
    if (rest > 2)
        four.z = from[2];
    if (rest > 3)
        four.w = from[3];
    return four;
}

INLINE void store_four(__global float *matrix, uint rows, uint columns, uint row, uint column,
                       float4 four)
{
    if (row >= rows || column >= columns)
        return;

    __global float *to = matrix + (size_t)row * columns + column;
    if (columns % 4 == 0) {
        *(__global float4 *)to = four;
        return;
    }

    const uint rest = columns - column;
    to[0] = four.x;
    if (rest > 1)
        to[1] = four.y;
    if (rest > 2)
        to[2] = four.z;
    if (rest > 3)
        to[3] = four.w;
}

/* One work-item's share of a slice, on its way from global to local memory. */
typedef struct Fetched {
    float4 a[A_FETCHES], b[B_FETCHES];
} Fetched;

/* Past the end of k, A reads as -0 and B as +0. Adding their product, -0, changes no sum, whereas
 * +0 would turn a sum of -0 into +0. */
INLINE void fetch_slice(Fetched *fetched, uint m, uint n, uint k, __global const float *a,
                        __global const float *b, uint top, uint left, uint first_k)
{
#pragma unroll
    for (uint f = 0; f < A_FETCHES; f++) {
        const Place in_a = place_of(f, DEPTH);
        fetched->a[f] = load_four(a, m, k, top + in_a.row, first_k + in_a.column, -0.0f);
    }
#pragma unroll
    for (uint f = 0; f < B_FETCHES; f++) {
        const Place in_b = place_of(f, COLUMNS);
        fetched->b[f] = load_four(b, k, n, first_k + in_b.row, left + in_b.column, 0.0f);
    }
}

INLINE void share_slice(const Fetched *fetched, __local float4 *a_slice, __local float4 *b_slice)
{
#pragma unroll
    for (uint f = 0; f < A_FETCHES; f++) {
        const Place in_a = place_of(f, DEPTH);
        __local float *to = (__local float *)a_slice + in_a.column * A_PITCH + in_a.row;
        to[0 * A_PITCH] = fetched->a[f].x;
        to[1 * A_PITCH] = fetched->a[f].y;
        to[2 * A_PITCH] = fetched->a[f].z;
        to[3 * A_PITCH] = fetched->a[f].w;
    }
#pragma unroll
    for (uint f = 0; f < B_FETCHES; f++) {
        const Place in_b = place_of(f, COLUMNS);
        b_slice[(in_b.row * COLUMNS + in_b.column) / 4] = fetched->b[f];
    }
}

/* `a` and `b` point at this work-item's first float4 in each slice. */
INLINE void multiply_slice(float8 sums[8], __local const float4 *a, __local const float4 *b)
{
#pragma unroll
    for (uint p = 0; p < DEPTH; p++) {
        const float4 upper = a[p * A_PITCH / 4];
        const float4 lower = a[(p * A_PITCH + ROWS / 2) / 4];
        const float8 row = (float8)(b[p * COLUMNS / 4], b[(p * COLUMNS + COLUMNS / 2) / 4]);
        sums[0] = fma((float8)(upper.x), row, sums[0]);
        sums[1] = fma((float8)(upper.y), row, sums[1]);
        sums[2] = fma((float8)(upper.z), row, sums[2]);
        sums[3] = fma((float8)(upper.w), row, sums[3]);
        sums[4] = fma((float8)(lower.x), row, sums[4]);
        sums[5] = fma((float8)(lower.y), row, sums[5]);
        sums[6] = fma((float8)(lower.z), row, sums[6]);
        sums[7] = fma((float8)(lower.w), row, sums[7]);
    }
}

/* Row by row over the whole of C, whatever the band. */
INLINE uint group_number(uint first_row)
{
    return (first_row / ROWS + (uint)get_group_id(1)) * (uint)get_num_groups(0) +
           (uint)get_group_id(0);
}

/* Computes the band of C that starts at `first_row`, a multiple of ROWS. */
__kernel __attribute__((reqd_work_group_size(WIDE, TALL, 1))) void
gemm_gpu(uint m, uint n, uint k, __global const float *restrict a, __global const float *restrict b,
         __global float *restrict c, uint first_row, __global uint *restrict units)
{
    __local float4 a_slices[2][DEPTH * A_PITCH / 4];
    __local float4 b_slices[2][DEPTH * COLUMNS / 4];
    const uint x = (uint)get_local_id(0);
    const uint y = (uint)get_local_id(1);
    const uint top = first_row + (uint)get_group_id(1) * ROWS;
    const uint left = (uint)get_group_id(0) * COLUMNS;
    const uint slices = (k - 1) / DEPTH + 1;

    float8 sums[8];
#pragma unroll
    for (uint r = 0; r < 8; r++)
        sums[r] = (float8)(0.0f);

    Fetched fetched;
    fetch_slice(&fetched, m, n, k, a, b, top, left, 0);
    /* Any earlier, and sm_90 needs more than the 128 registers that let two share an SM. */
    unit_enter(units, group_number(first_row));
    for (uint s = 0; s < slices; s++) {
        /* One barrier a slice is enough: whoever writes this buffer again has passed the next
         * barrier, which everyone reaches only after reading it. */
        share_slice(&fetched, a_slices[s % 2], b_slices[s % 2]);
        barrier(CLK_LOCAL_MEM_FENCE);
        fetch_slice(&fetched, m, n, k, a, b, top, left, (s + 1) * DEPTH);
        multiply_slice(sums, a_slices[s % 2] + y, b_slices[s % 2] + x);
    }

#pragma unroll
    for (uint r = 0; r < 8; r++) {
        const uint row = top + r / 4 * (ROWS / 2) + 4 * y + r % 4;
        store_four(c, m, n, row, left + 4 * x, sums[r].lo);
        store_four(c, m, n, row, left + COLUMNS / 2 + 4 * x, sums[r].hi);
    }
    unit_leave(units, group_number(first_row));
}
