/* The first part of the matrix kernel: which operands and results of one instruction each lane
 * holds. matrix_instruction.cl and matrix.cl follow it, and compute/matrix_engine.c sets:
 *
 *     FP64, TF32, FP16, BF16, INT8, FP8_OCP or FP8_FNUZ     the inputs' format
 *     MMA, MFMA, WMMA11, WMMA12, DPAS or ORDINARY           the layout
 *     WAVE            the lanes that carry out an instruction together
 *     ROWS, COLUMNS   of its result
 *     STEP            the bytes that it takes from each row of A and each column of B
 *
 * An instruction pairs the n-th element of a lane's A with the n-th of B in the matching lane,
 * whatever k its manual gives them. So each lane takes one contiguous run of the step's bytes. */

#if defined(FP64)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define SUM double
#elif defined(INT8)
#define SUM int
#else
#define SUM float
#endif

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED(i, count) _Pragma("unroll") for (uint i = 0; i < (count); i++)

/* A slab is the bytes of each line that a work-group holds in local memory at once. The lines
 * start PITCH apart there, so that neighbouring lanes read different banks. */
#define SLAB 64
#if defined(MMA)
#define PITCH 96
#else
#define PITCH 80
#endif

#define RESULTS (ROWS * COLUMNS / WAVE)
typedef struct {
    SUM at[RESULTS];
} Sums;

/* `lines` points at the step's first byte in the instruction's first row or column. */
typedef __local const uchar *Lines;
#define PIECE(Type, line, piece) ((__local const Type *)(lines + (line)*PITCH))[piece]

#if defined(MMA)
/* Four lanes share a line. Each has rows g and g + 8, and two neighbouring columns of the result.
 * fp64 has only row g. */
typedef uint2 OperandB;
INLINE OperandB operand_b(Lines lines, uint lane)
{
    return PIECE(uint2, lane / 4, lane % 4);
}
#if ROWS == 8
typedef uint2 OperandA;
#define operand_a operand_b
#else
typedef uint4 OperandA;
INLINE OperandA operand_a(Lines lines, uint lane)
{
    const uint2 upper = operand_b(lines, lane), lower = operand_b(lines + 8 * PITCH, lane);
    return (uint4)(upper.x, lower.x, upper.y, lower.y);
}
#endif
#define RESULT_ROW(lane, r) ((lane) / 4 + (r) / 2 * 8)
#define RESULT_COLUMN(lane, r) ((lane) % 4 * 2 + (r) % 2)

#elif defined(MFMA) || defined(WMMA11) || defined(WMMA12)
/* Each 16 lanes hold one piece of all 16 lines. On gfx11 both halves hold the lines whole. */
#if defined(WMMA11)
#define PIECES 1
#else
#define PIECES (WAVE / 16)
#endif
#if STEP / PIECES == 4
typedef uint OperandA;
#elif STEP / PIECES == 8
typedef uint2 OperandA;
#elif STEP / PIECES == 16
typedef uint4 OperandA;
#else
typedef uint8 OperandA;
#endif
typedef OperandA OperandB;
INLINE OperandA operand_a(Lines lines, uint lane)
{
#if STEP / PIECES == 32 /* lines are aligned to 16 bytes only */
    return (uint8)(PIECE(uint4, lane % 16, 0), PIECE(uint4, lane % 16, 1));
#else
    return PIECE(OperandA, lane % 16, lane / 16 % PIECES);
#endif
}
#define operand_b operand_a
#if defined(WMMA11) || defined(FP64)
#define RESULT_ROW(lane, r) ((lane) / 16 + (r) * (WAVE / 16))
#else
#define RESULT_ROW(lane, r) ((lane) / 16 * RESULTS + (r))
#endif
#define RESULT_COLUMN(lane, r) ((lane) % 16)

#elif defined(DPAS)
/* A lane holds one column of B and of the result, and a slice of each of A's eight rows. In tf32,
 * eight lanes cover a row, so the sixteen take two rows at a time. */
typedef uint8 OperandB;
INLINE OperandB operand_b(Lines lines, uint lane)
{
    return (uint8)(PIECE(uint4, lane, 0), PIECE(uint4, lane, 1));
}
#if defined(TF32)
typedef uint4 OperandA;
#define SLICE(pair) PIECE(uint, 2 * (pair) + lane / 8, lane % 8)
#define SLICES SLICE(0), SLICE(1), SLICE(2), SLICE(3)
#else
#if WAVE == 8
typedef uint8 OperandA;
#define SLICE(row) PIECE(uint, row, lane)
#else
typedef ushort8 OperandA;
#define SLICE(row) PIECE(ushort, row, lane)
#endif
#define SLICES SLICE(0), SLICE(1), SLICE(2), SLICE(3), SLICE(4), SLICE(5), SLICE(6), SLICE(7)
#endif
INLINE OperandA operand_a(Lines lines, uint lane)
{
    return (OperandA)(SLICES);
}
#define RESULT_ROW(lane, r) (r)
#define RESULT_COLUMN(lane, r) (lane)

#elif defined(ORDINARY)
/* A lane holds all that its one result needs, so lanes do not work together at all. */
typedef uint4 OperandA;
typedef uint4 OperandB;
#define RESULT_ROW(lane, r) ((lane) / COLUMNS)
#define RESULT_COLUMN(lane, r) ((lane) % COLUMNS)
INLINE OperandA operand_a(Lines lines, uint lane)
{
    return PIECE(uint4, RESULT_ROW(lane, 0), 0);
}
INLINE OperandB operand_b(Lines lines, uint lane)
{
    return PIECE(uint4, RESULT_COLUMN(lane, 0), 0);
}
#endif
