/* Picks a tiling that suits the device, builds kernels/gemm_cpu.cl or gemm_gpu.cl with it, and
 * queues products. The kernels' opening comments define tile, block, panel and slice. */
#include "worker/gemm/gemm.h"

#include "base/text.h"
#include "base/util.h"
#include "worker/harness/sources.h"

#include <inttypes.h>

enum {
    CPU_DEPTH = 2048,        /* values of k in a slice: a panel of B fills part of an L2 cache */
    CPU_PACK_ROWS = 8,       /* rows of B for one work-group of pack_b */
    CPU_PACK_COLUMNS = 1024, /* and its columns: a page */
    CPU_GROUPS_PER_UNIT = 8, /* enough to reach every core and to even out their finishing times */
    CPU_AMPLE_CACHE_BYTES = 8 << 20, /* for each core: holds a tall block's share of A */
    GPU_ITEM_SIDE = 8,               /* rows and columns of C for a work-item */
    GPU_DEFAULT_DEPTH = 8,
    GPU_MAX_BAND_TILES = 65535, /* NVIDIA's limit on a grid's second dimension */
};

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

static size_t pieces(uint32_t length, uint32_t piece)
{
    return (size_t)DIV_ROUND_UP((uint64_t)length, piece);
}

static void release_program(Gemm *gemm)
{
    session_release_kernel(gemm->session, gemm->multiply);
    session_release_kernel(gemm->session, gemm->pack_a);
    session_release_kernel(gemm->session, gemm->pack_b);
    session_release_program(gemm->session, gemm->program);
}

bool gemm_compile(Gemm *gemm, const char *source, const char *options, const char *kernel_name)
{
    Session *session = gemm->session;
    release_program(gemm);
    gemm->program = session_build(session, source, options);
    gemm->multiply = gemm->program ? session_kernel(session, gemm->program, kernel_name) : NULL;
    return gemm->multiply != NULL;
}

static const CpuTiling *cpu_tiling_for(const DeviceLimits *limits)
{
    const CpuTiling *tiling = cpu_tilings;
    while (tiling->min_native_lanes > limits->native_float_lanes)
        tiling++;
    return tiling;
}

static bool cpu_build(Gemm *gemm)
{
    const CpuTiling *tiling = cpu_tiling_for(&gemm->session->limits);
    gemm->source = kernel_source_gemm_cpu;
    gemm->tile = tiling->tile;
    TEXT_FORMAT(gemm->name, "cpu-%ux%u", tiling->tile.rows, tiling->tile.columns);

    char options[128];
    TEXT_FORMAT(options, "-DLANES=%u -DVECTORS=%u -DROWS=%u -DDEPTH=%d -DPACK_ROWS=%d",
                tiling->lanes, tiling->tile.columns / tiling->lanes, tiling->tile.rows, CPU_DEPTH,
                CPU_PACK_ROWS);
    if (!gemm_compile(gemm, gemm->source, options, "gemm_cpu"))
        return false;
    gemm->pack_a = session_kernel(gemm->session, gemm->program, "pack_a");
    gemm->pack_b = session_kernel(gemm->session, gemm->program, "pack_b");
    return gemm->pack_a && gemm->pack_b;
}

static Extent cpu_largest_block(const Gemm *gemm)
{
    const DeviceLimits *limits = &gemm->session->limits;
    /* llvmpipe silently ends a work-item's loops after 65535 turns, so each gets one tile. */
    if (cpu_tiling_for(limits)->min_native_lanes == 0)
        return gemm->tile;
    /* Tall, narrow blocks are the fastest, as long as the cache keeps their rows of A from one
     * block to the next. Where many cores share it, a wide block reuses fewer rows by itself. */
    if (limits->cache_bytes >= (uint64_t)CPU_AMPLE_CACHE_BYTES * limits->compute_units)
        return (Extent){528, 32};
    return (Extent){192, 256};
}

/* One work-group for each block. Blocks shrink until there are enough, or they are single tiles. */
static Grid cpu_grid(const Gemm *gemm, Shape shape)
{
    const uint64_t wanted = (uint64_t)CPU_GROUPS_PER_UNIT * gemm->session->limits.compute_units;
    const Extent tile = gemm->tile;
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
static bool reserve_packed(Session *session, Scratch *scratch, uint64_t lines, uint32_t k)
{
    if (lines > session->limits.max_alloc_bytes / sizeof(float) / k)
        return session_fail(session, SESSION_NO_MEMORY,
                            "packing %" PRIu64
                            " x %u floats would exceed the allocation limit of %" PRIu64 " bytes",
                            lines, k, session->limits.max_alloc_bytes);
    return scratch_reserve(scratch, session, lines * k * sizeof(float));
}

static bool cpu_enqueue(Gemm *gemm, const GemmProblem *problem, Batch *batch)
{
    Session *session = gemm->session;
    const Shape shape = problem->shape;
    const Extent tile = gemm->tile;
    const size_t a_panels = pieces(shape.m, tile.rows);
    const size_t b_panels = pieces(shape.n, tile.columns);
    if (!reserve_packed(session, &gemm->packed_a, (uint64_t)a_panels * tile.rows, shape.k) ||
        !reserve_packed(session, &gemm->packed_b, (uint64_t)b_panels * tile.columns, shape.k))
        return false;

    const KernelArg a_args[] = {ARG_UINT(shape.m), ARG_UINT(shape.k), ARG_BUFFER(problem->a),
                                ARG_BUFFER(gemm->packed_a.memory)};
    const KernelArg b_args[] = {ARG_UINT(shape.n), ARG_UINT(shape.k), ARG_BUFFER(problem->b),
                                ARG_BUFFER(gemm->packed_b.memory)};
    const KernelArg args[] = {ARG_UINT(shape.m),
                              ARG_UINT(shape.n),
                              ARG_UINT(shape.k),
                              ARG_BUFFER(gemm->packed_a.memory),
                              ARG_BUFFER(gemm->packed_b.memory),
                              ARG_BUFFER(problem->c)};
    const Grid a_grid = {{pieces(shape.k, CPU_DEPTH), a_panels}, {1, 1}};
    const Grid b_grid = {{pieces(shape.n, CPU_PACK_COLUMNS), pieces(shape.k, CPU_PACK_ROWS)},
                         {1, 1}};
    return batch_launch(batch, gemm->pack_a, a_args, ARRAY_SIZE(a_args), a_grid) &&
           batch_launch(batch, gemm->pack_b, b_args, ARRAY_SIZE(b_args), b_grid) &&
           batch_launch(batch, gemm->multiply, args, ARRAY_SIZE(args), cpu_grid(gemm, shape));
}

/* False with no error in the session means that it does not fit. */
static bool gpu_try(Gemm *gemm, const Tiling *tiling, UnitKind units)
{
    Session *session = gemm->session;
    const Extent tile = {GPU_ITEM_SIDE * tiling->tall, GPU_ITEM_SIDE * tiling->wide};
    const size_t items = (size_t)tiling->tall * tiling->wide;
    /* Two slices of A, with their padding, and two of B. */
    const uint64_t local_bytes = sizeof(float) * 2 * tiling->depth * (tile.rows + 4 + tile.columns);
    if (items > session->limits.max_work_group || local_bytes > session->limits.local_bytes)
        return false;

    AUTO_FREE char *source = units_source(gemm->source);
    AUTO_FREE char *options = xasprintf("-DTALL=%u -DWIDE=%u -DDEEP=%u%s %s", tiling->tall,
                                        tiling->wide, tiling->depth / GPU_DEFAULT_DEPTH,
                                        sub_group_option(&session->limits), unit_options(units));
    if (!gemm_compile(gemm, source, options, "gemm_gpu") ||
        items > session_kernel_max_work_group(session, gemm->multiply))
        return false;
    gemm->variant.tiling = tiling;
    gemm->variant.units = units;
    gemm->tile = tile;
    gemm->group = (Extent){tiling->tall, tiling->wide};
    TEXT_COPY(gemm->name, tiling->kernel);
    return true;
}

/* Ids are never worth a smaller tiling, let alone the probe. */
static bool gpu_try_with_ids(Gemm *gemm, const Tiling *tiling)
{
    if (gpu_try(gemm, tiling, gemm->units.kind))
        return true;
    if (gemm->units.kind == UNIT_NONE)
        return false;
    session_forget_error(gemm->session);
    if (!gpu_try(gemm, tiling, UNIT_NONE))
        return false;
    units_give_up(&gemm->units, "the kernel does not build with them");
    return true;
}

static bool gpu_build(Gemm *gemm)
{
    const Tiling *wanted = gemm->variant.tiling;
    gemm->source = kernel_source_gemm_gpu;
    for (const Tiling *t = tilings; t < tilings + N_TILINGS && session_ok(gemm->session); t++) {
        const bool is_default = t->tall == t->wide && t->depth == GPU_DEFAULT_DEPTH;
        if ((wanted ? t == wanted : is_default) && gpu_try_with_ids(gemm, t))
            return true;
    }
    return session_fail(gemm->session, SESSION_NO_RESOURCES,
                        "gemm_gpu does not fit the device's work-group and local-memory limits");
}

/* `tiles` rows of tiles, from row `first`, on the GPU kernel or the matrix kernel. */
static bool launch_band(Gemm *gemm, const GemmProblem *problem, uint32_t first, uint32_t tiles,
                        Batch *batch)
{
    const Shape shape = problem->shape;
    const Grid grid = {{pieces(shape.n, gemm->tile.columns), tiles},
                       {gemm->group.columns, gemm->group.rows}};
    if (gemm->variant.kernel == GEMM_KERNEL_GPU) {
        const uint32_t first_row = first * gemm->tile.rows;
        const KernelArg args[] = {ARG_UINT(shape.m),      ARG_UINT(shape.n),
                                  ARG_UINT(shape.k),      ARG_BUFFER(problem->a),
                                  ARG_BUFFER(problem->b), ARG_BUFFER(problem->c),
                                  ARG_UINT(first_row),    ARG_BUFFER(gemm->units.buffer.memory)};
        return batch_launch(batch, gemm->multiply, args, ARRAY_SIZE(args), grid);
    }
    const uint32_t slabs =
        (uint32_t)(matrix_line_bytes(gemm->engine.format, shape.k) / MATRIX_SLAB_BYTES);
    const uint32_t has_integers = problem->has_integers;
    const KernelArg args[] = {
        ARG_UINT(shape.m),      ARG_UINT(shape.n),      ARG_UINT(slabs),
        ARG_UINT(first),        ARG_UINT(has_integers), ARG_BUFFER(problem->a),
        ARG_BUFFER(problem->b), ARG_BUFFER(problem->c), ARG_BUFFER(gemm->units.buffer.memory)};
    return batch_launch(batch, gemm->multiply, args, ARRAY_SIZE(args), grid);
}

bool gemm_enqueue(Gemm *gemm, const GemmProblem *problem, Batch *batch)
{
    const Shape shape = problem->shape;
    if (shape.m == 0 || shape.n == 0 || shape.k == 0)
        return session_fail(gemm->session, SESSION_INVALID_CALL, "a matrix is empty");
    if (gemm->variant.kernel == GEMM_KERNEL_CPU)
        return cpu_enqueue(gemm, problem, batch);

    const double allowed =
        problem->max_launch_flops / shape_flops((Shape){gemm->tile.rows, shape.n, shape.k});
    const uint32_t band = allowed > 0 && allowed < GPU_MAX_BAND_TILES ? MAX((uint32_t)allowed, 1)
                                                                      : GPU_MAX_BAND_TILES;
    const uint32_t tiles = (uint32_t)pieces(shape.m, gemm->tile.rows);
    for (uint32_t first = 0; first < tiles; first += band)
        if (!launch_band(gemm, problem, first, MIN(band, tiles - first), batch) ||
            !session_flush(gemm->session))
            return false;
    return true;
}

bool gemm_multiply(Gemm *gemm, const GemmProblem *problem, Timings *timings)
{
    if (!units_prepare(&gemm->units, gemm_work_groups(gemm, problem->shape)))
        return false;
    AUTO_BATCH Batch batch = batch_begin(gemm->session);
    return gemm_enqueue(gemm, problem, &batch) && batch_end(&batch, timings);
}

Gemm *gemm_new_empty(Session *session, GemmVariant variant)
{
    Gemm *gemm = xmemdup(&(Gemm){.session = session, .variant = variant}, 1, sizeof *gemm);
    units_init(&gemm->units, session, variant.units);
    if (variant.why_no_ids)
        units_give_up(&gemm->units, variant.why_no_ids);
    return gemm;
}

Gemm *gemm_new_variant(Session *session, GemmVariant variant)
{
    const bool is_cpu = variant.kernel == GEMM_KERNEL_CPU;
    if (is_cpu)
        variant = (GemmVariant){GEMM_KERNEL_CPU, .why_no_ids = variant.why_no_ids};
    Gemm *gemm = gemm_new_empty(session, variant);
    if (is_cpu ? cpu_build(gemm) : gpu_build(gemm))
        return gemm;
    gemm_free(gemm);
    return NULL;
}

void gemm_free(Gemm *gemm)
{
    if (!gemm)
        return;
    scratch_clear(&gemm->packed_a);
    scratch_clear(&gemm->packed_b);
    release_program(gemm);
    units_clear(&gemm->units);
    free(gemm);
}

GemmLayout gemm_layout(const Gemm *gemm, Shape shape)
{
    const Extent tile = gemm->tile;
    const size_t down = pieces(shape.m, tile.rows), across = pieces(shape.n, tile.columns);
    const Grid grid = gemm->variant.kernel == GEMM_KERNEL_CPU ? cpu_grid(gemm, shape)
                                                              : (Grid){.groups = {across, down}};
    return (GemmLayout){tile.rows, tile.columns, down, across, grid.groups[1], grid.groups[0]};
}

uint64_t gemm_work_groups(const Gemm *gemm, Shape shape)
{
    const GemmLayout layout = gemm_layout(gemm, shape);
    return layout.groups_down * layout.groups_across;
}
