/* Stands in for kernels/instructions/vendor.cl, with ordinary code written from the vendors'
 * manuals. The matrix instruction is NVIDIA's, or with AMD defined, AMD's. */
#define SEGMENT 32

INLINE void publish(uint first, uint second, uint lane, __local uint *shared)
{
    barrier(CLK_LOCAL_MEM_FENCE);
    shared[lane] = first;
    shared[LANES + lane] = second;
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE uint exchange(uint value, uint from, uint lane, __local uint *shared)
{
    publish(value, 0, lane, shared);
    return shared[lane / 32 * 32 + from % 32];
}

INLINE uint ballot(uint vote, uint lane, __local uint *shared)
{
    publish(vote != 0, 0, lane, shared);
    uint mask = 0;
    for (uint i = 0; i < 32; i++)
        mask |= shared[lane / 32 * 32 + i] << i;
    return mask;
}

/* To nearest, and ties to even, by adding just under a half. */
INLINE uint drop_bits(uint bits, uint count)
{
    return (bits + (1u << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

INLINE uint to_bf16_pair(float low, float high)
{
    return drop_bits(as_uint(low), 16) | drop_bits(as_uint(high), 16) << 16;
}

INLINE uint to_fp8(float x)
{
    return as_uint(x) >> 31 << 7 | min(drop_bits(as_uint(fabs(x)) - (120u << 23), 20), 0x7eu);
}

INLINE uint to_fp8_pair(float low, float high)
{
    return to_fp8(low) | to_fp8(high) << 8;
}

INLINE float from_fp8(uint byte)
{
    return as_float(byte >> 7 << 31 | (((byte & 0x7f) << 20) + (120u << 23)));
}

INLINE void add_float(__global uint *word, float value)
{
    for (uint seen = 0, guess = 1; seen != guess;) {
        guess = seen;
        seen = atomic_cmpxchg(word, guess, as_uint(as_float(guess) + value));
    }
}

INLINE uint2 multiply_bytes(uint a, uint b, uint lane, __local uint *shared)
{
    publish(a, b, lane, shared);
    int sums[2] = {0, 0};
    for (uint result = 0; result < 2; result++) {
#ifdef AMD /* block = lane / 4; register i of lane 4 block + j has D[i][j] */
        __local const char *row = (__local char *)(shared + lane / 4 * 4 + result);
        __local const char *column = (__local char *)(shared + LANES + lane);
        const uint depth = 4;
#else /* row = groupID, and column = threadID_in_group * 2 + i */
        __local const char *row = (__local char *)(shared + lane / 32 * 32) + lane % 32 / 4 * 16;
        __local const char *column =
            (__local char *)(shared + LANES + lane / 32 * 32) + (lane % 4 * 2 + result) * 16;
        const uint depth = 16;
#endif
        for (uint k = 0; k < depth; k++)
            sums[result] += row[k] * column[k];
    }
    return (uint2)(sums[0], sums[1]);
}

INLINE float approximate_tanh(float x)
{
    return tanh(x);
}
