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
 * While the waves work through one slab in local memory, the next is on its way to registers. A
 * tile that overhangs C repeats the last line and stores nothing for it, so no lane ever leaves
 * its wave.
 *
 * With INEXACT, the instruction may miss a whole number by a few last places. A product of
 * integers (`is_whole`) is then rounded to integers. */

#define GROUP (WAVES_DOWN * WAVES_ACROSS * WAVE)
#define TILE_ROWS (WAVES_DOWN * DOWN * ROWS)
#define TILE_COLUMNS (WAVES_ACROSS * ACROSS * COLUMNS)
#define SLAB_VECTORS (SLAB / 16)
#define LINES_AT_ONCE (GROUP / SLAB_VECTORS)
#define A_TURNS (TILE_ROWS / LINES_AT_ONCE)
#define B_TURNS (TILE_COLUMNS / LINES_AT_ONCE)

INLINE uint staged_line(uint turn)
{
    return turn * LINES_AT_ONCE + (uint)get_local_id(0) / SLAB_VECTORS;
}

INLINE uint4 fetch(__global const uint4 *matrix, uint line, uint lines, uint slab, uint slabs)
{
    return matrix[((size_t)min(line, lines - 1) * slabs + slab) * SLAB_VECTORS +
                  get_local_id(0) % SLAB_VECTORS];
}

INLINE void stage(__local uint4 *lines, uint turn, uint4 vector)
{
    lines[staged_line(turn) * (PITCH / 16) + get_local_id(0) % SLAB_VECTORS] = vector;
}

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
    __local uint4 a_lines[TILE_ROWS * PITCH / 16], b_lines[TILE_COLUMNS * PITCH / 16];
    const uint lane = get_local_id(0) % WAVE, wave = get_local_id(0) / WAVE;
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

    uint4 a_next[A_TURNS], b_next[B_TURNS];
    UNROLLED (turn, A_TURNS)
        a_next[turn] = fetch(a, tile_row + staged_line(turn), m, 0, slabs);
    UNROLLED (turn, B_TURNS)
        b_next[turn] = fetch(b, tile_column + staged_line(turn), n, 0, slabs);

    for (uint slab = 0; slab < slabs; slab++) {
        UNROLLED (turn, A_TURNS)
            stage(a_lines, turn, a_next[turn]);
        UNROLLED (turn, B_TURNS)
            stage(b_lines, turn, b_next[turn]);
        barrier(CLK_LOCAL_MEM_FENCE);

        const uint next = min(slab + 1, slabs - 1);
        UNROLLED (turn, A_TURNS)
            a_next[turn] = fetch(a, tile_row + staged_line(turn), m, next, slabs);
        UNROLLED (turn, B_TURNS)
            b_next[turn] = fetch(b, tile_column + staged_line(turn), n, next, slabs);

        UNROLLED (step, SLAB / STEP) {
            OperandA rows[DOWN];
            OperandB columns[ACROSS];
            UNROLLED (i, DOWN)
                rows[i] =
                    operand_a((Lines)a_lines + (wave_row + i * ROWS) * PITCH + step * STEP, lane);
            UNROLLED (j, ACROSS)
                columns[j] = operand_b(
                    (Lines)b_lines + (wave_column + j * COLUMNS) * PITCH + step * STEP, lane);
            UNROLLED (i, DOWN)
                UNROLLED (j, ACROSS)
                    sums[i][j] = instruction(rows[i], columns[j], sums[i][j]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    UNROLLED (i, DOWN)
        UNROLLED (j, ACROSS)
            UNROLLED (r, RESULTS) {
                const uint row = tile_row + wave_row + i * ROWS + RESULT_ROW(lane, r);
                const uint column =
                    tile_column + wave_column + j * COLUMNS + RESULT_COLUMN(lane, r);
                if (row < m && column < n)
                    c[(size_t)row * n + column] = settle(sums[i][j].at[r], is_whole);
            }
    unit_leave(units, tile);
}
