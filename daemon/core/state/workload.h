/* The users' jobs that are running now. The API calls each a job; in the source a Job is a
 * worker's. core/schedule/workloads.h starts and ends them, and the store keeps their verdicts. */
#pragma once

#include "core/state/device.h"
#include "model/history/job_change.h"
#include "model/history/process.h"

typedef enum WorkloadKind {
    WORKLOAD_HOLD,
    WORKLOAD_SLURM, /* the processes of a Slurm job that has no hold */
    WORKLOAD_POD,   /* those of a pod */
    WORKLOAD_PROCESS,
    N_WORKLOAD_KINDS,
} WorkloadKind;

extern const char *const workload_kind_names[N_WORKLOAD_KINDS];

typedef enum UseState {
    USE_RUNNING,
    USE_AWAITS_PASS, /* the job has left the device, and goes on with others */
    USE_SETTLED,     /* and the device has passed since */
    N_USE_STATES,
} UseState;

/* A job has one for each device of its hold, or for each of its processes on each device. */
typedef struct DeviceUse {
    char device[DEVICE_ID_SIZE];
    char card[DEVICE_ID_SIZE]; /* if the device is a MIG instance, which the card outlasts */
    char container_id[CONTAINER_ID_SIZE];
    bool had_passed; /* the device, when the use began */
    UseState state;
    uint32_t pid;               /* 0 for a hold, and for a process that cannot be seen */
    uint64_t missed_check_usec; /* the start of a check that it ended too late for; not stored */
} DeviceUse;

/* Its JSON is shared with snapshots, so it is replaced and never changed. */
typedef struct Workload {
    uint64_t id;
    uint64_t revision; /* rises with each change; not stored */
    WorkloadKind kind;
    uint64_t started_wall_usec;
    bool was_found_late; /* so no pass is known to have come before it */
    bool began_on_fault; /* on a device that was known to be faulty */
    /* "name", and where they apply "user", "pod_uid", "namespace", "pod", and "containers", which
     * gives each container's name by its id. */
    json_t *labels;
    json_t *faults; /* [{"device", "code", "at"}], which make it suspect; NULL if there are none */
    DeviceUse *uses;
    size_t n_uses;
} Workload;

typedef struct Workloads {
    Workload *items; /* oldest first */
    size_t count;
    uint64_t last_id;
    JobChange *changes; /* that the store has yet to be given; a copy has none */
    size_t n_changes;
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

/* Takes over its JSON and its uses. The pointer is valid until one is next added or removed. */
Workload *workloads_add(Workloads *workloads, const Workload *workload);
void workloads_remove(Workloads *workloads, Workload *workload);

/* Takes over `detail`. */
void workloads_add_change(Workloads *workloads, JobChangeKind kind, const char *subject,
                          json_t *detail);
void workloads_drop_changes(Workloads *workloads);
void workloads_rename_device(Workloads *workloads, const char *from, const char *to);

/* Whether it is on the device now. */
bool workload_uses(const Workload *workload, const char *device);

/* As the API shows it, with the names that need control access. `ended_wall_usec` may be 0. */
json_t *workload_to_json(const Workload *workload, uint64_t ended_wall_usec);
PublicLabels workload_public_labels(const Workload *workload, const char *device);

/* Those of the newest job on the device that has any. All are "" if there is none. */
PublicLabels workloads_labels_on(const Workloads *workloads, const char *device);

/* Such as "slurm-8, process 4242 and 3 more", which anyone may see. Empty if it has none. */
void workloads_describe_suspects(const Device *device, char *out, size_t size);

/* Adds "suspect_jobs" and "suspect_job_count". */
void workloads_put_suspects(json_t *json, const Device *device);
