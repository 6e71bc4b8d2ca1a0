/* Everything that is known and remembered about one device. */
#pragma once

#include "core/state/fault.h"
#include "core/state/flaps.h"
#include "core/state/norms.h"
#include "core/state/temperature_history.h"
#include "model/card.h"
#include "model/message.h"
#include "model/telemetry/readings.h"

#define AWAITING_PASS "waiting for a correctness pass"
#define N_TEMPERATURES (GAUGE_MEMORY_TEMPERATURE + 1) /* they are the first gauges */

typedef enum Activity {
    ACTIVITY_IDLE,
    ACTIVITY_PROBING,
    ACTIVITY_BUSY, /* with someone else's work */
    ACTIVITY_HELD,
    ACTIVITY_PAUSED,
    N_ACTIVITIES,
} Activity;

extern const char *const activity_names[N_ACTIVITIES];

/* A call for `correctness` ahead of its schedule. Its next result meets it. */
typedef enum Demand {
    DEMAND_NONE,
    DEMAND_SOON,
    DEMAND_NOW, /* a pre-flight is waiting */
} Demand;

/* Recent errors, draining at the rate that we tolerate. */
typedef struct Bucket {
    double level;
    uint64_t usec;
} Bucket;

/* See health/links.h. The masks have a bit for each link. */
typedef struct LinkWatch {
    uint64_t down;                /* those that should be up, and are not */
    uint64_t lost;                /* those that went down while we watched */
    Flaps flaps;                  /* when such a one came back */
    uint64_t training_until_usec; /* a reading from before then is not judged; 0 with a link up */
    uint64_t counted_usec;        /* when the counters in `totals` were read */
} LinkWatch;

/* How many readings in a row have shown something. See health/throttle.h. */
typedef struct ThrottleWatch {
    uint32_t held_back, fan_stopped;
    uint32_t held_back_under_probes;
    uint32_t probe_samples, probe_samples_held_back; /* of the current or last timed probe */
    uint32_t probe_causes;                           /* likewise, a bit for each */
    double free_hertz;                               /* the highest clock with nothing in its way */
} ThrottleWatch;

typedef struct Sensing {
    Readings latest; /* of the last telemetry job */
    Instant taken;   /* zero before the first */
    uint64_t due_usec;
    bool is_wanted;          /* now, even with telemetry off */
    uint64_t start_usec;     /* that the last worker took to start the vendor's library */
    bool is_read_alone;      /* see schedule/reading_plan.h */
    uint64_t flash_due_usec; /* likewise */
    Readings totals;         /* the last known value of each counter, across gaps in the readings */
    uint32_t failures_in_row; /* jobs in a row that gave nothing */
    bool unsafe;              /* the last one hung or crashed */
    Occupancy occupancy;      /* as of the last readings of any kind */
    char user[64];
    uint32_t user_pid;
    bool knows_free_memory; /* as of the last readings with no probe on the device */
    uint64_t free_bytes;
    Readings load; /* what the current or last timed probe saw at full speed */
    uint32_t
        narrow_links; /* timed probes, or readings of a job, in a row with PCIe below its best */
    uint32_t silent_in_row; /* readings that lacked a sensor which used to answer */
    uint64_t
        unowned_since_usec; /* when much memory was first seen with no owner; 0 if it has one */
    uint64_t reset_flags;   /* the gauges, by bit, through which the driver asked for a reset */
    Bucket counted, pcie_counted,
        logged;                 /* corrected errors, by the counters and by the kernel log */
    bool has_logged_pcie_fatal; /* since its counter was last read */
    uint64_t
        unjoined_since_usec; /* when it was first seen waiting for its fabric; 0 if it is not */
    LinkWatch links;
    ThrottleWatch throttle;
    TemperatureHistory temperatures;
} Sensing;

/* What `throttled` and `link_degraded` must improve on. It outlasts the readings, as they do. */
typedef struct Degradation {
    double throttled_celsius[N_TEMPERATURES]; /* when it was last seen throttled */
    uint64_t narrow_gauges; /* the link's speed and width, by bit, if too low when last read */
} Degradation;

/* A mismatch that is waiting to be run again. */
typedef struct Rerun {
    bool pending;
    Job job;
    bool blames_compiler;
    uint64_t fingerprint;
    char message[MESSAGE_SIZE];
    json_t *evidence;
} Rerun;

/* Whether reading unit ids is what causes a device's errors: see schedule/variant.h. */
typedef struct UnitIdTest {
    bool omits;
    uint32_t strikes;
} UnitIdTest;

/* See schedule/after_job.h. */
typedef struct AfterJob {
    bool is_owed;
    bool was_in_use;        /* when its current or last hold began */
    uint32_t earlier_pid;   /* by this process */
    uint64_t used_usec;     /* when its last hold ended, or a foreign process was last seen */
    uint64_t released_usec; /* when its last hold ended */
    uint64_t linger_until_usec, grace_until_usec;
    uint64_t pass_began_usec; /* of the last `correctness` pass */
} AfterJob;

/* See schedule/unchecked.h. All of it is since `correctness` last ended by itself. */
typedef struct Unchecked {
    uint32_t stops;        /* probes that gave way to a job */
    uint64_t stalled_usec; /* that they had spent with no progress by then */
    uint64_t opening_usec; /* and waiting for the driver to open the device */
    uint64_t blocked_usec; /* when the device became held or busy; 0 if it has not */
} Unchecked;

#define MAX_EPISODES 16

/* The times that it has needed a reset or a reboot. See health/recurrence.h. */
typedef struct Episodes {
    uint64_t began_wall_usec[MAX_EPISODES]; /* oldest first */
    uint32_t count;
    bool is_open;     /* nothing has yet shown that the last one is over */
    uint64_t sources; /* a bit for each FaultSource that has reported it, in this boot */
} Episodes;

#define MAX_JOB_ERRORS 4
#define LONG_TEST_ITERATIONS 1000000 /* the timeout ends it first */

/* The lines that one job's crash left in the kernel log. See health/job_errors.h. */
typedef struct JobError {
    uint64_t last_usec; /* 0 for none */
    uint32_t pid, gpc_and_tpc;
    bool is_on_several_units;
} JobError;

/* Some of the users' jobs. Only the store has them all. */
typedef struct JobList {
    json_t *newest; /* an array of the newest few, newest first, or NULL; it is never changed */
    uint64_t count;
} JobList;

/* See schedule/job_verdict.h. */
typedef struct DeviceJobs {
    JobList awaiting;    /* have ended, and await its next pass */
    JobList suspects;    /* were made suspect by the faults that it or its instances have now */
    uint64_t check_usec; /* when a `correctness` probe began */
    uint64_t n_too_late; /* how many of `awaiting` ended too late for that one */
    uint64_t instance_lost_usec; /* when one of a card's MIG instances was last destroyed */
} DeviceJobs;

typedef struct Device {
    Component base;
    DeviceFacts facts;
    bool listed;  /* false: only remembered, because it was replaced or its type is not watched */
    bool present; /* a runtime offers it, so it can be probed */
    bool on_bus;  /* sysfs showed it when it was last present */
    bool gone;    /* it has left the bus or, if it was never there, its runtime */
    Card card;    /* its address is not known unless it is on the bus now */
    CardMarks marks;            /* as of when it was last there */
    uint64_t retired_wall_usec; /* when another card took its place; 0 if none has */
    Episodes episodes;
    JobError job_errors[MAX_JOB_ERRORS]; /* newest first */
    bool is_owed_long_test;
    uint32_t index;
    Status announced_status;
    Sensing sensing;
    Degradation degradation;
    Norms norms;

    bool held, paused; /* see holds_apply() */
    Activity activity;
    uint64_t activity_since_usec;
    uint64_t probed_until_usec;
    /* These two are up to `activity_since_usec`. */
    uint64_t idle_unchecked_usec; /* idle time since the last `correctness` pass */
    uint64_t cannot_probe_usec;   /* time with that reason, while no job had the device */

    bool inherits_pass; /* from the daemon before; it counts once the device is found again */
    Demand demand;
    uint64_t checked_usec;           /* when `correctness` last ended by itself, however it went */
    uint64_t new_pass_required_usec; /* of the last device_require_new_pass() */
    uint64_t passed_wall_usec;       /* its last `correctness` pass, even under an earlier daemon */
    AfterJob after_job;
    DeviceJobs jobs;
    Unchecked unchecked;
    uint64_t clean_usec; /* time between passes since suspect_result was raised */
    Rerun rerun;
    UnitIdTest unit_id_test;
} Device;

Device *device_new(const char *id, const DeviceFacts *facts, Instant now);

/* A copy that must not be changed: `earlier` itself, if nothing has changed since that one. */
Device *device_share(const Device *device, Device *earlier);
void device_free(Device *device);

/* NULL for a component that is no device. */
static inline Device *device_of(const Component *component)
{
    return component->kind == COMPONENT_DEVICE ? (Device *)component : NULL;
}

static inline bool device_has(const Device *device, ReasonCode code)
{
    return reason_stands(&device->base, code);
}

Status device_status(const Device *device);
bool device_is_monitored(const Device *device);

/* Whether its status counts towards the node's, as that of a degraded card in MIG mode does too. */
bool device_has_status(const Device *device);

/* Whether `other` is another card of the same model, here now. Their hardware should be alike. */
bool device_is_sibling(const Device *device, const Device *other);

/* How long it has had the reason `cannot_probe` while no job had it. */
uint64_t device_cannot_probe_usec(const Device *device, Instant now);

/* Whether it has any that may be read now. */
bool device_has_sensors(const Device *device);

/* Whether our last probe may still show in its utilisation. */
bool device_echoes_probe(const Device *device, Instant now);

/* Call after changing its work, its occupancy or its holds. */
void device_update_activity(Device *device, Instant now);
void device_cancel_rerun(Device *device);

/* For when its sensors will no longer be read, so that their last readings do not stand. */
void device_forget_readings(Device *device, Instant now);

/* Withholds "healthy" until the next correctness pass, and makes its light probes due. */
void device_require_new_pass(Device *device, Instant now);
