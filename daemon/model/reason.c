#include "model/reason.h"

#include "base/text.h"

#include <string.h>

const char *const status_names[N_STATUSES] = {"healthy", "degraded", "unknown", "unhealthy",
                                              "unmonitored"};
const char *const action_names[N_ACTIONS] = {"none",  "watch",  "check_software", "check_link",
                                             "reset", "reboot", "replace"};

const ReasonInfo reason_table[N_REASONS] = {
    [REASON_EXCLUDED] = {"excluded", STATUS_UNMONITORED, ACTION_NONE, false},
    [REASON_PASSED_THROUGH] = {"passed_through", STATUS_UNMONITORED, ACTION_NONE, false},
    [REASON_DISPLAY_ONLY] = {"display_only", STATUS_UNMONITORED, ACTION_NONE, false},
    [REASON_WRONG_RESULT] = {"wrong_result", STATUS_UNHEALTHY, ACTION_REPLACE, true},
    [REASON_REPLACE_REQUIRED] = {"replace_required", STATUS_UNHEALTHY, ACTION_REPLACE, true},
    [REASON_MISSING] = {"missing", STATUS_UNHEALTHY, ACTION_REBOOT, true},
    [REASON_REBOOT_REQUIRED] = {"reboot_required", STATUS_UNHEALTHY, ACTION_REBOOT, true},
    [REASON_RESET_REQUIRED] = {"reset_required", STATUS_UNHEALTHY, ACTION_RESET, true},
    [REASON_HUNG] = {"hung", STATUS_UNHEALTHY, ACTION_RESET, true},
    [REASON_DEVICE_ERROR] = {"device_error", STATUS_UNHEALTHY, ACTION_RESET, true},
    [REASON_FABRIC_ERROR] = {"fabric_error", STATUS_UNHEALTHY, ACTION_CHECK_SOFTWARE, true},
    [REASON_LINK_DOWN] = {"link_down", STATUS_UNHEALTHY, ACTION_RESET, true},
    [REASON_TOO_FEW_DEVICES] = {"too_few_devices", STATUS_UNHEALTHY, ACTION_REBOOT, false},
    [REASON_PROBE_CONDEMNED] = {"probe_failed", STATUS_UNHEALTHY, ACTION_WATCH, true},
    [REASON_DRILL] = {"drill", STATUS_UNHEALTHY, ACTION_NONE, false},
    [REASON_NO_DEVICES] = {"no_devices", STATUS_UNKNOWN, ACTION_CHECK_SOFTWARE, false},
    [REASON_RUNTIME_ERROR] = {"runtime_error", STATUS_UNKNOWN, ACTION_CHECK_SOFTWARE, false},
    [REASON_NO_RUNTIME] = {"no_runtime", STATUS_UNKNOWN, ACTION_CHECK_SOFTWARE, false},
    [REASON_CANNOT_PROBE] = {"cannot_probe", STATUS_UNKNOWN, ACTION_CHECK_SOFTWARE, false},
    [REASON_STALE] = {"stale", STATUS_UNKNOWN, ACTION_WATCH, false},
    [REASON_NOT_PROBED] = {"not_probed", STATUS_UNKNOWN, ACTION_NONE, false},
    [REASON_SUSPECT_RESULT] = {"suspect_result", STATUS_DEGRADED, ACTION_WATCH, true},
    [REASON_PROBE_FAILED] = {"probe_failed", STATUS_DEGRADED, ACTION_WATCH, true},
    [REASON_UNCHECKED] = {"unchecked", STATUS_DEGRADED, ACTION_WATCH, false},
    [REASON_RECURRING_FAULT] = {"recurring_fault", STATUS_DEGRADED, ACTION_REPLACE, true},
    [REASON_REPEATED_JOB_ERRORS] = {"repeated_job_errors", STATUS_DEGRADED, ACTION_WATCH, true},
    [REASON_SLOW] = {"slow", STATUS_DEGRADED, ACTION_WATCH, true},
    [REASON_SLOWER_THAN_PEERS] = {"slower_than_peers", STATUS_DEGRADED, ACTION_WATCH, true},
    [REASON_BELOW_MINIMUM] = {"below_minimum", STATUS_DEGRADED, ACTION_WATCH, true},
    [REASON_THROTTLED] = {"throttled", STATUS_DEGRADED, ACTION_WATCH, false},
    [REASON_LINK_DEGRADED] = {"link_degraded", STATUS_DEGRADED, ACTION_WATCH, false},
    [REASON_LINK_FLAPPING] = {"link_flapping", STATUS_DEGRADED, ACTION_WATCH, true},
    [REASON_LINK_ERRORS] = {"link_errors", STATUS_DEGRADED, ACTION_WATCH, true},
    [REASON_MEMORY_LEAKED] = {"memory_leaked", STATUS_DEGRADED, ACTION_RESET, false},
    [REASON_SENSORS_SILENT] = {"sensors_silent", STATUS_DEGRADED, ACTION_WATCH, false},
    [REASON_CORRECTED_ERRORS] = {"corrected_errors", STATUS_DEGRADED, ACTION_WATCH, true},
    [REASON_DRIVER_WARNING] = {"driver_warning", STATUS_DEGRADED, ACTION_WATCH, true},
    [REASON_STATE_LOST] = {"state_lost", STATUS_DEGRADED, ACTION_WATCH, true},
    [REASON_STORE_ERROR] = {"store_error", STATUS_DEGRADED, ACTION_CHECK_SOFTWARE, false},
    [REASON_MIG] = {"mig", STATUS_UNMONITORED, ACTION_NONE, false},
};

const char *const decision_names[N_DECISIONS] = {"go", "no_go", "unknown"};
const char *const hook_state_names[N_HOOK_STATES] = {"ok", "over_budget", "error"};

Action reason_action(ReasonCode code, bool is_of_device)
{
    return code == REASON_LINK_DOWN && !is_of_device ? ACTION_CHECK_LINK
                                                     : reason_table[code].action;
}

Action action_from_name(const char *name)
{
    const int found = NAME_LOOKUP(action_names, name);
    return found < 0 ? ACTION_NONE : (Action)found;
}

Decision decision_worse(Decision a, Decision b)
{
    return a == DECISION_NO_GO || b == DECISION_GO ? a : b;
}

const char *slurm_job_of_hold(const char *name)
{
    const char *id =
        text_starts_with(name, SLURM_HOLD_PREFIX) ? name + strlen(SLURM_HOLD_PREFIX) : "";
    uint64_t number;
    return parse_u64(id, &number) ? id : NULL;
}
