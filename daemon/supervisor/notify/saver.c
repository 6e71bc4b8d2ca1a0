#include "supervisor/notify/saver.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/timer.h"

#include <pthread.h>
#include <string.h>

#define POLL_USEC (100 * USEC_PER_MSEC)
#define CLOSING_USEC (200 * USEC_PER_MSEC)

/* The thread's, until it is joined. */
typedef struct Write {
    char *path, *text;
    int result;
} Write;

struct Saver {
    char *path;
    char *waiting; /* NULL if nothing is */
    Write *write;  /* NULL unless there is a thread */
    pthread_t thread;
    sd_event_source *timer;
};

static void *run_write(void *context)
{
    Write *write = context;
    write->result = file_replace(write->path, write->text);
    return NULL;
}

static void finish_write(Saver *saver)
{
    Write *write = saver->write;
    if (write->result < 0)
        log_warning("cannot write %s: %s; a restart may repeat notifications", write->path,
                    strerror(-write->result));
    free(write->path);
    free(write->text);
    free(write);
    saver->write = NULL;
}

/* Waits this long for the write under way, and then starts the next. */
static void advance(Saver *saver, uint64_t wait_usec)
{
    const struct timespec deadline = clock_deadline(wait_usec);
    if (saver->write && pthread_clockjoin_np(saver->thread, NULL, CLOCK_MONOTONIC, &deadline) == 0)
        finish_write(saver);
    if (!saver->write && saver->waiting) {
        saver->write = xcalloc(1, sizeof(Write));
        *saver->write = (Write){xstrdup(saver->path), .text = saver->waiting};
        saver->waiting = NULL;
        const int r = pthread_create(&saver->thread, NULL, run_write, saver->write);
        if (r != 0) {
            saver->write->result = -r;
            finish_write(saver);
        }
    }
    if (saver->write)
        timer_start(saver->timer, POLL_USEC);
}

static int on_timer(sd_event_source *source, uint64_t usec, void *context)
{
    (void)source, (void)usec;
    advance(context, 0);
    return 0;
}

Saver *saver_new(sd_event *event, const char *path)
{
    Saver *saver = xcalloc(1, sizeof *saver);
    saver->path = xstrdup(path);
    saver->timer = timer_new(event, CLOCK_MONOTONIC, on_timer, saver);
    return saver;
}

void saver_save(Saver *saver, char *text)
{
    free(saver->waiting);
    saver->waiting = text;
    advance(saver, 0);
}

void saver_free(Saver *saver)
{
    advance(saver, CLOSING_USEC); /* for the one under way */
    advance(saver, CLOSING_USEC); /* and the one that was waiting */
    if (saver->write)
        pthread_detach(saver->thread);
    sd_event_source_disable_unref(saver->timer);
    free(saver->waiting);
    free(saver->path);
    free(saver);
}
