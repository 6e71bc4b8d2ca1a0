/* The command line, and the settings that result from it. */
#pragma once

#include "config/settings.h"

typedef enum Mode {
    MODE_DAEMON,
    MODE_ONCE,
    MODE_CHECK_CONFIG,
    MODE_VERSION,
    MODE_HELP,
} Mode;

typedef struct Options {
    int argc; /* kept, to be parsed again at a reload */
    char **argv;
    Mode mode;
    const char *config; /* the file that was read, or NULL */
    Settings settings;

    /* --once only. Its probes, devices and seed are folded into the settings' policy. */
    TextList devices;
    uint64_t deadline_usec; /* 0: none */
    bool picks;             /* devices, as a pre-flight does, by the next two */
    uint64_t count, min_free_bytes;
    bool is_rank; /* of a run across nodes */
    bool ids, json;
    TextList outputs;
} Options;

/* The caller frees it. */
char *options_help(void);

/* options_done() is due either way. */
bool options_parse(Options *options, int argc, char *argv[], Error *error);
void options_done(Options *options);
