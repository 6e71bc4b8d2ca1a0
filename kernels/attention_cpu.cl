/* Fused attention for CPUs. Q, K, V, O and their gradients are [head][n][HEAD], and for each head
 *
 *     T = SCALE_LOG2 Q K'       lse[i] = log2(sum over j of 2^T[i][j])      P = 2^(T - lse)
 *     O = P V                   delta[i] = dO[i] . O[i]                     dS = P (dO V' - delta)
 *     dQ = SCALE dS K           dK = SCALE dS' Q                            dV = P' dO
 *
 * With `causal`, P[i][j] is 0 for j > i. No kernel stores more of P than one block.
 *
 * A work-group is one thread. It owns OWN rows, of queries or of keys, and holds them transposed,
 * one row to a vector lane. The other side's rows pass by in blocks of PASSING, straight from
 * global memory, one broadcast element at a time. So nothing is packed, and the softmax never
 * reduces across lanes.
 *
 *                    own rows, in lanes
 *                   +------------------+
 *     passing rows  | ################ |  # a tile, ROWS x VECTORS registers
 *                   |                  |
 *                   +------------------+  a block
 */

#ifndef HEAD
#define HEAD 128    /* elements in a row: 64 or 128 */
#define LANES 8     /* floats in a vector register: 4, 8 or 16 */
#define VECTORS 3   /* vector registers in a row of a tile */
#define PASSING 128 /* rows of a block */
#endif
#define ROWS 4 /* rows of a tile */
#define OWN (VECTORS * LANES)
#define TILE_VECTORS (ROWS * VECTORS)
#define SCALE (HEAD == 64 ? 0.125f : 0.0883883476f)
#define SCALE_LOG2 (HEAD == 64 ? 0.180336880f : 0.127517431f)

#define PASTE(name, lanes) name##lanes
#define WITH_LANES(name, lanes) PASTE(name, lanes)
#define load_vector WITH_LANES(vload, LANES)
#define store_vector WITH_LANES(vstore, LANES)
#define as_vector WITH_LANES(as_float, LANES)
#define as_bits WITH_LANES(as_uint, LANES)
typedef WITH_LANES(float, LANES) Vector;

/* On Intel's CPUs, LLVM prefers to split a 512-bit vector in two, and the tile would spill. */
#if defined(__clang__) && defined(__x86_64__) && LANES == 16
#define FULL_WIDTH __attribute__((min_vector_width(512)))
#else
#define FULL_WIDTH
#endif
/* Arrays stay in registers only if functions are inlined, and loops over them unrolled. */
#define INLINE static inline __attribute__((always_inline))
#define ONE_THREAD __attribute__((reqd_work_group_size(1, 1, 1))) FULL_WIDTH

/* OpenCL's own prefetch() may do nothing. A level of 3 is the L1 cache, and 2 the L2. */
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define PREFETCH(address, level) __builtin_prefetch((const void *)(size_t)(address), 0, level)
#else
#define PREFETCH(address, level) ((void)(address))
#endif
#define STRIDE 4 /* elements of a tile's rows that together make a cache line */

__constant float lane_numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

/* fmax() spends three instructions on NaNs. Here a NaN in `b` is kept. */
INLINE Vector larger(Vector a, Vector b)
{
    return a > b ? a : b;
}

/* 2^x within 3 ulp, as OpenCL asks of exp2(), and 0 from -127 down. The runtime's own is a call,
 * which would spill every register. */
INLINE Vector power_of_two(Vector x)
{
    const Vector rounder = 0x1.8p23f + 127; /* leaves the biased exponent in the low bits */
    x = larger((Vector)(-127.0f), x);
    const Vector whole = x + rounder;
    const Vector f = x - (whole - rounder);
    Vector p = fma(f, (Vector)(1.535336188e-4f), (Vector)(1.339887440e-3f));
    p = fma(f, p, (Vector)(9.618437357e-3f));
    p = fma(f, p, (Vector)(5.550332471e-2f));
    p = fma(f, p, (Vector)(2.402264791e-1f));
    p = fma(f, p, (Vector)(6.931472029e-1f));
    return fma(f, p, (Vector)(1.0f)) * as_vector(as_bits(whole) << 23);
}

/* The numbers of the own rows in vector v. Floats hold them exactly. */
INLINE Vector own_rows(uint first, uint v)
{
    return (float)(first + v * LANES) + load_vector(0, lane_numbers);
}

/* Rows past the edge repeat the last one, here and below, and are never stored. */
INLINE void load_own(Vector *own, __global const float *matrix, uint width, uint first, uint n,
                     float factor)
{
    for (uint r = 0; r < OWN; r++)
        for (uint d = 0; d < width; d++)
            ((float *)own)[d * OWN + r] = factor * matrix[min(first + r, n - 1) * width + d];
}

INLINE void store_own(const Vector *own, __global float *matrix, uint width, uint first, uint n,
                      float factor)
{
    for (uint r = 0; r < min((uint)OWN, n - first); r++)
        for (uint d = 0; d < width; d++)
            matrix[(first + r) * width + d] = factor * ((const float *)own)[d * OWN + r];
}

INLINE void clear_own(Vector *own)
{
    for (uint i = 0; i < HEAD * VECTORS; i++)
        own[i] = 0.0f;
}

/* block[j] = passing[j] . own, for `count` rows. Meanwhile it fetches as many rows of `next`, since
 * the hardware does not foresee how add_block() goes down their columns. */
static FULL_WIDTH void multiply_block(Vector *restrict block, __global const float *passing,
                                      uint count, const Vector *restrict own,
                                      __global const float *next)
{
    for (uint j = 0; j < count; j += ROWS) {
        __global const float *rows[ROWS];
#pragma unroll
        for (uint r = 0; r < ROWS; r++)
            rows[r] = passing + min(j + r, count - 1) * HEAD;

        Vector tile[TILE_VECTORS];
#pragma unroll
        for (uint t = 0; t < TILE_VECTORS; t++)
            tile[t] = 0.0f;
        for (size_t start = 0; start < HEAD; start += STRIDE) {
            PREFETCH(next + j * HEAD + start * ROWS, 2);
            PREFETCH(passing + (j + ROWS) * HEAD + start * ROWS, 3);
#pragma unroll
            for (size_t d = start; d < start + STRIDE; d++)
#pragma unroll
                for (uint t = 0; t < TILE_VECTORS; t++)
                    tile[t] = fma((Vector)(rows[t / VECTORS][d]), own[d * VECTORS + t % VECTORS],
                                  tile[t]);
        }
#pragma unroll
        for (uint t = 0; t < TILE_VECTORS; t++)
            block[j * VECTORS + t] = tile[t];
    }
}

/* sums[d] = keep * sums[d] + the sum over j of passing[j][d] * block[j] */
static FULL_WIDTH void add_block(Vector *restrict sums, const Vector *restrict keep,
                                 __global const float *passing, uint count,
                                 const Vector *restrict block)
{
    for (uint d = 0; d < HEAD; d += ROWS, sums += TILE_VECTORS) {
        Vector tile[TILE_VECTORS];
#pragma unroll
        for (uint t = 0; t < TILE_VECTORS; t++)
            tile[t] = keep[t % VECTORS] * sums[t];
#pragma unroll 4
        for (size_t j = 0; j < count; j++)
#pragma unroll
            for (uint t = 0; t < TILE_VECTORS; t++)
                tile[t] = fma((Vector)(passing[j * HEAD + d + t / VECTORS]),
                              block[j * VECTORS + t % VECTORS], tile[t]);
#pragma unroll
        for (uint t = 0; t < TILE_VECTORS; t++)
            sums[t] = tile[t];
    }
}

INLINE void hide_later_keys(Vector *block, uint first_query, uint first_key, uint count)
{
    if (first_key + count <= first_query + 1)
        return;
    for (uint j = 0; j < count; j++)
        for (uint v = 0; v < VECTORS; v++)
            block[j * VECTORS + v] = own_rows(first_query, v) < (float)(first_key + j)
                                         ? (Vector)(-INFINITY)
                                         : block[j * VECTORS + v];
}

INLINE void hide_earlier_queries(Vector *block, uint first_key, uint first_query, uint count)
{
    if (first_query + 1 >= first_key + OWN)
        return;
    for (uint i = 0; i < count; i++)
        for (uint v = 0; v < VECTORS; v++)
            block[i * VECTORS + v] = own_rows(first_key, v) > (float)(first_query + i)
                                         ? (Vector)(-INFINITY)
                                         : block[i * VECTORS + v];
}

/* The online softmax: turns scores into weights against the largest score so far, and says how
 * much of the earlier sums to keep. */
INLINE void weigh_block(Vector *block, uint count, Vector *top, Vector *total, Vector *keep)
{
    Vector new_top[VECTORS], sum[VECTORS];
#pragma unroll
    for (uint v = 0; v < VECTORS; v++)
        new_top[v] = top[v];
    for (size_t j = 0; j < count; j++)
#pragma unroll
        for (uint v = 0; v < VECTORS; v++)
            new_top[v] = larger(new_top[v], block[j * VECTORS + v]);
#pragma unroll
    for (uint v = 0; v < VECTORS; v++) {
        keep[v] = power_of_two(top[v] - new_top[v]);
        top[v] = new_top[v];
        sum[v] = total[v] * keep[v];
    }
    for (size_t j = 0; j < count; j++)
#pragma unroll
        for (uint v = 0; v < VECTORS; v++)
            sum[v] += block[j * VECTORS + v] = power_of_two(block[j * VECTORS + v] - top[v]);
#pragma unroll
    for (uint v = 0; v < VECTORS; v++)
        total[v] = sum[v];
}

/* Later queries see more keys, so they go first and the threads finish together. */
INLINE uint first_own_query(uint first_group, uint n)
{
    return ((n - 1) / OWN - first_group - (uint)get_group_id(0)) * OWN;
}

__kernel ONE_THREAD void attention_forward(uint n, uint causal, uint first_group,
                                           __global const float *q, __global const float *k,
                                           __global const float *v, __global float *out,
                                           __global float *lse)
{
    const size_t head = get_group_id(1) * n;
    const uint first = first_own_query(first_group, n);
    const uint end = causal ? min(first + OWN, n) : n;
    Vector queries[HEAD * VECTORS], sums[HEAD * VECTORS], block[PASSING * VECTORS];
    Vector top[VECTORS], total[VECTORS], keep[VECTORS];
    load_own(queries, q + head * HEAD, HEAD, first, n, SCALE_LOG2);
    clear_own(sums);
    for (uint x = 0; x < VECTORS; x++) {
        top[x] = -INFINITY;
        total[x] = 0.0f;
    }

    for (uint j = 0; j < end; j += PASSING) {
        const uint count = min((uint)PASSING, end - j);
        multiply_block(block, k + (head + j) * HEAD, count, queries, v + (head + j) * HEAD);
        if (causal)
            hide_later_keys(block, first, j, count);
        weigh_block(block, count, top, total, keep);
        add_block(sums, keep, v + (head + j) * HEAD, count, block);
    }

    for (uint i = 0; i < HEAD * VECTORS; i++)
        sums[i] /= total[i % VECTORS];
    for (uint x = 0; x < VECTORS; x++)
        top[x] += log2(total[x]);
    store_own(sums, out + head * HEAD, HEAD, first, n, 1.0f);
    store_own(top, lse + head, 1, first, n, 1.0f);
}

__kernel ONE_THREAD void attention_backward_q(uint n, uint causal, uint first_group,
                                              __global const float *q, __global const float *k,
                                              __global const float *v, __global const float *out,
                                              __global const float *lse,
                                              __global const float *d_out, __global float *delta,
                                              __global float *d_q)
{
    const size_t head = get_group_id(1) * n;
    const uint first = first_own_query(first_group, n);
    const uint end = causal ? min(first + OWN, n) : n;
    Vector queries[HEAD * VECTORS], d_outs[HEAD * VECTORS], sums[HEAD * VECTORS];
    Vector block[PASSING * VECTORS], d_block[PASSING * VECTORS];
    Vector lses[VECTORS], deltas[VECTORS], keep[VECTORS];
    load_own(queries, q + head * HEAD, HEAD, first, n, SCALE_LOG2);
    load_own(d_outs, d_out + head * HEAD, HEAD, first, n, 1.0f);
    load_own(lses, lse + head, 1, first, n, 1.0f);
    load_own(sums, out + head * HEAD, HEAD, first, n, 1.0f);
    for (uint x = 0; x < VECTORS; x++) {
        keep[x] = 1.0f;
        deltas[x] = 0.0f;
        for (uint d = 0; d < HEAD; d++)
            deltas[x] = fma(d_outs[d * VECTORS + x], sums[d * VECTORS + x], deltas[x]);
    }
    store_own(deltas, delta + head, 1, first, n, 1.0f);
    clear_own(sums);

    for (uint j = 0; j < end; j += PASSING) {
        const uint count = min((uint)PASSING, end - j);
        multiply_block(block, k + (head + j) * HEAD, count, queries, v + (head + j) * HEAD);
        multiply_block(d_block, v + (head + j) * HEAD, count, d_outs,
                       k + (head + j + count) * HEAD);
        if (causal)
            hide_later_keys(block, first, j, count);
        for (uint i = 0; i < count * VECTORS; i += VECTORS)
            for (uint x = 0; x < VECTORS; x++)
                block[i + x] = power_of_two(block[i + x] - lses[x]) * (d_block[i + x] - deltas[x]);
        add_block(sums, keep, k + (head + j) * HEAD, count, block);
    }
    store_own(sums, d_q + head * HEAD, HEAD, first, n, SCALE);
}

__kernel ONE_THREAD void attention_backward_kv(uint n, uint causal, uint first_group,
                                               __global const float *q, __global const float *k,
                                               __global const float *v, __global const float *lse,
                                               __global const float *d_out,
                                               __global const float *delta, __global float *d_k,
                                               __global float *d_v)
{
    const size_t head = get_group_id(1) * n;
    const uint first = (first_group + (uint)get_group_id(0)) * OWN;
    Vector keys[HEAD * VECTORS], values[HEAD * VECTORS];
    Vector key_sums[HEAD * VECTORS], value_sums[HEAD * VECTORS];
    Vector block[PASSING * VECTORS], d_block[PASSING * VECTORS], keep[VECTORS];
    load_own(keys, k + head * HEAD, HEAD, first, n, SCALE_LOG2);
    load_own(values, v + head * HEAD, HEAD, first, n, 1.0f);
    clear_own(key_sums);
    clear_own(value_sums);
    for (uint x = 0; x < VECTORS; x++)
        keep[x] = 1.0f;

    for (uint i = causal ? first : 0; i < n; i += PASSING) {
        const uint count = min((uint)PASSING, n - i);
        multiply_block(block, q + (head + i) * HEAD, count, keys, d_out + (head + i) * HEAD);
        multiply_block(d_block, d_out + (head + i) * HEAD, count, values,
                       q + (head + i + count) * HEAD);
        if (causal)
            hide_earlier_queries(block, first, i, count);
        for (uint r = 0; r < count; r++)
            for (uint x = 0; x < VECTORS; x++) {
                const uint at = r * VECTORS + x;
                block[at] = power_of_two(block[at] - lse[head + i + r]);
                d_block[at] = block[at] * (d_block[at] - delta[head + i + r]);
            }
        add_block(value_sums, keep, d_out + (head + i) * HEAD, count, block);
        add_block(key_sums, keep, q + (head + i) * HEAD, count, d_block);
    }
    store_own(key_sums, d_k + head * HEAD, HEAD, first, n, SCALE);
    store_own(value_sums, d_v + head * HEAD, HEAD, first, n, 1.0f);
}

/* The middle of the unfused form: work-group r turns row r of Q K' into P, in place. The rows of
 * several heads may follow one another. */
__kernel ONE_THREAD void attention_softmax(uint n, uint causal, __global float *scores)
{
    __global float *row = scores + get_group_id(0) * n;
    const uint seen = causal ? (uint)(get_group_id(0) % n) + 1 : n;
    const uint whole = seen / LANES;
    float lanes[LANES];
    for (uint x = 0; x < LANES; x++)
        lanes[x] = whole * LANES + x < seen ? row[whole * LANES + x] : -INFINITY;
    Vector rest = load_vector(0, lanes);

    Vector tops = rest;
    for (uint j = 0; j < whole; j++)
        tops = larger(tops, load_vector(j, row));
    store_vector(tops, 0, lanes);
    float top = lanes[0];
    for (uint x = 1; x < LANES; x++)
        top = fmax(top, lanes[x]);

    Vector totals = rest = power_of_two((rest - top) * SCALE_LOG2);
    for (uint j = 0; j < whole; j++) {
        const Vector weights = power_of_two((load_vector(j, row) - top) * SCALE_LOG2);
        store_vector(weights, j, row);
        totals += weights;
    }
    store_vector(totals, 0, lanes);
    float total = 0.0f;
    for (uint x = 0; x < LANES; x++)
        total += lanes[x];

    const float share = 1.0f / total;
    for (uint j = 0; j < whole; j++)
        store_vector(load_vector(j, row) * share, j, row);
    store_vector(rest * share, 0, lanes);
    for (uint j = whole * LANES; j < seen; j++)
        row[j] = lanes[j % LANES];
    for (uint j = seen; j < n; j++)
        row[j] = 0.0f;
}
