/* Finds our helper programs, and starts them and others in a clean environment. */
#pragma once

#include "base/error.h"
#include "sysinfo/library_search.h"

#include <sys/types.h>

typedef struct Spawned {
    pid_t pid;      /* also its process group */
    int channel_fd; /* a worker's messages */
    int output_fd;  /* its stdout and stderr, where drivers talk */
} Spawned;

/* The caller frees the path. */
char *spawn_find_program(const char *name, Error *error);
char *spawn_find_worker(Error *error);

/* Ours, less what a worker must not have. With it a worker sees only the ICD in `library`, and
 * finds the vendors' libraries in `scope`. Either may be NULL. The caller clears the list. */
TextList spawn_environment(const char *library, const SearchScope *scope);

/* `lock_fd` may be negative. Returns 0 or a negative errno. */
int spawn_worker(char *const argv[], char *const environment[], int lock_fd, Spawned *ret);

/* The same for a program that has input, and no channel. It may be looked for in $PATH. */
int spawn_program(char *const argv[], char *const environment[], int input_fd, Spawned *ret);
