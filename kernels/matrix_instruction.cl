/* The second part of the matrix kernel: instruction(a, b, c) gives A x B + C, with the operands
 * spread over a wave as matrix_layout.cl has them. Every lane of the wave must reach it together.
 * Beside it are the vendor's own ways to move the operands.
 *
 * Each vendor's form is refused under another's compiler, which might otherwise take it and abort
 * while generating code. */

#if defined(DPAS)
#define WAVE_ATTRIBUTE __attribute__((intel_reqd_sub_group_size(WAVE)))
#elif defined(SUB_GROUP) /* the smallest leaves each of Intel's lanes the most registers */
#define WAVE_ATTRIBUTE __attribute__((intel_reqd_sub_group_size(SUB_GROUP)))
#else
#define WAVE_ATTRIBUTE
#endif

#if defined(DPAS) /* Intel's compiler keeps this once, and not for each lane */
#define WAVE_NUMBER get_sub_group_id()
#else
#define WAVE_NUMBER (get_local_id(0) / WAVE)
#endif

#if defined(MMA)
#if !defined(__NV_CL_C_VERSION) && !defined(__NVPTX__) && !defined(cl_nv_pragma_unroll)
#error "mma.sync needs a compiler that takes inline PTX"
#endif

#if defined(TF32)
#define FORM "m16n8k8.row.col.f32.tf32.tf32.f32"
#elif defined(FP16)
#define FORM "m16n8k16.row.col.f32.f16.f16.f32"
#elif defined(BF16)
#define FORM "m16n8k16.row.col.f32.bf16.bf16.f32"
#elif defined(INT8)
#define FORM "m16n8k32.row.col.s32.s8.s8.s32"
#elif defined(FP8_OCP)
#define FORM "m16n8k32.row.col.f32.e4m3.e4m3.f32"
#endif
#if defined(INT8)
#define IN_OUT "+r"
#else
#define IN_OUT "+f"
#endif

INLINE Sums instruction(OperandA a, OperandB b, Sums c)
{
#if defined(FP64)
    __asm__ volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
                     : "+d"(c.at[0]), "+d"(c.at[1])
                     : "d"(as_double(a)), "d"(as_double(b)));
#else
    __asm__ volatile("mma.sync.aligned." FORM
                     " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                     : IN_OUT(c.at[0]), IN_OUT(c.at[1]), IN_OUT(c.at[2]), IN_OUT(c.at[3])
                     : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
#endif
    return c;
}

/* A __local pointer is already an offset in the shared window, which is what both of these take. */
INLINE uint4 load_matrices(__local const uint4 *row)
{
    uint x, y, z, w;
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                     : "r"((uint)(size_t)row)
                     : "memory");
    return (uint4)(x, y, z, w);
}

INLINE void copy_async(__local uint4 *to, __global const uint4 *from)
{
    __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                     :
                     : "r"((uint)(size_t)to), "l"((ulong)from)
                     : "memory");
}

INLINE void wait_for_copies(void)
{
    __asm__ volatile("cp.async.wait_all;" : : : "memory");
}

#elif defined(ORDINARY)
/* Floats narrower than fp32 are widened to it, and int8 to int. */
#if defined(FP64)
#define ELEMENTS 2
#define WIDEN(bits) as_double2(bits)
#elif defined(TF32)
#define ELEMENTS 4
#define WIDEN(bits) as_float4(bits)
#elif defined(FP16)
#define ELEMENTS 8
#define WIDEN(bits) vload_half8(0, (const half *)&(bits))
#elif defined(BF16)
#define ELEMENTS 8
#define WIDEN(bits) as_float8(convert_uint8(as_ushort8(bits)) << 16)
#elif defined(INT8)
#define ELEMENTS 16
#define WIDEN(bits) convert_int16(as_char16(bits))
#endif

INLINE Sums instruction(OperandA a, OperandB b, Sums c)
{
    const union {
        JOIN(SUM, ELEMENTS) whole;
        SUM at[ELEMENTS];
    } x = {WIDEN(a)}, y = {WIDEN(b)};
    UNROLLED (e, ELEMENTS)
#if defined(INT8)
        c.at[0] += x.at[e] * y.at[e];
#else
        c.at[0] = fma(x.at[e], y.at[e], c.at[0]);
#endif
    return c;
}

#else
/* The rest are built-in functions on vectors. */
#if defined(DPAS)
#if !defined(cl_intel_subgroup_matrix_multiply_accumulate)
#error "this compiler lacks cl_intel_subgroup_matrix_multiply_accumulate"
#endif
#if defined(TF32)
#define block_read(from) intel_sub_group_block_read4((__local const uint *)(from))
#elif WAVE == 8
#define block_read(from) intel_sub_group_block_read8((__local const uint *)(from))
#else
#define block_read(from) intel_sub_group_block_read_us8((__local const ushort *)(from))
#endif
#if WAVE == 8
#define INTEL(form) intel_sub_group_##form(as_int8(a), as_int8(b), sums)
#else
#define INTEL(form) intel_sub_group_##form(as_short8(a), as_int8(b), sums)
#endif
#if defined(TF32)
#define CALL intel_sub_group_tf32_tf32_matrix_mad_k8(as_float4(a), as_float8(b), sums)
#elif defined(FP16)
#define CALL INTEL(f16_f16_matrix_mad_k16)
#elif defined(BF16)
#define CALL INTEL(bf16_bf16_matrix_mad_k16)
#elif defined(INT8)
#define CALL INTEL(i8_i8_matrix_mad_k32)
#endif

#elif !defined(__AMDGCN__)
#error "MFMA and WMMA need AMD's compiler"

#elif defined(MFMA)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define AMD(form, Type)                                                                            \
    __builtin_amdgcn_mfma_##form(__builtin_astype(a, Type), __builtin_astype(b, Type), sums, 0, 0, \
                                 0)
#if defined(FP64)
#define CALL AMD(f64_16x16x4f64, double)
#elif defined(TF32)
#define CALL AMD(f32_16x16x8_xf32, float2)
#elif defined(FP16) && STEP == 32
#define CALL AMD(f32_16x16x16f16, half4)
#elif defined(FP16)
#define CALL AMD(f32_16x16x32_f16, half8)
#elif defined(BF16) && STEP == 32
#define CALL AMD(f32_16x16x16bf16_1k, short4)
#elif defined(BF16)
typedef __bf16 EightBf16 __attribute__((ext_vector_type(8)));
#define CALL AMD(f32_16x16x32_bf16, EightBf16)
#elif defined(INT8) && STEP == 16
#define CALL AMD(i32_16x16x16i8, int)
#elif defined(INT8) && STEP == 32
#define CALL AMD(i32_16x16x32_i8, long)
#elif defined(INT8)
#define CALL AMD(i32_16x16x64_i8, int4)
#else /* fnuz on gfx942, and OCP on gfx950 */
#define CALL AMD(f32_16x16x32_fp8_fp8, long)
#endif

#elif defined(WMMA11)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#if defined(FP16)
#define CALL __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(as_half16(a), as_half16(b), sums)
#elif defined(BF16)
#define CALL __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(as_short16(a), as_short16(b), sums)
#elif defined(INT8)
#define CALL \
    __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(true, as_int4(a), true, as_int4(b), sums, false)
#endif

#elif defined(WMMA12)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#if defined(FP16)
#define CALL __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(as_half8(a), as_half8(b), sums)
#elif defined(BF16)
#define CALL __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(as_short8(a), as_short8(b), sums)
#elif defined(INT8)
#define CALL                                                                                   \
    __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(true, as_int2(a), true, as_int2(b), sums, \
                                                     false)
#elif defined(FP8_OCP)
#define CALL __builtin_amdgcn_wmma_f32_16x16x16_fp8_fp8_w32_gfx12(as_int2(a), as_int2(b), sums)
#endif
#endif

#if RESULTS == 4
typedef JOIN(SUM, 4) SumVector;
#else
typedef JOIN(SUM, 8) SumVector;
#endif

INLINE Sums instruction(OperandA a, OperandB b, Sums c)
{
    union {
        Sums each;
        SumVector whole;
    } both = {c};
    const SumVector sums = both.whole;
    both.whole = CALL;
    return both.each;
}
#endif
