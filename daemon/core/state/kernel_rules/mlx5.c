/* What mlx5_core writes about a ConnectX or BlueField adapter. The versions are Linux's. */
#include "core/state/kernel_rules/rule.h"

/* clang-format off */
static const Rule mlx5[] = {
    {"device's health compromised", "health-compromised", LINE_REBOOT, 0, "health.c", "6.1"},
    {"Fatal error # detected", "fatal-error", LINE_REBOOT, 0, "health.c", "6.1"},
    {"health recovery failed", "recovery-failed", LINE_REBOOT, 0, "health.c", "6.1"},
    {"health recovery flow aborted", "recovery-failed", LINE_REBOOT, 0, "health.c", "6.1"},
    {"health recovery succeeded", "recovered", LINE_RECOVERED, 0, "health.c", "6.1"},
    {"Health issue observed, unrecoverable", "unrecoverable", LINE_REBOOT, 0, "health.c", "6.1"},
    {"Health issue observed,", "health-issue", LINE_WARN, 0, "health.c", "6.1"},
    {"*timeout. Will cause a leak of a command resource",
     "command-timeout", LINE_REBOOT, 0, "cmd.c", "6.1"},
    {"ACCESS_REG(%) op_mod(%) failed",
     "access-reg-failed", LINE_INFO, RULE_QUERY_REFUSED, "cmd.c", "6.1"},

    {"Port module event[error]: module #,", "module-error", LINE_WARN, 0, "events.c", "6.1"},
    {"Port module event: module #, Cable unplugged",
     "cable-unplugged", LINE_INFO, 0, "events.c", "6.1"},
    {"High temperature on sensors", "high-temperature", LINE_WARN, 0, "events.c", "6.1"},
    {"Detected insufficient power on the PCIe slot", "low-power", LINE_INFO, 0, "events.c", "6.1"},
    {"TX timeout detected", "tx-timeout", LINE_WARN, 0, "en_main.c", "6.1"},
    {"Link down", "link-down", LINE_INFO, RULE_LINK_DROP, "en_main.c", "6.1"},
};
/* clang-format on */

/* Errors and warnings begin with the function, its line and the process. */
static const char *const prefixes[] = {"$:#:(pid #):", NULL};

const RuleSet mlx5_rules = {"mlx5", RULES(mlx5), prefixes, .vendor_id = PCI_VENDOR_MELLANOX};
