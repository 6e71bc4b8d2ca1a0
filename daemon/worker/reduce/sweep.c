#include "worker/reduce/sweep.h"

#include "base/clock.h"
#include "worker/harness/qualification.h"

#include <inttypes.h>

#define RANK_WORDS 1031 /* between ranks' inputs; prime, so that no two share a window */

Footprint sweep_footprint(const Run *run, uint64_t bytes)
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

void sweep_close_ranks(Sweep *sweep)
{
    for (size_t i = 0; i < sweep->run->n_members; i++)
        rank_close(&sweep->reducer.ranks[i]);
}

/* NVIDIA allocates lazily, so the output is written too: a lack of memory must show now. */
bool sweep_open_ranks(Sweep *sweep, bool is_native)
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

bool sweep_give_up(Run *run, const char *advice)
{
    run_conclude(run, OUTCOME_ERROR, "%s; %s", run->session->error_text, advice);
    session_forget_error(run->session);
    return false;
}

void sweep_prepare(Sweep *sweep)
{
    make_inputs(sweep);
    /* Twice over, since a runtime that fails to start may keep what it took. */
    sensor_thread_expect_memory(sweep->run->sensor_thread,
                                5 * (sweep->reducer.output_words + PAYLOAD_SLACK_WORDS) *
                                    sizeof(float));
}

json_t *sweep_member_ids(const Run *run)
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
        TEXT_FORMAT(finding->message, "%" PRIu64 " of %zu sums were wrong", finding->mismatches,
                    sweep->words);
    json_put_text(finding_details(finding), "seen_on", rank->device->id);
    json_put_u64(finding_details(finding), "bytes", bytes);
    ranks_share_finding(finding, sweep_member_ids(sweep->run));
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

bool sweep_iterate(void *context, Measurement *measurement)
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
        return sweep->is_library && !run->elements_checked &&
               sweep_give_up(run, UNCONNECTED_ADVICE);
    timings_add(measurement->timers, 0, clock_seconds_since(start_usec));
    return verify_sums(sweep, measurement->launches);
}

json_t *sweep_measure(Sweep *sweep, const MeasurePlan *plan)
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

static void sweep_free(void *object)
{
    Sweep *sweep = object;
    sweep_close_ranks(sweep);
    free(sweep->reducer.ranks);
    free(sweep->payload);
    free(sweep->sums);
    free(sweep->arrived);
    free(sweep);
}

Sweep *sweep_new(Run *run, size_t words, size_t first_rank, size_t n_ranks)
{
    Sweep *sweep = run_own(run, xcalloc(1, sizeof *sweep), sweep_free);
    *sweep =
        (Sweep){run, .first_rank = first_rank, .n_ranks = n_ranks,
                .reducer = {run, xcalloc(run->n_members, sizeof(Rank)), .output_words = words}};
    return sweep;
}
