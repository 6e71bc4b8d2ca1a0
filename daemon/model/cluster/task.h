/* One rank's part in one test across nodes. Rank 0 sends it, and the rank hands it to a worker. */
#pragma once

#include "base/json.h"
#include "model/message.h"
#include "model/telemetry/port.h"

#define CLUSTER_MAX_RANKS 65536
#define CLUSTER_MAX_GPUS (1 << 20)
#define IP_ADDRESS_SIZE 46

typedef enum TaskKind {
    TASK_LIST_PORTS,
    TASK_PERFTEST,
    TASK_SUM,
    N_TASK_KINDS,
} TaskKind;

extern const char *const task_kind_names[N_TASK_KINDS];

/* The first rank of a group leads it: it is perftest's server, or makes NCCL's id. Its worker sends
 * an address, and only then do the others get their tasks. */
typedef struct Task {
    TaskKind kind;
    char address[ADDRESS_SIZE]; /* in hexadecimal digits; empty for the leader */

    char port[PORT_ID_SIZE];         /* for perftest */
    char leader_ip[IP_ADDRESS_SIZE]; /* likewise; the leader is told it too */
    uint64_t message_bytes, duration_usec;

    /* For the sum. Each GPU is one of NCCL's ranks. */
    uint32_t first_gpu, n_own_gpus, n_gpus;
    uint32_t iterations;
    uint64_t sum_bytes, seed;
} Task;

json_t *task_to_json(const Task *task);

/* False if a field is out of bounds, or could be taken for an option of perftest. */
bool task_from_json(const json_t *json, Task *ret);

/* Whether it is a non-empty string of hexadecimal digits that fits a Task. */
bool task_address_is_valid(const char *address);
