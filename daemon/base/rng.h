/* Seeded random numbers (SplitMix64) and a string hash (FNV-1a). A recorded seed replays a probe,
 * so neither may ever change. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct Rng {
    uint64_t state;
} Rng;

static inline uint64_t rng_next(Rng *rng)
{
    uint64_t z = rng->state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
    return z ^ (z >> 31);
}

/* Uniform, and strictly between 0 and 1. */
static inline double rng_unit(Rng *rng)
{
    return ((double)(rng_next(rng) >> 12) + 0.5) * 0x1p-52;
}

/* Both ends are included. */
static inline int rng_between(Rng *rng, int least, int most)
{
    return least + (int)(rng_next(rng) % (uint64_t)(most - least + 1));
}

/* An independent generator for one use of a seed. */
static inline Rng rng_stream(uint64_t seed, uint64_t stream)
{
    Rng a = {seed}, b = {~stream};
    return (Rng){rng_next(&a) ^ rng_next(&b)};
}

#define HASH_START UINT64_C(0xcbf29ce484222325)

static inline uint64_t hash_text(uint64_t hash, const char *text)
{
    do
        hash = (hash ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
    while (*text++);
    return hash;
}
