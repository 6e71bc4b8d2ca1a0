/* The parts of a Llama-shaped decoder, in fp32. compute/llm_reference.c predicts every bit, so
 *
 *  - each sum has a fixed order, whatever the layout;
 *  - exp, division and square roots, whose last bits OpenCL leaves open, are built from fma();
 *  - no product feeds a bare addition, which a compiler might fuse.
 *
 * Activations are row-major, with a row for each token. A launch covers `tokens` positions from
 * `first_position` on, in each of several sequences: row = sequence * tokens + token.
 *
 * Weights are inputs x outputs, as the GEMM wants them. For one token, llm_matvec cuts the inputs
 * into slices of SLICE and leaves a `part` for each, which the next kernel adds up as it reads.
 * A GEMM's product is a single part.
 *
 * Each layer's cache holds keys as [sequence][head][element][position] and values as
 * [sequence][head][position][element], so that neighbours read neighbouring addresses in both.
 */
#pragma OPENCL FP_CONTRACT OFF

#ifndef TEAM
#define TEAM 64         /* work-items that share a row or a head: 1 on a CPU */
#define GROUP 64        /* work-items in a group of the kernels that go element by element */
#define FOR_CPU 0       /* 1 chooses the other llm_matvec */
#define SLICE 64        /* inputs in a slice; divides every width */
#define PERIOD 31       /* columns after which a matrix repeats */
#define NORM_CHAINS 64  /* sums that share the squares of a row */
#define MAX_CONTEXT 160 /* positions in the cache */
#endif

#define INLINE static inline __attribute__((always_inline))
#define BY_ELEMENT __attribute__((reqd_work_group_size(GROUP, 1, 1)))
#define BY_TEAM __attribute__((reqd_work_group_size(TEAM, 1, 1)))
#define ROW get_group_id(1)

/* Newton's method, from a first guess made of the bits. */
INLINE float4 reciprocal(float4 x)
{
    float4 y = as_float4(0x7ef311c7u - as_uint4(x));
    for (uint i = 0; i < 3; i++)
        y = fma(y, fma(-x, y, (float4)(1.0f)), y);
    return y;
}

INLINE float reciprocal_root(float x)
{
    float y = as_float(0x5f375a86u - (as_uint(x) >> 1));
    for (uint i = 0; i < 3; i++)
        y = fma(0.5f * y, fma(-(x * y), y, 1.0f), y);
    return y;
}

/* The limits keep denormals out, which some devices flush. */
INLINE float4 exponential(float4 x)
{
    const float4 rounder = 0x1.8p23f;
    x = x < -30.0f ? (float4)(-30.0f) : x > 30.0f ? (float4)(30.0f) : x;
    const float4 whole = fma(x, (float4)(0x1.715476p0f), rounder);
    const float4 f = fma(x, (float4)(0x1.715476p0f), rounder - whole);
    float4 p = fma(f, (float4)(0x1.41fbbcp-13f), (float4)(0x1.5f3e52p-10f));
    p = fma(f, p, (float4)(0x1.3b2d4cp-7f));
    p = fma(f, p, (float4)(0x1.c6aee8p-5f));
    p = fma(f, p, (float4)(0x1.ebfbdcp-3f));
    p = fma(f, p, (float4)(0x1.62e43p-1f));
    return as_float4(as_uint4(fma(f, p, (float4)(1.0f))) + (as_uint4(whole) << 23));
}

/* Four columns of this row of a product that is `width` wide. */
INLINE float4 sum_parts(__global const float4 *parts, uint n_parts, uint width, uint quad)
{
    __global const float4 *part = parts + ROW * (width / 4) + quad;
    float4 sum = *part;
#pragma unroll 4
    for (uint p = 1; p < n_parts; p++)
        sum += part[(size_t)p * (width / 4)];
    return sum;
}

/* Work-group r fills row r, as llm_matrix_row() does on the host. */
__kernel BY_TEAM void llm_fill(uint columns, uint key, float unit, float centre,
                               __global float *matrix)
{
    __local float period[PERIOD];
    for (uint c = get_local_id(0); c < PERIOD; c += TEAM) {
        uint bits = key + (uint)get_group_id(0) * PERIOD + c;
        bits = (bits ^ (bits >> 16)) * 0x7feb352du;
        bits = (bits ^ (bits >> 15)) * 0x846ca68bu;
        period[c] = fma((float)((int)(bits >> 8 | 1) - 0x800000), unit, centre);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint c = get_local_id(0); c < columns; c += TEAM)
        matrix[get_group_id(0) * columns + c] = period[c % PERIOD];
}

__kernel BY_ELEMENT void llm_embed(uint width, uint tokens, uint first_position,
                                   __global const uint *text, __global const float4 *table,
                                   __global float4 *state)
{
    const size_t quad = get_global_id(0), token = text[first_position + ROW % tokens];
    if (quad < width / 4)
        state[ROW * (width / 4) + quad] = table[token * (width / 4) + quad];
}

/* RMSNorm, of the state's rows from `first_row` on. */
__kernel BY_TEAM void llm_norm(uint width, uint first_row, float inverse_width, float epsilon,
                               __global const float *state, __global const float *gains,
                               __global float *out)
{
    __local float chains[NORM_CHAINS];
    state += (first_row + ROW) * width;
    for (uint c = get_local_id(0); c < NORM_CHAINS; c += TEAM) {
        float sum = 0.0f;
#pragma unroll 4
        for (uint i = c; i < width; i += NORM_CHAINS)
            sum = fma(state[i], state[i], sum);
        chains[c] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    float squares = 0.0f;
    for (uint c = 0; c < NORM_CHAINS; c++)
        squares += chains[c];
    const float factor = reciprocal_root(fma(squares, inverse_width, epsilon));
    for (uint i = get_local_id(0); i < width; i += TEAM)
        out[ROW * width + i] = state[i] * factor * gains[i];
}

#if FOR_CPU
#define LANES 16 /* a cache line */
typedef float16 Vector;
#define STREAMS 8 /* rows read side by side, each a stream for the hardware's prefetcher */

/* Work-group (0, s) reads slice s, which is one run of memory, while its part stays in cache. */
__kernel BY_TEAM void llm_matvec(uint width, __global const float *restrict in,
                                 __global const Vector *restrict weights,
                                 __global Vector *restrict parts)
{
    const size_t vectors = width / LANES;
    __global Vector *part = parts + ROW * vectors;
    for (size_t k = ROW * SLICE; k < (ROW + 1) * SLICE; k += STREAMS) {
        for (size_t i = 0; i < vectors; i++) {
            Vector sum = k % SLICE ? part[i] : (Vector)(0.0f);
#pragma unroll
            for (uint r = 0; r < STREAMS; r++)
                sum = fma((Vector)(in[k + r]), weights[(k + r) * vectors + i], sum);
            part[i] = sum;
        }
    }
}
#else
/* Each work-item takes four columns down one slice. */
__kernel BY_ELEMENT void llm_matvec(uint width, __global const float *restrict in,
                                    __global const float4 *restrict weights,
                                    __global float4 *restrict parts)
{
    const size_t quad = get_global_id(0), quads = width / 4;
    if (quad >= quads)
        return;
    float4 sum = 0.0f;
#pragma unroll 8
    for (uint k = 0; k < SLICE; k++)
        sum = fma((float4)(in[ROW * SLICE + k]), weights[(ROW * SLICE + k) * quads + quad], sum);
    parts[ROW * quads + quad] = sum;
}
#endif

/* The residual connection. */
__kernel BY_ELEMENT void llm_add(uint width, uint n_parts, __global const float4 *parts,
                                 __global float4 *state)
{
    const uint quad = get_global_id(0);
    if (quad < width / 4)
        state[ROW * (width / 4) + quad] += sum_parts(parts, n_parts, width, quad);
}

__kernel BY_ELEMENT void llm_logits(uint width, uint n_parts, __global const float4 *parts,
                                    __global float4 *logits)
{
    const uint quad = get_global_id(0);
    if (quad < width / 4)
        logits[ROW * (width / 4) + quad] = sum_parts(parts, n_parts, width, quad);
}

/* A row of the product holds the gates, then what they let through. */
__kernel BY_ELEMENT void llm_swiglu(uint width, uint n_parts, __global const float4 *parts,
                                    __global float4 *out)
{
    const uint quad = get_global_id(0);
    if (quad >= width / 4)
        return;
    const float4 gate = sum_parts(parts, n_parts, 2 * width, quad);
    const float4 up = sum_parts(parts, n_parts, 2 * width, width / 4 + quad);
    out[ROW * (width / 4) + quad] = gate * reciprocal(1.0f + exponential(-gate)) * up;
}

/* A row of the product holds queries, keys and values. RoPE turns each pair of the first two by
 * the cosine and sine in `turns`, and the last two go to the cache. */
__kernel BY_ELEMENT void llm_rope(uint width, uint kv_width, uint head_size, uint context,
                                  uint tokens, uint first_position, uint n_parts,
                                  __global const float4 *parts, __global const float4 *turns,
                                  __global float4 *queries, __global float *keys,
                                  __global float4 *values)
{
    const uint column = 4 * get_global_id(0), element = column % head_size;
    const uint position = first_position + ROW % tokens;
    const size_t cache = ROW / tokens * kv_width * context;
    if (column >= width + 2 * kv_width)
        return;

    float4 x = sum_parts(parts, n_parts, width + 2 * kv_width, column / 4);
    if (column >= width + kv_width) {
        const uint head_start = column - width - kv_width - element;
        values[(cache + head_start * context + position * head_size + element) / 4] = x;
        return;
    }
    const float4 turn = turns[(position * head_size + element) / 4];
    x = fma(x, turn.xxzz, (float4)(-x.y, x.x, -x.w, x.z) * turn.yyww);
    if (column < width) {
        queries[(ROW * width + column) / 4] = x;
        return;
    }
    __global float *key = keys + cache + (column - width) * context + position;
    key[0] = x.x;
    key[context] = x.y;
    key[2 * context] = x.z;
    key[3 * context] = x.w;
}

/* Work-group (h, r) attends for head h of row r. `sharers` heads have one head of the cache. The
 * last four scores may run past this token, into poison; they are never used. */
__kernel BY_TEAM void llm_attend(uint head_size, uint sharers, uint context, uint tokens,
                                 uint first_position, float scale, __global const float *queries,
                                 __global const float4 *keys, __global const float4 *values,
                                 __global float4 *out)
{
    __local float4 scores[MAX_CONTEXT / 4], weights[MAX_CONTEXT / 4];
    const size_t heads = get_num_groups(0), head = get_group_id(0);
    const size_t cache = (ROW / tokens * heads + head) / sharers * head_size * context / 4;
    const size_t mine = (ROW * heads + head) * head_size;
    const uint seen = first_position + ROW % tokens + 1;

    for (uint p = get_local_id(0); 4 * p < seen; p += TEAM) {
        float4 sum = 0.0f;
#pragma unroll 8
        for (uint d = 0; d < head_size; d++)
            sum = fma((float4)(queries[mine + d]), keys[cache + d * (context / 4) + p], sum);
        scores[p] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    __local const float *score = (__local const float *)scores;
    float top = score[0];
    for (uint p = 1; p < seen; p++)
        top = score[p] > top ? score[p] : top;
    for (uint p = get_local_id(0); 4 * p < seen; p += TEAM)
        weights[p] = exponential((scores[p] - top) * scale);
    barrier(CLK_LOCAL_MEM_FENCE);

    __local const float *weight = (__local const float *)weights;
    for (uint quad = get_local_id(0); quad < head_size / 4; quad += TEAM) {
        float4 sum = 0.0f;
        float total = 0.0f;
#pragma unroll 4
        for (uint p = 0; p < seen; p++) {
            sum = fma((float4)(weight[p]), values[cache + p * (head_size / 4) + quad], sum);
            total += weight[p];
        }
        out[mine / 4 + quad] = sum * reciprocal((float4)(total));
    }
}
