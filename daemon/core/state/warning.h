/* Warnings: trouble with the set-up rather than the hardware. They change no status. */
#pragma once

#include "core/state/node.h"

typedef enum WarningCode {
    WARNING_CHECK_NOT_RUNNING,
    WARNING_DRAIN_BUDGET_SPENT,
    WARNING_DRAIN_FAILED,
    WARNING_SETTING_UNUSED,
    WARNING_NO_MINIMUMS,   /* no section of health.minimums matches a GPU */
    WARNING_NOTIFY_FAILED, /* a receiver of notifications could not be reached */
    N_WARNING_CODES,
} WarningCode;

extern const char *const warning_names[N_WARNING_CODES];

typedef struct Warning {
    WarningCode code;
    char message[MESSAGE_SIZE];
} Warning;

typedef struct Warnings {
    Warning *items; /* the caller frees it */
    size_t count;
} Warnings;

Warnings warnings_list(const Node *node);

/* Takes what a scheduler's hook has reported. Returns whether that is a change. */
bool warnings_note_hook(Node *node, HookState state, const char *message, Instant now);

/* Forgets the report of a hook that has fallen silent. Returns when it will, or USEC_NEVER. */
uint64_t warnings_expire(Node *node, Instant now);
