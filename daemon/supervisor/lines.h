/* Reads a pipe or a log line by line on the event loop, in bounded memory. */
#pragma once

#include "base/strbuf.h"

#include <stdbool.h>
#include <systemd/sd-event.h>

/* `whole` is false for a piece of a line that is too long, or that the pipe ended in. */
typedef void (*LineHandler)(const char *line, size_t length, bool whole, void *context);

typedef struct Lines Lines;

/* Takes over `fd`, which must not block. With no `event`, it reads only in lines_catch_up(). */
Lines *lines_new(sd_event *event, int fd, size_t max_line_bytes, LineHandler handler,
                 void *context);

/* The errno that stopped the reading, or 0. */
int lines_error(const Lines *lines);

/* Handles all that is in a pipe now. Returns whether there is more, as a file may have. */
bool lines_catch_up(Lines *lines);

/* The same, for a writer that has exited: an unfinished line is handed over too. */
void lines_drain(Lines *lines);
void lines_free(Lines *lines);
