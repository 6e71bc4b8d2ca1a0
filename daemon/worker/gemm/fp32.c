#include "worker/gemm/fp32.h"

#include "worker/gemm/build.h"
#include "worker/gemm/queue.h"
#include "worker/harness/headroom.h"
#include "worker/harness/qualification.h"
#include "worker/harness/sources.h"

/* Leaves room for the packing buffers, and for the host on a device that shares its memory. */
#define MAX_MEMORY_SHARE 0.5

void fp32_use_kernel(Series *series, Gemm *gemm)
{
    Run *run = series->run;
    series->gemm = gemm;
    run->fingerprint =
        hash_text(hash_text(hash_text(HASH_START, gemm->name), gemm->source), kernel_source_exact);
    run->result.fingerprint = run_fingerprint(run, run->fingerprint);
    json_put_text(run->result.values, "kernel", gemm->name);
}

uint64_t fp32_variant_fingerprint(const Series *series)
{
    const Gemm *gemm = series->gemm;
    return FINGERPRINT_OF(series->run, gemm->name, gemm->source, kernel_source_unit,
                          unit_options(gemm->variant.units));
}

static Gemm *build_kernel(Run *run)
{
    const Job *job = run->job;
    Session *session = run->session;
    GemmVariant variant = run_gemm_variant(run);
    Gemm *gemm = gemm_new_variant(session, variant);
    if (!gemm && job->tiling_is_pinned && session->failure == SESSION_NO_RESOURCES) {
        session_forget_error(session);
        run_conclude(run, OUTCOME_UNSUPPORTED,
                     "%s does not fit this device's limits; change probe.%s.tiling",
                     tiling_name(job->tiling), probe_spec(job->probe)->name);
    } else if (!gemm && job->tiling && !job->tiling_is_pinned) { /* tuned on an earlier driver */
        session_forget_error(session);
        variant.tiling = NULL;
        gemm = gemm_new_variant(session, variant);
    }
    return run_own_gemm(run, gemm);
}

Series *fp32_build(Run *run)
{
    if (!run_needs_rounding(run))
        return NULL;
    run_enter_stage(run, STAGE_BUILD);
    Gemm *gemm = build_kernel(run);
    /* Not run_memory_bytes(): a pre-flight should not wait for the sensors. */
    const DeviceLimits *limits = &run->session->limits;
    const uint64_t on_host = limits->shares_host_memory ? headroom_on_host(run->roots) : UINT64_MAX;
    Series *series = gemm ? series_build(run, MIN(limits->memory_bytes, on_host)) : NULL;
    if (series)
        fp32_use_kernel(series, gemm);
    return series;
}

bool fp32_begin(Series *series, PatternKind kind, Shape shape, double max_launch_flops)
{
    Run *run = series->run;
    if (series_fits(series, FORMAT_FP32, shape, MAX_MEMORY_SHARE))
        return series_begin(series, pattern_new(kind, run->seed, 0, shape.k), shape,
                            max_launch_flops);
    run_conclude(run, OUTCOME_UNSUPPORTED, "a %ux%ux%u product does not fit the memory; %s",
                 shape.m, shape.n, shape.k, run_memory_advice(run).text);
    return false;
}

/* Repeats the series' first launch and counts its wrong rows, which concludes nothing. */
static bool first_launch_has(Series *series, uint64_t wrong_rows)
{
    AUTO_FINDING Finding finding = {0};
    series->launches = 0;
    return series_launch(series, NULL) && series_check(series).compare(series, &finding) &&
           finding.mismatches == wrong_rows;
}

/* Whether the first launch is right with this variant, which the run then keeps. */
static bool passes_as(Series *series, GemmVariant variant)
{
    Gemm *failed = series->gemm;
    series->gemm = run_own_gemm(series->run, gemm_new_variant(failed->session, variant));
    const bool passed = series->gemm && first_launch_has(series, 0);
    fp32_use_kernel(series, passed ? series->gemm : failed);
    return passed;
}

/* The run's first launch has failed. If it fails alike again, and passes without the unit ids or
 * the tuned tiling, then the compiler was at fault and the failure is withdrawn. */
static bool falls_back_to_plain_kernel(Series *series)
{
    Run *run = series->run;
    const json_t *evidence = run->result.evidence;
    const GemmVariant built = series->gemm->variant;
    const bool has_ids = built.units != UNIT_NONE && !series->gemm->units.is_inert;
    const bool is_tuned = built.tiling && built.tiling == run->job->tiling &&
                          built.tiling != tilings && !run->job->tiling_is_pinned;
    const GemmVariant without_ids = {
        built.kernel, built.tiling, UNIT_NONE,
        "the kernel is wrong with them, which suggests a compiler bug"};
    const GemmVariant untuned = {built.kernel, NULL, UNIT_NONE,
                                 "the tuned kernel is wrong, which suggests a compiler bug"};
    if (!(has_ids || is_tuned) ||
        !qualification_excuses(run, fp32_variant_fingerprint(series),
                               json_get_bool(evidence, "systematic")) ||
        !first_launch_has(series, json_get_u64(evidence, "wrong_rows")) ||
        !((has_ids && passes_as(series, without_ids)) || (is_tuned && passes_as(series, untuned))))
        return false;
    verify_withdraw(run);
    run->elements_checked = 0;
    series->launches = 0;
    return true;
}

static bool verify_launch(void *series)
{
    const Check check = series_check(series);
    return verify(((Series *)series)->run, &check, NULL) == CHECK_RIGHT;
}

static bool launch_and_verify(Series *series, Timings *timings)
{
    return series_launch(series, timings) && verify_launch(series);
}

bool fp32_launch(Series *series, Timings *timings)
{
    if (series->run->elements_checked > 0)
        return launch_and_verify(series, timings);
    if (!launch_and_verify(series, timings) &&
        !(falls_back_to_plain_kernel(series) && launch_and_verify(series, timings)))
        return false;
    qualification_grant(series->run, fp32_variant_fingerprint(series));
    return true;
}

uint32_t fp32_queue(Series *series, uint32_t room, Timings *timings)
{
    const uint32_t count = queue_length(series, room), before = series->launches;
    if (count == 1)
        return fp32_launch(series, timings);
    return queue_launches(series, count, timings, verify_launch, series) ? series->launches - before
                                                                         : 0;
}
