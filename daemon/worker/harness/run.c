#include "worker/harness/run.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "base/rng.h"
#include "worker/channel.h"
#include "worker/harness/headroom.h"
#include "worker/harness/native_runtime.h"
#include "worker/harness/qualification.h"
#include "worker/stop.h"

#include <math.h>

/* Of what the host has free. Other devices' workers are asking at the same moment. */
#define HOST_MEMORY_SHARE 0.25
/* Of the timeout, that we plan to use, so that slow is not called hung. */
#define TIMEOUT_SHARE 0.75
#define LAUNCH_FLOPS_PER_UNIT 4e9 /* a quarter of a second for an integrated GPU's unit */
#define READINGS_TRIES 15
#define READINGS_POLL_USEC 20000

/* A program, a kernel, a buffer, or an object with the function that releases it. */
struct Owned {
    Owned *next;
    Program program;
    Kernel kernel;
    DeviceBuffer buffer;
    void (*release)(void *object);
    void *object;
};

void run_conclude(Run *run, Outcome outcome, const char *format, ...)
{
    run->result.outcome = outcome;
    va_list args;
    va_start(args, format);
    text_vformat(run->result.message, sizeof run->result.message, format, args);
    va_end(args);
}

static void conclude_from_session(Run *run)
{
    const Stage stage = run->stage;
    const SessionFailure failure = run->session->failure;
    const char *cause = run->session->error_text;
    if (stage == STAGE_CONTEXT && failure == SESSION_DEVICE_BUSY)
        run_conclude(run, OUTCOME_SKIPPED,
                     "%s; another process may hold the device in exclusive mode", cause);
    else if (session_lacks_memory(run->session))
        run_conclude(run, OUTCOME_ERROR, "%s; check what else is using the memory", cause);
    else if (stage == STAGE_CONTEXT)
        run_conclude(run, OUTCOME_ERROR,
                     "%s; check the driver, and this user's access to the GPU's device files",
                     cause);
    else if (stage == STAGE_BUILD || failure == SESSION_LAUNCH_REFUSED ||
             qualification_excuses_error(run, run->result.fingerprint, run->is_qualifying))
        run_conclude(run, OUTCOME_ERROR, "%s; check the driver's %s compiler", cause,
                     run->facts->backend == BACKEND_CUDA ? "PTX" : "OpenCL");
    else {
        run_conclude(run, OUTCOME_ERROR, "%s; check the kernel log", cause);
        run->result.blame = BLAME_EXECUTION;
    }
}

void run_count_checked(Run *run, uint64_t elements)
{
    run->elements_checked += elements;
    if (run->result.outcome != OUTCOME_FAIL)
        json_put_u64(run->result.values, "mismatches", 0);
    json_put_u64(run->result.values, "elements_checked", run->elements_checked);
}

void run_report_provisionally(const Run *run)
{
    sensor_thread_set_failed(run->sensor_thread, run->result.outcome == OUTCOME_FAIL);
    channel_send(&(Message){.kind = MESSAGE_PROVISIONAL, .result = run->result});
}

Advice run_memory_advice(const Run *run)
{
    const Job *job = run->job;
    Advice advice;
    TEXT_FORMAT(advice.text, "%sfree some memory or lower probe.%s.size",
                job->size && !job->size_is_pinned
                    ? "the size is remembered from an earlier run, so choose it again with "
                      "`gpuwatchctl clear DEVICE --baseline`, "
                    : "",
                probe_spec(job->probe)->name);
    return advice;
}

Advice run_timeout_advice(const Run *run)
{
    const char *name = probe_spec(run->job->probe)->name;
    Advice advice;
    TEXT_FORMAT(advice.text, "lower probe.%s.size or raise probe.%s.timeout", name, name);
    return advice;
}

double run_seconds(const Run *run)
{
    return clock_seconds_since(run->started_usec);
}

double run_seconds_left(const Run *run)
{
    /* A burn's timeout includes its duration, all of which is there to be used. */
    const Job *job = run->job;
    const uint64_t set_usec =
        probe_has(job->probe, PROBE_FILLS_DURATION) && job->duration_usec < job->timeout_usec
            ? job->duration_usec
            : 0;
    return usec_to_seconds(set_usec) +
           TIMEOUT_SHARE * usec_to_seconds(job->timeout_usec - set_usec) - run_seconds(run);
}

double run_launch_flops(const Run *run)
{
    return LAUNCH_FLOPS_PER_UNIT * MAX(run->session->limits.compute_units, 1);
}

uint64_t run_host_memory_bytes(const Run *run)
{
    return (uint64_t)(HOST_MEMORY_SHARE * (double)headroom_on_host(run->roots));
}

/* Start-up can be over before the sensor thread has first reported. */
static Readings await_readings(SensorThread *sensor_thread)
{
    Readings readings = sensor_thread_latest(sensor_thread);
    for (int i = 0; sensor_thread && !readings.known && !*readings.trouble && i < READINGS_TRIES;
         i++) {
        stop_if_asked();
        usleep(READINGS_POLL_USEC);
        readings = sensor_thread_latest(sensor_thread);
    }
    return readings;
}

uint64_t run_memory_bytes(const Run *run)
{
    /* A partition's sensors count the whole card's memory. */
    const Readings readings = await_readings(run->facts->partition ? NULL : run->sensor_thread);
    const uint64_t total = run->session->limits.memory_bytes,
                   told = session_free_bytes(run->session);
    const uint64_t used = (uint64_t)fmax(readings_get(&readings, GAUGE_MEMORY_USED), 0);
    const uint64_t on_device = told ? MIN(told, total) : total - MIN(used, total);
    const uint64_t on_host =
        run->session->limits.shares_host_memory ? run_host_memory_bytes(run) : UINT64_MAX;
    return MIN(on_device, on_host);
}

void run_expect_more_memory(Run *run, uint64_t bytes)
{
    run->expected_bytes += bytes;
    sensor_thread_expect_memory(run->sensor_thread, run->expected_bytes);
}

static void own(Run *run, Owned item)
{
    item.next = run->owned;
    run->owned = xmemdup(&item, 1, sizeof item);
}

void *run_own(Run *run, void *object, void (*release)(void *object))
{
    if (object)
        own(run, (Owned){.release = release, .object = object});
    return object;
}

void run_clear(Run *run)
{
    result_clear(&run->result);
    for (Owned *item; (item = run->owned); free(item)) {
        run->owned = item->next;
        session_release_buffer(run->session, item->buffer);
        session_release_kernel(run->session, item->kernel);
        session_release_program(run->session, item->program);
        if (item->release)
            item->release(item->object);
    }
}

void run_enter_stage(Run *run, Stage stage)
{
    if (run->stage != stage)
        channel_stage(stage);
    run->stage = stage;
}

void run_add_code(Run *run, const char *source, const char *options)
{
    stop_if_asked();
    run_enter_stage(run, STAGE_BUILD);
    run->fingerprint = hash_text(hash_text(run->fingerprint, source), options ? options : "");
}

Program run_build(Run *run, const char *source, const char *options)
{
    run_add_code(run, source, options);
    own(run, (Owned){.program = session_build(run->session, source, options)});
    return run->owned->program;
}

Kernel run_kernel(Run *run, Program program, const char *name)
{
    own(run, (Owned){.kernel = program ? session_kernel(run->session, program, name) : NULL});
    return run->owned->kernel;
}

DeviceBuffer run_buffer(Run *run, size_t bytes)
{
    own(run, (Owned){.buffer = session_buffer(run->session, bytes)});
    return run->owned->buffer;
}

void run_release_buffer(Run *run, DeviceBuffer buffer)
{
    for (Owned *item = run->owned; item && buffer; item = item->next)
        if (item->buffer == buffer) {
            session_release_buffer(run->session, buffer);
            item->buffer = NULL;
        }
}

bool run_needs_rounding(Run *run)
{
    if (!run->session->limits.rounds_to_nearest)
        run_conclude(run, OUTCOME_UNSUPPORTED,
                     "the device does not round to nearest, so its bits cannot be predicted");
    return run->session->limits.rounds_to_nearest;
}

uint64_t run_fingerprint(const Run *run, uint64_t code_hash)
{
    const DeviceFacts *facts = run->facts;
    return hash_text(hash_text(hash_text(code_hash, facts->name), facts->driver),
                     facts->opencl_version) ^
           run->session->compiler_id;
}

void run_start(Run *run, const char *kernel_name)
{
    run->result.fingerprint = run->facts ? run_fingerprint(run, run->fingerprint) : 0;
    json_put_text(run->result.values, "kernel", kernel_name);
    run_enter_stage(run, STAGE_RUN);
    run->started_usec = clock_usec(CLOCK_MONOTONIC);
    if (run->facts && backend_is_untried(run->facts->backend)) {
        run->is_qualifying = true;
        qualification_announce(run, run->result.fingerprint);
    }
}

static bool open_device(Run *run)
{
    run_enter_stage(run, STAGE_CONTEXT);
    return (!run->job->checks_runtime || run_check_runtime(run)) &&
           member_open(&run->members[0], run->session);
}

void run_execute(const Run *inputs, void (*probe)(Run *run))
{
    Session session = {0};
    Run run = *inputs;
    run.session = &session;
    run.stage = run.n_members ? STAGE_ENUMERATE : STAGE_START;
    run.fingerprint = HASH_START;
    run.seed = run.job->seed;
    run.result.values = json_object();
    run.result.has_backend = run.facts != NULL;
    run.result.backend = run.facts ? run.facts->backend : BACKEND_OPENCL;
    if (!run.n_members || open_device(&run))
        probe(&run);
    if (!session_ok(&session) && run.result.outcome != OUTCOME_FAIL &&
        !run_blames_runtime(&run, run.members, &session))
        conclude_from_session(&run);
    sensor_thread_finish(run.sensor_thread);
    channel_send(&(Message){.kind = MESSAGE_RESULT, .result = run.result});

    run_clear(&run);
    session_close(&session);
}
