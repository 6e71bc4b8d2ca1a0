/* Picks a tiling that suits the device, builds kernels/gemm_cpu.cl or gemm_gpu.cl with it, and
 * enqueues products. The kernels' opening comments define tile, block, panel and slice. */
#include "worker/compute/gemm.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"
#include "worker/compute/sources.h"

enum {
    CPU_GROUPS_PER_UNIT = 4, /* enough to reach every core and to even out their finishing times */
    GPU_MAX_BAND_TILES = 65535, /* NVIDIA's limit on a grid's second dimension */
};

typedef struct CpuTiling {
    uint32_t native_lanes;              /* the narrowest device that it suits */
    uint32_t lanes;                     /* floats in a vector */
    uint32_t rows, columns;             /* of a tile */
    uint32_t depth;                     /* values of k in a slice */
    uint32_t block_rows, block_columns; /* of the largest block, in tiles */
} CpuTiling;

static const CpuTiling cpu_tilings[] = {
    {16, 16, 12, 32, 256, 16, 8},
    {8, 8, 6, 16, 256, 32, 16},
    {4, 4, 6, 8, 256, 32, 32},
    {0, 4, 4, 8, 256, 1, 1},
};

/* Work-items along each side of a work-group, best first. */
static const uint32_t gpu_sides[] = {16, 8, 4, 1};

typedef struct Scratch {
    cl_mem buffer;
    size_t bytes;
} Scratch;

struct Gemm {
    Session *session;
    GemmKernel kernel;
    char name[32];
    cl_program program;
    cl_kernel multiply;

    const CpuTiling *cpu_tiling;
    cl_kernel pack_a, pack_b;
    Scratch packed_a, packed_b;

    uint32_t gpu_side;
};

static size_t pieces(uint32_t length, uint32_t piece)
{
    return ((size_t)length + piece - 1) / piece;
}

static void release_program(Gemm *gemm)
{
    const cl_kernel kernels[] = {gemm->multiply, gemm->pack_a, gemm->pack_b};
    for (size_t i = 0; i < ARRAY_SIZE(kernels); i++)
        if (kernels[i])
            clReleaseKernel(kernels[i]);
    if (gemm->program)
        clReleaseProgram(gemm->program);
    gemm->multiply = gemm->pack_a = gemm->pack_b = NULL;
    gemm->program = NULL;
}

static bool build_program(Gemm *gemm, const char *options, const char *kernel_name)
{
    gemm->program = session_build(gemm->session, gemm_source(gemm), options);
    if (!gemm->program)
        return false;
    gemm->multiply = session_kernel(gemm->session, gemm->program, kernel_name);
    return gemm->multiply != NULL;
}

static bool cpu_build(Gemm *gemm)
{
    const CpuTiling *tiling = cpu_tilings;
    while (tiling->native_lanes > gemm->session->limits.native_float_lanes)
        tiling++;
    gemm->cpu_tiling = tiling;
    snprintf(gemm->name, sizeof gemm->name, "cpu-%" PRIu32 "x%" PRIu32, tiling->rows,
             tiling->columns);

    char options[128];
    snprintf(options, sizeof options, "-DLANES=%" PRIu32 " -DROWS=%" PRIu32 " -DDEPTH=%" PRIu32,
             tiling->lanes, tiling->rows, tiling->depth);
    if (!build_program(gemm, options, "gemm_cpu"))
        return false;
    gemm->pack_a = session_kernel(gemm->session, gemm->program, "pack_a");
    gemm->pack_b = session_kernel(gemm->session, gemm->program, "pack_b");
    return gemm->pack_a && gemm->pack_b;
}

typedef struct Blocks {
    cl_uint rows, columns;
    Grid grid;
} Blocks;

static Blocks cpu_blocks(const Gemm *gemm, Shape shape)
{
    const CpuTiling *tiling = gemm->cpu_tiling;
    const uint64_t wanted = (uint64_t)CPU_GROUPS_PER_UNIT * gemm->session->limits.compute_units;
    uint32_t down = tiling->block_rows, across = tiling->block_columns;
    for (;;) {
        const uint32_t rows = down * tiling->rows, columns = across * tiling->columns;
        const Grid grid = {{pieces(shape.n, columns), pieces(shape.m, rows)}, {1, 1}};
        if (grid.groups[0] * grid.groups[1] >= wanted || down * across == 1)
            return (Blocks){rows, columns, grid};
        if (across == 1 || (down > 1 && rows >= columns))
            down /= 2;
        else
            across /= 2;
    }
}

/* Makes room for `lines` rows of A or columns of B, each of length k. */
static bool scratch_reserve(Session *session, Scratch *scratch, uint64_t lines, uint32_t k)
{
    if (lines > session->limits.max_alloc_bytes / sizeof(float) / k) {
        char what[160];
        snprintf(what, sizeof what,
                 "packing %" PRIu64 " x %" PRIu32 " floats within the allocation limit of %" PRIu64
                 " bytes",
                 lines, k, session->limits.max_alloc_bytes);
        return session_check(session, CL_INVALID_BUFFER_SIZE, what);
    }
    const size_t bytes = lines * k * sizeof(float);
    if (bytes <= scratch->bytes)
        return true;
    if (scratch->buffer)
        clReleaseMemObject(scratch->buffer);
    scratch->buffer = session_buffer(session, bytes);
    scratch->bytes = scratch->buffer ? bytes : 0;
    return scratch->buffer != NULL;
}

static bool cpu_enqueue(Gemm *gemm, const GemmProblem *problem, GemmEvents *events)
{
    Session *session = gemm->session;
    const CpuTiling *tiling = gemm->cpu_tiling;
    const Shape shape = problem->shape;
    const size_t a_panels = pieces(shape.m, tiling->rows);
    const size_t b_panels = pieces(shape.n, tiling->columns);
    const size_t slices = pieces(shape.k, tiling->depth);
    const Blocks blocks = cpu_blocks(gemm, shape);

    const KernelArg a_args[] = {ARG_UINT(shape.m), ARG_UINT(shape.k), ARG_BUFFER(problem->a),
                                ARG_BUFFER(gemm->packed_a.buffer)};
    const KernelArg b_args[] = {ARG_UINT(shape.n), ARG_UINT(shape.k), ARG_BUFFER(problem->b),
                                ARG_BUFFER(gemm->packed_b.buffer)};
    const KernelArg args[] = {ARG_UINT(shape.m),
                              ARG_UINT(shape.n),
                              ARG_UINT(shape.k),
                              ARG_BUFFER(gemm->packed_a.buffer),
                              ARG_BUFFER(gemm->packed_b.buffer),
                              ARG_BUFFER(problem->c),
                              ARG_UINT(blocks.rows),
                              ARG_UINT(blocks.columns)};
    return scratch_reserve(session, &gemm->packed_a, a_panels * tiling->rows, shape.k) &&
           scratch_reserve(session, &gemm->packed_b, b_panels * tiling->columns, shape.k) &&
           session_launch(session, gemm->pack_a, a_args, ARRAY_SIZE(a_args),
                          (Grid){{slices, a_panels}, {1, 1}}, &events->first) &&
           session_launch(session, gemm->pack_b, b_args, ARRAY_SIZE(b_args),
                          (Grid){{b_panels, slices}, {1, 1}}, NULL) &&
           session_launch(session, gemm->multiply, args, ARRAY_SIZE(args), blocks.grid,
                          &events->last);
}

static uint32_t gpu_tile(uint32_t side)
{
    return 8 * side;
}

/* Two slices of A, with their padding, and two of B. */
static uint64_t gpu_local_bytes(uint32_t side)
{
    return sizeof(float) * 2 * 8 * (2 * gpu_tile(side) + 4);
}

static bool gpu_build(Gemm *gemm)
{
    Session *session = gemm->session;
    for (size_t i = 0; i < ARRAY_SIZE(gpu_sides); i++) {
        const uint32_t side = gpu_sides[i];
        const size_t items = (size_t)side * side;
        if (items > session->limits.max_work_group ||
            gpu_local_bytes(side) > session->limits.local_bytes)
            continue;

        char options[32];
        snprintf(options, sizeof options, "-DSIDE=%" PRIu32, side);
        size_t max_items = 0;
        if (!build_program(gemm, options, "gemm_gpu") ||
            !session_check(session,
                           clGetKernelWorkGroupInfo(gemm->multiply, session->device,
                                                    CL_KERNEL_WORK_GROUP_SIZE, sizeof max_items,
                                                    &max_items, NULL),
                           "clGetKernelWorkGroupInfo"))
            return false;
        if (items <= max_items) {
            gemm->gpu_side = side;
            snprintf(gemm->name, sizeof gemm->name, "gpu-%" PRIu32 "x%" PRIu32, gpu_tile(side),
                     gpu_tile(side));
            return true;
        }
        release_program(gemm);
    }
    return session_check(session, CL_OUT_OF_RESOURCES,
                         "fitting gemm_gpu into the device's work-group and local-memory limits");
}

/* Rows of tiles in one launch. */
static size_t gpu_band_tiles(const GemmProblem *problem, uint32_t tile)
{
    if (problem->max_launch_flops <= 0)
        return GPU_MAX_BAND_TILES;
    const double tiles =
        problem->max_launch_flops / (2.0 * tile * problem->shape.n * problem->shape.k);
    return (size_t)MAX(1.0, MIN(tiles, (double)GPU_MAX_BAND_TILES));
}

static bool gpu_enqueue(Gemm *gemm, const GemmProblem *problem, GemmEvents *events)
{
    Session *session = gemm->session;
    const Shape shape = problem->shape;
    const uint32_t tile = gpu_tile(gemm->gpu_side);
    const size_t tiles = pieces(shape.m, tile);
    const size_t band = gpu_band_tiles(problem, tile);

    for (size_t done = 0; done < tiles; done += band) {
        const cl_uint first_row = (cl_uint)(done * tile);
        const KernelArg args[] = {ARG_UINT(shape.m),      ARG_UINT(shape.n),
                                  ARG_UINT(shape.k),      ARG_BUFFER(problem->a),
                                  ARG_BUFFER(problem->b), ARG_BUFFER(problem->c),
                                  ARG_UINT(first_row)};
        const Grid grid = {{pieces(shape.n, tile), MIN(band, tiles - done)},
                           {gemm->gpu_side, gemm->gpu_side}};
        cl_event *event = NULL;
        if (done == 0)
            event = &events->first;
        else if (done + band >= tiles)
            event = &events->last;
        if (!session_launch(session, gemm->multiply, args, ARRAY_SIZE(args), grid, event) ||
            !session_check(session, clFlush(session->queue), "clFlush"))
            return false;
    }
    if (events->last)
        return true;
    if (!session_check(session, clRetainEvent(events->first), "clRetainEvent"))
        return false;
    events->last = events->first;
    return true;
}

Gemm *gemm_new(Session *session, GemmKernel kernel)
{
    Gemm *gemm = xcalloc(1, sizeof *gemm);
    gemm->session = session;
    gemm->kernel = kernel;
    if (kernel == GEMM_KERNEL_CPU ? cpu_build(gemm) : gpu_build(gemm))
        return gemm;
    gemm_free(gemm);
    return NULL;
}

void gemm_free(Gemm *gemm)
{
    if (!gemm)
        return;
    if (gemm->packed_a.buffer)
        clReleaseMemObject(gemm->packed_a.buffer);
    if (gemm->packed_b.buffer)
        clReleaseMemObject(gemm->packed_b.buffer);
    release_program(gemm);
    free(gemm);
}

const char *gemm_name(const Gemm *gemm)
{
    return gemm->name;
}

const char *gemm_source(const Gemm *gemm)
{
    return gemm->kernel == GEMM_KERNEL_CPU ? kernel_source_gemm_cpu : kernel_source_gemm_gpu;
}

uint64_t gemm_work_groups(const Gemm *gemm, Shape shape)
{
    if (gemm->kernel == GEMM_KERNEL_CPU) {
        const Grid grid = cpu_blocks(gemm, shape).grid;
        return (uint64_t)grid.groups[0] * grid.groups[1];
    }
    const uint32_t tile = gpu_tile(gemm->gpu_side);
    return (uint64_t)pieces(shape.m, tile) * pieces(shape.n, tile);
}

bool gemm_enqueue(Gemm *gemm, const GemmProblem *problem, GemmEvents *ret_events)
{
    const Shape shape = problem->shape;
    if (shape.m == 0 || shape.n == 0 || shape.k == 0)
        return session_check(gemm->session, CL_INVALID_VALUE, "multiplying an empty matrix");

    GemmEvents events = {NULL, NULL};
    if (gemm->kernel == GEMM_KERNEL_CPU ? cpu_enqueue(gemm, problem, &events)
                                        : gpu_enqueue(gemm, problem, &events)) {
        *ret_events = events;
        return true;
    }
    if (events.first)
        clReleaseEvent(events.first);
    if (events.last)
        clReleaseEvent(events.last);
    return false;
}
