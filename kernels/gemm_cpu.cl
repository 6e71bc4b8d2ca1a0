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
 * A work-group is one work-item, so one thread, and owns a block of C. A panel of A times a panel
 * of B advances one tile of that block, held in vector registers, by one slice. The panel of B
 * stays in the L2 cache while the block's panels of A stream past it.
 *
 *                        | | | |  panels of B
 *                        +-+-+-+
 *     panels  --------   |#| | |  # a tile, ROWS x COLUMNS
 *     of A    --------   |v| | |  v the next one
 *             --------   | | | |
 *             <- d -->   +-+-+-+  a block
 *
 * The host chooses the size of the blocks by the number of work-groups that it launches.
 */

#ifndef LANES
#define LANES 8     /* floats in a vector register: 4, 8 or 16 */
#define VECTORS 2   /* vector registers in a row of a tile */
#define ROWS 6      /* rows of a tile */
#define DEPTH 2048  /* values of k in a slice; a tile visits C once for each slice */
#define PACK_ROWS 8 /* rows of B that a work-group of pack_b copies; divides DEPTH */
#endif
#define COLUMNS (VECTORS * LANES) /* columns of a tile */
#define UNROLL 4                  /* values of k in one turn of the inner loop */

#define PASTE(name, lanes) name##lanes
#define WITH_LANES(name, lanes) PASTE(name, lanes)
#define load_vector WITH_LANES(vload, LANES)
#define store_vector WITH_LANES(vstore, LANES)
typedef WITH_LANES(float, LANES) Vector;

/* Arrays passed to a function stay in registers only if it is inlined. */
#define INLINE static inline __attribute__((always_inline))
#define ONE_THREAD __attribute__((reqd_work_group_size(1, 1, 1)))

/* On Intel's CPUs, LLVM prefers to split a 512-bit vector in two, and the tile would spill. */
#if defined(__clang__) && defined(__x86_64__) && LANES == 16
#define FULL_WIDTH __attribute__((min_vector_width(512)))
#else
#define FULL_WIDTH
#endif

/* OpenCL's own prefetch() may do nothing. Compilers that go through SPIR lack the builtin. */
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define PREFETCH_TO_L2(address) __builtin_prefetch((const void *)(size_t)(address), 0, 2)
#else
#define PREFETCH_TO_L2(address) ((void)(address))
#endif
#define LINE_FLOATS 16 /* floats in a cache line */

typedef struct Span {
    size_t begin, end;
} Span;

INLINE ulong pieces(uint length, uint piece)
{
    return ((ulong)length + piece - 1) / piece;
}

/* This work-group's share of `length`, in whole panels. Shares differ by one panel at most. */
INLINE Span share_of(uint length, uint panel, uint group, uint groups)
{
    const ulong panels = pieces(length, panel);
    const Span share = {panels * group / groups * panel, panels * (group + 1) / groups * panel};
    return share;
}

INLINE uint slice_depth(uint k, size_t k0)
{
    return min((uint)DEPTH, (uint)(k - k0));
}

/* Where the panel that starts at row or column `first` lies in the slice at k0. */
INLINE size_t panel_offset(uint length, uint panel, size_t first, uint k, size_t k0)
{
    return k0 * pieces(length, panel) * panel + first * slice_depth(k, k0);
}

/* Work-group (s, i) packs panel i of slice s. Rows past the edge repeat the last one: their
 * products are never stored, but stale bytes could be denormals, which slow some CPUs. */
__kernel ONE_THREAD void pack_a(uint m, uint k, __global const float *restrict a,
                                __global float *restrict packed)
{
    const size_t k0 = get_group_id(0) * DEPTH;
    const size_t i0 = get_group_id(1) * ROWS;
    const size_t depth = slice_depth(k, k0);
    __global float *to = packed + panel_offset(m, ROWS, i0, k, k0);

    for (size_t p = 0; p < depth; p++) {
#pragma unroll
        for (uint r = 0; r < ROWS; r++)
            to[p * ROWS + r] = a[min(i0 + r, (size_t)m - 1) * k + k0 + p];
    }
}

/* Work-group (x, y) packs share x of the y-th PACK_ROWS rows. Going along a few rows, rather than
 * down a panel, reads B in address order. Columns past the edge are zero. */
__kernel ONE_THREAD void pack_b(uint n, uint k, __global const float *restrict b,
                                __global float *restrict packed)
{
    const Span columns = share_of(n, COLUMNS, get_group_id(0), get_num_groups(0));
    const size_t first_row = get_group_id(1) * PACK_ROWS;
    const size_t rows = min((size_t)PACK_ROWS, k - first_row);
    const size_t k0 = first_row / DEPTH * DEPTH;

    for (size_t j0 = columns.begin; j0 < columns.end; j0 += COLUMNS) {
        __global const float *from = b + first_row * n + j0;
        __global float *to =
            packed + panel_offset(n, COLUMNS, j0, k, k0) + (first_row - k0) * COLUMNS;
        for (size_t p = 0; p < rows; p++, from += n, to += COLUMNS) {
            if (n - j0 >= COLUMNS) {
#pragma unroll
                for (uint v = 0; v < VECTORS; v++)
                    store_vector(load_vector(v, from), v, to);
            } else {
                for (uint c = 0; c < COLUMNS; c++)
                    to[c] = c < n - j0 ? from[c] : 0.0f;
            }
        }
    }
}

/* The part of a tile that lies within C. */
typedef struct Window {
    __global float *corner;
    size_t pitch;
    uint rows, columns;
} Window;

/* A tile stays in registers only while all its indices are constants. So every loop over one is
 * unrolled, and a tile on the edge of C goes through a copy. */
#define TILE_VECTORS (ROWS * VECTORS)

INLINE void load_tile(Vector tile[TILE_VECTORS], const Window *window)
{
    if (window->rows == ROWS && window->columns == COLUMNS) {
#pragma unroll
        for (uint t = 0; t < TILE_VECTORS; t++)
            tile[t] = load_vector(t % VECTORS, window->corner + t / VECTORS * window->pitch);
        return;
    }

    float copy[ROWS * COLUMNS] = {0.0f};
    for (uint r = 0; r < window->rows; r++)
        for (uint c = 0; c < window->columns; c++)
            copy[r * COLUMNS + c] = window->corner[r * window->pitch + c];
#pragma unroll
    for (uint t = 0; t < TILE_VECTORS; t++)
        tile[t] = load_vector(t, copy);
}

INLINE void store_tile(const Vector tile[TILE_VECTORS], const Window *window)
{
    if (window->rows == ROWS && window->columns == COLUMNS) {
#pragma unroll
        for (uint t = 0; t < TILE_VECTORS; t++)
            store_vector(tile[t], t % VECTORS, window->corner + t / VECTORS * window->pitch);
        return;
    }

    float copy[ROWS * COLUMNS];
#pragma unroll
    for (uint t = 0; t < TILE_VECTORS; t++)
        store_vector(tile[t], t, copy);
    for (uint r = 0; r < window->rows; r++)
        for (uint c = 0; c < window->columns; c++)
            window->corner[r * window->pitch + c] = copy[r * COLUMNS + c];
}

/* A macro, because PoCL would call a function this large despite always_inline. */
#define ADD_OUTER_PRODUCT(tile, a_column, b_row)                                     \
    _Pragma("unroll") for (uint t = 0; t < TILE_VECTORS; t++)                        \
    {                                                                                \
        tile[t] = fma((Vector)(a_column[t / VECTORS]), b_row[t % VECTORS], tile[t]); \
    }

/* Later slices carry on from the sums in C, which keeps each output one chain in ascending k. */
INLINE void advance_tile(const Window *window, bool is_first_slice, __global const float *a_panel,
                         __global const Vector *b_panel, uint depth)
{
    Vector tile[TILE_VECTORS];
#pragma unroll
    for (uint t = 0; t < TILE_VECTORS; t++)
        tile[t] = (Vector)(0.0f);
    if (!is_first_slice)
        load_tile(tile, window);

    for (; depth >= UNROLL; depth -= UNROLL) {
#pragma unroll
        for (uint p = 0; p < UNROLL; p++, a_panel += ROWS, b_panel += VECTORS)
            ADD_OUTER_PRODUCT(tile, a_panel, b_panel);
    }
    for (; depth > 0; depth--, a_panel += ROWS, b_panel += VECTORS)
        ADD_OUTER_PRODUCT(tile, a_panel, b_panel);
    store_tile(tile, window);
}

/* The hardware does not foresee the stride from one row of C to the next. */
INLINE void prefetch_tile_below(const Window *window)
{
    for (uint r = ROWS; r < 2 * ROWS; r++)
        for (uint c = 0; c < COLUMNS; c += LINE_FLOATS)
            PREFETCH_TO_L2(window->corner + r * window->pitch + c);
}

/* `a` and `b` are packed. */
__kernel ONE_THREAD FULL_WIDTH void gemm_cpu(uint m, uint n, uint k,
                                             __global const float *restrict a,
                                             __global const float *restrict b,
                                             __global float *restrict c)
{
    const Span columns = share_of(n, COLUMNS, get_group_id(0), get_num_groups(0));
    const Span rows = share_of(m, ROWS, get_group_id(1), get_num_groups(1));

    for (ulong k0 = 0; k0 < k; k0 += DEPTH) {
        const uint depth = slice_depth(k, k0);
        for (size_t j0 = columns.begin; j0 < columns.end; j0 += COLUMNS) {
            __global const float *b_panel = b + panel_offset(n, COLUMNS, j0, k, k0);
            for (size_t i0 = rows.begin; i0 < rows.end; i0 += ROWS) {
                const Window window = {c + i0 * n + j0, n, min((uint)ROWS, (uint)(m - i0)),
                                       min((uint)COLUMNS, (uint)(n - j0))};
                prefetch_tile_below(&window);
                advance_tile(&window, k0 == 0, a + panel_offset(m, ROWS, i0, k, k0),
                             (__global const Vector *)b_panel, depth);
            }
        }
    }
}
