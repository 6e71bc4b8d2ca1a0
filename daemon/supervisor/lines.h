/* Reads a pipe line by line on the event loop, in bounded memory. */
#pragma once

#include "base/strbuf.h"

#include <stdbool.h>
#include <systemd/sd-event.h>

/* `whole` is false for a piece of a line that is too long, or that the pipe ended in. */
typedef void (*LineHandler)(const char *line, size_t length, bool whole, void *context);

typedef struct Lines Lines;

/* Takes over `fd`, which must not block. */
Lines *lines_new(sd_event *event, int fd, size_t max_line_bytes, LineHandler handler,
                 void *context);

/* Handles all that is in the pipe now. */
void lines_catch_up(Lines *lines);

/* The same, for a writer that has exited: an unfinished line is handed over too. */
void lines_drain(Lines *lines);
void lines_free(Lines *lines);
