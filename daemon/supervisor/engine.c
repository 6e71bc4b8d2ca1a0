#include "supervisor/engine.h"

#include "base/clock.h"
#include "base/timer.h"
#include "core/schedule.h"
#include "core/verdict.h"
#include "supervisor/discovery.h"
#include "supervisor/spawn.h"

#define SHUTDOWN_USEC (700 * USEC_PER_MSEC)

typedef struct Probing {
    struct Probing *next;
    Engine *engine;
    Device *device; /* cannot be forgotten while it is being probed */
    Child *child;
    uint64_t started_usec;
    double progress;
} Probing;

struct Engine {
    Launcher launcher;
    Node *node;
    EngineHooks hooks;
    Discovery *discovery;
    Probing *probings;
    sd_event_source *wake;
    bool stopping;
};

void engine_poke(Engine *engine)
{
    timer_start_at(engine->wake, 0);
}

static void on_discovery_changed(void *engine)
{
    engine_poke(engine);
}

static void on_result(Result *result, void *context)
{
    Probing *probing = context;
    Engine *engine = probing->engine;
    Device *device = probing->device;
    const Instant now = clock_now();
    result->duration_usec = now.boot_usec - probing->started_usec;
    probing->progress = 0;
    verdict_record(engine->node, device, result, now);
    engine->hooks.result(device, result, engine->hooks.context);

    /* It may be gone. Ask after the first setback, the second, the fourth and so on. */
    const uint32_t setbacks = device->probes[device->job.probe].setbacks;
    if (result->outcome == OUTCOME_ERROR && (setbacks & (setbacks - 1)) == 0)
        discovery_recheck(engine->discovery, device->facts.icd);
    engine_poke(engine);
}

static void on_message(Message *message, void *context)
{
    Probing *probing = context;
    const DeviceFacts *known = &probing->device->facts;
    if (message->kind == MESSAGE_RESULT)
        on_result(&message->result, probing);
    else if (message->kind == MESSAGE_PROGRESS)
        probing->progress = message->progress;
    else if (message->kind == MESSAGE_DEVICE && !text_equal(message->device.driver, known->driver))
        discovery_recheck(probing->engine->discovery, known->icd);
}

static void on_stuck(void *context)
{
    Probing *probing = context;
    verdict_worker_stuck(probing->device, clock_now());
    engine_poke(probing->engine);
}

static void on_gone(void *context)
{
    Probing *probing = context, **link = &probing->engine->probings;
    while (*link != probing)
        link = &(*link)->next;
    *link = probing->next;
    schedule_release(probing->device, clock_now());
    engine_poke(probing->engine);
    child_free(probing->child);
    free(probing);
}

static char *dump_and_release(json_t *json)
{
    char *text = json_dumps(json, JSON_COMPACT);
    json_decref(json);
    return text;
}

static void start_probe(Engine *engine, Device *device, Instant now)
{
    static const ChildHooks hooks = {on_message, on_result, on_stuck, on_gone};
    Probing *probing = xcalloc(1, sizeof *probing);
    *probing = (Probing){engine->probings, engine, device, .started_usec = now.boot_usec};
    engine->probings = probing;

    AUTO_FREE char *facts = dump_and_release(facts_to_json(&device->facts));
    AUTO_FREE char *job = dump_and_release(job_to_json(&device->job));
    const ChildOrder order = {
        .name = device->id,
        .library = discovery_library(engine->discovery, device->facts.icd),
        .arguments = (const char *const[]){"probe", facts, job, NULL},
        .last_message = MESSAGE_RESULT,
        .run_timeout_usec = device->job.timeout_usec,
        .hooks = &hooks,
        .context = probing,
    };
    probing->child = child_start(&engine->launcher, &order);
}

static int on_wake(sd_event_source *source, uint64_t usec, void *context)
{
    (void)usec;
    Engine *engine = context;
    Node *node = engine->node;
    const Instant now = clock_now();
    verdict_tick(node, now);
    if (!engine->stopping) {
        for (size_t i = 0; i < node->n_listed; i++)
            if (schedule_take(node, node->devices[i], now))
                start_probe(engine, node->devices[i], now);
        timer_start_at(source, verdict_tick(node, now));
    }
    engine->hooks.changed(engine->hooks.context);
    return 0;
}

Engine *engine_new(sd_event *event, const Settings *settings, Node *node, const char *claim_folder,
                   EngineHooks hooks, Error *error)
{
    char *worker_path = spawn_find_worker(error);
    if (!worker_path)
        return NULL;
    Engine *engine = xcalloc(1, sizeof *engine);
    engine->launcher = (Launcher){event, worker_path, claim_folder, settings->startup_timeout_usec};
    engine->node = node;
    engine->hooks = hooks;
    /* This clock runs through a suspend, as ages do. Workers' deadlines must not. */
    engine->wake = timer_new(event, CLOCK_BOOTTIME, on_wake, engine);
    engine->discovery =
        discovery_start(&engine->launcher, settings, node, on_discovery_changed, engine);
    engine_poke(engine);
    return engine;
}

bool engine_is_working(const Engine *engine)
{
    for (const Probing *probing = engine->probings; probing; probing = probing->next)
        if (!probing->device->stuck)
            return true;
    return discovery_is_working(engine->discovery);
}

double engine_progress(const Engine *engine)
{
    double sum = 0;
    for (const Probing *probing = engine->probings; probing; probing = probing->next)
        sum += probing->progress;
    return sum;
}

void engine_free(Engine *engine)
{
    if (!engine)
        return;
    engine->stopping = true;
    discovery_cancel(engine->discovery);
    for (Probing *probing = engine->probings; probing; probing = probing->next)
        child_cancel(probing->child);
    const uint64_t limit_usec = clock_usec(CLOCK_MONOTONIC) + SHUTDOWN_USEC;
    for (uint64_t now_usec;
         engine_is_working(engine) && (now_usec = clock_usec(CLOCK_MONOTONIC)) < limit_usec;)
        sd_event_run(engine->launcher.event, limit_usec - now_usec);

    while (engine->probings)
        on_gone(engine->probings);
    discovery_free(engine->discovery);
    sd_event_source_disable_unref(engine->wake);
    free(engine->launcher.worker_path);
    free(engine);
}
