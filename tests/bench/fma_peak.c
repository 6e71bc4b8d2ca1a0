/* Keeps every FMA unit busy with independent chains that never leave the registers. */
#include "fma_peak.h"

#include "base/util.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#ifdef __x86_64__
#include <immintrin.h>
#define CHAINS 12 /* more than latency x units (4 x 2), and within 16 registers */
#else
#define CHAINS 24 /* Arm cores have up to four units, and 32 registers */
#endif

/* What a thread takes at a time: little, so that all finish together. */
#define PIECE_STEPS 20000L

#define EACH_CHAIN(statement) _Pragma("GCC unroll 24") for (int c = 0; c < CHAINS; c++) statement

/* The volatile accesses keep the compiler from merging or dropping chains. */
#define DEFINE_CHAINS(name, attributes, Vector, multiply_add)        \
    attributes static void name(long steps)                          \
    {                                                                \
        volatile Vector memory = {0.5F};                             \
        const Vector half = memory;                                  \
        Vector sums[CHAINS];                                         \
        EACH_CHAIN(sums[c] = memory);                                \
        for (long step = 0; step < steps; step++) {                  \
            EACH_CHAIN(sums[c] = multiply_add(half, half, sums[c])); \
        }                                                            \
        EACH_CHAIN(memory = sums[c]);                                \
    }

typedef float Float4 __attribute__((vector_size(16)));

#ifdef __aarch64__
#include <arm_neon.h>
#define MULTIPLY_ADD_4(a, b, c) vfmaq_f32(c, a, b)
#else
#define MULTIPLY_ADD_4(a, b, c) ((a) * (c) + (b))
#endif

DEFINE_CHAINS(chains_4, , Float4, MULTIPLY_ADD_4)
#ifdef __x86_64__
DEFINE_CHAINS(chains_8, __attribute__((target("avx2,fma"))), __m256, _mm256_fmadd_ps)
DEFINE_CHAINS(chains_16, __attribute__((target("avx512f"))), __m512, _mm512_fmadd_ps)
#endif

typedef struct Unit {
    uint32_t lanes;
    void (*run)(long steps);
} Unit;

static Unit widest_unit(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f"))
        return (Unit){16, chains_16};
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return (Unit){8, chains_8};
#endif
    return (Unit){4, chains_4};
}

uint32_t fma_peak_lanes(void)
{
    return widest_unit().lanes;
}

static void *work(void *steps_left)
{
    const Unit unit = widest_unit();
    for (long steps; (steps = atomic_fetch_sub((atomic_long *)steps_left, PIECE_STEPS)) > 0;)
        unit.run(MIN(steps, PIECE_STEPS));
    return NULL;
}

void fma_peak_run(uint32_t threads, double flops)
{
    atomic_long steps_left = (long)ceil(flops / (2.0 * fma_peak_lanes() * CHAINS));
    AUTO_FREE pthread_t *ids = xcalloc(threads, sizeof *ids);
    for (uint32_t i = 1; i < threads; i++) {
        if (pthread_create(&ids[i], NULL, work, &steps_left) != 0) {
            fputs("cannot start a thread to measure the FMA peak\n", stderr);
            exit(EXIT_FAILURE);
        }
    }
    work(&steps_left);
    for (uint32_t i = 1; i < threads; i++)
        pthread_join(ids[i], NULL);
}
