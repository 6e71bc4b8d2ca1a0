/* A component is anything that can have faults: a device, an RDMA port, or the node itself. */
#pragma once

#include "core/state/policy.h"
#include "model/measurement.h"

typedef enum ComponentKind {
    COMPONENT_NODE,
    COMPONENT_DEVICE, /* it is the first member of a Device */
    COMPONENT_PORT,   /* or of a Port */
} ComponentKind;

typedef enum SpeedRule {
    RULE_BASELINE,
    RULE_PEERS,
    RULE_MINIMUM,
    N_SPEED_RULES,
} SpeedRule;

typedef struct Streak {
    uint32_t slow;   /* measurements in a row that broke the rule */
    uint32_t normal; /* probes in a row that kept it */
} Streak;

/* What a timed probe has shown since its component was last found or cleared. */
typedef struct SpeedState {
    double speeds[MAX_RATES]; /* of the last measurement that can be compared; 0 if none */
    uint64_t size;
    char kernel[KERNEL_NAME_SIZE];
    double baseline_ratio; /* the least; 0 with no baseline */
    bool was_discarded;    /* the last pass did not use the size or tiling of its model */
    bool wants_repeat;     /* to learn a baseline, or to confirm a slow measurement */
    Streak streaks[N_SPEED_RULES];
} SpeedState;

typedef struct ProbeState {
    bool has_result;
    Result last;
    uint64_t runs[N_OUTCOMES];
    uint64_t mismatches;
    uint64_t ran_wall_usec; /* when it last ended by itself, even under an earlier daemon */
    Instant last_pass;      /* zero before the first */
    uint32_t passes, failures_in_row, execution_errors; /* each counts a run of them in a row */

    uint64_t due_usec;
    bool deferred;          /* it is overdue, and has already been counted as skipped for a job */
    bool is_upkeep;         /* it may start before its component's `upkeep_only_until_usec` */
    uint64_t expected_usec; /* how long a run takes, as far as is known */

    /* Timed probes only. See schedule/variant.h. */
    uint64_t chosen_size;        /* chosen once for the model; 0 before that */
    const Tiling *chosen_tiling; /* likewise, or NULL */
    bool may_choose_again;       /* its size, if that turns out not to fit */
    SpeedState speed;

    /* SCOPE_WITH_PEERS only. See health/shared_fault.h. */
    uint32_t errors_with_peers; /* in a row */
    bool runs_alone;
} ProbeState;

typedef struct Baseline {
    ProbeId probe;
    char rate[40];
    char kernel[KERNEL_NAME_SIZE];
    uint64_t size;
    char driver[64];                       /* under which it was learned */
    double clock_hertz, power_limit_watts; /* likewise; 0 if not known */
    uint32_t n_samples;
    double samples[BASELINE_MAX_SAMPLES]; /* until it is frozen */
    double speed, sigma;                  /* 0 until it is frozen */
} Baseline;

/* What found a fault: a ProbeId, or one of these. */
typedef uint32_t FaultSource;
enum {
    FROM_DAEMON = N_PROBES, /* discovery, the settings, the store or the passing of time */
    FROM_SENSORS,
    FROM_COUNTERS, /* the growth of an error counter */
    FROM_LOAD,     /* readings under a probe's or a job's load */
    FROM_KERNEL_LOG,
    FROM_DRIVER_START, /* the kernel log, of a card that its driver could not start */
    FROM_UNNAMED_GPU,  /* the kernel log, of a GPU that the line does not name */
    FROM_PCIE,         /* its configuration space and error counters */
    FROM_LINKS,        /* NVLink, xGMI or their fabric */
    FROM_INFOROM,
    FROM_ECC_MODE,
    FROM_FAN,
    FROM_CARD,  /* a MIG instance shows its card's */
    FROM_PORTS, /* the node shows its ports' */
    N_FAULT_SOURCES,
};

/* A component has at most one for each code and source. */
typedef struct Fault {
    ReasonCode code;
    FaultSource source;
    uint64_t since_wall_usec;
    uint64_t expires_usec;    /* 0: time does not clear it */
    bool awaits_pass;         /* a `correctness` pass will clear it: see health/recovery.h */
    uint64_t not_before_usec; /* but only one that starts after this */
    char message[MESSAGE_SIZE];
    json_t *evidence; /* may be NULL */
} Fault;

typedef struct Work Work;

typedef struct Component {
    /* A snapshot has its own values for the fields before `kind`, and copies the rest. */
    Work *work;          /* the one worker that has it, or NULL; a snapshot has none */
    Fault *faults;       /* oldest first */
    Baseline *baselines; /* likewise */
    uint32_t sharers;    /* the snapshots that have it, beyond the first */

    ComponentKind kind;
    char id[DEVICE_ID_SIZE];
    size_t n_faults, n_baselines;
    bool announced[N_REASONS]; /* whether it had each reason, as of the last event */
    ProbeState probes[N_PROBES];
    FingerprintSet qualified; /* the kernels and libraries that have passed on it */
    FingerprintSet disabled;  /* and those that crashed or hung first; not stored */

    bool stuck;                      /* its worker has outlived SIGKILL */
    uint64_t hold_off_usec;          /* while a job is in the way, when to look again */
    bool waits;                      /* for a multi-device job, so it starts nothing */
    uint64_t waiting_since_usec;     /* for one that it will own; 0 if it is not waiting */
    uint64_t upkeep_only_until_usec; /* see schedule/upkeep.h */
} Component;

/* These take the `size` of the struct that begins with the component. */
bool component_equal(const Component *a, const Component *b, size_t size);
void *component_copy(const Component *component, size_t size);
void component_free(Component *component);

/* Makes it the probe's last result. */
void component_set_result(Component *component, ProbeId probe, const Result *result);
