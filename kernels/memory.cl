/* Writes a pattern of 64-bit words over a buffer, and checks it while writing the next.
 *
 * Word w, counted across all the buffers, holds
 *
 *     encode(start + w * step) = spread(spread(start + w * step) * multiplier) ^ invert
 *
 * which is a constant, the word's own address, or noise, by the pattern's numbers alone: every
 * pattern runs the same code. encode() is one-to-one, and the check adds up decode(word) + nonce.
 * So the host knows each block's sum without knowing its words, any one wrong word changes it, and
 * a check that did not run cannot give it.
 *
 * One work-group handles one block of BLOCK words, and its LANES work-items take turns along it. */

#ifndef BLOCK
#define BLOCK 8192
#endif
#ifndef LANES
#define LANES 64 /* a power of two: 64 coalesces on a GPU, 1 streams on a CPU */
#endif
#ifndef WIDTH
#define WIDTH 2 /* 2 is a GPU's widest load; 8 is a CPU's cache line */
#endif

#if WIDTH == 8
typedef ulong8 Words;
#define IN_VECTOR ((ulong8)(0, 1, 2, 3, 4, 5, 6, 7))
#else
typedef ulong2 Words;
#define IN_VECTOR ((ulong2)(0, 1))
#endif

#define STEPS (BLOCK / WIDTH / LANES)
#define BLOCK_KERNEL __kernel __attribute__((reqd_work_group_size(LANES, 1, 1))) void

/* These two match worker/probes/memory/march.h. */
typedef struct {
    ulong start, step, spread_mask, multiplier, inverse, invert;
} WordPattern;

typedef struct {
    ulong sum, wrong_words, wrong_bits;
    ulong first, first_actual; /* the lowest wrong word, counted from the buffer's start */
} BlockReport;

typedef union {
    Words vector;
    ulong word[WIDTH];
} Split;

/* Its own inverse. */
Words spread(Words x, WordPattern pattern)
{
    return x ^ (x >> 32 & pattern.spread_mask);
}

Words encode(Words x, WordPattern pattern)
{
    return spread(spread(x, pattern) * pattern.multiplier, pattern) ^ pattern.invert;
}

Words decode(Words x, WordPattern pattern)
{
    return spread(spread(x ^ pattern.invert, pattern) * pattern.inverse, pattern);
}

Words plain(ulong word, WordPattern pattern)
{
    return pattern.start + word * pattern.step + IN_VECTOR * pattern.step;
}

bool differ(Words a, Words b)
{
#if WIDTH == 8
    const ulong4 four = (a ^ b).lo | (a ^ b).hi;
    const ulong2 two = four.lo | four.hi;
#else
    const ulong2 two = a ^ b;
#endif
    return (two.x | two.y) != 0;
}

BlockReport merge(BlockReport a, BlockReport b)
{
    BlockReport both = a.first < b.first ? a : b;
    both.sum = a.sum + b.sum;
    both.wrong_words = a.wrong_words + b.wrong_words;
    both.wrong_bits = a.wrong_bits | b.wrong_bits;
    return both;
}

BlockReport note_wrong(BlockReport report, ulong first, Words actual, Words expected)
{
    const Split read = {actual}, bits = {actual ^ expected};
    for (uint i = 0; i < WIDTH; i++) {
        const BlockReport one = {0, 1, bits.word[i], first + i, read.word[i]};
        if (one.wrong_bits)
            report = merge(report, one);
    }
    return report;
}

/* `base` is the number of the buffer's first word. */
BLOCK_KERNEL memory_fill(__global Words *buffer, ulong base, WordPattern pattern)
{
    for (uint step = 0; step < STEPS; step++) {
        const uint at = (get_group_id(0) * STEPS + step) * LANES + get_local_id(0);
        buffer[at] = encode(plain(base + at * WIDTH, pattern), pattern);
    }
}

BLOCK_KERNEL memory_sweep(__global Words *buffer, __global BlockReport *reports, ulong base,
                          WordPattern held, WordPattern next, uint descending, ulong nonce)
{
    const uint lane = get_local_id(0);
    const uint block = descending ? get_num_groups(0) - 1 - get_group_id(0) : get_group_id(0);
    BlockReport report = {0, 0, 0, ULONG_MAX, 0};
    Words sums = 0;
    for (uint step = 0; step < STEPS; step++) {
        const uint at = (block * STEPS + (descending ? STEPS - 1 - step : step)) * LANES + lane;
        const Words actual = buffer[at];
        buffer[at] = encode(plain(base + at * WIDTH, next), next);

        const Words found = decode(actual, held), wanted = plain(base + at * WIDTH, held);
        sums += found + nonce;
        if (differ(found, wanted))
            report = note_wrong(report, at * WIDTH, actual, encode(wanted, held));
    }
    const Split split = {sums};
    for (uint i = 0; i < WIDTH; i++)
        report.sum += split.word[i];

    __local BlockReport partial[LANES];
    partial[lane] = report;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane == 0) {
#pragma nounroll /* or AMD's compiler loads every report at once, and spills */
        for (uint other = 1; other < LANES; other++)
            report = merge(report, partial[other]);
        reports[block] = report;
    }
}
