#include "worker/probes/transfer/pairs.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "model/acceptance/coverage.h"
#include "worker/harness/native_runtime.h"

#include <inttypes.h>
#include <string.h>

#define ALL_PAIRS_SECONDS 0.5
#define MAX_ALL_PAIRS_SECONDS 20.0 /* they are part of start-up, and under its timeout */

struct Pairs {
    Run *run;
    HostArrays host;
    size_t bytes;
    Rank own, own_native;
    Error error;
    bool is_over;
    json_t *rates; /* by the index of the peer, as text */

    /* The pair that is being measured. */
    size_t index;
    Rank *sender, receiver;
    const uint32_t *sent;
};

static bool is_direct(const Pairs *pairs)
{
    return pairs->sender == &pairs->own_native;
}

static const char *path_name(const Pairs *pairs)
{
    return is_direct(pairs) ? "direct" : "host";
}

static bool copy_to_peer(Pairs *pairs)
{
    Rank *from = pairs->sender, *to = &pairs->receiver;
    if (is_direct(pairs))
        return session_copy(&from->session, (Copy){from->input, to->output, .bytes = pairs->bytes,
                                                   .peer = &to->session});
    return session_read(&from->session, from->input, pairs->host.arrived, pairs->bytes) &&
           session_write(&to->session, to->output, pairs->host.arrived, pairs->bytes);
}

static bool compare(void *context, Finding *finding)
{
    Pairs *pairs = context;
    Rank *receiver = &pairs->receiver;
    uint32_t *arrived = pairs->host.arrived;
    memset(arrived, 0, pairs->bytes); /* or a read that did nothing would pass */
    if (!session_read(&receiver->session, receiver->output, arrived, pairs->bytes))
        return false;
    if (!payload_differs(arrived, pairs->sent, pairs->host.words, finding))
        return true;
    TEXT_FORMAT(finding->message,
                "%" PRIu64 " words copied to %s (path: %s) arrived wrong; either device or the "
                "link between them may be at fault",
                finding->mismatches, receiver->device->id, path_name(pairs));
    json_put_text(finding_details(finding), "path", path_name(pairs));
    ranks_share_finding(finding,
                        json_pack("[ss]", pairs->sender->device->id, receiver->device->id));
    return true;
}

static bool iterate(void *context, Measurement *measurement)
{
    Pairs *pairs = context;
    pairs->sent = pairs->host.payload + payload_offset_in_step(pairs->index, measurement->launches);
    if (!session_write(&pairs->sender->session, pairs->sender->input, pairs->sent, pairs->bytes))
        return false;
    const uint64_t start_usec = clock_usec(CLOCK_MONOTONIC);
    if (!copy_to_peer(pairs))
        return false;
    timings_add(measurement->timers, 0, clock_seconds_since(start_usec));
    const Check check = {compare, .context = pairs, .outputs = pairs->host.words,
                         .size = pairs->bytes, .launch = measurement->launches};
    return verify(pairs->run, &check, NULL) == CHECK_RIGHT;
}

static bool open_receiver(Pairs *pairs, bool is_native)
{
    Rank *receiver = &pairs->receiver;
    rank_close(receiver);
    pairs->sender = is_native ? &pairs->own_native : &pairs->own;
    if (rank_open(receiver, pairs->run, pairs->index, is_native))
        receiver->output = session_buffer(&receiver->session, pairs->bytes);
    return receiver->output != NULL;
}

static bool connect_ranks(Rank *from, const Rank *to, Error *error)
{
    if (session_connect(&from->session, &to->session))
        return true;
    session_forget_error(&from->session);
    return FAIL(error, "no peer access from %s to %s: %s", from->device->id, to->device->id,
                from->session.error_text);
}

static bool prepare_direct(Pairs *pairs, Error *error)
{
    Rank *own = &pairs->own_native, *peer = &pairs->receiver;
    if (!own->device && rank_open(own, pairs->run, 0, true))
        own->input = session_buffer(&own->session, pairs->bytes);
    if (!own->input || !open_receiver(pairs, true))
        return FAIL(error, "%s", rank_error(own->input ? peer : own).text);
    return connect_ranks(own, peer, error) && connect_ranks(peer, own, error);
}

static bool time_pair(Pairs *pairs)
{
    const double n_pairs = (double)(pairs->run->n_members - 1);
    const MeasurePlan plan = {iterate, pairs, PAYLOAD_PLAN(pairs->run),
                              .seconds = ALL_PAIRS_SECONDS / n_pairs,
                              .limit_seconds = MAX_ALL_PAIRS_SECONDS / n_pairs};
    AUTO_MEASUREMENT Measurement measurement = {0};
    if (!measure(pairs->run, &plan, &measurement))
        return false;
    const double rate = timings_rate(measurement.timers, (double)pairs->bytes / 1e9);
    json_put(pairs->rates, format_u64(pairs->index).text,
             json_pack("{s:s, s:f, s:s}", "device", pairs->receiver.device->id, "gb_per_second",
                       rate, "path", path_name(pairs)));
    return true;
}

/* Returns false. */
static bool note_error(Pairs *pairs)
{
    const Rank *receiver = &pairs->receiver;
    const Rank *failed = session_ok(&pairs->sender->session) ? receiver : pairs->sender;
    return !session_ok(&failed->session) && FAIL(&pairs->error, "copying to %s failed: %s",
                                                 receiver->device->id, rank_error(failed).text);
}

/* These two return whether to go on to the next peer. */
static bool measure_direct(Pairs *pairs)
{
    Error fallback = {""};
    if (prepare_direct(pairs, &fallback))
        return time_pair(pairs) || note_error(pairs);
    json_put_text(pairs->run->result.values, "fallback", fallback.text);
    return !run_blames_runtime(pairs->run, pairs->own_native.device, &pairs->own_native.session) &&
           !run_blames_runtime(pairs->run, pairs->receiver.device, &pairs->receiver.session);
}

static bool measure_through_host(Pairs *pairs)
{
    if (open_receiver(pairs, false))
        return time_pair(pairs) || note_error(pairs);
    /* Someone holds it in exclusive mode, which makes it a busy peer that the sensors missed. */
    return pairs->receiver.session.failure == SESSION_DEVICE_BUSY || note_error(pairs);
}

static void measure_unmeasured(Pairs *pairs, bool (*measure_one)(Pairs *pairs))
{
    for (pairs->index = 1; !pairs->is_over && pairs->index < pairs->run->n_members; pairs->index++)
        if (!json_object_get(pairs->rates, format_u64(pairs->index).text))
            pairs->is_over = !measure_one(pairs);
    rank_close(&pairs->receiver);
}

static void pairs_free(void *object)
{
    Pairs *pairs = object;
    json_decref(pairs->rates);
    free(pairs);
}

Pairs *pairs_measure_direct(Run *run, size_t words)
{
    Pairs *pairs = run_own(run, xcalloc(1, sizeof *pairs), pairs_free);
    *pairs = (Pairs){run, .bytes = words * sizeof(uint32_t), .rates = json_object()};
    json_put(run->result.values, "fallback", NULL);
    if (run->n_members < 2 || session_native_kind(&run->members[0].facts) == NATIVE_NONE)
        return pairs;

    /* Only the copy between the devices is timed, so these need not be pinned. */
    AUTO_FREE uint32_t *payload = xcalloc(words + PAYLOAD_SLACK_WORDS, sizeof *payload);
    AUTO_FREE uint32_t *arrived = xcalloc(words, sizeof *arrived);
    payload_fill(payload, words + PAYLOAD_SLACK_WORDS, run->job->seed);
    pairs->host = (HostArrays){words, payload, arrived};
    run_close_for_native(run);
    measure_unmeasured(pairs, measure_direct);
    rank_close(&pairs->own_native);
    pairs->host = (HostArrays){0};
    return run->result.runtime_fault == RUNTIME_OK && run_reopen(run) ? pairs : NULL;
}

Error pairs_measure_rest(Pairs *pairs, HostArrays host, DeviceBuffer scratch)
{
    Run *run = pairs->run;
    pairs->host = host;
    rank_open(&pairs->own, run, 0, false);
    pairs->own.input = scratch; /* borrowed like the session, so this rank is not closed */
    measure_unmeasured(pairs, measure_through_host);

    json_t *rates = json_array();
    for (size_t i = 1; i < run->n_members; i++)
        json_array_append(rates, json_object_get(pairs->rates, format_u64(i).text));
    json_put(run->result.values, "peers", rates);
    if (json_array_size(rates) && session_native_kind(run->facts) == NATIVE_NONE &&
        !run->session->limits.is_cpu)
        coverage_note_gap(&run->result, "direct links between the devices: without CUDA or HIP, "
                                        "copies go through the host");
    return pairs->error;
}
