/* The first part of the matrix kernel: which operands and results of one instruction each lane
 * holds. matrix_instruction.cl and matrix.cl follow it, and worker/gemm/matrix_engine.c sets:
 *
 *     FP64, TF32, FP16, BF16, INT8, FP8_OCP or FP8_FNUZ     the inputs' format
 *     MMA, MFMA, WMMA11, WMMA12, DPAS or ORDINARY           the layout
 *     WAVE            the lanes that carry out an instruction together
 *     ROWS, COLUMNS   of its result
 *     STEP            the bytes that it takes from each row of A and each column of B
 *
 * An instruction pairs the n-th element of a lane's A with the n-th of B in the matching lane,
 * whatever k its manual gives them. So a lane may read 16 bytes at once, and use them in several
 * steps. */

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

#define RESULTS (ROWS * COLUMNS / WAVE)
typedef struct {
    SUM at[RESULTS];
} Sums;

/* A slab is the bytes of each line that a work-group brings to local memory at once: four pieces of
 * 16 bytes. PLACE gives a piece's index there, and repeats every eight lines. */
#define SLAB 64
#define PIECES (SLAB / 16)
#if defined(DPAS) /* a step of eight lines is contiguous, for one block read */
#define PLACE(line, piece) ((line) / 8 * 32 + (piece) / 2 * 16 + (line) % 8 * 2 + (piece) % 2)
#else
/* The same piece of eight lines covers all 32 banks, and so do all the pieces of two lines. */
#define PLACE(line, piece) ((line)*PIECES + ((piece) ^ (line) / 2 % PIECES))
#endif

/* A wave reads a slab in PARTS. For each instruction's rows, a lane addresses A_LINE among them,
 * and READS pieces from A_PIECE on. B is alike, but one read serves B_BLOCKS instructions' columns.
 * The lane's r-th result is at RESULT_ROW and RESULT_COLUMN. */
#if defined(MMA) && !defined(FP64)
/* Each eight lanes address one of ldmatrix's four matrices, in the order of mma's registers. */
typedef uint4 OperandA;
typedef uint2 OperandB;
#define LDMATRIX
#define PARTS 2
#define A_LINE(lane) ((lane) % 16)
#define A_PIECE(lane, part) (2 * (part) + (lane) / 16)
#define B_BLOCKS 2
#define B_LINE(lane) ((lane) % 8 + (lane) / 16 * 8)
#define B_PIECE(lane, part) (2 * (part) + (lane) / 8 % 2)

#elif defined(MMA)
/* Four lanes share a line. ldmatrix would split a double between two of them. */
typedef uint2 OperandA, OperandB;
#define PARTS 1
#define A_LINE(lane) ((lane) / 4)
#define A_PIECE(lane, part) ((lane) % 4)

#elif defined(MFMA) || defined(WMMA11) || defined(WMMA12)
/* Each 16 lanes hold one share of all 16 lines. On gfx11 both halves hold the lines whole. */
#if defined(WMMA11)
#define SHARES 1
#else
#define SHARES (WAVE / 16)
#endif
#if STEP / SHARES == 4
typedef uint OperandA, OperandB;
#elif STEP / SHARES == 8
typedef uint2 OperandA, OperandB;
#elif STEP / SHARES == 16
typedef uint4 OperandA, OperandB;
#else
typedef uint8 OperandA, OperandB;
#define READS 2
#endif
#define PARTS (PIECES / SHARES / READS)
#define A_LINE(lane) ((lane) % 16)
#define A_PIECE(lane, part) (((part)*SHARES + (lane) / 16 % SHARES) * READS)
#if defined(WMMA11) || defined(FP64)
#define RESULT_ROW(lane, r) ((lane) / 16 + (r) * (WAVE / 16))
#else
#define RESULT_ROW(lane, r) ((lane) / 16 * RESULTS + (r))
#endif
#define RESULT_COLUMN(lane, r) ((lane) % 16)

#elif defined(DPAS)
/* A lane holds one column of B and of the result, and a slice of each of A's eight rows. A block
 * read deals those slices out from one address. */
#if defined(TF32)
typedef uint4 OperandA;
#elif WAVE == 8
typedef uint8 OperandA;
#else
typedef ushort8 OperandA;
#endif
typedef uint8 OperandB;
#define READS 2
#define PARTS 2
#define A_LINE(lane) 0
#define A_PIECE(lane, part) (2 * (part))
#define B_LINE(lane) (lane)
#define RESULT_ROW(lane, r) (r)
#define RESULT_COLUMN(lane, r) (lane)

#elif defined(ORDINARY)
/* A lane holds all that its one result needs, so lanes do not work together at all. */
typedef uint4 OperandA, OperandB;
#define PARTS PIECES
#define A_LINE(lane) ((lane) / COLUMNS)
#define A_PIECE(lane, part) (part)
#define B_LINE(lane) ((lane) % COLUMNS)
#define RESULT_ROW(lane, r) A_LINE(lane)
#define RESULT_COLUMN(lane, r) B_LINE(lane)
#endif

#if defined(MMA) /* rows g and g + 8, and two neighbouring columns; fp64 has only row g */
#define RESULT_ROW(lane, r) ((lane) / 4 + (r) / 2 * 8)
#define RESULT_COLUMN(lane, r) ((lane) % 4 * 2 + (r) % 2)
#endif

#if !defined(READS)
#define READS 1
#endif
#if !defined(B_BLOCKS)
#define B_BLOCKS 1
#endif
#if !defined(B_LINE)
#define B_LINE A_LINE
#endif
#if !defined(B_PIECE)
#define B_PIECE A_PIECE
#endif

/* What a lane has read for one part. */
#define STEPS (SLAB / STEP / PARTS)
typedef union {
    uint4 pieces[READS];
    OperandA steps[STEPS];
} FragmentA;

typedef union {
    uint4 pieces[READS];
    OperandB steps[B_BLOCKS][STEPS];
} FragmentB;
