#include "worker/gemm/queue.h"

#include "worker/stop.h"

#define QUEUE_SECONDS 0.05 /* the device pauses for a fraction of a millisecond after each */
#define LAUNCHES_ALONE 3
#define MEMORY_SHARE 0.25 /* for a product's buffers, without the second C */

/* One launch, from the moment that it is queued until it has been checked. */
typedef struct Queued {
    Batch batch;
    DeviceEvent read;
    uint64_t *digests;
    ExpectedProduct expected;
} Queued;

uint32_t queue_length(const Series *series, uint32_t room)
{
    const Timings *alone = &series->queue.alone;
    const uint32_t step = series->launches % PATTERN_OFFSETS; /* 0 takes a vote, or new data */
    if (series->run->session->limits.is_cpu || step == 0 || alone->count < LAUNCHES_ALONE ||
        !timings_events_are_credible(alone) ||
        !series_fits(series, series->pattern->format, series->shape, MEMORY_SHARE))
        return 1;
    const double in_time = QUEUE_SECONDS / timings_shortest(alone);
    return (uint32_t)MAX(MIN(in_time, MIN(room, PATTERN_OFFSETS - step)), 1);
}

static bool reserve(Series *series)
{
    Session *session = series->run->session;
    QueueState *state = &series->queue;
    const size_t rows = series->shape.m, c_bytes = rows * series_row_bytes(series);
    const size_t growth = c_bytes - MIN(c_bytes, state->c.bytes);
    run_expect_more_memory(series->run, growth);
    series->announced_bytes += growth;
    if (rows > state->pinned_rows) {
        session_unpin(session, &state->digests);
        state->pinned_rows =
            session_pin(session, &state->digests, 2 * rows * sizeof(uint64_t)) ? rows : 0;
    }
    return session_ok(session) && scratch_reserve(&state->c, session, c_bytes) &&
           scratch_reserve(&state->units, session, series->gemm->units.buffer.bytes);
}

static void swap_outputs(Series *series)
{
    SWAP(series->rows->buffers[BUFFER_C], series->queue.c);
    SWAP(series->gemm->units.buffer, series->queue.units);
}

/* The digests go to pinned memory, since a driver makes any other copy wait. */
static bool enqueue(Series *series, Queued *launch)
{
    Session *session = series->run->session;
    const uint32_t rows = series->shape.m,
                   words = (uint32_t)(series_row_bytes(series) / sizeof(uint32_t));
    const Copy read = {series->rows->buffers[BUFFER_DIGESTS].memory, .to_host = launch->digests,
                       .bytes = rows * sizeof *launch->digests};
    GemmProblem problem;
    if (!series_fill_next(series, NULL, &problem))
        return false;
    launch->expected = series->expected;
    return gemm_enqueue(series->gemm, &problem, &launch->batch) &&
           rows_digest(series->rows, BUFFER_C, rows, words) &&
           session_start_copy(session, read, &launch->read);
}

/* Waits for it, adds its time, and gives back its events. */
static bool finish(Queued *launch, Timings *timings)
{
    Session *session = launch->batch.session;
    const bool ok = launch->read && session_finish(session, launch->read);
    const double seconds =
        ok ? session_event_seconds(session, launch->batch.first, launch->batch.last) : 0;
    if (timings && seconds > 0)
        timings_add(timings, seconds, seconds);
    launch->read = NULL;
    batch_clear(&launch->batch);
    return ok;
}

bool queue_launches(Series *series, uint32_t count, Timings *timings, bool (*check)(void *context),
                    void *context)
{
    stop_if_asked();
    if (!reserve(series))
        return false;
    Session *session = series->run->session;
    uint64_t *digests = (uint64_t *)series->queue.digests.words;
    Queued current = {.batch.session = session, .digests = digests},
           next = {.batch.session = session, .digests = digests + series->shape.m};
    const uint32_t end = series->launches + count;
    bool ok = enqueue(series, &current);
    for (bool has_next = true; ok && has_next;) {
        const uint32_t launches = series->launches;
        has_next = launches < end && !stop_is_pending();
        swap_outputs(series);
        /* If this fails, the launch before it is still checked, since it may show why. */
        const bool is_queued = !has_next || enqueue(series, &next);
        swap_outputs(series);

        series->launches = launches;
        series->expected = current.expected;
        series->digests = current.digests;
        ok = finish(&current, timings) && check(context) && is_queued;
        series->digests = NULL;
        series->queue.launches++;
        if (ok && has_next) {
            series->launches++;
            swap_outputs(series);
            SWAP(current, next);
        }
    }
    finish(&current, NULL);
    finish(&next, NULL);
    return ok && units_collect(&series->gemm->units);
}
