#include "worker/watch.h"

#include "base/clock.h"
#include "worker/channel.h"

#include <pthread.h>

#define PERIOD_USEC (200 * USEC_PER_MSEC)

struct Watch {
    Sensors *sensors;
    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock; /* guards the sensors and the rest */
    pthread_cond_t wake;
    bool under_load, finished;
    Readings latest;
};

static void report(Watch *watch)
{
    const Moment moment = watch->under_load ? MOMENT_UNDER_LOAD : MOMENT_DURING_PROBE;
    watch->latest = sensors_read(watch->sensors, moment);
    channel_send(&(Message){MESSAGE_READINGS, .readings = watch->latest});
}

static void *keep_reporting(void *context)
{
    Watch *watch = context;
    pthread_mutex_lock(&watch->lock);
    while (!watch->finished) {
        const struct timespec due = clock_deadline(PERIOD_USEC);
        if (pthread_cond_clockwait(&watch->wake, &watch->lock, CLOCK_MONOTONIC, &due) != 0)
            report(watch);
    }
    pthread_mutex_unlock(&watch->lock);
    return NULL;
}

Watch *watch_start(Sensors *sensors)
{
    if (!sensors)
        return NULL;
    Watch *watch = xcalloc(1, sizeof *watch);
    *watch = (Watch){sensors, .lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
    watch->has_thread = pthread_create(&watch->thread, NULL, keep_reporting, watch) == 0;
    return watch;
}

void watch_mark_load(Watch *watch)
{
    if (!watch)
        return;
    pthread_mutex_lock(&watch->lock);
    watch->under_load = true;
    pthread_mutex_unlock(&watch->lock);
}

Readings watch_latest(Watch *watch)
{
    if (!watch)
        return (Readings){0};
    pthread_mutex_lock(&watch->lock);
    const Readings latest = watch->latest;
    pthread_mutex_unlock(&watch->lock);
    return latest;
}

void watch_finish(Watch *watch)
{
    if (!watch)
        return;
    pthread_mutex_lock(&watch->lock);
    watch->finished = true;
    report(watch);
    pthread_cond_signal(&watch->wake);
    pthread_mutex_unlock(&watch->lock);
    if (watch->has_thread)
        pthread_join(watch->thread, NULL);
    free(watch);
}
