/* fp32 C = A x B for GPUs. All three matrices are row-major, and
 *
 *     C[i][j] = fma(A[i][k-1], B[k-1][j], ... fma(A[i][0], B[0][j], +0))
 *
 * A work-group of TALL x WIDE work-items computes ROWS x COLUMNS outputs. It walks k in slices of
 * DEPTH, and fetches the next slice while it multiplies this one from local memory:
 *
 *     slice.a[p][r] = A[top + r][DEPTH * s + p]       top  = first_row + ROWS * group_id(1)
 *     slice.b[p][c] = B[DEPTH * s + p][left + c]      left = COLUMNS * group_id(0)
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
#define A_PITCH (ROWS + 4) /* row length of slice.a; the 4 spreads its stores over the banks */
#define A_FETCHES (2 * DEPTH / WIDE) /* float4s of each slice that one work-item fetches */
#define FETCHES (A_FETCHES + 2 * DEPTH / TALL) /* with those of B, which come after A's */

/* Arrays passed to a function stay in registers only if it is inlined. */
#define INLINE static inline __attribute__((always_inline))

/* Left to itself, Intel's compiler shares a thread's registers among too many work-items. */
#if defined(SUB_GROUP)
#define SUB_GROUP_ATTRIBUTE __attribute__((intel_reqd_sub_group_size(SUB_GROUP)))
#else
#define SUB_GROUP_ATTRIBUTE
#endif

/* Intel's and AMD's compilers load all that is unrolled at once, and spill if it is too much. */
#if defined(SUB_GROUP)
#define UNROLL_DEPTH _Pragma("nounroll")
#elif defined(__AMDGCN__)
#define UNROLL_DEPTH _Pragma("unroll 8")
#else
#define UNROLL_DEPTH _Pragma("unroll")
#endif

/* Where a float4 lies in a slice of A or B, before any transposition. */
typedef struct Place {
    uint row, column;
} Place;

/* Consecutive work-items fetch consecutive addresses, so their loads coalesce. */
INLINE Place place_of(uint fetch)
{
    const uint slice_columns = fetch < A_FETCHES ? DEPTH : COLUMNS;
    const uint turn = fetch < A_FETCHES ? fetch : fetch - A_FETCHES;
    const uint item = (uint)get_local_id(1) * WIDE + (uint)get_local_id(0);
    const uint index = 4 * (turn * TALL * WIDE + item);
    const Place place = {index / slice_columns, index % slice_columns};
    return place;
}

/* Four elements of a row, with `padding` for those outside the matrix. */
INLINE float4 load_four(__global const float *matrix, uint rows, uint columns, uint row,
                        uint column, float padding)
{
    __global const float *from = matrix + (size_t)row * columns + column;
    const uint inside = row < rows ? sub_sat(columns, column) : 0;
    float4 four = (float4)(padding);
    if (inside > 0)
        four.x = from[0];
    if (inside > 1)
        four.y = from[1];
    if (inside > 2)
        four.z = from[2];
    if (inside > 3)
        four.w = from[3];
    return four;
}

/* vstore4 promises only scalar alignment and would become four stores, so the aligned case goes
 * through a float4 pointer. */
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

/* One work-item's share of a slice, on its way from global to local memory: A's, then B's. */
typedef float4 Fetched[FETCHES];

typedef struct Slice {
    float4 a[DEPTH * A_PITCH / 4], b[DEPTH * COLUMNS / 4];
} Slice;

/* Past the end of k, A reads as -0 and B as +0. Adding their product, -0, changes no sum, whereas
 * +0 would turn a sum of -0 into +0. */
INLINE void fetch_slice(Fetched fetched, uint m, uint n, uint k, __global const float *a,
                        __global const float *b, uint top, uint left, uint first_k)
{
#pragma unroll
    for (uint f = 0; f < FETCHES; f++) {
        const Place at = place_of(f);
        fetched[f] = f < A_FETCHES ? load_four(a, m, k, top + at.row, first_k + at.column, -0.0f)
                                   : load_four(b, k, n, first_k + at.row, left + at.column, 0.0f);
    }
}

/* Where the same share lies, for a product whose slices are all whole and aligned. A tile that
 * overhangs C repeats the last row or columns, so there are no bounds to check. */
typedef __global const float4 *Sources[FETCHES];

INLINE void find_first_slice(Sources sources, uint m, uint n, uint k, __global const float *a,
                             __global const float *b, uint top, uint left)
{
#pragma unroll
    for (uint f = 0; f < FETCHES; f++) {
        const Place at = place_of(f);
        __global const float *source = f < A_FETCHES
                                           ? a + (size_t)min(top + at.row, m - 1) * k + at.column
                                           : b + (size_t)at.row * n + min(left + at.column, n - 4);
        sources[f] = (__global const float4 *)source;
    }
}

INLINE void fetch_next_slice(Fetched fetched, Sources sources, uint n)
{
#pragma unroll
    for (uint f = 0; f < FETCHES; f++) {
        sources[f] += f < A_FETCHES ? DEPTH / 4 : DEPTH / 4 * n;
        fetched[f] = *sources[f];
    }
}

INLINE void share_slice(const Fetched fetched, __local Slice *slice)
{
#pragma unroll
    for (uint f = 0; f < FETCHES; f++) {
        const Place at = place_of(f);
        if (f < A_FETCHES) {
            __local float *to = (__local float *)slice->a + at.column * A_PITCH + at.row;
            to[0 * A_PITCH] = fetched[f].x;
            to[1 * A_PITCH] = fetched[f].y;
            to[2 * A_PITCH] = fetched[f].z;
            to[3 * A_PITCH] = fetched[f].w;
        } else {
            slice->b[(at.row * COLUMNS + at.column) / 4] = fetched[f];
        }
    }
}

/* One value of k. Going down one half of the columns and up the other keeps ptxas within the 128
 * registers that let two work-groups share an SM; make check-kernels tells after any edit. */
INLINE void multiply_step(float4 sums[8][2], __local const Slice *slice, uint p)
{
    __local const float4 *a = slice->a + get_local_id(1), *b = slice->b + get_local_id(0);
    const float4 upper = a[p * (A_PITCH / 4)], lower = a[p * (A_PITCH / 4) + ROWS / 8];
    const float4 near = b[p * (COLUMNS / 4)], far = b[p * (COLUMNS / 4) + COLUMNS / 8];
    const float column[8] = {upper.x, upper.y, upper.z, upper.w,
                             lower.x, lower.y, lower.z, lower.w};
#pragma unroll
    for (uint r = 0; r < 8; r++)
        sums[r][0] = fma((float4)(column[r]), near, sums[r][0]);
#pragma unroll
    for (uint r = 8; r-- > 0;)
        sums[r][1] = fma((float4)(column[r]), far, sums[r][1]);
}

/* Row by row over the whole of C, whatever the band. */
INLINE uint group_number(uint first_row)
{
    return (first_row / ROWS + (uint)get_group_id(1)) * (uint)get_num_groups(0) +
           (uint)get_group_id(0);
}

/* Computes the band of C that starts at `first_row`, a multiple of ROWS. */
__kernel __attribute__((reqd_work_group_size(WIDE, TALL, 1))) SUB_GROUP_ATTRIBUTE void
gemm_gpu(uint m, uint n, uint k, __global const float *restrict a, __global const float *restrict b,
         __global float *restrict c, uint first_row, __global uint *restrict units)
{
    __local Slice buffers[2];
    const uint x = (uint)get_local_id(0);
    const uint y = (uint)get_local_id(1);
    const uint top = first_row + (uint)get_group_id(1) * ROWS;
    const uint left = (uint)get_group_id(0) * COLUMNS;
    const uint slices = (k - 1) / DEPTH + 1;

    unit_enter(units, group_number(first_row));

    float4 sums[8][2];
#pragma unroll
    for (uint r = 0; r < 8; r++)
        sums[r][0] = sums[r][1] = 0.0f;

    Fetched fetched;
    fetch_slice(fetched, m, n, k, a, b, top, left, 0);
    share_slice(fetched, buffers);
    barrier(CLK_LOCAL_MEM_FENCE);

    /* One of these two loops does all the slices. One barrier a slice is enough: everyone has read
     * a buffer before the barrier after which it is written again. */
    uint s = 0;
    if (n % 4 != 0 || k % DEPTH != 0) {
#pragma nounroll
        for (; s < slices; s++) {
#if !defined(SUB_GROUP)
            fetch_slice(fetched, m, n, k, a, b, top, left, (s + 1) * DEPTH);
#endif
#pragma nounroll /* or this would take more registers than the main loop */
            for (uint p = 0; p < DEPTH; p++)
                multiply_step(sums, buffers + s % 2, p);
#if defined(SUB_GROUP) /* too few registers to hold it during the products */
            fetch_slice(fetched, m, n, k, a, b, top, left, (s + 1) * DEPTH);
#endif
            share_slice(fetched, buffers + (s + 1) % 2);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }
    Sources sources;
    find_first_slice(sources, m, n, k, a, b, top, left);
#pragma nounroll
    for (; s < slices; s++) {
        if (s + 1 < slices)
            fetch_next_slice(fetched, sources, n);
        UNROLL_DEPTH
        for (uint p = 0; p < DEPTH; p++)
            multiply_step(sums, buffers + s % 2, p);
        if (s + 1 < slices)
            share_slice(fetched, buffers + (s + 1) % 2);
        barrier(CLK_LOCAL_MEM_FENCE);
    }

#pragma unroll
    for (uint r = 0; r < 8; r++) {
        const uint row = top + r / 4 * (ROWS / 2) + 4 * y + r % 4;
        store_four(c, m, n, row, left + 4 * x, sums[r][0]);
        store_four(c, m, n, row, left + COLUMNS / 2 + 4 * x, sums[r][1]);
    }
    unit_leave(units, group_number(first_row));
}
