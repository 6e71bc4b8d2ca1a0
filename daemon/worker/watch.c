#include "worker/watch.h"

#include "base/clock.h"
#include "worker/channel.h"

#include <pthread.h>
#include <signal.h>

#define PERIOD_USEC (200 * USEC_PER_MSEC)
#define LAUNCH_GRACE_USEC (400 * USEC_PER_MSEC)

struct Watch {
    Sensors *sensors; /* NULL if only peers have any */
    WatchedPeer *peers;
    size_t n_peers;
    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock; /* guards the sensors and the rest */
    pthread_cond_t wake;
    bool under_load, finished;
    Readings latest;
};

/* The signal takes effect between launches, if the probe gets there in time. The lock is held, so
 * that it cannot report a result of its own meanwhile. */
static _Noreturn void give_way(const WatchedPeer *peer, const Readings *readings)
{
    const Result result = result_make(OUTCOME_SKIPPED, BLAME_SETUP, "its peer %s is in use: %s",
                                      peer->id, readings->user);
    channel_send(&(Message){MESSAGE_RESULT, .result = result});
    kill(getpid(), SIGTERM);
    usleep(LAUNCH_GRACE_USEC);
    _exit(EXIT_SUCCESS);
}

static void report(Watch *watch)
{
    if (watch->sensors) {
        const Moment moment = watch->under_load ? MOMENT_UNDER_LOAD : MOMENT_DURING_PROBE;
        watch->latest = sensors_read(watch->sensors, moment);
        channel_send(&(Message){MESSAGE_READINGS, .readings = watch->latest});
    }
    for (size_t i = 0; i < watch->n_peers; i++) {
        const Readings readings = sensors_read(watch->peers[i].sensors, MOMENT_DURING_PROBE);
        if (readings.occupancy == OCCUPANCY_IN_USE)
            give_way(&watch->peers[i], &readings);
    }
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

Watch *watch_start(Sensors *sensors, const WatchedPeer *peers, size_t n_peers)
{
    if (!sensors && !n_peers)
        return NULL;
    Watch *watch = xcalloc(1, sizeof *watch);
    *watch = (Watch){sensors, xmemdup(peers, n_peers, sizeof *peers), n_peers,
                     .lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
    watch->has_thread = pthread_create(&watch->thread, NULL, keep_reporting, watch) == 0;
    return watch;
}

void watch_release_peers(Watch *watch)
{
    if (!watch)
        return;
    pthread_mutex_lock(&watch->lock);
    watch->n_peers = 0;
    pthread_mutex_unlock(&watch->lock);
}

void watch_expect_memory(Watch *watch, uint64_t bytes)
{
    if (!watch)
        return;
    pthread_mutex_lock(&watch->lock);
    if (watch->sensors)
        sensors_expect_memory(watch->sensors, bytes);
    for (size_t i = 0; i < watch->n_peers; i++)
        sensors_expect_memory(watch->peers[i].sensors, bytes);
    pthread_mutex_unlock(&watch->lock);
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
    free(watch->peers);
    free(watch);
}
