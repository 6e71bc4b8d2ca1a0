/* What the routes need from the rest of the daemon. */
#pragma once

#include "api/route/page_cache.h"
#include "api/route/pending.h"
#include "model/history/query.h"

struct Store;

typedef struct RouteContext {
    Node *view; /* the published snapshot, which may be replaced when the event loop next runs */
    Node *live; /* ahead of the view by what has yet to be committed */
    PendingRequests pending;
    json_t *host;                      /* the facts of /v1/system that do not change */
    PageCache metrics, dcgm, overview; /* whoever replaces the view drops these */

    /* See sysinfo/topology.h. */
    json_t *(*describe_topology)(const char *sysfs, const json_t *known);
    const char *sysfs;

    /* Calls `done` later and exactly once, if it returns true. */
    bool (*query)(struct Store *store, const Query *query, QueryDone done, void *context);
    struct Store *store;
    /* Tells the event loop that the live node or the pending requests have changed. */
    void (*poke)(void *poke_context);
    void *poke_context;
} RouteContext;
