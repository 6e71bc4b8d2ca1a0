/* SIGTERM takes effect between launches, because ending a process in the middle of a kernel can
 * leave some GPUs reporting themselves busy. A worker that does not get there is sent SIGKILL. */
#pragma once

/* Call before a driver starts its threads. */
void stop_defer(void);

void stop_if_asked(void);
