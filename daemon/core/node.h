/* The state of the whole machine. Like all of core, it does no I/O and reads no clock: callers
 * pass `now`, so a test can live through months in milliseconds. */
#pragma once

#include "base/rng.h"
#include "core/device.h"

typedef enum RuntimeState {
    RUNTIME_PENDING, /* its first discovery has not ended */
    RUNTIME_UP,
    RUNTIME_DOWN,
} RuntimeState;

/* One OpenCL ICD, as of its last discovery. */
typedef struct Runtime {
    char icd[ICD_NAME_SIZE];
    RuntimeState state;
    char message[MESSAGE_SIZE];
} Runtime;

typedef struct Node {
    const Policy *policy;
    Rng rng;
    Device **devices; /* the listed ones in index order, then those only remembered */
    size_t n_listed, n_known;
    Runtime *runtimes;
    size_t n_runtimes;
    Reasons reasons;
    bool ready;        /* the first discovery has ended */
    bool cpu_fallback; /* CPU devices are probed because there is no sign of a GPU */
    uint64_t history_dropped;
} Node;

/* `policy` must outlive the node. `seed` starts the probes' seeds and the schedule's jitter. */
Node *node_new(const Policy *policy, uint64_t seed, Instant now);
Node *node_copy(const Node *node);
void node_free(Node *node);

/* Finds remembered devices too. */
Device *node_find(const Node *node, const char *id);

/* After adding, removing or listing devices, call node_reindex(). */
void node_add(Node *node, Device *device);
void node_remove(Node *node, Device *device);
void node_reindex(Node *node);

/* The listed devices, less those that are gone. */
size_t node_count_found(const Node *node);

Status node_status(const Node *node);

/* One line for people, such as "7 of 8 devices healthy; pocl-3: wrong_result". */
void node_summary(const Node *node, char *out, size_t size);
