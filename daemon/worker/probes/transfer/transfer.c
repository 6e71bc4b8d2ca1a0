/* Copies between pinned host memory and the device, one way and both ways, and from the device to
 * each peer. Whatever is sent is read back and compared, so it needs no kernel. */
#include "base/clock.h"
#include "base/quantity.h"
#include "base/stats.h"
#include "worker/channel.h"
#include "worker/probes/transfer/pairs.h"

#include <inttypes.h>
#include <string.h>

#define CHOSEN_BYTES (64 * MIB)      /* a millisecond on PCIe 5, and 0.3 s on one slow lane */
#define CHOSEN_CPU_BYTES (256 * MIB) /* well beyond its caches */
#define MIN_BYTES (64 * KIB)
#define SLACK_BYTES (PAYLOAD_SLACK_WORDS * sizeof(uint32_t))
#define ENOUGH_SECONDS 0.8 /* for the sensor thread to see the link several times */
#define ROUND_TRIPS 63

enum {
    TIMER_TO_DEVICE,
    TIMER_TO_HOST,
    TIMER_BOTH_WAYS,
};

typedef struct Transfer {
    Run *run;
    size_t words, bytes;
    Pinned payload, arrived;
    DeviceBuffer first, second;
    Session inbound; /* a queue for the way in, while the run's takes the way out */
} Transfer;

/* Words that were sent to a buffer, and have been read back. */
typedef struct RoundTrip {
    Transfer *transfer;
    DeviceBuffer buffer;
    const uint32_t *sent;
    size_t words;
} RoundTrip;

/* Memory on another socket is slower, so each has its own baseline. */
static const char *kernel_name(const Run *run)
{
    return run->is_near_device ? "pinned-local" : "pinned";
}

static Footprint footprint_of(const Run *run, uint64_t bytes)
{
    (void)run;
    return (Footprint){.largest_buffer_bytes = bytes + SLACK_BYTES,
                       .device_bytes = 3 * bytes,
                       .n_devices = 1,
                       .host_bytes = 2 * bytes + SLACK_BYTES};
}

static bool prepare(Transfer *transfer)
{
    Run *run = transfer->run;
    Session *session = run->session;
    if (!session_open_queue(session, &transfer->inbound) ||
        !(transfer->first = run_buffer(run, transfer->bytes)) ||
        !(transfer->second = run_buffer(run, transfer->bytes)) ||
        !session_pin(session, &transfer->payload, transfer->bytes + SLACK_BYTES) ||
        !session_pin(session, &transfer->arrived, transfer->bytes))
        return false;
    payload_fill(transfer->payload.words, transfer->words + PAYLOAD_SLACK_WORDS, run->job->seed);
    return true;
}

static bool compare(void *context, Finding *finding)
{
    const RoundTrip *trip = context;
    if (payload_differs(trip->transfer->arrived.words, trip->sent, trip->words, finding))
        TEXT_FORMAT(finding->message, "%" PRIu64 " of %zu words sent to the device came back wrong",
                    finding->mismatches, trip->words);
    return true;
}

/* Reading the buffer again shows on which way the words went wrong. */
static void read_again(void *context, Finding *finding)
{
    const RoundTrip *trip = context;
    uint32_t *arrived = trip->transfer->arrived.words;
    const size_t bytes = trip->words * sizeof *arrived;
    if (!session_read(trip->transfer->run->session, trip->buffer, arrived, bytes))
        return;
    const bool is_clean = memcmp(arrived, trip->sent, bytes) == 0;
    json_put_bool(finding_details(finding), "second_read_was_clean", is_clean);
    TEXT_FORMAT(finding->message, "%s, and %s when read again", finding->message,
                is_clean ? "right" : "wrong");
}

/* A fault on the device's own link explains any that a pair had, and so takes its place. */
static bool verify_trip(RoundTrip trip, uint32_t launch)
{
    const Check check = {compare,
                         NULL,
                         read_again,
                         &trip,
                         trip.words,
                         trip.transfer->bytes,
                         launch,
                         .is_first_launch = launch == 0,
                         .replaces_failure = true};
    return verify(trip.transfer->run, &check, NULL) == CHECK_RIGHT;
}

/* From the earlier start to the later end. */
static double span_seconds(const Session *session, const DeviceEvent *events, size_t count)
{
    double longest = 0;
    for (size_t first = 0; first < count; first++)
        for (size_t last = 0; last < count; last++)
            longest = MAX(longest, session_event_seconds(session, events[first], events[last]));
    return longest;
}

/* Writes `data` to `to` and reads `from` at the same time. Either buffer may be NULL. */
static bool exchange(Transfer *transfer, DeviceBuffer to, const uint32_t *data, DeviceBuffer from,
                     Timings *timings)
{
    Session *session = transfer->run->session, *inbound = &transfer->inbound;
    const Copy in = {.from_host = data, .to = to, .bytes = transfer->bytes};
    const Copy out = {.from = from, .to_host = transfer->arrived.words, .bytes = transfer->bytes};
    DeviceEvent events[2] = {NULL, NULL};
    size_t count = 0;
    const uint64_t start_usec = clock_usec(CLOCK_MONOTONIC);
    if (to && !(session_start_copy(inbound, in, &events[count++]) && session_flush(inbound)))
        session_fail(session, inbound->failure, "%s", inbound->error_text);
    else if (from)
        session_start_copy(session, out, &events[count++]);
    uint64_t slept_usec = 0;
    for (size_t i = 0; i < count && events[i]; i++) {
        session_wait(session, events[i]);
        slept_usec = session->slept_usec ? session->slept_usec : slept_usec;
    }
    const double waited_seconds = clock_seconds_since(start_usec);
    if (session_ok(session))
        timings_add_waited(timings, span_seconds(session, events, count), waited_seconds,
                           slept_usec);
    for (size_t i = 0; i < count; i++)
        session_release_event(session, events[i]);
    return session_ok(session);
}

/* Half of one word's round trip. These calls block, since a sleep lasts longer than they do. */
static bool measure_latency(Transfer *transfer)
{
    Session *session = transfer->run->session;
    Copy in = {.to = transfer->first, .bytes = sizeof(uint32_t), .blocks = true};
    const Copy out = {transfer->first, .to_host = transfer->arrived.words, in.bytes,
                      .blocks = true};
    double seconds[ROUND_TRIPS];
    for (size_t trip = 0; trip < ROUND_TRIPS; trip++) {
        in.from_host = transfer->payload.words + trip + 1;
        const uint64_t start_usec = clock_usec(CLOCK_MONOTONIC);
        if (!session_start_copy(session, in, NULL) || !session_start_copy(session, out, NULL))
            return false;
        seconds[trip] = clock_seconds_since(start_usec) / 2;
        if (!verify_trip((RoundTrip){transfer, transfer->first, in.from_host, 1}, 1))
            return false;
    }
    json_put_real(transfer->run->result.values, "latency_seconds",
                  stats_median(seconds, ROUND_TRIPS));
    channel_progress(0.5);
    return true;
}

static bool iterate(void *context, Measurement *measurement)
{
    Transfer *transfer = context;
    Timings *timers = measurement->timers;
    const uint32_t launch = measurement->launches;
    const uint32_t *one = transfer->payload.words + payload_offset(2 * (uint64_t)launch);
    const uint32_t *two = transfer->payload.words + payload_offset(2 * (uint64_t)launch + 1);
    return exchange(transfer, transfer->first, one, NULL, &timers[TIMER_TO_DEVICE]) &&
           exchange(transfer, transfer->second, two, transfer->first, &timers[TIMER_BOTH_WAYS]) &&
           verify_trip((RoundTrip){transfer, transfer->first, one, transfer->words}, launch) &&
           exchange(transfer, NULL, NULL, transfer->second, &timers[TIMER_TO_HOST]) &&
           verify_trip((RoundTrip){transfer, transfer->second, two, transfer->words}, launch) &&
           (launch > 0 || measure_latency(transfer));
}

static void name_slowest_peer(Result *result)
{
    const json_t *slowest = NULL;
    JSON_EACH (peer, json_object_get(result->values, "peers"))
        if (!slowest ||
            json_get_real(peer, "gb_per_second") < json_get_real(slowest, "gb_per_second"))
            slowest = peer;
    if (slowest)
        TEXT_FORMAT(result->message, "%s; %.1f to the slowest peer (%s)", result->message,
                    json_get_real(slowest, "gb_per_second"), json_get_text(slowest, "path"));
}

static void report(const Transfer *transfer, const Measurement *measurement, const Error *pairs)
{
    Run *run = transfer->run;
    json_t *values = run->result.values;
    const double gb = (double)transfer->bytes / 1e9;
    const double in = timings_rate(&measurement->timers[TIMER_TO_DEVICE], gb);
    const double out = timings_rate(&measurement->timers[TIMER_TO_HOST], gb);
    const double both = timings_rate(&measurement->timers[TIMER_BOTH_WAYS], 2 * gb);
    json_put_real(values, "host_to_device_gb_per_second", in);
    json_put_real(values, "device_to_host_gb_per_second", out);
    json_put_real(values, "bidirectional_gb_per_second", both);
    json_put_u64(values, "iterations", measurement->iterations);
    if (*pairs->text)
        run_conclude(run, OUTCOME_ERROR, "%s; check the kernel log", pairs->text);
    else if (run->result.outcome == OUTCOME_PASS) {
        run_conclude(run, OUTCOME_PASS, "%.1f GB/s to the device, %.1f back, %.1f both ways", in,
                     out, both);
        name_slowest_peer(&run->result);
    }
}

/* The pairs come first, as part of start-up, where a peer that hangs or crashes the worker is not
 * held against this device. */
static void measure_links(Transfer *transfer, Pairs *peers)
{
    Run *run = transfer->run;
    const HostArrays host = {transfer->words, transfer->payload.words, transfer->arrived.words};
    const Error pairs = pairs_measure_rest(peers, host, transfer->second);

    run_start(run, kernel_name(run));
    const MeasurePlan plan = {iterate,   transfer,     PAYLOAD_PLAN(run), .seconds = ENOUGH_SECONDS,
                              .step = 1, .n_steps = 2, .marks_load = true};
    AUTO_MEASUREMENT Measurement measurement = {0};
    if (measure(run, &plan, &measurement))
        report(transfer, &measurement, &pairs);
}

void probe_transfer(Run *run)
{
    const uint64_t wanted = run->session->limits.is_cpu ? CHOSEN_CPU_BYTES : CHOSEN_BYTES;
    const size_t words = payload_choose_words(run, footprint_of, wanted, MIN_BYTES);
    Transfer transfer = {run, words, .bytes = words * sizeof(uint32_t)};
    if (!words)
        return;
    json_put_text(run->result.values, "kernel", kernel_name(run));
    json_put(run->result.values, "numa_node",
             run->is_near_device ? json_integer(run->numa_node) : NULL);
    json_put_u64(run->result.values, "size", transfer.bytes);
    sensor_thread_expect_memory(run->sensor_thread, 3 * transfer.bytes);
    Pairs *peers = pairs_measure_direct(run, words);
    if (peers && prepare(&transfer))
        measure_links(&transfer, peers);
    session_unpin(run->session, &transfer.payload);
    session_unpin(run->session, &transfer.arrived);
    session_close_queue(&transfer.inbound);
}
