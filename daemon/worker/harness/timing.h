/* The durations of launches that do equal work, and the one figure that stands for them. */
#pragma once

#include "worker/backend/session.h"

/* Starts zeroed. */
typedef struct Timings {
    uint32_t count;
    double *device_seconds, *host_seconds;
} Timings;

#define AUTO_TIMINGS __attribute__((cleanup(timings_clear)))

void timings_clear(Timings *timings);

/* `device_seconds` is by profiling events, or 0 if there are none. */
void timings_add(Timings *timings, double device_seconds, double host_seconds);

/* The same after a wait. The launch ended somewhere in the wait's last sleep, which a busy host
 * draws out to many times a short launch, so the device's own figure says where. */
void timings_add_waited(Timings *timings, double device_seconds, double waited_seconds,
                        uint64_t slept_usec);

/* These need at least one launch. The rate is `work` a second at the upper quartile of the speeds,
 * since interruptions only ever slow a launch down. The timer is "device" or "host". */
double timings_rate(const Timings *timings, double work);
const char *timings_timer(const Timings *timings);
bool timings_events_are_credible(const Timings *timings);

/* The shortest launch by the host's clock, for planning a larger one. */
double timings_shortest(const Timings *timings);

/* Launches that are queued one after another, and timed as one. */
typedef struct Batch {
    Session *session;
    uint64_t start_usec;
    DeviceEvent first, last, paced;
} Batch;

#define AUTO_BATCH __attribute__((cleanup(batch_clear)))

/* The queue must be idle, so a stop request takes effect here. */
Batch batch_begin(Session *session);
void batch_clear(Batch *batch);

/* Queues the kernel and does not wait. */
bool batch_launch(Batch *batch, Kernel kernel, const KernelArg *args, size_t n_args, Grid grid);

/* Waits for what was last at the previous call. */
bool batch_pace(Batch *batch);

/* Waits for the launches, of which there is at least one. `timings` may be NULL. */
bool batch_end(Batch *batch, Timings *timings);
