/* Sums an array over the node's idle devices, at a sweep of sizes. */
#include "base/quantity.h"
#include "model/acceptance/coverage.h"
#include "worker/harness/native_runtime.h"
#include "worker/harness/qualification.h"
#include "worker/reduce/sweep.h"

#define CHOSEN_BYTES (256 * MIB)
#define CHOSEN_SHARED_BYTES (64 * MIB) /* where all the devices' buffers are the host's memory */
#define SIZE_SHIFT 2                   /* each size is a quarter of the next */
#define SECONDS_A_SIZE 0.15
#define SECONDS_AT_LARGEST 1.0

static bool open_for_library(Sweep *sweep)
{
    if (session_native_kind(&sweep->run->members[0].facts) == NATIVE_NONE ||
        !nccl_load(&sweep->reducer))
        return false;
    run_close_for_native(sweep->run);
    return sweep_open_ranks(sweep, true);
}

static bool start_ring(Sweep *sweep)
{
    Run *run = sweep->run;
    for (const Rank *rank = sweep->reducer.ranks; rank < sweep->reducer.ranks + run->n_members;
         rank++)
        if (run_blames_runtime(run, rank->device, &rank->session))
            return false;
    sweep_close_ranks(sweep);
    return (run_reopen(run) && sweep_open_ranks(sweep, false) && ring_start(&sweep->reducer)) ||
           sweep_give_up(run, "check the driver, and what else is using that device");
}

static bool start_reducer(Sweep *sweep)
{
    Run *run = sweep->run;
    Reducer *reducer = &sweep->reducer;
    sweep_prepare(sweep);
    sweep->is_library = open_for_library(sweep);
    json_put_text(run->result.values, "fallback", run->session->error_text);
    session_forget_error(run->session);
    if (!sweep->is_library)
        return start_ring(sweep);
    run_add_code(run, reducer->name, reducer->version);
    return nccl_connect(reducer) || sweep_give_up(run, UNCONNECTED_ADVICE);
}

static json_t *measure_size(Sweep *sweep, uint32_t n_steps)
{
    Run *run = sweep->run;
    const bool is_largest = sweep->step == n_steps - 1;
    /* Each size takes several times as long as the one before, so the last needs most of it. */
    const MeasurePlan plan = {sweep_iterate,
                              sweep,
                              PAYLOAD_PLAN(run),
                              .seconds = is_largest ? SECONDS_AT_LARGEST : SECONDS_A_SIZE,
                              .limit_seconds = run_seconds_left(run) / (is_largest ? 2 : 8),
                              .step = sweep->step,
                              .n_steps = n_steps};
    return sweep_measure(sweep, &plan);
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
    json_put(values, "devices", sweep_member_ids(run));
    json_put_u64(values, "size", largest_bytes);
    json_put(values, "sizes", sizes);

    uint32_t n_steps = 1;
    while (largest_bytes >> SIZE_SHIFT * n_steps >= SWEEP_MIN_BYTES)
        n_steps++;
    for (; sweep->step < n_steps; sweep->step++) {
        sweep->words = reducer->output_words >> SIZE_SHIFT * (n_steps - 1 - sweep->step);
        if (!(entry = measure_size(sweep, n_steps)))
            return;
        json_array_append_new(sizes, entry);
    }
    conclude_as_pass(sweep, entry);
}

void probe_allreduce(Run *run)
{
    if (run->n_members < 2) {
        run_conclude(run, OUTCOME_UNSUPPORTED,
                     "it needs at least two idle devices of one driver; free or select more");
        coverage_note_nothing_to_test(&run->result);
        return;
    }
    const uint64_t wanted =
        run->session->limits.shares_host_memory ? CHOSEN_SHARED_BYTES : CHOSEN_BYTES;
    const size_t words = payload_choose_words(run, sweep_footprint, wanted, SWEEP_MIN_BYTES);
    Sweep *sweep = sweep_new(run, words, 0, run->n_members);
    if (words && start_reducer(sweep))
        sweep_sizes(sweep);
}
