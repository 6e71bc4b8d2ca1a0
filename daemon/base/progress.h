/* A progress bar on stderr, drawn only if that is a terminal. */
#pragma once

#include <stdbool.h>

typedef struct ProgressBar {
    bool visible;
    double shown; /* a re-run takes progress back, and the bar should not follow */
} ProgressBar;

ProgressBar progress_new(void);

/* The cursor goes back to the line's start, so that a log message overwrites the bar. */
void progress_draw(ProgressBar *bar, double fraction, const char *label);
void progress_erase(const ProgressBar *bar);

/* Whether `fd` is a terminal that takes escape sequences. */
bool terminal_is_capable(int fd);
