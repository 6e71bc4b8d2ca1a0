#include "worker/probe/run.h"

#include "base/clock.h"
#include "base/rng.h"
#include "worker/channel.h"
#include "worker/compute/sources.h"
#include "worker/probe/evidence.h"
#include "worker/stop.h"

#include <inttypes.h>

/* Leaves room for the packing buffers, and for the host on a device that shares its memory. */
#define MAX_MEMORY_SHARE 0.5

static void (*const probes[N_PROBES])(Run *) = {
    [PROBE_CORRECTNESS] = probe_correctness,
    [PROBE_THROUGHPUT] = probe_throughput,
};

void run_conclude(Run *run, Outcome outcome, const char *format, ...)
{
    run->result.outcome = outcome;
    va_list args;
    va_start(args, format);
    text_vformat(run->result.message, sizeof run->result.message, format, args);
    va_end(args);
}

/* NVIDIA allocates lazily, so running out of memory can surface at any call. */
static bool is_refused_allocation(cl_int code)
{
    return code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY ||
           code == CL_INVALID_BUFFER_SIZE;
}

/* Our launch does not suit this device or its compiler, which is no fault of the device. */
static bool is_refused_launch(cl_int code)
{
    return code == CL_INVALID_WORK_GROUP_SIZE || code == CL_INVALID_WORK_ITEM_SIZE ||
           code == CL_INVALID_PROGRAM_EXECUTABLE;
}

static void conclude_from_session(Run *run, Stage stage)
{
    const cl_int code = run->session->error;
    const char *cause = run->session->error_text;
    if (stage == STAGE_CONTEXT && (code == CL_INVALID_DEVICE || code == CL_DEVICE_NOT_AVAILABLE))
        run_conclude(run, OUTCOME_SKIPPED,
                     "%s; another process may hold the device in exclusive mode", cause);
    else if (run->session->lacks_buffer || is_refused_allocation(code))
        run_conclude(run, OUTCOME_ERROR, "%s; check what else is using the memory", cause);
    else if (stage == STAGE_CONTEXT)
        run_conclude(run, OUTCOME_ERROR,
                     "%s; check the driver, and this user's access to the GPU's device files",
                     cause);
    else if (stage == STAGE_BUILD || is_refused_launch(code))
        run_conclude(run, OUTCOME_ERROR, "%s; check the driver's OpenCL compiler", cause);
    else {
        run_conclude(run, OUTCOME_ERROR, "%s; check the kernel log", cause);
        run->result.blame = BLAME_EXECUTION;
    }
}

bool run_begin(Run *run, PatternKind kind, Shape shape, double max_launch_flops)
{
    if (!exact_fits(run->exact, shape, MAX_MEMORY_SHARE)) {
        run_conclude(run, OUTCOME_UNSUPPORTED,
                     "a %ux%ux%u product does not fit this device's memory; lower probe.%s.size",
                     shape.m, shape.n, shape.k, probe_table[run->job->probe].name);
        return false;
    }
    run->series = (Series){kind, run->job->seed, shape, max_launch_flops};
    return exact_begin(run->exact, &run->series);
}

static void put_counts(const Run *run, uint64_t mismatches)
{
    json_put_u64(run->result.values, "mismatches", mismatches);
    json_put_u64(run->result.values, "elements_checked", run->elements_checked);
}

/* `found` is NULL while C has not been read back. */
static void conclude_as_wrong(Run *run, const Launch *launch, const Mismatch *found)
{
    const Shape shape = run->series.shape;
    const char *pattern = pattern_names[run->series.kind];
    json_decref(run->result.evidence);
    run->result.evidence = evidence_new(run, launch, found);
    put_counts(run, found && found->count ? found->count : launch->wrong_rows);

    if (found && found->count)
        run_conclude(run, OUTCOME_FAIL,
                     "%" PRIu64 " of %" PRIu64 " outputs were wrong (%s); the first, at row %u, "
                     "column %u, was 0x%08x instead of 0x%08x",
                     found->count, (uint64_t)shape.m * shape.n, pattern, found->first[0].row,
                     found->first[0].column, found->first[0].actual, found->first[0].expected);
    else
        run_conclude(run, OUTCOME_FAIL, "%u of %u row digests were wrong (%s), and the product %s",
                     launch->wrong_rows, shape.m, pattern,
                     found ? "read back clean" : "could not be read back");
}

static void conclude_from_mismatch(Run *run, const Launch *launch)
{
    const Pattern *pattern = exact_pattern(run->exact);
    if (!pattern_product_holds(pattern)) {
        run_conclude(run, OUTCOME_ERROR,
                     "the host computed its reference twice and got two answers, so the device "
                     "cannot be judged; test this machine's CPU and memory");
        return;
    }

    /* A device that computes wrongly may well crash or hang next. That must cost only details. */
    conclude_as_wrong(run, launch, NULL);
    channel_send(&(Message){.kind = MESSAGE_PROVISIONAL, .result = run->result});
    AUTO_FREE uint32_t *output = exact_read_output(run->exact);
    if (output) {
        const Mismatch found = mismatch_find(pattern, launch->offsets, run->series.shape, output);
        conclude_as_wrong(run, launch, &found);
    }
}

bool run_launch(Run *run, Launch *ret)
{
    stop_if_asked();
    if (!exact_launch(run->exact, ret))
        return false;
    run->elements_checked += (uint64_t)run->series.shape.m * run->series.shape.n;
    if (ret->wrong_rows)
        conclude_from_mismatch(run, ret);
    else
        put_counts(run, 0);
    return ret->wrong_rows == 0;
}

/* Everything between our source and the silicon. A pass vouches for one such path only. */
static uint64_t path_hash(const Gemm *gemm, const DeviceFacts *facts)
{
    const char *const parts[] = {gemm_name(gemm), gemm_source(gemm), kernel_source_exact,
                                 facts->name,     facts->driver,     facts->opencl_version};
    uint64_t hash = HASH_START;
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        hash = hash_text(hash, parts[i]);
    return hash;
}

/* Returns the stage that it reached. */
static Stage start_and_run(Run *run, cl_device_id device, const DeviceFacts *facts)
{
    channel_stage(STAGE_CONTEXT);
    if (!session_open(run->session, device))
        return STAGE_CONTEXT;
    if (!run->session->limits.rounds_to_nearest) {
        run_conclude(run, OUTCOME_UNSUPPORTED,
                     "the device does not round to nearest, so its bits cannot be predicted");
        return STAGE_CONTEXT;
    }

    channel_stage(STAGE_BUILD);
    run->exact = exact_new(run->session, gemm_kernel_for(&run->session->limits));
    if (!run->exact)
        return STAGE_BUILD;

    channel_stage(STAGE_RUN);
    run->started_usec = clock_usec(CLOCK_MONOTONIC);
    run->result.path = path_hash(exact_gemm(run->exact), facts);
    json_put_text(run->result.values, "kernel", gemm_name(exact_gemm(run->exact)));
    probes[run->job->probe](run);
    return STAGE_RUN;
}

void run_probe(cl_device_id device, const DeviceFacts *facts, const Job *job, Watch *watch)
{
    Session session;
    Run run = {
        .job = job, .session = &session, .watch = watch, .result = {.values = json_object()}};
    const Stage stage = start_and_run(&run, device, facts);
    if (session.error != CL_SUCCESS && run.result.outcome != OUTCOME_FAIL)
        conclude_from_session(&run, stage);
    watch_finish(watch);
    channel_send(&(Message){.kind = MESSAGE_RESULT, .result = run.result});

    result_clear(&run.result);
    exact_free(run.exact);
    session_close(&session);
}
