/* Sums an array over the node's idle devices, at a sweep of sizes. The floats are whole numbers
 * small enough to add exactly in any order, so every device's sum is compared bit for bit. */
#include "worker/probes/allreduce/allreduce.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "worker/harness/native_runtime.h"
#include "worker/harness/qualification.h"
#include "worker/peers/payload.h"
#include "worker/probes/allreduce/reducer.h"

#include <inttypes.h>
#include <math.h>

#define CHOSEN_BYTES (256 * MIB)
#define CHOSEN_SHARED_BYTES (64 * MIB) /* where all the devices' buffers are the host's memory */
#define MIN_BYTES (4 * KIB)
#define SIZE_SHIFT 2    /* each size is a quarter of the next */
#define RANK_WORDS 1031 /* between ranks' inputs; prime, so that no two share a window */
#define SECONDS_A_SIZE 0.15
#define SECONDS_AT_LARGEST 1.0

/* The ring cannot stand in for a library that fails to connect: it would pass over the very links
 * that may be broken. Nor is the node blamed, since a small /dev/shm or too old a library looks the
 * same. */
#define UNCONNECTED_ADVICE                                                           \
    "check the links between the devices, any fabric manager and /dev/shm, and set " \
    "NCCL_DEBUG=WARN for the cause"

typedef struct Sweep {
    Run *run;
    Reducer reducer;
    uint32_t *payload, *sums, *arrived;
    bool is_library;
    size_t first_rank, n_ranks; /* across nodes, the run's members are only some of the ranks */

    /* The sum that is being checked. */
    uint32_t step;
    size_t offset, words;
    Rank *rank;
} Sweep;

static Footprint footprint_of(const Run *run, uint64_t bytes)
{
    const uint64_t n = run->n_members;
    const uint64_t input = bytes + PAYLOAD_SLACK_WORDS * sizeof(float);
    return (Footprint){.largest_buffer_bytes = input,
                       .device_bytes = input + bytes + bytes / n,
                       .n_devices = n,
                       .host_bytes = 3 * input + bytes};
}

/* The sums are made in integers, and so do not depend on the arithmetic that they check. */
static void make_inputs(Sweep *sweep)
{
    const size_t n = sweep->n_ranks, words = sweep->reducer.output_words + PAYLOAD_SLACK_WORDS;
    const size_t all_words = words + (n - 1) * RANK_WORDS;
    const uint64_t bound = (UINT64_C(1) << 24) / n; /* floats hold every integer up to 2^24 */
    uint32_t *payload = sweep->payload = xcalloc(all_words, sizeof *payload);
    sweep->sums = xcalloc(words, sizeof *sweep->sums);
    sweep->arrived = xcalloc(sweep->reducer.output_words, sizeof *sweep->arrived);

    payload_fill(payload, all_words, sweep->run->job->seed);
    for (size_t i = 0; i < all_words; i++)
        payload[i] = (uint32_t)((payload[i] * 2 * bound >> 32) - bound);
    uint32_t *sums = sweep->sums;
    for (size_t i = 0; i < RANK_WORDS; i++)
        for (size_t rank = 0; rank < n; rank++)
            sums[i] += payload[i + rank * RANK_WORDS];
    /* A later sum has all but one of its terms in common with an earlier one. */
    for (size_t i = RANK_WORDS; i < words; i++)
        sums[i] =
            sums[i - RANK_WORDS] - payload[i - RANK_WORDS] + payload[i + (n - 1) * RANK_WORDS];
    for (size_t i = 0; i < words; i++)
        sums[i] = float_to_bits((float)(int32_t)sums[i]);
    for (size_t i = 0; i < all_words; i++)
        payload[i] = float_to_bits((float)(int32_t)payload[i]);
}

bool reducer_ranks_are_ok(const Reducer *reducer)
{
    for (const Rank *rank = reducer->ranks; rank < reducer->ranks + reducer->run->n_members; rank++)
        if (!session_ok(&rank->session))
            return session_fail(reducer->run->session, rank->session.failure, "%s",
                                rank_error(rank).text);
    return true;
}

static void close_ranks(Sweep *sweep)
{
    for (size_t i = 0; i < sweep->run->n_members; i++)
        rank_close(&sweep->reducer.ranks[i]);
}

/* NVIDIA allocates lazily, so the output is written too: a lack of memory must show now. */
static bool open_ranks(Sweep *sweep, bool is_native)
{
    const size_t output_bytes = sweep->reducer.output_words * sizeof(float);
    const size_t input_bytes = output_bytes + PAYLOAD_SLACK_WORDS * sizeof(float);
    for (size_t i = 0; i < sweep->run->n_members; i++) {
        Rank *rank = &sweep->reducer.ranks[i];
        const uint32_t *input = sweep->payload + (sweep->first_rank + i) * RANK_WORDS;
        if (!rank_open(rank, sweep->run, i, is_native) ||
            !(rank->input = session_buffer(&rank->session, input_bytes)) ||
            !(rank->output = session_buffer(&rank->session, output_bytes)) ||
            !session_write(&rank->session, rank->input, input, input_bytes) ||
            !session_write(&rank->session, rank->output, input, output_bytes))
            break;
    }
    return reducer_ranks_are_ok(&sweep->reducer);
}

/* Makes the session's failure an error that blames no device. */
static bool give_up(Run *run, const char *advice)
{
    run_conclude(run, OUTCOME_ERROR, "%s; %s", run->session->error_text, advice);
    session_forget_error(run->session);
    return false;
}

static bool open_for_library(Sweep *sweep)
{
    if (session_native_kind(&sweep->run->members[0].facts) == NATIVE_NONE ||
        !nccl_load(&sweep->reducer))
        return false;
    run_close_for_native(sweep->run);
    return open_ranks(sweep, true);
}

static bool start_ring(Sweep *sweep)
{
    Run *run = sweep->run;
    for (const Rank *rank = sweep->reducer.ranks; rank < sweep->reducer.ranks + run->n_members;
         rank++)
        if (run_blames_runtime(run, rank->device, &rank->session))
            return false;
    close_ranks(sweep);
    return (run_reopen(run) && open_ranks(sweep, false) && ring_start(&sweep->reducer)) ||
           give_up(run, "check the driver, and what else is using that device");
}

static void prepare(Sweep *sweep)
{
    make_inputs(sweep);
    /* Twice over, since a runtime that fails to start may keep what it took. */
    sensor_thread_expect_memory(sweep->run->sensor_thread,
                                5 * (sweep->reducer.output_words + PAYLOAD_SLACK_WORDS) *
                                    sizeof(float));
}

static bool start_reducer(Sweep *sweep)
{
    Run *run = sweep->run;
    Reducer *reducer = &sweep->reducer;
    prepare(sweep);
    sweep->is_library = open_for_library(sweep);
    json_put_text(run->result.values, "fallback", run->session->error_text);
    session_forget_error(run->session);
    if (!sweep->is_library)
        return start_ring(sweep);
    run_add_code(run, reducer->name, reducer->version);
    return nccl_connect(reducer) || give_up(run, UNCONNECTED_ADVICE);
}

static json_t *member_ids(const Run *run)
{
    json_t *ids = json_array();
    for (size_t i = 0; i < run->n_members; i++)
        json_array_append_new(ids, json_string(run->members[i].id));
    return ids;
}

static bool compare(void *context, Finding *finding)
{
    const Sweep *sweep = context;
    Rank *rank = sweep->rank;
    const size_t bytes = sweep->words * sizeof(float);
    if (!session_read(&rank->session, rank->output, sweep->arrived, bytes))
        return reducer_ranks_are_ok(&sweep->reducer);
    if (!payload_differs(sweep->arrived, sweep->sums + sweep->offset, sweep->words, finding))
        return true;
    TEXT_FORMAT(finding->message,
                "%" PRIu64 " of %zu sums were wrong on %s; any of the %zu devices or a link "
                "between them may be at fault",
                finding->mismatches, sweep->words, rank->device->id, sweep->run->n_members);
    if (sweep->n_ranks > sweep->run->n_members) /* this device may well be on a healthy node */
        TEXT_FORMAT(finding->message, "%" PRIu64 " of %zu sums were wrong", finding->mismatches, sweep->words);
    json_put_text(finding_details(finding), "seen_on", rank->device->id);
    json_put_u64(finding_details(finding), "bytes", bytes);
    ranks_share_finding(finding, member_ids(sweep->run));
    return true;
}

static bool verify_sums(Sweep *sweep, uint32_t launch)
{
    Run *run = sweep->run;
    for (size_t i = 0; i < run->n_members; i++) {
        sweep->rank = &sweep->reducer.ranks[i];
        const Check check = {compare,
                             .context = sweep,
                             .outputs = sweep->words,
                             .size = sweep->reducer.output_words * sizeof(float),
                             .launch = launch,
                             .is_first_launch = run->elements_checked == 0};
        if (verify(run, &check, NULL) != CHECK_RIGHT)
            return false;
    }
    qualification_grant_probe(run);
    return true;
}

static bool iterate(void *context, Measurement *measurement)
{
    Sweep *sweep = context;
    Run *run = sweep->run;
    sweep->offset = payload_offset_in_step(sweep->step, measurement->launches);
    /* A sum of one word waits for the other nodes, which may still be checking the last one. */
    const bool all_are_ready =
        sweep->n_ranks == run->n_members || sweep->reducer.reduce(&sweep->reducer, 0, 1);
    const uint64_t start_usec = clock_usec(CLOCK_MONOTONIC);
    /* A library finishes connecting only in its first sum. */
    if (!all_are_ready || !sweep->reducer.reduce(&sweep->reducer, sweep->offset, sweep->words))
        return sweep->is_library && !run->elements_checked && give_up(run, UNCONNECTED_ADVICE);
    timings_add(measurement->timers, 0, clock_seconds_since(start_usec));
    return verify_sums(sweep, measurement->launches);
}

/* Returns the current size's entry in `sizes`, or NULL. */
static json_t *measure_by(Sweep *sweep, const MeasurePlan *plan)
{
    AUTO_MEASUREMENT Measurement measurement = {0};
    if (!measure(sweep->run, plan, &measurement))
        return NULL;

    /* Each link of a ring carries 2 (n - 1) / n of the array, which makes bus bandwidth comparable
     * with a link's speed whatever the number of devices. */
    const double n = (double)sweep->n_ranks, seconds = 1 / timings_rate(measurement.timers, 1);
    const double algorithm = (double)(sweep->words * sizeof(float)) / 1e9 / seconds;
    json_t *entry = json_object();
    json_put_u64(entry, "bytes", sweep->words * sizeof(float));
    json_put_real(entry, "seconds", seconds);
    json_put_real(entry, "algorithm_gb_per_second", algorithm);
    json_put_real(entry, "bus_gb_per_second", algorithm * 2 * (n - 1) / n);
    return entry;
}

static json_t *measure_size(Sweep *sweep, uint32_t n_steps)
{
    Run *run = sweep->run;
    const bool is_largest = sweep->step == n_steps - 1;
    /* Each size takes several times as long as the one before, so the last needs most of it. */
    const MeasurePlan plan = {iterate,
                              sweep,
                              PAYLOAD_PLAN(run),
                              .seconds = is_largest ? SECONDS_AT_LARGEST : SECONDS_A_SIZE,
                              .limit_seconds = run_seconds_left(run) / (is_largest ? 2 : 8),
                              .step = sweep->step,
                              .n_steps = n_steps};
    return measure_by(sweep, &plan);
}

static void conclude_as_pass(const Sweep *sweep, const json_t *largest)
{
    Run *run = sweep->run;
    const double rate = json_get_real(largest, "bus_gb_per_second");
    const char *fallback = json_get_text(run->result.values, "fallback");
    json_put_real(run->result.values, "bus_gb_per_second", rate);
    run_conclude(run, OUTCOME_PASS, "%.1f GB/s bus bandwidth at %s over %zu devices, by %s%s%s",
                 rate, format_size(sweep->words * sizeof(float)).text, run->n_members,
                 sweep->reducer.name, *fallback ? " instead of the vendor's library: " : "",
                 fallback);
}

static void sweep_sizes(Sweep *sweep)
{
    Run *run = sweep->run;
    const Reducer *reducer = &sweep->reducer;
    AUTO_FREE char *kernel = xasprintf("%s-%zu", reducer->name, run->n_members);
    if (!qualification_start_probe(run, kernel))
        return;
    if (sweep->is_library) /* a hang in its first sum is how a broken fabric shows */
        qualification_end();
    const size_t largest_bytes = reducer->output_words * sizeof(float);
    json_t *values = run->result.values, *sizes = json_array(), *entry = NULL;
    json_put_text(values, "backend", reducer->name);
    json_put_text(values, "backend_version", reducer->version);
    json_put(values, "devices", member_ids(run));
    json_put_u64(values, "size", largest_bytes);
    json_put(values, "sizes", sizes);

    uint32_t n_steps = 1;
    while (largest_bytes >> SIZE_SHIFT * n_steps >= MIN_BYTES)
        n_steps++;
    for (; sweep->step < n_steps; sweep->step++) {
        sweep->words = reducer->output_words >> SIZE_SHIFT * (n_steps - 1 - sweep->step);
        if (!(entry = measure_size(sweep, n_steps)))
            return;
        json_array_append_new(sizes, entry);
    }
    conclude_as_pass(sweep, entry);
}

static void sweep_free(void *object)
{
    Sweep *sweep = object;
    close_ranks(sweep);
    free(sweep->reducer.ranks);
    free(sweep->payload);
    free(sweep->sums);
    free(sweep->arrived);
    free(sweep);
}

static Sweep *sweep_new(Run *run, size_t words, size_t first_rank, size_t n_ranks)
{
    Sweep *sweep = run_own(run, xcalloc(1, sizeof *sweep), sweep_free);
    *sweep =
        (Sweep){run, .first_rank = first_rank, .n_ranks = n_ranks,
                .reducer = {run, xcalloc(run->n_members, sizeof(Rank)), .output_words = words}};
    return sweep;
}

void probe_allreduce(Run *run)
{
    if (run->n_members < 2) {
        run_conclude(run, OUTCOME_UNSUPPORTED,
                     "it needs at least two idle devices of one driver; free or select more");
        return;
    }
    const uint64_t wanted =
        run->session->limits.shares_host_memory ? CHOSEN_SHARED_BYTES : CHOSEN_BYTES;
    const size_t words = payload_choose_words(run, footprint_of, wanted, MIN_BYTES);
    Sweep *sweep = sweep_new(run, words, 0, run->n_members);
    if (words && start_reducer(sweep))
        sweep_sizes(sweep);
}

/* The ring of our own does not leave the node, so nothing stands in for the library. */
static bool load_library(Sweep *sweep)
{
    Run *run = sweep->run;
    if (session_native_kind(&run->members[0].facts) == NATIVE_NONE)
        run_conclude(run, OUTCOME_UNSUPPORTED, "neither NCCL nor RCCL serves these devices");
    else if (!nccl_load(&sweep->reducer))
        run_conclude(run, OUTCOME_UNSUPPORTED,
                     "%s; install NCCL or RCCL, or name its folder in paths.libraries",
                     run->session->error_text);
    session_forget_error(run->session);
    return run->result.outcome == OUTCOME_PASS;
}

static bool join_other_nodes(Sweep *sweep, const Task *task)
{
    Run *run = sweep->run;
    Reducer *reducer = &sweep->reducer;
    prepare(sweep);
    run_close_for_native(run);
    if (!open_ranks(sweep, true)) {
        const bool lacks_runtime = run->session->failure == SESSION_INVALID_CALL;
        give_up(run, lacks_runtime ? "install CUDA's or HIP's runtime"
                                   : "check the driver, and what else is using that device");
        run->result.outcome = lacks_runtime ? OUTCOME_UNSUPPORTED : OUTCOME_ERROR;
        return false;
    }
    run_add_code(run, reducer->name, reducer->version);
    NcclUniqueId id;
    if (!nccl_share_id(reducer, task->address, &id))
        return give_up(run, "check NCCL_SOCKET_IFNAME, and set NCCL_DEBUG=WARN for the cause");
    return nccl_join(reducer, &id, task->first_gpu, task->n_gpus) ||
           give_up(run,
                   "check the network between the nodes, and set NCCL_DEBUG=WARN for the cause");
}

void allreduce_across_nodes(Run *run, const Task *task)
{
    if (run->n_members != task->n_own_gpus) {
        run_conclude(run, OUTCOME_SKIPPED, "only %zu of the %u devices are still free",
                     run->n_members, task->n_own_gpus);
        return;
    }
    Sweep *sweep = sweep_new(run, 0, task->first_gpu, task->n_gpus);
    sweep->is_library = true;
    if (!load_library(sweep))
        return;
    sweep->words = sweep->reducer.output_words =
        payload_choose_words(run, footprint_of, task->sum_bytes, MIN_BYTES);
    if (!sweep->words || !join_other_nodes(sweep, task))
        return;
    run_start(run, sweep->reducer.name);
    /* Every node must make the same number of sums, however long they take. */
    const MeasurePlan plan = {iterate, sweep, .warm_ups = 1, .iterations = task->iterations,
                              .limit_seconds = INFINITY};
    AUTO_JSON json_t *entry = measure_by(sweep, &plan);
    if (entry)
        json_put_real(run->result.values, "gb_per_second",
                      json_get_real(entry, "bus_gb_per_second"));
}
