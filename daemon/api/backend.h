/* What the routes need from the rest of the daemon. */
#pragma once

#include "api/lobby.h"
#include "model/query.h"

typedef struct Backend {
    /* The published state; valid until the event loop next runs. */
    const Node *(*view)(void *context);
    /* Calls `done` later and exactly once, if it returns true. */
    bool (*query)(const Query *query, QueryDone done, void *done_context, void *context);
    /* The live node, or the lobby, has changed. */
    void (*poke)(void *context);
    void *context;
    Node *live; /* ahead of the view by what has yet to be committed */
    Lobby *lobby;
    json_t *host; /* the facts of /v1/system that do not change */
} Backend;
