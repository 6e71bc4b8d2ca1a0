/* SIGHUP: reads the settings, the token and the certificate again, and takes all or none. */
#pragma once

#include "api/http/server.h"
#include "config/options.h"
#include "supervisor/engine.h"
#include "supervisor/notify/notifier.h"

/* Everything keeps pointers to the first two, so they are changed in place. */
typedef struct Reloadable {
    Options *options;
    Secrets *secrets;
    Node *node;
    Engine *engine;
    Publisher *publisher;
    Notifier *notifier;
} Reloadable;

/* While it is deferred, a SIGHUP waits for reload_on_hangup() rather than ending the process. */
void reload_defer_hangup(bool defers);

/* SIGHUP must be deferred. `running` need only be complete once the loop runs. */
sd_event_source *reload_on_hangup(sd_event *event, Reloadable *running);
