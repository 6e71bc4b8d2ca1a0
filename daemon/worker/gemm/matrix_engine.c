#include "worker/gemm/matrix_engine.h"

#include "base/text.h"
#include "base/util.h"
#include "model/capability.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#define BUFFERED_SLABS 2 /* in local memory; see matrix.cl */

typedef struct Layout {
    const char *macro;
    uint32_t wave, rows, columns;
    uint32_t down, across;             /* results in a wave's block: what its registers hold */
    uint32_t waves_down, waves_across; /* at most */
} Layout;

static const Layout mma = {"MMA", 32, 16, 8, 4, 8, 2, 2};
static const Layout mma_widened = {"MMA", 32, 16, 8, 4, 4, 2, 4}; /* widening takes registers */
static const Layout mma_fp64 = {"MMA", 32, 8, 8, 4, 4, 2, 2};
static const Layout mfma = {"MFMA", 64, 16, 16, 4, 4, 2, 2};
static const Layout mfma_fp64 = {"MFMA", 64, 16, 16, 2, 2, 2, 2};
static const Layout wmma11 = {"WMMA11", 32, 16, 16, 2, 4, 4, 2};
static const Layout wmma12 = {"WMMA12", 32, 16, 16, 2, 4, 4, 2};
static const Layout dpas8 = {"DPAS", 8, 8, 8, 4, 2, 4, 8};
static const Layout dpas16 = {"DPAS", 16, 8, 16, 4, 2, 4, 4};
static const Layout ordinary = {"ORDINARY", 16, 4, 4, 4, 4, 4, 4};

#define IN(name) (1U << FORMAT_##name)
#define HALVES (IN(FP16) | IN(BF16))

typedef struct Instruction {
    const char *targets; /* an extended fnmatch() pattern */
    uint32_t formats;
    const char *name;
    const Layout *layout;
    uint32_t step_bytes;
    bool is_inexact;
} Instruction;

#define FROM_SM_80 "sm_@([89]|1[0-9])[0-9]"

/* The first row that matches decides. AMD's rows keep to known families, since a built-in
 * function of another target can crash the compiler.
 *
 * gfx11 negates a float term by complementing it, and so loses a last place. Nobody has shown that
 * gfx12, gfx950 and Intel's engines lose nothing, so they are treated alike. */
static const Instruction instructions[] = {
    /* Hopper and data-centre Blackwell take the FP8 form, but widen it for their fp16 units. */
    {"sm_@(9?|1[01]?)", IN(FP8_OCP), "mma.sync-fp16", &mma_widened, 32, false},
    {FROM_SM_80, IN(TF32) | HALVES | IN(INT8) | IN(FP8_OCP), "mma.sync", &mma, 32, false},
    {FROM_SM_80, IN(FP64), "mma.sync", &mma_fp64, 32, false},

    {"gfx9@(0a|4[012]|50)", IN(FP64), "mfma", &mfma_fp64, 32, false},
    {"gfx90a", HALVES, "mfma", &mfma, 32, false},
    {"gfx90a", IN(INT8), "mfma", &mfma, 16, false},
    {"gfx94[012]", IN(TF32) | HALVES | IN(INT8) | IN(FP8_FNUZ), "mfma", &mfma, 32, false},
    {"gfx950", HALVES, "mfma", &mfma, 64, true},
    {"gfx950", IN(INT8), "mfma", &mfma, 64, false},
    {"gfx950", IN(FP8_OCP), "mfma", &mfma, 32, true},

    {"gfx11??", HALVES, "wmma", &wmma11, 32, true},
    {"gfx11??", IN(INT8), "wmma", &wmma11, 16, false},
    {"gfx120[01]", HALVES, "wmma", &wmma12, 32, true},
    {"gfx120[01]", IN(INT8), "wmma", &wmma12, 16, false},
    {"gfx120[01]", IN(FP8_OCP), "wmma", &wmma12, 16, true},

    {"intel8", HALVES, "dpas", &dpas8, 32, true},
    {"intel8", IN(INT8), "dpas", &dpas8, 32, false},
    {"intel16", IN(TF32) | HALVES, "dpas", &dpas16, 32, true},
    {"intel16", IN(INT8), "dpas", &dpas16, 32, false},

    {"*", IN(FP64), "vector-fp64", &ordinary, 16, false},
    {"*", IN(TF32) | HALVES, "vector-fp32", &ordinary, 16, false},
    {"*", IN(INT8), "vector-int32", &ordinary, 16, false},
};

/* Intel's instruction works only at the smallest sub-group size. */
static const Instruction *find_instruction(const Session *session, const DeviceFacts *facts,
                                           Format format)
{
    const bool is_intel = facts->extension_capabilities >> CAPABILITY_MATRIX_ENGINE & 1;
    AUTO_FREE char *target = is_intel
                                 ? xasprintf("intel%zu", session->limits.smallest_sub_group)
                                 : xasprintf("%.*s", (int)strcspn(facts->arch, ":"), facts->arch);
    for (size_t i = 0; i < ARRAY_SIZE(instructions); i++)
        if ((instructions[i].formats >> format & 1) &&
            fnmatch(instructions[i].targets, target, FNM_EXTMATCH) == 0)
            return &instructions[i];
    return NULL;
}

static MatrixEngine tile(const Instruction *instruction, const Layout *layout, Format format)
{
    MatrixEngine engine = {
        .format = format,
        .name = instruction->name,
        .is_inexact = instruction->is_inexact,
        .is_widened = instruction->layout == &mma_widened,
        .tile_rows = layout->waves_down * layout->down * layout->rows,
        .tile_columns = layout->waves_across * layout->across * layout->columns,
        .group = layout->waves_down * layout->waves_across * layout->wave,
    };
    char macro[16];
    TEXT_COPY(macro, format_names[format]);
    for (char *letter = macro; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    TEXT_FORMAT(engine.options,
                "-D%s -D%s -DWAVE=%u -DROWS=%u -DCOLUMNS=%u -DSTEP=%u -DDOWN=%u -DACROSS=%u "
                "-DWAVES_DOWN=%u -DWAVES_ACROSS=%u%s",
                macro, layout->macro, layout->wave, layout->rows, layout->columns,
                instruction->step_bytes, layout->down, layout->across, layout->waves_down,
                layout->waves_across, engine.is_inexact ? " -DINEXACT" : "");
    return engine;
}

static bool fits(const MatrixEngine *engine, const DeviceLimits *limits)
{
    return engine->group <= limits->max_work_group &&
           (uint64_t)(engine->tile_rows + engine->tile_columns) * BUFFERED_SLABS *
                   MATRIX_SLAB_BYTES <=
               limits->local_bytes;
}

bool matrix_engine_choose(const Session *session, const DeviceFacts *facts, Format format,
                          MatrixEngine *ret)
{
    if (!format_is_among(format, facts_capabilities(facts)))
        return false;
    const Instruction *instruction = find_instruction(session, facts, format);
    if (!instruction)
        return false;

    for (Layout layout = *instruction->layout; layout.waves_across > 0;) {
        const MatrixEngine engine = tile(instruction, &layout, format);
        if (fits(&engine, &session->limits)) {
            *ret = engine;
            return true;
        }
        if (layout.waves_down > layout.waves_across)
            layout.waves_down /= 2;
        else
            layout.waves_across /= 2;
    }
    return false;
}

bool matrix_engine_is_vector(const MatrixEngine *engine)
{
    return text_starts_with(engine->name, "vector");
}

/* Under FP8's limit, sums stay so small that an inexact engine's lost places add up to much less
 * than a half, which the kernel rounds away. */
uint32_t matrix_engine_range(const MatrixEngine *engine, uint32_t k)
{
    return format_exact_range(engine->is_inexact ? FORMAT_FP8_OCP : engine->format, k);
}

size_t matrix_line_bytes(Format format, uint32_t k)
{
    return DIV_ROUND_UP(k * format_bytes(format), MATRIX_SLAB_BYTES) * MATRIX_SLAB_BYTES;
}
