/* Tells the [notify.NAME] receivers of the node's faults. Each receiver has its own notices and at
 * most one delivery under way, so a slow one holds up no other. */
#pragma once

#include "config/settings.h"
#include "supervisor/publisher.h"

typedef struct Notifier Notifier;

/* Follows the publisher's snapshots, so a fault is told only once it is stored. A failed delivery
 * is noted in the live node. Everything must outlive the notifier. */
Notifier *notifier_new(sd_event *event, const Settings *settings, const char *state_dir,
                       Publisher *publisher);

/* Call after changing the settings. A receiver that keeps its name keeps what it was told. */
void notifier_reconfigure(Notifier *notifier);

/* A delivery that is under way is ended, and made again by the next daemon. */
void notifier_free(Notifier *notifier);
