/* Dense C = A x B on a device, for any M, N and K of at least 1. C's earlier contents are not used.
 *
 * In fp32 the matrices are row-major with no padding. Every output is a chain of fma() in ascending
 * k that starts from +0, so the host can predict each bit.
 *
 * The matrix kernel takes the other formats. A is m rows and B is n columns, each a line of
 * matrix_line_bytes() padded with zeros. C is row-major, in the format's sums, and never has -0. */
#pragma once

#include "model/tiling.h"
#include "worker/gemm/matrix_engine.h"
#include "worker/harness/timing.h"
#include "worker/verify/product.h"

#define MAX_LAUNCH_SECONDS 0.25 /* that we ask of a device at once: drivers kill long launches */

typedef enum GemmKernel {
    GEMM_KERNEL_CPU,    /* fp32, with packed panels and vector register tiles */
    GEMM_KERNEL_GPU,    /* fp32, with local-memory tiles and register blocking */
    GEMM_KERNEL_MATRIX, /* see gemm_new_matrix() */
} GemmKernel;

typedef struct GemmVariant {
    GemmKernel kernel;
    const Tiling *tiling;   /* of the GPU kernel; NULL for the default */
    UnitKind units;         /* the CPU kernel records none */
    const char *why_no_ids; /* if they were left out on purpose; see units_give_up() */
} GemmVariant;

typedef struct GemmProblem {
    Shape shape;
    DeviceBuffer a, b, c;
    /* GPU drivers kill long launches, so a larger product is split into bands of rows, each flushed
     * by itself. 0 means no limit. The CPU kernel ignores it. */
    double max_launch_flops;
    bool has_integers; /* for the matrix kernel: the inputs are within matrix_engine_range() */
} GemmProblem;

typedef struct Extent {
    uint32_t rows, columns;
} Extent;

typedef struct Gemm {
    Session *session;
    char name[32];       /* such as "cpu-6x16"; speeds compare only under one name */
    GemmVariant variant; /* as it was built */
    ComputeUnits units;  /* of the last product, after units_collect() */
    Extent tile;         /* of C */
    Extent group;        /* work-items */
    Program program;
    Kernel multiply;

    const char *source;    /* of an fp32 kernel */
    MatrixEngine engine;   /* of the matrix kernel */
    uint64_t fingerprint;  /* likewise */
    Kernel pack_a, pack_b; /* of the CPU kernel */
    Scratch packed_a, packed_b;
} Gemm;

static inline Shape shape_cube(uint32_t size)
{
    return (Shape){size, size, size};
}

static inline double shape_flops(Shape shape)
{
    return 2.0 * shape.m * shape.n * shape.k;
}

/* The fp32 kernel that suits the device. */
static inline GemmKernel gemm_kernel_for(const DeviceLimits *limits)
{
    return limits->is_vector_cpu ? GEMM_KERNEL_CPU : GEMM_KERNEL_GPU;
}

/* For a kernel that needs many registers: a space and an option on Intel's GPUs, and else "". */
static inline const char *sub_group_option(const DeviceLimits *limits)
{
    const size_t size = limits->is_cpu ? 0 : limits->smallest_sub_group;
    return size == 8 ? " -DSUB_GROUP=8" : size == 16 ? " -DSUB_GROUP=16" : "";
}

/* Builds an fp32 kernel within the device's limits, without unit ids if it does not build with
 * them. NULL on failure, with the cause in the session, which must outlive the Gemm. */
Gemm *gemm_new_variant(Session *session, GemmVariant variant);
void gemm_free(Gemm *gemm);

/* The steps of that, for build.c: a Gemm with no program, and a program in place of its last. */
Gemm *gemm_new_empty(Session *session, GemmVariant variant);
bool gemm_compile(Gemm *gemm, const char *source, const char *options, const char *kernel_name);

/* How the work-groups share a product of this shape, and how many they are. */
GemmLayout gemm_layout(const Gemm *gemm, Shape shape);
uint64_t gemm_work_groups(const Gemm *gemm, Shape shape);

/* Runs one product, packing included, waits for it and adds its time. `timings` may be NULL. */
bool gemm_multiply(Gemm *gemm, const GemmProblem *problem, Timings *timings);

/* Only queues it. A kernel with unit ids needs units_prepare() first. */
bool gemm_enqueue(Gemm *gemm, const GemmProblem *problem, Batch *batch);
