/* SIGTERM takes effect between launches, because ending a process in the middle of a kernel can
 * leave some GPUs reporting themselves busy. A worker that does not get there is sent SIGKILL. */
#pragma once

#include <stdbool.h>

/* Call before a driver starts its threads. */
void stop_defer(void);

void stop_if_asked(void);

/* For a probe that must first wait until no kernel is running. */
bool stop_is_pending(void);
