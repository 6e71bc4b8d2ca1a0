/* The event loop, and the signals that end it. */
#pragma once

#include "base/error.h"

#include <systemd/sd-event.h>

typedef struct Loop {
    sd_event *event;
    bool quit;
    int signal; /* the one that set `quit`, or 0 */
} Loop;

/* Call before any thread starts, so that all inherit the signal mask. */
bool loop_init(Loop *loop, Error *error);
void loop_done(Loop *loop);

/* Until `quit` is set. Unlike sd_event_loop(), it leaves the loop usable for the shutdown. */
void loop_run(Loop *loop);

/* Waits for one event and handles it. */
void loop_turn(Loop *loop);
void loop_turn_within(Loop *loop, uint64_t limit_usec);
