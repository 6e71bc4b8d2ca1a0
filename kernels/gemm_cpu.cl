/* fp32 C = A x B for CPUs. All three matrices are row-major, and
 *
 *     C[i][j] = fma(A[i][k-1], B[k-1][j], ... fma(A[i][0], B[0][j], +0))
 *
 * k is cut into slices of DEPTH. pack_a and pack_b copy each slice into panels, so that gemm_cpu
 * reads both in address order. For the slice of length d that starts at k0, with M and N rounded up
 * to whole panels:
 *
 *     packed_a[k0 * M + i0 * d + p * ROWS + r]    = A[i0 + r][k0 + p]    i0 = 0, ROWS, ...
 *     packed_b[k0 * N + j0 * d + p * COLUMNS + c] = B[k0 + p][j0 + c]    j0 = 0, COLUMNS, ...
 *
 * A work-group is one work-item, that is one thread, and owns a block of C. One panel of A times
 * one panel of B advances one tile of that block, held in vector registers, by one slice.
 *
 *                        | | | |  panels of B
 *                        +-+-+-+
 *     panels  --------   |#| | |  # a tile: ROWS x COLUMNS
 *     of A    --------   +-+-+-+
 *             --------   | | | |
 *             <- d ->    +-+-+-+  a block: block_rows x block_columns
 */

#ifndef LANES
#define LANES 8 /* floats in a vector register: 4, 8 or 16 */
#define ROWS 6  /* rows of a tile */
#endif
#define VECTORS 2                 /* vector registers in a row of a tile */
#define COLUMNS (VECTORS * LANES) /* columns of a tile */
#ifndef DEPTH
#define DEPTH 256 /* values of k in a slice */
#endif

#define PASTE(name, lanes) name##lanes
#define WITH_LANES(name, lanes) PASTE(name, lanes)
#define load_vector WITH_LANES(vload, LANES)
#define store_vector WITH_LANES(vstore, LANES)
typedef WITH_LANES(float, LANES) Vector;

#define ONE_THREAD __attribute__((reqd_work_group_size(1, 1, 1)))

static size_t round_up(size_t value, size_t step)
{
    return (value + step - 1) / step * step;
}

__kernel ONE_THREAD void pack_a(uint m, uint k, __global const float *restrict a,
                                __global float *restrict packed)
{
    const size_t k0 = get_group_id(0) * DEPTH;
    const size_t i0 = get_group_id(1) * ROWS;
    const size_t depth = min((size_t)DEPTH, k - k0);
    __global float *to = packed + k0 * round_up(m, ROWS) + i0 * depth;

    for (size_t p = 0; p < depth; p++) {
#pragma unroll
        for (uint r = 0; r < ROWS; r++)
            to[p * ROWS + r] = a[min(i0 + r, (size_t)m - 1) * k + k0 + p];
    }
}

__kernel ONE_THREAD void pack_b(uint n, uint k, __global const float *restrict b,
                                __global float *restrict packed)
{
    const size_t j0 = get_group_id(0) * COLUMNS;
    const size_t k0 = get_group_id(1) * DEPTH;
    const size_t depth = min((size_t)DEPTH, k - k0);
    __global float *to = packed + k0 * round_up(n, COLUMNS) + j0 * depth;

    for (size_t p = 0; p < depth; p++) {
#pragma unroll
        for (uint c = 0; c < COLUMNS; c++)
            to[p * COLUMNS + c] = b[(k0 + p) * n + min(j0 + c, (size_t)n - 1)];
    }
}

static Vector load_part(__global const float *from, long count)
{
    if (count >= LANES)
        return load_vector(0, from);
    float lanes[LANES] = {0};
    for (long l = 0; l < count; l++)
        lanes[l] = from[l];
    return load_vector(0, lanes);
}

static void store_part(Vector vector, __global float *to, long count)
{
    if (count >= LANES) {
        store_vector(vector, 0, to);
        return;
    }
    float lanes[LANES];
    store_vector(vector, 0, lanes);
    for (long l = 0; l < count; l++)
        to[l] = lanes[l];
}

__kernel ONE_THREAD void gemm_cpu(uint m, uint n, uint k, __global const float *restrict a,
                                  __global const float *restrict b, __global float *restrict c,
                                  uint block_rows, uint block_columns)
{
    const size_t top = get_group_id(1) * block_rows;
    const size_t left = get_group_id(0) * block_columns;
    const size_t bottom = min(top + block_rows, (size_t)m);
    const size_t right = min(left + block_columns, (size_t)n);

    for (size_t k0 = 0; k0 < k; k0 += DEPTH) {
        const size_t depth = min((size_t)DEPTH, k - k0);
        for (size_t i0 = top; i0 < bottom; i0 += ROWS) {
            for (size_t j0 = left; j0 < right; j0 += COLUMNS) {
                __global const float *pa = a + k0 * round_up(m, ROWS) + i0 * depth;
                __global const Vector *pb =
                    (__global const Vector *)(b + k0 * round_up(n, COLUMNS) + j0 * depth);
                Vector sums[ROWS][VECTORS];
#pragma unroll
                for (uint r = 0; r < ROWS; r++) {
#pragma unroll
                    for (uint v = 0; v < VECTORS; v++)
                        sums[r][v] = k0 == 0 || i0 + r >= m
                                         ? (Vector)(0.0f)
                                         : load_part(c + (i0 + r) * n + j0 + v * LANES,
                                                     (long)(n - j0) - v * LANES);
                }
                for (size_t p = 0; p < depth; p++) {
#pragma unroll
                    for (uint r = 0; r < ROWS; r++) {
#pragma unroll
                        for (uint v = 0; v < VECTORS; v++)
                            sums[r][v] =
                                fma((Vector)(pa[p * ROWS + r]), pb[p * VECTORS + v], sums[r][v]);
                    }
                }
#pragma unroll
                for (uint r = 0; r < ROWS; r++) {
#pragma unroll
                    for (uint v = 0; v < VECTORS; v++)
                        if (i0 + r < m)
                            store_part(sums[r][v], c + (i0 + r) * n + j0 + v * LANES,
                                       (long)(n - j0) - v * LANES);
                }
            }
        }
    }
}
