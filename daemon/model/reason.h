/* Statuses, and the catalogue of reasons for them. */
#pragma once

#include "base/quantity.h"

/* From best to worst. An unmonitored device stands outside the order. */
typedef enum Status {
    STATUS_HEALTHY,
    STATUS_DEGRADED,
    STATUS_UNKNOWN,
    STATUS_UNHEALTHY,
    STATUS_UNMONITORED,
    N_STATUSES,
} Status;

typedef enum Action {
    ACTION_NONE,
    ACTION_WATCH,
    ACTION_CHECK_SOFTWARE,
    ACTION_CHECK_LINK,
    ACTION_RESET,
    ACTION_REBOOT,
    ACTION_REPLACE,
    N_ACTIONS,
} Action;

/* Worst status first, so the first that is raised decides the status and explains it. */
typedef enum ReasonCode {
    REASON_EXCLUDED,
    REASON_PASSED_THROUGH,
    REASON_DISPLAY_ONLY,
    REASON_WRONG_RESULT,
    REASON_REPLACE_REQUIRED,
    REASON_MISSING,
    REASON_REBOOT_REQUIRED,
    REASON_RESET_REQUIRED,
    REASON_HUNG,
    REASON_DEVICE_ERROR,
    REASON_FABRIC_ERROR,
    REASON_LINK_DOWN,
    REASON_TOO_FEW_DEVICES,
    REASON_PROBE_CONDEMNED, /* probe_failed, from a command whose section makes that unhealthy */
    REASON_DRILL,           /* shown, and never acted on: see reason_worst() */
    REASON_NO_DEVICES,
    REASON_RUNTIME_ERROR,
    REASON_NO_RUNTIME,
    REASON_CANNOT_PROBE,
    REASON_STALE,
    REASON_NOT_PROBED,
    REASON_SUSPECT_RESULT,
    REASON_PROBE_FAILED,
    REASON_UNCHECKED,
    REASON_RECURRING_FAULT,
    REASON_REPEATED_JOB_ERRORS,
    REASON_SLOW,
    REASON_SLOWER_THAN_PEERS,
    REASON_BELOW_MINIMUM,
    REASON_THROTTLED,
    REASON_LINK_DEGRADED,
    REASON_LINK_FLAPPING,
    REASON_LINK_ERRORS,
    REASON_MEMORY_LEAKED,
    REASON_SENSORS_SILENT,
    REASON_CORRECTED_ERRORS,
    REASON_DRIVER_WARNING,
    REASON_STATE_LOST,
    REASON_STORE_ERROR,
    REASON_MIG, /* last, so that every fault of such a card counts: see reason_worst() */
    N_REASONS,
} ReasonCode;

typedef struct ReasonInfo {
    const char *code;
    Status status;
    Action action;
    bool standing; /* survives restarts and reboots, and an operator can clear it */
} ReasonInfo;

extern const char *const status_names[N_STATUSES];
extern const char *const action_names[N_ACTIONS];
extern const ReasonInfo reason_table[N_REASONS];

/* The table's, except that no reset mends the link of a port. */
Action reason_action(ReasonCode code, bool is_of_device);

/* ACTION_NONE for a name that is none of them. */
Action action_from_name(const char *name);

/* Whether work may start. The values are the exit codes, and what node-problem-detector expects of
 * a plugin. */
typedef enum Decision {
    DECISION_GO = 0,
    DECISION_NO_GO = 1,
    DECISION_CANNOT_TELL = 2,
    N_DECISIONS,
} Decision;

#define SLURM_HOLD_PREFIX "slurm-"              /* before the job's id, in the name of its hold */
#define PREFLIGHT_WAIT_USEC (30 * USEC_PER_SEC) /* for fresh probes, unless the caller says */

/* The job's id within such a name, or NULL for any other. */
const char *slurm_job_of_hold(const char *name);

extern const char *const decision_names[N_DECISIONS];

Decision decision_worse(Decision a, Decision b);

/* Whether a scheduler's hook could drain the node when it should, as it tells the daemon. */
typedef enum HookState {
    HOOK_OK,
    HOOK_OVER_BUDGET,
    HOOK_ERROR,
    N_HOOK_STATES,
} HookState;

extern const char *const hook_state_names[N_HOOK_STATES];
