#include "worker/gemm/build.h"

#include "worker/harness/qualification.h"
#include "worker/harness/sources.h"

GemmVariant run_gemm_variant(const Run *run)
{
    GemmVariant variant = {gemm_kernel_for(&run->session->limits), .tiling = run->job->tiling};
    if (run->job->omits_unit_ids)
        variant.why_no_ids = "probes.unit_ids is off, or an error came with them";
    else
        variant.units = unit_kind_of(run->facts->arch);
    return variant;
}

void run_init_units(const Run *run, ComputeUnits *units)
{
    const GemmVariant variant = run_gemm_variant(run);
    units_init(units, run->session, variant.units);
    if (variant.why_no_ids)
        units_give_up(units, variant.why_no_ids);
}

static void release_gemm(void *gemm)
{
    gemm_free(gemm);
}

Gemm *run_own_gemm(Run *run, Gemm *gemm)
{
    return run_own(run, gemm, release_gemm);
}

Gemm *run_build_gemm(Run *run)
{
    const GemmVariant variant = {.kernel = gemm_kernel_for(&run->session->limits)};
    Gemm *gemm = run_own_gemm(run, gemm_new_variant(run->session, variant));
    if (gemm)
        run_add_code(run, gemm->name, gemm->source);
    return gemm;
}

typedef struct MatrixBuild {
    Run *run;
    Gemm *gemm;
    const char *check;
} MatrixBuild;

static bool compile_matrix(void *context)
{
    const MatrixBuild *build = context;
    Run *run = build->run;
    Gemm *gemm = build->gemm;
    AUTO_FREE char *parts = xasprintf("%s%s%s", kernel_source_matrix_layout,
                                      kernel_source_matrix_instruction, kernel_source_matrix);
    AUTO_FREE char *source = units_source(parts);
    AUTO_FREE char *options =
        xasprintf("%s%s %s", gemm->engine.options, sub_group_option(&gemm->session->limits),
                  unit_options(gemm->units.kind));
    gemm->variant.units = gemm->units.kind;
    gemm->fingerprint = FINGERPRINT_OF(run, source, options, build->check);
    if (!qualification_begin(run, gemm->fingerprint))
        return false;
    run_add_code(run, source, options);
    const bool ok = gemm_compile(gemm, source, options, "matrix_product");
    qualification_end();
    return ok;
}

Gemm *gemm_new_matrix(Run *run, Session *session, const MatrixEngine *engine, const char *check)
{
    Gemm *gemm = gemm_new_empty(session, run_gemm_variant(run));
    gemm->variant.kernel = GEMM_KERNEL_MATRIX;
    gemm->engine = *engine;
    gemm->tile = (Extent){engine->tile_rows, engine->tile_columns};
    gemm->group = (Extent){1, engine->group};
    TEXT_FORMAT(gemm->name, "%s" MATRIX_REVISION, engine->name);

    if (units_build(&gemm->units, compile_matrix, &(MatrixBuild){run, gemm, check}))
        return gemm;
    gemm_free(gemm);
    return NULL;
}
