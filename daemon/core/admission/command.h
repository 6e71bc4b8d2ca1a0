/* What an operator can tell the daemon to do. */
#pragma once

#include "core/state/node.h"

typedef enum CommandKind {
    COMMAND_CLEAR_DEVICE,
    COMMAND_CLEAR_NODE,
    COMMAND_FORGET,
    COMMAND_CLEAR_PORT,
    COMMAND_FORGET_PORT,
} CommandKind;

typedef struct Command {
    CommandKind kind;
    char device[DEVICE_ID_SIZE]; /* or port */
    bool relearn_baseline;
    char reason[OPERATOR_REASON_MAX + 1];
    char caller[32];
} Command;

typedef enum CommandStatus {
    COMMAND_APPLIED,
    COMMAND_NO_DEVICE,
    COMMAND_STILL_PRESENT, /* forgetting it would only erase its faults */
} CommandStatus;

/* If it applies, returns the answer for the operator. */
CommandStatus command_apply(Node *node, const Command *command, Instant now, json_t **ret_answer);

/* Adds the event of an operator's action. `device` and `reason` may be empty. */
void command_note(Node *node, const char *code, const char *device, const char *caller,
                  const char *reason, Instant now);
