/* Probes that someone has asked for, which the API calls a run. They are kept in memory only, and
 * schedule/runs.h carries them out. */
#pragma once

#include "core/state/device_set.h"

#define RUN_ID_SIZE 16

typedef enum RunState {
    RUN_RUNNING,
    RUN_DONE,
    RUN_CANCELLED,
    N_RUN_STATES,
} RunState;

extern const char *const run_request_state_names[N_RUN_STATES];

typedef struct Step {
    char device[DEVICE_ID_SIZE]; /* or NODE_ID */
    ProbeId probe;
    bool done;
    bool is_repeated; /* since its first measurement could not be compared */
    Result result;
} Step;

typedef struct RunRequest {
    struct RunRequest *next; /* a newer one */
    char id[RUN_ID_SIZE];
    RunState state;
    Decision decision; /* once it has ended */
    Instant started;
    uint64_t ended_usec;
    bool validates;   /* see admission/validation.h */
    bool is_strict;   /* see admission/acceptance.h */
    bool is_reported; /* a caller has been told how it ended */
    DeviceSet devices;
    ProbeChoice probes;
    bool has_seed;
    uint64_t seed;
    uint64_t duration_usec; /* of a probe with PROBE_FILLS_DURATION; 0: as the settings say */
    Step *steps;
    size_t n_steps;
} RunRequest;

/* Returns the next. */
RunRequest *run_request_free(RunRequest *run);
