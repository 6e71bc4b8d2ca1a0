/* Two fp16 fmas in one instruction. NVIDIA's OpenCL has no half arithmetic. */
INLINE uint fma_pair(uint a, uint b, uint c)
{
#if defined(IS_PTX)
    __asm__("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
    return c;
#elif defined(cl_khr_fp16)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    return as_uint(fma(as_half2(a), as_half2(b), as_half2(c)));
#else
#error this compiler has no fp16
#endif
}

TEST
{
    EACH_ROUND
        note(trace, fma_pair(OPERAND(0), OPERAND(1), OPERAND(2)));
}
