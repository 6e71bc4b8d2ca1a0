/* The shapes in which kernels/gemm_gpu.cl can be built. Stored baselines and replay commands hold
 * their names, so a name keeps its meaning. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct Tiling {
    const char *name;   /* rows x columns of a work-group's tile, and the depth if it is not 8 */
    const char *kernel; /* the name of the kernel in this shape, as results and baselines have it */
    uint32_t tall, wide; /* work-items; each computes 8 x 8 outputs */
    uint32_t depth;      /* values of k in a slice */
    bool is_candidate;   /* for the tuner; the others are for devices with small limits */
} Tiling;

#define N_TILINGS 7

/* The default is the first square one of depth 8 that fits the device. */
extern const Tiling tilings[N_TILINGS];

/* By either of its names; NULL if there is none. Ignores letter case. */
const Tiling *tiling_named(const char *name);

/* "" for NULL. */
const char *tiling_name(const Tiling *tiling);
