/* The channel from a worker to the supervisor: one JSON object a line on a fixed descriptor,
 * because vendor libraries print to stdout. Each object has one key, which names its kind. */
#pragma once

#include "model/facts.h"
#include "model/result.h"
#include "model/telemetry/port_reading.h"
#include "model/telemetry/readings.h"

#define WORKER_NAME "gpuwatch-worker" /* of the program, and of its process in the kernel */
#define WORKER_CHANNEL_FD 3
#define WORKER_LOCK_FD 4 /* held open: see supervisor/worker_lock.h */
#define WORKER_LINE_MAX 16384
#define ADDRESS_SIZE 257         /* NCCL's id, in hexadecimal digits */
#define WORKER_EXIT_NO_MEMORY 71 /* it, or a runtime inside it, could not get host memory */

/* What a discovery can ask, besides an ICD. */
#define SOURCE_CUDA "cuda" /* which offers devices, as an ICD does */
#define SOURCE_NVML "nvml"
#define SOURCE_KFD "kfd"
#define SOURCE_HSA "hsa"
/* Where a container has only some of NVIDIA's cards: each card's address, with the number of its
 * device file for `ordinal`. */
#define SOURCE_MINORS "nvidia-minors"
#define MINOR_UNKNOWN UINT32_MAX

/* Ends NVML's listing if that is so for any GPU. */
#define LISTING_NO_PERSISTENCE "persistence mode is off"

/* Everything before STAGE_RUN is start-up, where a failure says nothing about the hardware. */
typedef enum Stage {
    STAGE_START,
    STAGE_SENSE,
    STAGE_ENUMERATE,
    STAGE_CONTEXT,
    STAGE_BUILD,
    STAGE_RUN,
    N_STAGES,
} Stage;

/* Completes "the worker crashed while ...". */
extern const char *const stage_activities[N_STAGES];

typedef enum MessageKind {
    MESSAGE_STAGE,
    MESSAGE_PROGRESS,
    MESSAGE_QUALIFYING, /* unqualified code is running from now; 0 once it no longer is */
    MESSAGE_DEVICE,
    MESSAGE_READINGS,    /* telemetry sends one for each device; a probe sends many */
    MESSAGE_PROVISIONAL, /* a failure or a skip that stands if the worker gets no further */
    MESSAGE_ADDRESS,     /* where workers on other nodes can meet this one: see cluster/task.h */
    MESSAGE_LISTED,      /* ends a discovery */
    MESSAGE_RESULT,      /* ends a probe */
    MESSAGE_PORT,        /* one for each RDMA port, and then MESSAGE_LISTED */
    N_MESSAGE_KINDS,
} MessageKind;

typedef struct Listing {
    bool ok;
    RuntimeFault runtime_fault;
    char text[MESSAGE_SIZE]; /* the platforms and their versions, or why there are none */
} Listing;

typedef struct Message {
    MessageKind kind;
    union {
        Stage stage;
        double progress; /* 0 to 1 */
        uint64_t qualifying;
        DeviceFacts device;
        Readings readings;
        char address[ADDRESS_SIZE];
        PortReading port;
        Listing listed;
        Result result;
    };
    uint32_t position; /* of the device that readings are of, among those of a telemetry worker */
} Message;

/* One line without its newline. The caller frees it. */
char *message_encode(const Message *message);

/* The line comes from a process that runs a vendor's code, so nothing in it is trusted. */
bool message_decode(const char *line, size_t length, Message *ret);
void message_clear(Message *message);
