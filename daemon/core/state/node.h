/* The state of the whole machine. Like all of core, it does no I/O and reads no clock: callers
 * pass `now`, so a test can live through months in milliseconds. */
#pragma once

#include "base/rng.h"
#include "core/state/port.h"
#include "core/state/run_request.h"
#include "core/state/work.h"
#include "core/state/workload.h"
#include "model/event.h"
#include "model/place.h"

#define NODE_ID "node"
#define HOLD_NAME_MAX 128
#define OPERATOR_REASON_MAX 200
#define MAX_RECEIVERS 8 /* of notifications */
#define NOT_ASKED_IN_PAUSE "it is not asked while a device is paused"
#define SUMMARY_CPU_NOTE " (no GPU, so probing the CPU)"

typedef enum SourceState {
    SOURCE_PENDING, /* it has not answered yet */
    SOURCE_UP,
    SOURCE_DOWN,
} SourceState;

/* Somewhere that facts come from, as of when it was last asked. */
typedef struct Source {
    char name[ICD_NAME_SIZE]; /* such as "nvidia.icd" or "nvml"; empty for one that is off */
    SourceState state;
    char message[MESSAGE_SIZE];
    bool is_icd;
    RuntimeFault runtime_fault; /* of CUDA, when it is down */
} Source;

/* Whether the devices that it lists can be probed through it. */
static inline bool source_is_runtime(const Source *source)
{
    return source->is_icd || text_equal(source->name, SOURCE_CUDA);
}

typedef struct KernelCount {
    char device[DEVICE_ID_SIZE]; /* empty for the node */
    char source[8], code[24];
    uint64_t count, last_wall_usec;
    uint64_t quiet_until_usec; /* repeats until then are counted, and make no event */
    uint32_t recent;           /* for RULE_MUST_REPEAT: how many there have been */
    uint64_t recent_from_usec; /* since this time */
} KernelCount;

/* The last value of a RULE_RUNNING_TOTAL. */
typedef struct KernelTotal {
    PciAddress pci;
    char block[16];
    uint64_t value;
} KernelTotal;

typedef struct LoggedLine {
    KernelLine line;
    Instant logged;
    uint64_t stamp_usec; /* the log's own */
    char message[MESSAGE_SIZE];
} LoggedLine;

/* The last line that was read in this boot, by whichever way the log was read. */
typedef struct LogPosition {
    bool known, has_sequence;
    uint64_t sequence, usec;
    char cursor[256]; /* the journal's */
} LogPosition;

typedef struct KernelLog {
    Source source;
    LogPosition position;
    bool is_behind; /* lines from before the daemon started are still to be read */
    uint64_t lost;
    KernelCount *counts;
    size_t n_counts;
    KernelTotal *totals;
    size_t n_totals;
    LoggedLine *unplaced; /* faults of cards that are not listed yet; a copy has none */
    size_t n_unplaced;
    LoggedLine aer_status;   /* waits for the line that may give its severity */
    uint64_t aer_until_usec; /* until then; 0 if there is none */
} KernelLog;

typedef struct Hold {
    char name[HOLD_NAME_MAX + 1]; /* empty for a pause */
    char reason[OPERATOR_REASON_MAX + 1];
    DeviceSet devices;
    uint64_t since_wall_usec, ttl_usec, expires_usec;
    uint64_t asked_usec; /* when the pre-flight that took it arrived, or 0; not stored */
    bool is_tentative;   /* that pre-flight may yet undo it, so it is no job; not stored */
    bool is_no_job;      /* nor will it become one */
} Hold;

/* The time that upkeep may take. See upkeep.h. */
typedef struct UpkeepCredit {
    double usec; /* may be below 0 */
    uint64_t earned_until_usec, spent_until_usec;
} UpkeepCredit;

/* What the scheduler's hook last said of its own work. See warning.h. */
typedef struct HookReport {
    HookState state;
    char message[MESSAGE_SIZE];
    uint64_t expires_usec;
} HookReport;

typedef struct Node {
    const Policy *policy;
    Rng rng;
    char boot_id[40];
    Place place;
    uint32_t n_granted; /* GPUs that a container or job must have; 0 if that is not known */
    Device **devices;   /* the listed ones in index order, then those only remembered */
    size_t n_listed, n_known;
    Source *sources; /* those of discovery */
    size_t n_sources;
    Ports ports;
    KernelLog kernel_log;
    Component *self;               /* it has the node-wide probes, and the node's own faults */
    uint64_t gathering_since_usec; /* see schedule/multi_device.h; 0 if no job is */
    Hold *holds;                   /* oldest first */
    size_t n_holds;
    uint64_t refused_holds[64]; /* hashes of their names, newest first; not stored */
    Workloads workloads;
    int64_t utc_offset_sec;               /* of local time */
    uint64_t window_opens_usec[N_PROBES]; /* 0 while it is open; see schedule/window.h */
    UpkeepCredit upkeep;
    HookReport hook;
    char notify_errors[MAX_RECEIVERS][256]; /* why each receiver's last delivery failed, or "" */
    RunRequest *run_requests;               /* oldest first; a copy has none */
    bool discovering;                       /* a worker is listing devices */
    bool has_sensor_workers; /* one may outlast its readings, with the devices open */
    bool ready;              /* the first discovery has ended */
    bool cpu_fallback;       /* CPU devices are probed because there is no sign of a GPU */
    bool reload_failed;      /* so the settings in force are not those on disk */
    uint64_t history_dropped;
    Event *new_events; /* for announce_changes(); a copy has none */
    size_t n_new_events;
} Node;

/* `policy` must outlive the node. `seed` starts the probes' seeds and the schedule's jitter. */
Node *node_new(const Policy *policy, uint64_t seed, Instant now);
void node_free(Node *node);

/* A snapshot. It shares with `earlier`, which may be NULL, the devices that have not changed. */
Node *node_copy(const Node *node, const Node *earlier);

/* Finds remembered devices too. */
Device *node_find(const Node *node, const char *id);

/* Finds only those, such as a card that has been replaced, in any case of letters. */
const Device *node_find_unlisted(const Node *node, const char *id);

/* The card of a MIG instance, and NULL for any other device. */
Device *node_find_card(const Node *node, const Device *instance);
bool node_has_instances(const Node *node, const Device *card);

/* The listed devices, and then, at `n_listed`, the node itself. */
Component *node_component(const Node *node, size_t i);

/* Whether the probe is the owner's to run, and is not off. */
bool node_schedules(const Node *node, const Component *owner, ProbeId probe);
const char *node_probe_name(const Node *node, ProbeId probe);

/* The code that has passed on the component or, for a device, on any of the same model. */
FingerprintSet node_qualified(const Node *node, const Component *component);

/* After adding, removing or listing devices, call node_reindex(). */
void node_add(Node *node, Device *device);
void node_remove(Node *node, Device *device);
void node_reindex(Node *node);

void node_rename(Node *node, Device *device, const char *id);

/* The set's ids, or for the whole node those that are listed. The caller clears the list. */
TextList node_list_ids(const Node *node, const DeviceSet *set);

void node_add_event(Node *node, const Event *event);

/* Discovery's sources, the kernel log, and telemetry as a whole, as users are shown them. The
 * caller frees the array. */
Source *node_list_sources(const Node *node, size_t *ret_count);

/* The listed devices, less those that are gone or only drive a display. */
size_t node_count_found(const Node *node);

/* As shown, so a drill counts. */
Status node_status(const Node *node);

/* One line for people, such as "7 of 8 devices healthy; pocl-3: wrong_result". */
void node_summary(const Node *node, Instant now, char *out, size_t size);
