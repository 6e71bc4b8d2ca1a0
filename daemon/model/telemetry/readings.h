/* One look at a device's sensors and users. A zeroed Readings knows nothing: absent is not 0. */
#pragma once

#include "model/telemetry/fabric.h"
#include "model/telemetry/links.h"

#define BLOCKED_SIZE 192
#define MAX_USERS 64

typedef enum Gauge {
    GAUGE_TEMPERATURE,
    GAUGE_HOTSPOT_TEMPERATURE,
    GAUGE_MEMORY_TEMPERATURE,
    GAUGE_POWER,
    GAUGE_POWER_LIMIT,
    GAUGE_DEFAULT_POWER_LIMIT,
    GAUGE_ENERGY, /* since the driver was loaded */
    GAUGE_CLOCK,
    GAUGE_MAX_CLOCK,
    GAUGE_MEMORY_CLOCK,
    GAUGE_FAN_SPEED, /* of the slowest fan */
    GAUGE_FAN_RPM,
    GAUGE_UTILIZATION,
    GAUGE_MEMORY_UTILIZATION, /* the share of time in which memory was read or written */
    GAUGE_ENCODER_UTILIZATION,
    GAUGE_DECODER_UTILIZATION,
    GAUGE_ENGINE_ACTIVE, /* this and the next seven are over a short window: see nvml/activity.c */
    GAUGE_SM_ACTIVE,
    GAUGE_SM_OCCUPANCY,
    GAUGE_TENSOR_ACTIVE,
    GAUGE_DRAM_ACTIVE,
    GAUGE_PCIE_SEND_RATE,
    GAUGE_PCIE_RECEIVE_RATE,
    GAUGE_NVLINK_RATE, /* of data, both ways on all links */
    GAUGE_VGPU_LICENSED,
    GAUGE_MEMORY_RESERVED, /* by the driver; it is neither used nor free */
    GAUGE_MEMORY_USED,
    GAUGE_MEMORY_FREE,
    GAUGE_MEMORY_UNOWNED, /* in use, where every process can be seen and none has the device open */
    GAUGE_ECC_ENABLED,
    GAUGE_ECC_DEFAULT,
    GAUGE_CORRECTED_ERRORS,
    GAUGE_UNCORRECTED_ERRORS,
    GAUGE_DEFERRED_ERRORS, /* bad data that nothing has used yet */
    GAUGE_REMAPPED_ROWS,
    GAUGE_CORRECTABLE_REMAPPED_ROWS, /* by the kind of error that caused it */
    GAUGE_UNCORRECTABLE_REMAPPED_ROWS,
    GAUGE_REMAP_PENDING,
    GAUGE_REMAP_FAILED,
    GAUGE_REPAIR_PENDING, /* of a memory channel or a compute unit */
    GAUGE_UNREPAIRABLE_MEMORY,
    GAUGE_SRAM_THRESHOLD_EXCEEDED,
    GAUGE_INFOROM_CORRUPT,
    GAUGE_BAD_PAGES,
    GAUGE_BAD_PAGE_LIMIT,
    GAUGE_RECOVERY_ACTION,
    GAUGE_PCIE_REPLAYS,
    GAUGE_PCIE_CORRECTED_ERRORS,
    GAUGE_PCIE_NONFATAL_ERRORS,
    GAUGE_PCIE_FATAL_ERRORS,
    GAUGE_LINK_SPEED, /* this and the rest are read only under load */
    GAUGE_LINK_WIDTH,
    GAUGE_LINK_MAX_SPEED,
    GAUGE_LINK_MAX_WIDTH,
    N_GAUGES,
} Gauge;

#define GAUGE_BIT(gauge) (UINT64_C(1) << (gauge))

#define LEAKED_MEMORY_BYTES (2 * GIB) /* more than any driver keeps for itself */

typedef struct GaugeInfo {
    const char *name;
    double min, max; /* outside these it is a placeholder, not a reading */
} GaugeInfo;

extern const GaugeInfo gauge_table[N_GAUGES];

/* The values of GAUGE_RECOVERY_ACTION, which are NVIDIA's. Xid 154 uses them too. */
typedef enum RecoveryAction {
    RECOVERY_NONE = 0,
    RECOVERY_RESET = 1,
    RECOVERY_REBOOT = 2,
    RECOVERY_DRAIN_P2P = 3,
    RECOVERY_DRAIN_AND_RESET = 4,
    RECOVERY_IMEX_DOMAIN = 5,
} RecoveryAction;

typedef enum Throttle {
    THROTTLE_POWER_CAP, /* the only one that is normal under load */
    THROTTLE_THERMAL,
    THROTTLE_HARDWARE_SLOWDOWN,
    THROTTLE_POWER_BRAKE,
    N_THROTTLES,
} Throttle;

extern const char *const throttle_names[N_THROTTLES];

typedef enum Occupancy {
    OCCUPANCY_UNKNOWN,
    OCCUPANCY_FREE,
    OCCUPANCY_IN_USE, /* by someone else's compute work */
    N_OCCUPANCIES,
} Occupancy;

extern const char *const occupancy_names[N_OCCUPANCIES];

/* How long each cause has held the clocks back, as running totals on the driver's own clock. */
typedef struct ThrottleTime {
    uint64_t elapsed; /* 0 if the driver keeps no such totals */
    uint64_t throttled[N_THROTTLES];
} ThrottleTime;

typedef struct Readings {
    uint64_t known; /* a bit for each gauge */
    double values[N_GAUGES];
    bool knows_throttle;
    uint32_t throttle;          /* a bit for each */
    ThrottleTime throttle_time; /* from a driver that has these in place of the bits */
    Links links;
    Fabric fabric;
    Occupancy occupancy;
    char user[64];                    /* who or what shows that it is in use */
    uint32_t user_pid;                /* of that process; 0 if it is not known */
    uint32_t pids[MAX_USERS], n_pids; /* of every such process that can be seen */
    bool has_only_load;               /* to show that it is in use; not sent on the channel */
    bool needs_persistence;           /* see worker/telemetry/confidential.h; likewise */
    bool exclusive, mig, asleep;
    uint32_t mig_layout;   /* as in DeviceFacts */
    uint32_t gpu_instance; /* of a MIG instance: its GPU instance ID plus 1; 0 if not known */
    bool under_load;       /* taken while a timed probe, or a job, kept it at full speed */
    bool sees_slot; /* the PCIe maximums allow for the port above it, which a guest cannot see */
    bool off_bus;   /* its PCI configuration reads as all ones */
    bool library_is_down;       /* so `trouble` says nothing about this device */
    char blocked[BLOCKED_SIZE]; /* the queries that did not return, with commas; empty if all did */
    char trouble[256];          /* why the vendor's source gave nothing; empty if it worked */
} Readings;

/* Leaves out a value that is NaN or absurd. */
void readings_set(Readings *readings, Gauge gauge, double value);

/* NaN if it is not known, so that every comparison with it is false. */
double readings_get(const Readings *readings, Gauge gauge);

/* By how much a counter has grown. 0 if either value is not known, or it was reset or has wrapped.
 */
double readings_growth(const Readings *before, const Readings *after, Gauge gauge);

/* The names of the bits, as a JSON array. */
json_t *throttle_to_json(uint32_t throttle);

/* The form on the worker channel. */
json_t *readings_to_message(const Readings *readings);
bool readings_from_message(const json_t *json, Readings *ret);
