/* The instructions that OpenCL C cannot name, as each vendor spells them. The host puts this file
 * before a test that needs one, and only on a device that has it.
 *
 * Lanes work together in segments of 32: a warp, a sub-group, or a half of a wave of 64. `lane` and
 * `shared` are there for the emulation in the project's tests. */
#define SEGMENT 32

#if defined(IS_PTX)

INLINE uint exchange(uint value, uint from, uint lane, __local uint *shared)
{
    __asm__ volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;" : "+r"(value) : "r"(from % SEGMENT));
    return value;
}

INLINE uint ballot(uint vote, uint lane, __local uint *shared)
{
    __asm__ volatile("{.reg .pred p; setp.ne.u32 p, %0, 0; vote.sync.ballot.b32 %0, p, -1;}"
                     : "+r"(vote));
    return vote;
}

INLINE uint to_bf16_pair(float low, float high)
{
    uint pair;
    __asm__("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

INLINE uint to_fp8_pair(float low, float high)
{
    ushort pair;
    __asm__("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
    return pair;
}

INLINE float from_fp8(uint byte)
{
    float number;
    __asm__("{.reg .b32 pair; .reg .b16 low, high; cvt.rn.f16x2.e4m3x2 pair, %1;"
            " mov.b32 {low, high}, pair; cvt.f32.f16 %0, low;}"
            : "=f"(number)
            : "h"((ushort)byte));
    return number;
}

INLINE void add_float(__global uint *word, float value)
{
    __asm__ volatile("red.global.add.f32 [%0], %1;" : : "l"(word), "f"(value) : "memory");
}

INLINE uint2 multiply_bytes(uint a, uint b, uint lane, __local uint *shared)
{
    uint first, second;
    __asm__ volatile(
        "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%4, %4};"
        : "=r"(first), "=r"(second)
        : "r"(a), "r"(b), "r"(0));
    return (uint2)(first, second);
}

INLINE float approximate_tanh(float x)
{
    __asm__("tanh.approx.f32 %0, %0;" : "+f"(x));
    return x;
}

#elif defined(__AMDGCN__)

#define NOT_EQUAL 33 /* as LLVM numbers its comparisons */

INLINE uint exchange(uint value, uint from, uint lane, __local uint *shared)
{
    return __builtin_amdgcn_ds_bpermute(4 * ((lane & SEGMENT) + from % SEGMENT), value);
}

INLINE uint ballot(uint vote, uint lane, __local uint *shared)
{
    const uint lane_in_wave = __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
    return __builtin_amdgcn_uicmp(vote, 0, NOT_EQUAL) >> (lane_in_wave & SEGMENT);
}

#ifdef __gfx950__
INLINE uint to_bf16_pair(float low, float high)
{
    uint pair;
    __asm__("v_cvt_pk_bf16_f32 %0, %1, %2" : "=v"(pair) : "v"(low), "v"(high));
    return pair;
}
#endif

/* gfx94x has the FNUZ encoding, in which the same bits mean half as much. None of them saturates.
 */
#if defined(__gfx940__) || defined(__gfx941__) || defined(__gfx942__)
#define FP8_SCALE 0.5f
#else
#define FP8_SCALE 1.0f
#endif
#define IN_FP8_RANGE(x) (clamp(x, -448.0f, 448.0f) * FP8_SCALE)

/* Macros, since an older compiler does not know these functions. */
#define to_fp8_pair(low, high) \
    (__builtin_amdgcn_cvt_pk_fp8_f32(IN_FP8_RANGE(low), IN_FP8_RANGE(high), 0, false) & 0xffff)
#define from_fp8(byte) (__builtin_amdgcn_cvt_f32_fp8(byte, 0) * (1 / FP8_SCALE))
#define add_float(word, value) \
    __builtin_amdgcn_global_atomic_fadd_f32((__global float *)(word), value)
#define multiply_bytes(a, b, lane, shared) \
    as_uint4(__builtin_amdgcn_mfma_i32_4x4x4i8(a, b, (int4)0, 0, 0, 0)).lo

#elif defined(SUB_GROUPS) && defined(cl_intel_subgroups)

INLINE uint exchange(uint value, uint from, uint lane, __local uint *shared)
{
    return intel_sub_group_shuffle(value, from % SEGMENT);
}

INLINE uint ballot(uint vote, uint lane, __local uint *shared)
{
    return sub_group_reduce_add((uint)(vote != 0) << lane % SEGMENT);
}

#else
#error this compiler is not the vendor's own
#endif
