/* Runs the probes and telemetry that core says are due, and gives core their results. The daemon
 * and --once differ only in their policy and in what they do with the outcome. */
#pragma once

#include "config/settings.h"
#include "core/state/node.h"
#include "supervisor/child.h"

#include <systemd/sd-event.h>

typedef struct EngineHooks {
    /* A probe's, already judged. */
    void (*result)(const Work *work, const Result *result, void *context);
    /* May change the node before work is started or stopped. Returns when it next wants to. May be
     * NULL. */
    uint64_t (*attend)(Instant now, void *context);
    /* The node may have changed, and is up to date with the clock. */
    void (*changed)(void *context);
    void *context;
} EngineHooks;

#define ENGINE_SHUTDOWN_USEC (700 * USEC_PER_MSEC) /* the longest that engine_free() takes */

typedef struct Engine Engine;

/* Work starts once the loop runs. `lock_folder` may be NULL. Everything must outlive the engine.
 */
Engine *engine_new(sd_event *event, const Settings *settings, Node *node, const char *lock_folder,
                   EngineHooks hooks, Error *error);

/* Ends the workers, running the loop for well under a second to let them finish a launch. */
void engine_free(Engine *engine);

/* Call after changing the node. The engine looks at it from the event loop. */
void engine_poke(Engine *engine);

/* Call after changing the settings. Workers that are under way keep their orders. */
void engine_reconfigure(Engine *engine, const Settings *settings);

/* Whether any worker is under way, stuck workers aside. */
bool engine_is_working(const Engine *engine);

/* Starts a worker for a probe that core neither schedules nor judges. The caller follows it, and
 * frees it before the engine. */
Child *engine_start_child(Engine *engine, const Work *work, bool passes_unchecked,
                          const ChildHooks *hooks, void *context);
