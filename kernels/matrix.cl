/* C = A x B in any format, round the instruction that the two parts before this one define.
 *
 * A is m rows and B is n columns, each one line of `slabs` x SLAB bytes along k. C is row-major.
 * A work-group computes one tile of C, and each of its waves a block of that tile:
 *
 *               <------------ TILE_COLUMNS ------------>
 *             ^ +-------------------+-------------------+
 *             | | wave 0: DOWN x    | wave 1            |    WAVES_DOWN x WAVES_ACROSS waves;
 *     TILE_ROWS | ACROSS results of |                   |    each result is ROWS x COLUMNS
 *             | +-------------------+-------------------+
 *             v | wave 2            | wave 3            |
 *               +-------------------+-------------------+
 *
 * Local memory holds two slabs. While the waves work through one, the next is on its way: straight
 * to the other with NVIDIA's cp.async, and elsewhere through registers. A tile that overhangs C
 * repeats the last line and stores nothing for it, so no lane ever leaves its wave.
 *
 * With INEXACT, the instruction may miss a whole number by a few last places. A product of
 * integers (`is_whole`) is then rounded to integers. */

#define GROUP (WAVES_DOWN * WAVES_ACROSS * WAVE)
#define TILE_ROWS (WAVES_DOWN * DOWN * ROWS)
#define TILE_COLUMNS (WAVES_ACROSS * ACROSS * COLUMNS)

/* A work-item copies the same piece of one line in each turn. A's lines come before B's. */
#define COPY_LINE(item) ((item) / PIECES)
#define COPY_PIECE(item) ((item) % PIECES)
#define LINES_AT_ONCE (GROUP / PIECES)
#define A_TURNS (TILE_ROWS / LINES_AT_ONCE)
#define TURNS ((TILE_ROWS + TILE_COLUMNS) / LINES_AT_ONCE)
#define BUFFER ((TILE_ROWS + TILE_COLUMNS) * PIECES)

/* The address of PLACE(first + line, piece), in a form that shows a compiler its constant term. */
#define AT(lines, first, line, piece) \
    ((lines) + PLACE((first) % 8 + (line), piece) + (first) / 8 * 8 * PIECES)
#define COPY_AT(buffer, item, turn) \
    AT(buffer, (turn)*LINES_AT_ONCE, COPY_LINE(item), COPY_PIECE(item))
#define A_AT(lines, lane, i, part, read) \
    AT(lines, (i)*ROWS, A_LINE(lane), A_PIECE(lane, part) + (read))
#define B_AT(lines, lane, j, part, read) \
    AT(lines, (j) * (B_BLOCKS * COLUMNS), B_LINE(lane), B_PIECE(lane, part) + (read))

/* One work-item's share of the slabs. */
typedef struct {
    __global const uint4 *a, *b; /* the next slab, in the tile's first line */
    uint offsets[TURNS];         /* from there */
    uint4 fetched[TURNS];
} Copies;

INLINE uint copy_offset(uint turn, uint lines_left, uint slabs)
{
    const uint item = get_local_id(0);
    return min(turn * LINES_AT_ONCE + COPY_LINE(item), lines_left - 1) * slabs * PIECES +
           COPY_PIECE(item);
}

INLINE __global const uint4 *copy_source(const Copies *copies, uint turn)
{
    return (turn < A_TURNS ? copies->a : copies->b) + copies->offsets[turn];
}

/* The buffer may change from BEGIN_COPIES on. It has the work-item's share after END_COPIES and
 * then AWAIT_COPIES. */
#if defined(MMA)
#define BEGIN_COPIES(buffer) \
    UNROLLED (turn, TURNS)   \
    copy_async(COPY_AT(buffer, item, turn), copy_source(&copies, turn))
#define END_COPIES(buffer)
#define AWAIT_COPIES() wait_for_copies()
#else
#define BEGIN_COPIES(buffer) \
    UNROLLED (turn, TURNS)   \
    copies.fetched[turn] = *copy_source(&copies, turn)
#define END_COPIES(buffer) \
    UNROLLED (turn, TURNS) \
    *COPY_AT(buffer, item, turn) = copies.fetched[turn]
#define AWAIT_COPIES()
#endif

#if defined(ORDINARY) /* unrolled, a whole slab's operands are read at once, and spill */
#define EACH_PART(part, count) _Pragma("nounroll") for (uint part = 0; part < (count); part++)
#else
#define EACH_PART UNROLLED
#endif

#if defined(LDMATRIX)
#define READ(from) load_matrices(from)
#else
#define READ(from) *(from)
#endif

/* Engines differ in the sign that they give a sum of zero, so it is stored as +0. */
INLINE SUM settle(SUM sum, uint is_whole)
{
#if defined(INEXACT)
    sum = is_whole ? rint(sum) : sum;
#endif
    return sum == 0 ? 0 : sum;
}

/* A launch computes a band of C that starts at the tile row `first_band_tile`. */
__kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) WAVE_ATTRIBUTE void
matrix_product(uint m, uint n, uint slabs, uint first_band_tile, uint is_whole,
               __global const uint4 *a, __global const uint4 *b, __global SUM *c,
               __global uint *units)
{
    __local uint4 buffers[2 * BUFFER] __attribute__((aligned(128)));
    const uint item = get_local_id(0), lane = item % WAVE, wave = WAVE_NUMBER;
    const uint down = first_band_tile + get_group_id(1), across = get_group_id(0);
    const uint tile = down * get_num_groups(0) + across;
    const uint tile_row = down * TILE_ROWS, tile_column = across * TILE_COLUMNS;
    const uint wave_row = wave / WAVES_ACROSS * DOWN * ROWS;
    const uint wave_column = wave % WAVES_ACROSS * ACROSS * COLUMNS;
    unit_enter(units, tile);

    Sums sums[DOWN][ACROSS];
    UNROLLED (i, DOWN)
        UNROLLED (j, ACROSS)
            UNROLLED (r, RESULTS)
                sums[i][j].at[r] = 0;

    Copies copies;
    copies.a = a + (size_t)tile_row * slabs * PIECES;
    copies.b = b + (size_t)tile_column * slabs * PIECES;
    UNROLLED (turn, TURNS)
        copies.offsets[turn] = turn < A_TURNS ? copy_offset(turn, m - tile_row, slabs)
                                              : copy_offset(turn - A_TURNS, n - tile_column, slabs);
    BEGIN_COPIES(buffers);
    END_COPIES(buffers);

    _Pragma("nounroll") for (uint slab = 0; slab < slabs; slab++)
    {
        /* One barrier a slab is enough: everyone has read the other buffer before reaching it. */
        __local uint4 *buffer = buffers + slab % 2 * BUFFER;
        __local uint4 *other = buffers + (slab + 1) % 2 * BUFFER;
        AWAIT_COPIES();
        barrier(CLK_LOCAL_MEM_FENCE);
        copies.a += PIECES;
        copies.b += PIECES;
        if (slab + 1 < slabs) {
            BEGIN_COPIES(other);
        }

        __local const uint4 *a_lines = buffer + wave_row * PIECES;
        __local const uint4 *b_lines = buffer + (TILE_ROWS + wave_column) * PIECES;
        EACH_PART (part, PARTS) {
            FragmentB columns[ACROSS / B_BLOCKS];
            UNROLLED (j, ACROSS / B_BLOCKS)
                UNROLLED (read, READS)
                    columns[j].pieces[read] = READ(B_AT(b_lines, lane, j, part, read));
            UNROLLED (i, DOWN) {
                FragmentA rows;
#if defined(DPAS)
                rows.steps[0] = block_read(A_AT(a_lines, lane, i, part, 0));
#else
                UNROLLED (read, READS)
                    rows.pieces[read] = READ(A_AT(a_lines, lane, i, part, read));
#endif
                UNROLLED (step, STEPS)
                    UNROLLED (j, ACROSS)
                        sums[i][j] = instruction(rows.steps[step],
                                                 columns[j / B_BLOCKS].steps[j % B_BLOCKS][step],
                                                 sums[i][j]);
            }
        }
#if defined(__AMDGCN__) /* or its scheduler waits for the copies before most of the arithmetic */
#if __has_builtin(__builtin_amdgcn_sched_barrier)
        __builtin_amdgcn_sched_barrier(0);
#endif
#endif
        END_COPIES(other);
    }

    UNROLLED (i, DOWN)
        UNROLLED (r, RESULTS) {
            const uint row = tile_row + wave_row + i * ROWS + RESULT_ROW(lane, r);
            const uint column = tile_column + wave_column + RESULT_COLUMN(lane, r);
            if (row >= m)
                continue;
            __global SUM *to = c + (size_t)row * n + column;
            UNROLLED (j, ACROSS)
                if (column + j * COLUMNS < n)
                    to[j * COLUMNS] = settle(sums[i][j].at[r], is_whole);
        }
    unit_leave(units, tile);
}
