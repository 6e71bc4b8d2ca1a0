/* Runs another program to its end, with no shell, and keeps the end of what it printed. */
#pragma once

#include "base/strbuf.h"

#include <stdbool.h>

typedef struct Finished {
    int exit_code; /* -1 if a signal ended it */
    int signal;    /* 0 if it exited */
    StrBuf output; /* the end of its standard output, which may hold any bytes */
    bool output_is_cut;
    StrBuf errors;  /* the start of its standard error */
    StrBuf chatter; /* the very end of both of its streams, as they came */
} Finished;

#define AUTO_FINISHED __attribute__((cleanup(finished_clear)))

/* A name with a slash is a path already. Others are looked for on PATH and then in the usual
 * folders, since a service's PATH is short. NULL if there is none; the caller frees it. */
char *program_find(const char *name);

/* The program inherits `shared_fd`, unless that is -1, and no other descriptor of ours. Nothing
 * that it started is alive on return. If we are asked to stop, or the supervisor dies, they are all
 * ended and this does not return. Returns a negative errno if it could not be started. */
int program_run(const char *path, char *const argv[], int shared_fd, Finished *ret);

/* Its last few lines, each cleaned, with newlines between. The caller frees it. */
char *finished_last_lines(const Finished *finished);

void finished_clear(Finished *finished);
