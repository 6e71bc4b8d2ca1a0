/* The users' jobs that are running now. The API calls each a job; in the source a Job is a
 * worker's. core/schedule/workloads.h starts and ends them, and the store keeps their verdicts. */
#pragma once

#include "core/state/device.h"

typedef enum WorkloadKind {
    WORKLOAD_HOLD,
    WORKLOAD_SLURM, /* the processes of a Slurm job that has no hold */
    WORKLOAD_POD,   /* those of one of a pod's containers */
    WORKLOAD_PROCESS,
    N_WORKLOAD_KINDS,
} WorkloadKind;

extern const char *const workload_kind_names[N_WORKLOAD_KINDS];

/* A job has one for each device of its hold, or for each of its processes on each device. */
typedef struct DeviceUse {
    char device[DEVICE_ID_SIZE];
    uint32_t pid; /* 0 for a hold, and for a process that cannot be seen */
    bool had_passed;
} DeviceUse;

typedef struct Workload {
    uint64_t id;
    WorkloadKind kind;
    uint64_t started_wall_usec;
    json_t
        *labels; /* "name", "user", "pod" and so on; replaced and never changed, as it is shared */
    DeviceUse *uses;
    size_t n_uses;
} Workload;

typedef struct Workloads {
    Workload *items; /* oldest first */
    size_t count;
} Workloads;

/* What anyone may know of a job. Each is "" if it does not apply, and lasts as long as the job. */
typedef struct PublicLabels {
    const char *name;    /* "" for a job that is only a process */
    const char *hpc_job; /* a Slurm job's id, or the name of any other hold */
    const char *namespace, *pod, *container;
    bool is_slurm;
} PublicLabels;

Workloads workloads_copy(const Workloads *workloads);
void workloads_clear(Workloads *workloads);

bool workload_uses(const Workload *workload, const char *device);
PublicLabels workload_public_labels(const Workload *workload);

/* Those of the newest job on the device that has any. All are "" if there is none. */
PublicLabels workloads_labels_on(const Workloads *workloads, const char *device);
