/* Stands between the live node and everyone who asks about it.
 *
 * A change is shown, logged and acknowledged only once the store has committed it, so that no
 * crash can take back a fault that someone has seen. Until then the routes read the previous
 * snapshot. If the disk fails or stalls, changes are shown all the same, with `store_error`. */
#pragma once

#include "api/route/context.h"
#include "config/settings.h"

#include <systemd/sd-event.h>

typedef struct Publisher Publisher;

/* Opens the store and restores `node` from it. `poke` asks for a publisher_update() soon. */
Publisher *publisher_new(sd_event *event, const Settings *settings, const char *state_dir,
                         Node *node, void (*poke)(void *context), void *context, Error *error);

/* Saves what is left, and answers every call that is still waiting. */
void publisher_free(Publisher *publisher);

void publisher_update(Publisher *publisher);
void publisher_add_result(Publisher *publisher, const Work *work, const Result *result);

/* The snapshots share the node's policy, so they must follow when its commands change. */
void publisher_renumber_commands(Publisher *publisher, const TextList *before);

/* Lasts as long as the publisher. */
RouteContext *publisher_routes(Publisher *publisher);

/* Is shown each snapshot as it becomes public. The snapshot lasts until the next. */
typedef struct SnapshotListener {
    void (*on_published)(const Node *snapshot, void *context);
    void *context;
} SnapshotListener;

void publisher_set_listener(Publisher *publisher, SnapshotListener listener);
