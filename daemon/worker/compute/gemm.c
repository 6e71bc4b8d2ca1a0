/* Picks a tiling that suits the device, builds kernels/gemm_cpu.cl or gemm_gpu.cl with it, and
 * enqueues products. The kernels' opening comments define tile, block, panel and slice. */
#include "worker/compute/gemm.h"

#include "base/text.h"
#include "base/util.h"
#include "worker/compute/sources.h"

#include <inttypes.h>

enum {
    CPU_DEPTH = 2048,        /* values of k in a slice: a panel of B fills part of an L2 cache */
    CPU_PACK_ROWS = 8,       /* rows of B for one work-group of pack_b */
    CPU_PACK_COLUMNS = 1024, /* and its columns: a page */
    CPU_GROUPS_PER_UNIT = 8, /* enough to reach every core and to even out their finishing times */
    CPU_AMPLE_CACHE_BYTES = 8 << 20, /* for each core: holds a tall block's share of A */
    GPU_DEPTH = 8,                   /* as DEPTH in gemm_gpu.cl */
    GPU_MAX_BAND_TILES = 65535,      /* NVIDIA's limit on a grid's second dimension */
};

typedef struct Extent {
    uint32_t rows, columns;
} Extent;

typedef struct CpuTiling {
    uint32_t min_native_lanes; /* the narrowest device that it suits */
    uint32_t lanes;            /* floats in a vector */
    Extent tile;
} CpuTiling;

/* A tile takes three quarters of the vector registers, and the operands need the rest. */
static const CpuTiling cpu_tilings[] = {
    {16, 16, {12, 32}}, /* AVX-512: 32 registers */
    {8, 8, {6, 16}},    /* AVX2: 16 registers */
    {4, 4, {8, 12}},    /* NEON and VSX: 32 registers or more */
    {0, 4, {4, 4}},     /* no vectors: llvmpipe and simulators */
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
    cl_ulong cache_bytes;
    cl_kernel pack_a, pack_b;
    Scratch packed_a, packed_b;

    uint32_t gpu_side;
};

static size_t pieces(uint32_t length, uint32_t piece)
{
    return (size_t)DIV_ROUND_UP((uint64_t)length, piece);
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
    Session *session = gemm->session;
    const CpuTiling *tiling = cpu_tilings;
    while (tiling->min_native_lanes > session->limits.native_float_lanes)
        tiling++;
    gemm->cpu_tiling = tiling;
    TEXT_FORMAT(gemm->name, "cpu-%ux%u", tiling->tile.rows, tiling->tile.columns);

    char options[128];
    TEXT_FORMAT(options, "-DLANES=%u -DVECTORS=%u -DROWS=%u -DDEPTH=%d -DPACK_ROWS=%d",
                tiling->lanes, tiling->tile.columns / tiling->lanes, tiling->tile.rows, CPU_DEPTH,
                CPU_PACK_ROWS);
    const cl_int code = clGetDeviceInfo(session->device, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE,
                                        sizeof gemm->cache_bytes, &gemm->cache_bytes, NULL);
    if (!session_check(session, code, "clGetDeviceInfo") ||
        !build_program(gemm, options, "gemm_cpu"))
        return false;
    gemm->pack_a = session_kernel(session, gemm->program, "pack_a");
    gemm->pack_b = session_kernel(session, gemm->program, "pack_b");
    return gemm->pack_a && gemm->pack_b;
}

static Extent cpu_largest_block(const Gemm *gemm)
{
    /* llvmpipe silently ends a work-item's loops after 65535 turns in all, so each gets one tile.
     */
    if (gemm->cpu_tiling->min_native_lanes == 0)
        return gemm->cpu_tiling->tile;

    /* Tall, narrow blocks are the fastest, as long as the cache keeps their rows of A from one
     * block to the next. Where many cores share it, a wide block reuses fewer rows by itself. */
    if (gemm->cache_bytes >= (uint64_t)CPU_AMPLE_CACHE_BYTES * gemm->session->limits.compute_units)
        return (Extent){528, 32};
    return (Extent){192, 256};
}

/* One work-group for each block. Blocks shrink until there are enough, or they are single tiles. */
static Grid cpu_grid(const Gemm *gemm, Shape shape)
{
    const uint64_t wanted = (uint64_t)CPU_GROUPS_PER_UNIT * gemm->session->limits.compute_units;
    const Extent tile = gemm->cpu_tiling->tile;
    const Extent block = cpu_largest_block(gemm);
    uint32_t down = block.rows / tile.rows;
    uint32_t across = block.columns / tile.columns;
    for (;;) {
        const uint32_t rows = down * tile.rows;
        const uint32_t columns = across * tile.columns;
        const Grid grid = {{pieces(shape.n, columns), pieces(shape.m, rows)}, {1, 1}};
        if ((uint64_t)grid.groups[0] * grid.groups[1] >= wanted || down * across == 1)
            return grid;
        if (across == 1 || (down > 1 && rows > columns))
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
        TEXT_FORMAT(what,
                    "packing %" PRIu64 " x %" PRIu32
                    " floats within the allocation limit of %" PRIu64 " bytes",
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

static bool cpu_pack(Gemm *gemm, const GemmProblem *problem, cl_event *ret_first)
{
    Session *session = gemm->session;
    const Shape shape = problem->shape;
    const Extent tile = gemm->cpu_tiling->tile;
    const size_t a_panels = pieces(shape.m, tile.rows);
    const size_t b_panels = pieces(shape.n, tile.columns);
    if (!scratch_reserve(session, &gemm->packed_a, (uint64_t)a_panels * tile.rows, shape.k) ||
        !scratch_reserve(session, &gemm->packed_b, (uint64_t)b_panels * tile.columns, shape.k))
        return false;

    const KernelArg a_args[] = {ARG_UINT(shape.m), ARG_UINT(shape.k), ARG_BUFFER(problem->a),
                                ARG_BUFFER(gemm->packed_a.buffer)};
    const KernelArg b_args[] = {ARG_UINT(shape.n), ARG_UINT(shape.k), ARG_BUFFER(problem->b),
                                ARG_BUFFER(gemm->packed_b.buffer)};
    const Grid a_grid = {{pieces(shape.k, CPU_DEPTH), a_panels}, {1, 1}};
    const Grid b_grid = {{pieces(shape.n, CPU_PACK_COLUMNS), pieces(shape.k, CPU_PACK_ROWS)},
                         {1, 1}};
    return session_launch(session, gemm->pack_a, a_args, ARRAY_SIZE(a_args), a_grid, ret_first) &&
           session_launch(session, gemm->pack_b, b_args, ARRAY_SIZE(b_args), b_grid, NULL);
}

static bool cpu_enqueue(Gemm *gemm, const GemmProblem *problem, GemmEvents *events)
{
    if (!cpu_pack(gemm, problem, &events->first))
        return false;
    const Shape shape = problem->shape;
    const KernelArg args[] = {ARG_UINT(shape.m),
                              ARG_UINT(shape.n),
                              ARG_UINT(shape.k),
                              ARG_BUFFER(gemm->packed_a.buffer),
                              ARG_BUFFER(gemm->packed_b.buffer),
                              ARG_BUFFER(problem->c)};
    return session_launch(gemm->session, gemm->multiply, args, ARRAY_SIZE(args),
                          cpu_grid(gemm, shape), &events->last);
}

static uint32_t gpu_tile(uint32_t side)
{
    return 8 * side;
}

/* Two slices of A, with their padding, and two of B. */
static uint64_t gpu_local_bytes(uint32_t side)
{
    return sizeof(float) * 2 * GPU_DEPTH * (2 * gpu_tile(side) + 4);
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
        TEXT_FORMAT(options, "-DSIDE=%u", side);
        if (!build_program(gemm, options, "gemm_gpu"))
            return false;

        /* The registers that the kernel takes can lower the device's limit. */
        size_t max_items = 0;
        const cl_int code =
            clGetKernelWorkGroupInfo(gemm->multiply, session->device, CL_KERNEL_WORK_GROUP_SIZE,
                                     sizeof max_items, &max_items, NULL);
        if (!session_check(session, code, "clGetKernelWorkGroupInfo"))
            return false;
        if (items <= max_items) {
            gemm->gpu_side = side;
            TEXT_FORMAT(gemm->name, "gpu-%ux%u", gpu_tile(side), gpu_tile(side));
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

/* llvmpipe and Oclgrind call themselves CPUs, but have no vectors and run work-items as a GPU does.
 */
GemmKernel gemm_kernel_for(const DeviceLimits *limits)
{
    return limits->is_vector_cpu ? GEMM_KERNEL_CPU : GEMM_KERNEL_GPU;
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
        const Grid grid = cpu_grid(gemm, shape);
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
