#include "supervisor/loop.h"

#include "base/log.h"
#include "base/quantity.h"

#include <malloc.h>
#include <string.h>

#define IDLE_USEC USEC_PER_SEC

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *context)
{
    (void)source;
    Loop *loop = context;
    loop->quit = true;
    loop->signal = (int)info->ssi_signo;
    return 0;
}

bool loop_init(Loop *loop, Error *error)
{
    static const int endings[] = {SIGTERM, SIGINT};
    *loop = (Loop){0};
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a file size limit is one more way for the disk to be full */
    signal(SIGCHLD, SIG_DFL); /* if our parent left it ignored, no exit would ever be reported */

    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
        sigaddset(&blocked, endings[i]);
    sigprocmask(SIG_BLOCK, &blocked, NULL);

    int r = sd_event_new(&loop->event);
    for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(endings); i++)
        r = sd_event_add_signal(loop->event, NULL, endings[i], on_signal, loop);
    return r >= 0 || FAIL(error, "cannot create the event loop: %s", strerror(-r));
}

void loop_done(Loop *loop)
{
    loop->event = sd_event_unref(loop->event);
}

/* Returns whether there was an event. */
static bool run_once(Loop *loop, uint64_t limit_usec)
{
    const int r = sd_event_run(loop->event, limit_usec);
    if (r < 0) {
        log_error("the event loop failed: %s", strerror(-r));
        abort();
    }
    return r > 0;
}

void loop_turn_within(Loop *loop, uint64_t limit_usec)
{
    run_once(loop, limit_usec);
}

void loop_turn(Loop *loop)
{
    loop_turn_within(loop, UINT64_MAX);
}

void loop_run(Loop *loop)
{
    while (!loop->quit)
        if (!run_once(loop, IDLE_USEC)) {
            malloc_trim(0); /* a large answer leaves a megabyte free in the middle of the heap */
            loop_turn(loop);
        }
}
