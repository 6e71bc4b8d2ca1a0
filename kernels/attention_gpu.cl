/* Fused attention for GPUs. attention_cpu.cl gives the formulas, and the kernels take the same
 * arguments.
 *
 * A work-group of SIDE x SIDE work-items owns TILE rows, of queries or of keys. The other side's
 * rows pass by in blocks of TILE, and reach local memory in slices of DEPTH. Work-item (x, y) holds
 *
 *     block[r][c] = own row 4y + r against passing row 4x + c        r, c = 0..3
 *     sums[r][g]  = elements 4 (SIDE g + x) .. + 3 of own row 4y + r
 *
 * so that neighbours read and write neighbouring float4s. Between the two products a block goes
 * through local memory, where every work-item of a row can see it.
 */

#ifndef HEAD
#define HEAD 128 /* elements in a row: 64 or 128 */
#define SIDE 16  /* work-items along each side of a work-group: 1, 4, 8 or 16 */
#endif
#define TILE (4 * SIDE)
#define ITEMS (SIDE * SIDE)
#define DEPTH (SIDE < 4 ? 4 : SIDE)
#define PITCH (SIDE + 1)    /* float4s in a line of local memory; the 1 spreads the banks */
#define QUADS (HEAD / 4)    /* float4s in a row */
#define SPAN (QUADS / SIDE) /* of which a work-item holds this many */
#define SCALE (HEAD == 64 ? 0.125f : 0.0883883476f)
#define SCALE_LOG2 (HEAD == 64 ? 0.180336880f : 0.127517431f)

/* Arrays stay in registers only if functions are inlined, and loops over them unrolled. Loops
 * over slices are not: AMD's compiler would load all of them at once, and spill. */
#define INLINE static inline __attribute__((always_inline))
#if SIDE >= 8
#define UNROLL_SPAN _Pragma("unroll")
#else /* the sums fit no register file, so unrolling would only slow the compiler */
#define UNROLL_SPAN _Pragma("nounroll")
#endif
/* Intel's work-items have 128 registers each, and only at the smallest sub-group size. */
#if defined(SUB_GROUP)
#define SQUARE_GROUP \
    __attribute__((reqd_work_group_size(SIDE, SIDE, 1), intel_reqd_sub_group_size(SUB_GROUP)))
#define UNROLL_DEPTH _Pragma("nounroll")
#define UNROLL_COPIES _Pragma("nounroll")
#else
#define UNROLL_DEPTH _Pragma("unroll 2")
#define UNROLL_COPIES
#define SQUARE_GROUP __attribute__((reqd_work_group_size(SIDE, SIDE, 1)))
#endif
#define X ((uint)get_local_id(0))
#define Y ((uint)get_local_id(1))
#define ITEM (Y * SIDE + X)

/* worker/probes/attention/passes.c works out the size of this too. */
typedef struct Shared {
    float4 slices[DEPTH * (2 * PITCH > QUADS ? 2 * PITCH : QUADS)];
    float4 block[TILE * PITCH];
    float partial[TILE * PITCH];
} Shared;

/* One head's matrix from row `first` on. Rows past the edge repeat the last one. */
typedef struct Rows {
    __global const float4 *matrix;
    uint first, n;
} Rows;

INLINE Rows rows_of(__global const float4 *heads, uint first, uint n)
{
    const Rows rows = {heads + get_group_id(1) * n * QUADS, first, n};
    return rows;
}

INLINE float4 quad_at(Rows rows, uint row, uint quad)
{
    return rows.matrix[min(rows.first + row, rows.n - 1) * QUADS + quad];
}

/* slice[p][row] = rows[row][d + p] */
INLINE void stage_transposed(__local float4 *slice, Rows rows, uint d)
{
    for (uint i = ITEM; i < TILE * DEPTH / 4; i += ITEMS) {
        const uint row = i / (DEPTH / 4), quad = i % (DEPTH / 4);
        const float4 four = quad_at(rows, row, d / 4 + quad);
        __local float *to = (__local float *)(slice + 4 * quad * PITCH) + row;
        to[0] = four.x;
        to[4 * PITCH] = four.y;
        to[8 * PITCH] = four.z;
        to[12 * PITCH] = four.w;
    }
}

INLINE void multiply_block(float4 block[4], __local Shared *shared, Rows own, Rows passing)
{
    __local float4 *own_slice = shared->slices, *passing_slice = shared->slices + DEPTH * PITCH;
#pragma unroll
    for (uint r = 0; r < 4; r++)
        block[r] = 0.0f;
#pragma nounroll
    for (uint d = 0; d < HEAD; d += DEPTH) {
        stage_transposed(own_slice, own, d);
        stage_transposed(passing_slice, passing, d);
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLL_DEPTH
        for (uint p = 0; p < DEPTH; p++) {
            const float4 a = own_slice[p * PITCH + Y], b = passing_slice[p * PITCH + X];
            block[0] = fma((float4)(a.x), b, block[0]);
            block[1] = fma((float4)(a.y), b, block[1]);
            block[2] = fma((float4)(a.z), b, block[2]);
            block[3] = fma((float4)(a.w), b, block[3]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

/* sums += block x passing */
INLINE void add_block(float4 sums[4][SPAN], __local Shared *shared, const float4 block[4],
                      Rows passing)
{
#pragma unroll
    for (uint r = 0; r < 4; r++)
        shared->block[(4 * Y + r) * PITCH + X] = block[r];
#pragma nounroll
    for (uint j = 0; j < TILE; j += DEPTH) {
        UNROLL_COPIES
        for (uint i = ITEM; i < DEPTH * QUADS; i += ITEMS)
            shared->slices[i] = quad_at(passing, j + i / QUADS, i % QUADS);
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma nounroll
        for (uint p = 0; p < DEPTH; p += 4) {
            float4 weights[4];
#pragma unroll
            for (uint r = 0; r < 4; r++)
                weights[r] = shared->block[(4 * Y + r) * PITCH + (j + p) / 4];
            UNROLL_SPAN
            for (uint g = 0; g < SPAN; g++) {
                __local const float4 *column = shared->slices + p * QUADS + g * SIDE + X;
#pragma unroll
                for (uint r = 0; r < 4; r++) {
                    sums[r][g] = fma((float4)(weights[r].x), column[0], sums[r][g]);
                    sums[r][g] = fma((float4)(weights[r].y), column[QUADS], sums[r][g]);
                    sums[r][g] = fma((float4)(weights[r].z), column[2 * QUADS], sums[r][g]);
                    sums[r][g] = fma((float4)(weights[r].w), column[3 * QUADS], sums[r][g]);
                }
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

/* Replaces each value with the largest, or the sum, of those that the work-items of its row hold.
 * All of them add in the same order, so they agree. */
INLINE void reduce_rows(float values[4], __local Shared *shared, bool largest)
{
#pragma unroll
    for (uint r = 0; r < 4; r++)
        shared->partial[(4 * Y + r) * PITCH + X] = values[r];
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (uint r = 0; r < 4; r++) {
        __local const float *row = shared->partial + (4 * Y + r) * PITCH;
        values[r] = row[0];
        for (uint x = 1; x < SIDE; x++)
            values[r] = largest ? fmax(values[r], row[x]) : values[r] + row[x];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

/* Scales a row of scores, and hides those of passing rows outside [begin, end). */
INLINE float4 visible_scores(float4 scores, uint first_passing, uint begin, uint end)
{
    const uint4 rows = first_passing + 4 * X + (uint4)(0, 1, 2, 3);
    return select((float4)(-INFINITY), scores * SCALE_LOG2, rows >= begin && rows < end);
}

INLINE void clear_sums(float4 sums[4][SPAN])
{
#pragma unroll
    for (uint r = 0; r < 4; r++) {
        UNROLL_SPAN
        for (uint g = 0; g < SPAN; g++)
            sums[r][g] = 0.0f;
    }
}

INLINE void store_row(__global float4 *heads, const float4 sums[SPAN], uint row, uint n,
                      float factor)
{
    if (row < n) {
        UNROLL_SPAN
        for (uint g = 0; g < SPAN; g++)
            heads[(get_group_id(1) * n + row) * QUADS + g * SIDE + X] = factor * sums[g];
    }
}

INLINE void store_figure(__global float *heads, float figure, uint row, uint n)
{
    if (row < n && X == 0)
        heads[get_group_id(1) * n + row] = figure;
}

INLINE float figure_at(__global const float *heads, uint row, uint n)
{
    return heads[get_group_id(1) * n + min(row, n - 1)];
}

INLINE float4 four_figures_at(__global const float *heads, uint row, uint n)
{
    return (float4)(figure_at(heads, row, n), figure_at(heads, row + 1, n),
                    figure_at(heads, row + 2, n), figure_at(heads, row + 3, n));
}

INLINE float sum_of(float4 four)
{
    return (four.x + four.y) + (four.z + four.w);
}

/* Later queries see more keys, so they go first and the compute units finish together. */
INLINE uint first_own_query(uint first_group, uint n)
{
    return ((n - 1) / TILE - first_group - (uint)get_group_id(0)) * TILE;
}

INLINE uint keys_seen_by(uint query, uint causal, uint n)
{
    return causal ? min(query + 1, n) : n;
}

__kernel SQUARE_GROUP void attention_forward(uint n, uint causal, uint first_group,
                                             __global const float4 *q, __global const float4 *k,
                                             __global const float4 *v, __global float4 *out,
                                             __global float *lse)
{
    __local Shared shared;
    const uint first = first_own_query(first_group, n), mine = first + 4 * Y;
    float4 sums[4][SPAN], block[4];
    float top[4], new_top[4], total[4];
    clear_sums(sums);
#pragma unroll
    for (uint r = 0; r < 4; r++) {
        top[r] = -INFINITY;
        total[r] = 0.0f;
    }

    for (uint j = 0; j < keys_seen_by(first + TILE - 1, causal, n); j += TILE) {
        multiply_block(block, &shared, rows_of(q, first, n), rows_of(k, j, n));
#pragma unroll
        for (uint r = 0; r < 4; r++) {
            block[r] = visible_scores(block[r], j, 0, keys_seen_by(mine + r, causal, n));
            const float2 pair = fmax(block[r].lo, block[r].hi);
            new_top[r] = fmax(top[r], fmax(pair.x, pair.y));
        }
        reduce_rows(new_top, &shared, true);
#pragma unroll
        for (uint r = 0; r < 4; r++) {
            const float keep = exp2(top[r] - new_top[r]);
            top[r] = new_top[r];
            block[r] = exp2(block[r] - top[r]);
            total[r] = fma(total[r], keep, sum_of(block[r]));
            UNROLL_SPAN
            for (uint g = 0; g < SPAN; g++)
                sums[r][g] *= keep;
        }
        add_block(sums, &shared, block, rows_of(v, j, n));
    }

    reduce_rows(total, &shared, false);
#pragma unroll
    for (uint r = 0; r < 4; r++) {
        store_row(out, sums[r], mine + r, n, 1.0f / total[r]);
        store_figure(lse, top[r] + log2(total[r]), mine + r, n);
    }
}

__kernel SQUARE_GROUP void
attention_backward_q(uint n, uint causal, uint first_group, __global const float4 *q,
                     __global const float4 *k, __global const float4 *v, __global const float4 *out,
                     __global const float *lse, __global const float4 *d_out, __global float *delta,
                     __global float4 *d_q)
{
    __local Shared shared;
    const uint first = first_own_query(first_group, n), mine = first + 4 * Y;
    float4 sums[4][SPAN], block[4], d_block[4];
    float lses[4], deltas[4];
    clear_sums(sums);
#pragma unroll
    for (uint r = 0; r < 4; r++) {
        float4 products = 0.0f;
        UNROLL_SPAN
        for (uint g = 0; g < SPAN; g++)
            products = fma(quad_at(rows_of(d_out, mine, n), r, g * SIDE + X),
                           quad_at(rows_of(out, mine, n), r, g * SIDE + X), products);
        deltas[r] = sum_of(products);
        lses[r] = figure_at(lse, mine + r, n);
    }
    reduce_rows(deltas, &shared, false);

    for (uint j = 0; j < keys_seen_by(first + TILE - 1, causal, n); j += TILE) {
        multiply_block(block, &shared, rows_of(q, first, n), rows_of(k, j, n));
        multiply_block(d_block, &shared, rows_of(d_out, first, n), rows_of(v, j, n));
#pragma unroll
        for (uint r = 0; r < 4; r++) {
            block[r] = visible_scores(block[r], j, 0, keys_seen_by(mine + r, causal, n));
            block[r] = exp2(block[r] - lses[r]) * (d_block[r] - deltas[r]);
        }
        add_block(sums, &shared, block, rows_of(k, j, n));
    }
#pragma unroll
    for (uint r = 0; r < 4; r++) {
        store_row(d_q, sums[r], mine + r, n, SCALE);
        store_figure(delta, deltas[r], mine + r, n);
    }
}

__kernel SQUARE_GROUP void
attention_backward_kv(uint n, uint causal, uint first_group, __global const float4 *q,
                      __global const float4 *k, __global const float4 *v, __global const float *lse,
                      __global const float4 *d_out, __global const float *delta,
                      __global float4 *d_k, __global float4 *d_v)
{
    __local Shared shared;
    const uint first = (first_group + (uint)get_group_id(0)) * TILE, mine = first + 4 * Y;
    float4 key_sums[4][SPAN], value_sums[4][SPAN], block[4], d_block[4];
    clear_sums(key_sums);
    clear_sums(value_sums);

    for (uint i = causal ? first : 0; i < n; i += TILE) {
        multiply_block(block, &shared, rows_of(k, first, n), rows_of(q, i, n));
        const float4 lses = four_figures_at(lse, i + 4 * X, n);
#pragma unroll
        for (uint r = 0; r < 4; r++)
            block[r] = exp2(visible_scores(block[r], i, causal ? mine + r : 0, n) - lses);
        add_block(value_sums, &shared, block, rows_of(d_out, i, n));

        multiply_block(d_block, &shared, rows_of(v, first, n), rows_of(d_out, i, n));
        const float4 deltas = four_figures_at(delta, i + 4 * X, n);
#pragma unroll
        for (uint r = 0; r < 4; r++)
#if defined(SUB_GROUP) /* the weights are still in local memory, and registers are short */
            d_block[r] = shared.block[(4 * Y + r) * PITCH + X] * (d_block[r] - deltas);
#else
            d_block[r] = block[r] * (d_block[r] - deltas);
#endif
        add_block(key_sums, &shared, d_block, rows_of(q, i, n));
    }
#pragma unroll
    for (uint r = 0; r < 4; r++) {
        store_row(d_k, key_sums[r], mine + r, n, SCALE);
        store_row(d_v, value_sums[r], mine + r, n, 1.0f);
    }
}

INLINE float reduce_group(float value, __local float *partial, bool largest)
{
    partial[ITEM] = value;
    for (uint step = ITEMS / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (ITEM < step)
            partial[ITEM] = largest ? fmax(partial[ITEM], partial[ITEM + step])
                                    : partial[ITEM] + partial[ITEM + step];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return partial[0];
}

/* The middle of the unfused form: work-group r turns row r of Q K' into P, in place. The rows of
 * several heads may follow one another. */
__kernel SQUARE_GROUP void attention_softmax(uint n, uint causal, __global float *scores)
{
    __local float tops[ITEMS], totals[ITEMS];
    __global float *row = scores + get_group_id(0) * n;
    const uint seen = keys_seen_by((uint)(get_group_id(0) % n), causal, n);

    float top = -INFINITY, total = 0.0f;
    for (uint j = ITEM; j < seen; j += ITEMS)
        top = fmax(top, row[j]);
    top = reduce_group(top, tops, true);
    for (uint j = ITEM; j < seen; j += ITEMS)
        total += exp2((row[j] - top) * SCALE_LOG2);
    const float share = 1.0f / reduce_group(total, totals, false);
    for (uint j = ITEM; j < n; j += ITEMS)
        row[j] = j < seen ? exp2((row[j] - top) * SCALE_LOG2) * share : 0.0f;
}
