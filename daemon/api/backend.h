/* What the routes need from the rest of the daemon. */
#pragma once

#include "core/command.h"
#include "model/query.h"

/* `answer` is a JSON object that the callee may read but not keep. */
typedef void (*CommandDone)(const json_t *answer, void *context);

typedef struct Backend {
    /* The published state; valid until the event loop next runs. */
    const Node *(*view)(void *context);
    /* Both call `done` later and exactly once, if they accept: true, or COMMAND_APPLIED. */
    bool (*query)(const Query *query, QueryDone done, void *done_context, void *context);
    CommandStatus (*command)(const Command *command, CommandDone done, void *done_context,
                             void *context);
    void *context;
    json_t *host; /* the facts of /v1/system that do not change */
} Backend;
