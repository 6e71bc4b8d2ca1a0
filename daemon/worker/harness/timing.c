#include "worker/harness/timing.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "base/stats.h"
#include "base/util.h"
#include "worker/stop.h"

#define DUMMY_EVENT_SECONDS 1e-6 /* no launch is as short as this */

void timings_clear(Timings *timings)
{
    free(timings->device_seconds);
    free(timings->host_seconds);
    *timings = (Timings){0};
}

void timings_add(Timings *timings, double device_seconds, double host_seconds)
{
    const uint32_t count = timings->count++;
    if ((count & (count - 1)) == 0) { /* the arrays are full at each power of two */
        const size_t room = MAX(2 * (size_t)count, 1);
        timings->device_seconds = xreallocarray(timings->device_seconds, room, sizeof(double));
        timings->host_seconds = xreallocarray(timings->host_seconds, room, sizeof(double));
    }
    timings->device_seconds[count] = device_seconds;
    timings->host_seconds[count] = host_seconds;
}

void timings_add_waited(Timings *timings, double device_seconds, double waited_seconds,
                        uint64_t slept_usec)
{
    const double earliest = waited_seconds - usec_to_seconds(slept_usec);
    timings_add(timings, device_seconds,
                device_seconds > DUMMY_EVENT_SECONDS
                    ? MIN(MAX(device_seconds, earliest), waited_seconds)
                    : waited_seconds);
}

/* Profiling events leave out the host's latency, but some runtimes fill them with dummies. Believe
 * them if they account for what the host saw, give or take that latency. */
bool timings_events_are_credible(const Timings *timings)
{
    const double device = stats_median(timings->device_seconds, timings->count);
    const double host = stats_median(timings->host_seconds, timings->count);
    return stats_quantile(timings->device_seconds, timings->count, 0) > DUMMY_EVENT_SECONDS &&
           device <= host * 1.02 && host - device <= MAX(host / 4, 1e-3);
}

double timings_rate(const Timings *timings, double work)
{
    const double *seconds =
        timings_events_are_credible(timings) ? timings->device_seconds : timings->host_seconds;
    return work / stats_quantile(seconds, timings->count, 0.25);
}

const char *timings_timer(const Timings *timings)
{
    return timings_events_are_credible(timings) ? "device" : "host";
}

double timings_shortest(const Timings *timings)
{
    return stats_quantile(timings->host_seconds, timings->count, 0);
}

Batch batch_begin(Session *session)
{
    stop_if_asked();
    return (Batch){.session = session, .start_usec = clock_usec(CLOCK_MONOTONIC)};
}

/* One event can be in several places, and is released once it has left them all. */
static void replace(Batch *batch, DeviceEvent *place, DeviceEvent event)
{
    DeviceEvent old = *place;
    *place = event;
    if (old != batch->first && old != batch->last && old != batch->paced)
        session_release_event(batch->session, old);
}

void batch_clear(Batch *batch)
{
    replace(batch, &batch->first, NULL);
    replace(batch, &batch->last, NULL);
    replace(batch, &batch->paced, NULL);
}

bool batch_pace(Batch *batch)
{
    const bool ok = !batch->paced || session_wait(batch->session, batch->paced);
    replace(batch, &batch->paced, batch->last);
    return ok;
}

bool batch_launch(Batch *batch, Kernel kernel, const KernelArg *args, size_t n_args, Grid grid)
{
    DeviceEvent event;
    if (!session_launch(batch->session, kernel, args, n_args, grid, &event))
        return false;
    batch->first = batch->first ? batch->first : event;
    replace(batch, &batch->last, event);
    return true;
}

bool batch_end(Batch *batch, Timings *timings)
{
    Session *session = batch->session;
    if (!session_wait(session, batch->last))
        return false;
    const double waited_seconds = clock_seconds_since(batch->start_usec);
    if (timings)
        timings_add_waited(timings, session_event_seconds(session, batch->first, batch->last),
                           waited_seconds, session->slept_usec);
    return true;
}
