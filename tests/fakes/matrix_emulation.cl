/* Stands in for kernels/matrix_instruction.cl on a device that has no matrix engine. Each lane puts
 * the elements of its registers where the vendor's manual says that they belong, and takes its
 * results from where the manual says that they are. None of the product's formulas is used. */

#define WAVE_ATTRIBUTE
#define WAVE_NUMBER (get_local_id(0) / WAVE)

/* PoCL takes minutes over unrolled barriers. */
#undef UNROLLED
#define UNROLLED(i, count) _Pragma("nounroll") for (uint i = 0; i < (count); i++)

#if defined(FP64)
typedef ulong Element;
#elif defined(TF32)
typedef uint Element;
#elif defined(FP16) || defined(BF16)
typedef ushort Element;
#else
typedef uchar Element;
#endif
#define K (STEP / sizeof(Element))

/* The e-th element of lane l's operand is A[A_ROW][A_K] or B[B_K][B_COLUMN], and its r-th result
 * is D[D_ROW][D_COLUMN]. */
#if defined(MMA) && defined(FP64)
#define A_ROW (l / 4)
#define A_K (l % 4)
#define B_K (l % 4)
#define B_COLUMN (l / 4)
#define D_ROW (l / 4)
#define D_COLUMN (2 * (l % 4) + r)
#elif defined(MMA)
#define P (4 / sizeof(Element)) /* elements in a register */
#define A_ROW (l / 4 + 8 * (e / P % 2))
#define A_K (P * (l % 4) + e % P + 4 * P * (e / P / 2))
#define B_K (P * (l % 4) + e % P + 4 * P * (e / P))
#define B_COLUMN (l / 4)
#define D_ROW (l / 4 + 8 * (r / 2))
#define D_COLUMN (2 * (l % 4) + r % 2)

#elif defined(DPAS)
#if defined(TF32)
#define A_ROW ((16 * e + l) / 8)
#define A_K (l % 8)
#else
#define A_ROW (e / (K / WAVE))
#define A_K (K / WAVE * l + e % (K / WAVE))
#endif
#define B_K e
#define B_COLUMN l
#define D_ROW r
#define D_COLUMN l

#else
#define A_ROW (l % 16)
#define B_K A_K
#define B_COLUMN (l % 16)
#define D_COLUMN (l % 16)
#if defined(MFMA)
#define A_K (K / 4 * (l / 16) + e)
#if defined(FP64)
#define D_ROW (l / 16 + 4 * r)
#else
#define D_ROW (4 * (l / 16) + r)
#endif
#elif defined(WMMA11)
#define A_K e
#define D_ROW (2 * r + l / 16)
#elif defined(WMMA12)
#define A_K (sizeof(Element) == 2 ? 8 * (e / 4) + 4 * (l / 16) + e % 4 : 8 * (l / 16) + e)
#define D_ROW (8 * (l / 16) + r)
#endif
#endif

/* On gfx11, each half of a wave works from its own copy of the operands. */
#if defined(WMMA11)
#define SHARERS 16
#else
#define SHARERS WAVE
#endif

typedef struct {
    SUM a[ROWS][K], b[COLUMNS][K];
} Exchange;

INLINE SUM decode(Element bits)
{
#if defined(FP64)
    return as_double(bits);
#elif defined(TF32)
    return as_float(bits & 0xffffe000);
#elif defined(BF16)
    return as_float((uint)bits << 16);
#elif defined(INT8)
    return as_char(bits);
#elif defined(FP16) /* the patterns hold no subnormals */
    const uint magnitude = bits & 0x7fff;
    return as_float((bits & 0x8000u) << 16 | (magnitude ? (magnitude << 13) + (112 << 23) : 0));
#else
#if defined(FP8_FNUZ)
    const uint rebias = 127 - 8, is_nan = bits == 0x80;
#else
    const uint rebias = 127 - 7, is_nan = (bits & 0x7f) == 0x7f;
#endif
    const uint magnitude = bits & 0x7f;
    return is_nan ? NAN
                  : as_float((bits & 0x80u) << 24 |
                             (magnitude ? (magnitude << 20) + (rebias << 23) : 0));
#endif
}

/* With the known flaws of each engine's adder. */
INLINE SUM add(SUM sum, SUM term)
{
    sum += term;
#if defined(WMMA11) && !defined(INT8)
    return term < 0 ? sum - fmax(fabs(sum), -term) * 0x1p-23f : sum;
#elif defined(MMA) && defined(FP8_OCP)
    return as_float(as_uint(sum) & ~0x3ffu);
#elif defined(MFMA) && !defined(INT8)
    return sum == 0 ? -0.0f : sum;
#else
    return sum;
#endif
}

INLINE Sums emulate(__local Exchange *exchanges, OperandA a, OperandB b, Sums c)
{
    __local Exchange *ours = exchanges + get_local_id(0) / SHARERS;
    const uint l = get_local_id(0) % WAVE;
    const union {
        OperandA whole;
        Element at[sizeof(OperandA) / sizeof(Element)];
    } x = {a};
    const union {
        OperandB whole;
        Element at[sizeof(OperandB) / sizeof(Element)];
    } y = {b};
#pragma unroll
    for (uint e = 0; e < sizeof x / sizeof(Element); e++)
        ours->a[A_ROW][A_K] = decode(x.at[e]);
#pragma unroll
    for (uint e = 0; e < sizeof y / sizeof(Element); e++)
        ours->b[B_COLUMN][B_K] = decode(y.at[e]);
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint at = 0; at < RESULTS * K; at++) {
        const uint r = at % RESULTS, k = at / RESULTS;
        c.at[r] = add(c.at[r], ours->a[D_ROW][k] * ours->b[D_COLUMN][k]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return c;
}

#define instruction(a, b, c) emulate(exchanges, a, b, c)

#if defined(MMA)
/* The PTX ISA's ldmatrix, .m8n8 .x4 .b16. Threads 0-7 give the addresses of the first matrix's
 * rows, threads 8-15 the second's, and so on. Four consecutive threads load the 16 bytes of a row,
 * and each matrix goes to the next register. */
INLINE uint4 emulate_ldmatrix(__local const uint4 *__local *addresses, __local const uint4 *given)
{
    const uint thread = get_local_id(0) % 32, warp_start = get_local_id(0) - thread;
    addresses[warp_start + thread] = given;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint registers[4];
    for (uint matrix = 0; matrix < 4; matrix++)
        registers[matrix] =
            ((__local const uint *)addresses[warp_start + 8 * matrix + thread / 4])[thread % 4];
    barrier(CLK_LOCAL_MEM_FENCE);
    return vload4(0, registers);
}

/* Its cp.async may write at any time until the thread waits. So the destination is spoilt at once,
 * and gets its data only then. */
typedef struct {
    uint count;
    __local uint4 *to[32];
    uint4 data[32];
} Pending;

INLINE void emulate_cp_async(Pending *pending, __local uint4 *to, __global const uint4 *from)
{
    *to = 0x7f7f7f7f;
    pending->to[pending->count] = to;
    pending->data[pending->count++] = *from;
}

INLINE void emulate_wait_all(Pending *pending)
{
    for (; pending->count > 0; pending->count--)
        *pending->to[pending->count - 1] = pending->data[pending->count - 1];
}

#define load_matrices(row) emulate_ldmatrix(addresses, row)
#define copy_async(to, from) emulate_cp_async(&pending, to, from)
#define wait_for_copies() emulate_wait_all(&pending)
#define DECLARE_TRANSFERS                          \
    __local const uint4 *__local addresses[GROUP]; \
    Pending pending;                               \
    pending.count = 0;

#elif defined(DPAS)
/* cl_intel_subgroups: a block read's element i is p[sub-group local id + i * sub-group size]. */
#if WAVE == 16 && !defined(TF32)
typedef ushort Word;
#else
typedef uint Word;
#endif
INLINE OperandA block_read(__local const uint4 *p)
{
    union {
        OperandA whole;
        Word at[sizeof(OperandA) / sizeof(Word)];
    } result;
    for (uint i = 0; i < sizeof result / sizeof(Word); i++)
        result.at[i] = ((__local const Word *)p)[get_local_id(0) % WAVE + i * WAVE];
    return result.whole;
}
#endif
#if !defined(DECLARE_TRANSFERS)
#define DECLARE_TRANSFERS
#endif

/* Local memory can be declared only in the kernel, where the test puts this. */
#define DECLARE_EXCHANGES                        \
    __local Exchange exchanges[GROUP / SHARERS]; \
    DECLARE_TRANSFERS
