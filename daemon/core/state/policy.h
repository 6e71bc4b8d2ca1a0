/* The settings that verdicts and the schedule depend on. */
#pragma once

#include "core/state/kernel_line.h"
#include "model/acceptance/minimums.h"
#include "model/job.h"

#define BASELINE_MAX_SAMPLES 100

typedef enum DeviceTypes {
    TYPES_AUTO, /* GPUs and accelerators; CPU devices only where there is no sign of either */
    TYPES_GPU,
    TYPES_ALL,
    N_DEVICE_TYPE_CHOICES,
} DeviceTypes;

/* Minutes after local midnight. It may span midnight, and is always open if they are equal. */
typedef struct Window {
    uint16_t opens, closes;
} Window;

/* For NVIDIA's GPUs. All others have only OpenCL. */
typedef enum BackendChoice {
    BACKENDS_AUTO,
    BACKENDS_OPENCL,
    BACKENDS_CUDA,
    N_BACKEND_CHOICES,
} BackendChoice;

typedef struct ProbePolicy {
    Window window;
    uint64_t interval_usec; /* USEC_NEVER is off */
    uint64_t timeout_usec;
    json_t *options;    /* see Job */
    TextList arguments; /* a command's */
    TextList devices;   /* selectors of those that a command needs to itself */
    bool condemns;      /* a command's failure makes the node unhealthy */
} ProbePolicy;

typedef struct Policy {
    DeviceTypes types;
    BackendChoice backend;
    TextList include, exclude; /* selectors */
    uint32_t expect;           /* 0: not set */
    uint32_t expected_ports;   /* likewise */
    TextList excluded_ports;   /* see port_has_name() */
    ProbePolicy probes[N_PROBES];
    TextList commands;     /* the names of the probes from PROBE_COMMAND on */
    bool checks_when_busy; /* correctness runs beside a job */
    bool runs_when_exclusive;
    bool omits_unit_ids;
    uint64_t telemetry_usec; /* USEC_NEVER is off */
    bool omits_profiling;
    bool fabric_is_optional; /* a GPU that stays out of its NVLink fabric is not at fault */
    XidOverrides xids;
    uint32_t baseline_samples;
    double slow_percent, peer_percent;
    double min_power_percent; /* of the default power limit, in an acceptance run; 0 is off */
    double min_gflops;        /* 0: not set */
    Minimums minimums;
    uint64_t max_age_usec, hold_ttl_usec; /* for requests that name none */
    uint64_t after_job_usec;     /* of the device, for more than fp32 in the check after a job */
    uint64_t max_unchecked_usec; /* USEC_NEVER is off */
    json_t *as_written;          /* the settings that differ from their defaults, for reports */

    bool once;          /* run each probe that is not off one time, and judge on that alone */
    ProbeChoice choice; /* with `once` */
    bool is_strict;     /* likewise; see admission/acceptance.h */
    bool has_seed;
    uint64_t seed;
} Policy;
