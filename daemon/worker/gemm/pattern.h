/* The independent answer: a few seeded rows and columns, and their product as the host computes
 * it. kernels/exact.cl repeats them to any size. Nothing here touches a device. */
#pragma once

#include "base/rng.h"
#include "worker/verify/product.h"

/* Two primes, so that no power-of-two tile, lane or stride lines up with the repetition. */
#define PATTERN_ROWS 61
#define PATTERN_COLUMNS 67
#define PATTERN_OFFSETS (PATTERN_ROWS * PATTERN_COLUMNS)

#define PATTERN_NORMAL_SIZE 512
#define PATTERN_WRAP 8 /* columns repeated at the end of each line: one vector load */

/* Of fp32 inputs. */
typedef enum PatternKind {
    PATTERN_FULL_MANTISSA,    /* every bit of the multiplier and adder at work */
    PATTERN_CANCELLING_PAIRS, /* leaves only rounding residue, which lays bare the low bits */
    PATTERN_SMALL_INTEGERS,   /* exact in any order, so it tells rounding from lost terms */
    PATTERN_NORMAL,           /* N(0, 1), with no repetition at its own size */
    PATTERN_EXPONENT_BANDS,   /* full mantissas, with each line scaled by a power of two */
    N_PATTERNS,
} PatternKind;

typedef struct Pattern Pattern;

struct Pattern {
    const char *name;
    Format format;
    Shape period; /* how many rows and columns, and their length */
    /* As the kernel takes them (see gemm.h). In fp32, `columns` is k x (n + PATTERN_WRAP). */
    void *rows, *columns;
    void *product; /* period.m x period.n, as C holds them */
    void *(*multiply)(const Pattern *pattern);
    Rng weights; /* of the digests */
    uint32_t first_offset;

    PatternKind kind; /* in fp32 */
    uint64_t seed;

    /* For inputs whose sums are not exact, and else NULL. `voted` stands in for `product`, from
     * which rounding can take each entry no further than its bound. */
    void *voted;
    double *bounds;
};

/* In fp32. `round` picks one of the seed's independent patterns. */
Pattern *pattern_new(PatternKind kind, uint64_t seed, uint32_t round, uint32_t k);
void pattern_free(Pattern *pattern);

/* In any other format. The inputs are integers from -range to range, whose product the host knows
 * exactly. With 0 they have full mantissas, which each engine rounds in a way of its own. */
typedef struct MatrixInputs {
    Format format;
    Shape period;
    uint32_t range;
    bool has_bands; /* each line is scaled by a power of two, which scales its sums exactly */
} MatrixInputs;

Pattern *pattern_new_matrix(const char *name, MatrixInputs inputs, uint64_t seed);

/* The first step of that, in any format. `draw` gives the inputs if there is no range. */
Pattern *pattern_draw(MatrixInputs inputs, Rng rng, double (*draw)(Rng *rng));

/* Sets each entry of `voted` to what most of its copies in `output` say, unless rounding cannot
 * explain that. `output` is the first `m` rows of C, at step 0. */
void pattern_vote(Pattern *pattern, const void *output, uint32_t m, uint32_t n);

/* What a product of that shape must be. Both offsets change at each step, and with the usual period
 * no pair repeats within PATTERN_OFFSETS steps. */
ExpectedProduct pattern_expected(const Pattern *pattern, Shape shape, uint32_t step);

/* Fills `count` odd weights. */
void pattern_weights(const Pattern *pattern, size_t count, uint64_t *out);

/* Multiplies again and compares, since the host can be the one at fault. */
bool pattern_product_holds(const Pattern *pattern);

/* Fills period.m x period.n with an fp32 pattern's product in float64. */
void pattern_product_float64(const Pattern *pattern, double *out);
