/* Keeps a small file up to date from a thread, so that a stalled disk delays nothing. */
#pragma once

#include <systemd/sd-event.h>

typedef struct Saver Saver;

Saver *saver_new(sd_event *event, const char *path);

/* Takes over `text`. It replaces any that is still waiting to be written. */
void saver_save(Saver *saver, char *text);

/* Gives what is left a fraction of a second. */
void saver_free(Saver *saver);
