#include "supervisor/engine.h"

#include "base/clock.h"
#include "base/timer.h"
#include "core/health/card_faults.h"
#include "core/health/telemetry.h"
#include "core/health/verdict.h"
#include "core/schedule/hold.h"
#include "core/schedule/multi_device.h"
#include "core/schedule/reading_plan.h"
#include "core/schedule/runs.h"
#include "core/schedule/schedule.h"
#include "supervisor/discovery.h"
#include "supervisor/port_workers.h"
#include "supervisor/sensor_workers.h"
#include "supervisor/spawn.h"
#include "supervisor/worker_arguments.h"
#include "sysinfo/process.h"

typedef struct Worker {
    struct Worker *next;
    Engine *engine;
    Work *work;
    Child *child;
} Worker;

struct Engine {
    Launcher launcher;
    Node *node;
    EngineHooks hooks;
    Discovery *discovery;
    SensorWorkers *sensor_workers;
    PortWorkers *port_workers;
    Worker *workers; /* of probes */
    sd_event_source *wake;
    bool stopping;
};

void engine_poke(Engine *engine)
{
    timer_start_at(engine->wake, 0);
}

static void on_node_changed(void *engine)
{
    engine_poke(engine);
}

static void on_result(Result *result, void *context)
{
    const Worker *worker = context;
    Engine *engine = worker->engine;
    Work *work = worker->work;
    if (engine->stopping && result->outcome != OUTCOME_FAIL)
        return;
    AUTO_RESULT Result judged = {0};
    if (verdict_record(engine->node, work, result, clock_now(), &judged))
        engine->hooks.result(work, &judged, engine->hooks.context);

    /* It may be gone. Ask after the first error, the second, the fourth and so on. */
    const uint32_t failures_in_row = work_state(work)->failures_in_row;
    if (work->subject && judged.outcome == OUTCOME_ERROR &&
        (failures_in_row & (failures_in_row - 1)) == 0)
        discovery_recheck(engine->discovery, work->subject->facts.icd);
    engine_poke(engine);
}

static void on_probe_readings(const Worker *worker, const Readings *readings)
{
    reading_plan_after_probe(worker->work, readings, clock_now());
    if (telemetry_record_during_probe(worker->engine->node, worker->work, readings, clock_now()))
        child_interrupt(worker->child);
    workloads_follow_readings(worker->engine->node, worker->work->subject, readings,
                              (ProcessLookup){process_describe, worker->engine->launcher.procfs},
                              clock_now());
    engine_poke(worker->engine);
}

static void on_message(Message *message, void *context)
{
    Worker *worker = context;
    Work *work = worker->work;
    const Device *subject = work->subject;
    if (message->kind == MESSAGE_STAGE || message->kind == MESSAGE_PROGRESS)
        work->advanced_usec = clock_now().boot_usec;
    if (message->kind == MESSAGE_STAGE)
        work->stage = MAX(work->stage, message->stage);
    else if (message->kind == MESSAGE_RESULT)
        on_result(&message->result, worker);
    else if (message->kind == MESSAGE_PROGRESS)
        work->progress = message->progress;
    else if (subject && message->kind == MESSAGE_READINGS)
        on_probe_readings(worker, &message->readings);
    else if (subject && message->kind == MESSAGE_DEVICE &&
             !text_equal(message->device.driver, subject->facts.driver))
        discovery_recheck(worker->engine->discovery, subject->facts.icd);
}

static void on_stuck(void *context)
{
    Worker *worker = context;
    if (child_awaits_lock(worker->child) && schedule_abandon_members(worker->work, clock_now()))
        child_interrupt(worker->child);
    verdict_worker_stuck(worker->work, clock_now());
    engine_poke(worker->engine);
}

/* Time in which the worker could not run is no stall. */
static void on_delayed(uint64_t usec, void *context)
{
    Work *work = ((Worker *)context)->work;
    work->advanced_usec = MIN(work->advanced_usec + usec, clock_now().boot_usec);
}

static void on_gone(void *context)
{
    Worker *worker = context, **link = &worker->engine->workers;
    while (*link != worker)
        link = &(*link)->next;
    *link = worker->next;
    schedule_release(worker->work, clock_now());
    engine_poke(worker->engine);
    child_free(worker->child);
    free(worker);
}

Child *engine_start_child(Engine *engine, const Work *work, bool passes_unchecked,
                          const ChildHooks *hooks, void *context)
{
    AUTO_TEXT_LIST TextList arguments = worker_arguments_make(engine->node, work);
    AUTO_FREE char *variable = worker_variable_make(work);
    const ChildOrder order = {
        .name = work->owner->id,
        .runs_program = !work->subject,
        .library =
            work->subject ? discovery_library(engine->discovery, work->subject->facts.icd) : NULL,
        .variable = variable,
        .arguments = (const char *const *)arguments.items,
        .passes_unchecked = passes_unchecked,
        .last_message = MESSAGE_RESULT,
        .run_timeout_usec = work->job.timeout_usec,
        .hooks = hooks,
        .context = context,
    };
    return child_start(&engine->launcher, &order);
}

static void start_probe(Engine *engine, Work *work)
{
    static const ChildHooks probe_hooks = {on_message, on_result, on_stuck, on_gone, on_delayed};
    Worker *worker = xcalloc(1, sizeof *worker);
    *worker = (Worker){engine->workers, engine, work, NULL};
    engine->workers = worker;
    worker->child = engine_start_child(engine, work, probe_has(work->job.probe, PROBE_IS_EXTERNAL),
                                       &probe_hooks, worker);
}

/* A probe's result is still read, since it may have found a mismatch. */
static void stop_unwanted_work(Engine *engine)
{
    for (const Worker *worker = engine->workers; worker; worker = worker->next)
        if (schedule_stop(engine->node, worker->work))
            child_interrupt(worker->child);
    sensor_workers_stop_unwanted(engine->sensor_workers);
}

static void start_due_work(Engine *engine, Instant now)
{
    Node *node = engine->node;
    AUTO_FREE Work **readings = xcalloc(node->n_listed, sizeof(Work *));
    size_t n_readings = 0;
    for (size_t i = 0; i <= node->n_listed; i++) {
        Work *work = schedule_take(node, node_component(node, i), now);
        if (work && work->is_telemetry)
            readings[n_readings++] = work;
        else if (work)
            start_probe(engine, work);
    }
    sensor_workers_start(engine->sensor_workers, readings, n_readings);
    node->has_sensor_workers = sensor_workers_exist(engine->sensor_workers);
}

/* Returns when to come back. */
static uint64_t direct_work(Engine *engine, Instant now)
{
    Node *node = engine->node;
    discovery_set_paused(engine->discovery, holds_have_pause(node));
    node->discovering = discovery_has_workers(engine->discovery);
    card_faults_show(node, now); /* before anything is decided */
    run_requests_tick(node, now);
    const uint64_t attend_usec =
        engine->hooks.attend ? engine->hooks.attend(now, engine->hooks.context) : USEC_NEVER;
    stop_unwanted_work(engine);
    multi_device_gather(node, now);
    start_due_work(engine, now);
    const uint64_t tick_usec = verdict_tick(node, now);
    return MIN(attend_usec, tick_usec);
}

static int on_wake(sd_event_source *source, uint64_t usec, void *context)
{
    (void)usec;
    Engine *engine = context;
    const Instant now = clock_now();
    engine->node->utc_offset_sec = clock_utc_offset_sec();
    verdict_tick(engine->node, now);
    if (!engine->stopping)
        timer_start_at(source, direct_work(engine, now));
    engine->hooks.changed(engine->hooks.context);
    return 0;
}

Engine *engine_new(sd_event *event, const Settings *settings, Node *node, const char *lock_folder,
                   EngineHooks hooks, Error *error)
{
    char *worker_path = spawn_find_worker(error);
    if (!worker_path)
        return NULL;
    Engine *engine = xcalloc(1, sizeof *engine);
    engine->launcher = (Launcher){event,
                                  worker_path,
                                  lock_folder,
                                  settings->startup_timeout_usec,
                                  settings->sysfs,
                                  settings->procfs,
                                  {settings->sysfs, settings->procfs, &settings->libraries,
                                   .has_wheels = settings->policy.once}};
    engine->node = node;
    engine->hooks = hooks;
    /* This clock runs through a suspend, as ages do. Workers' deadlines must not. */
    engine->wake = timer_new(event, CLOCK_BOOTTIME, on_wake, engine);
    engine->discovery = discovery_start(&engine->launcher, settings, node, on_node_changed, engine);
    engine->sensor_workers =
        sensor_workers_new(&engine->launcher, node, engine->discovery, on_node_changed, engine);
    engine->port_workers = port_workers_start(&engine->launcher, node, on_node_changed, engine);
    engine_poke(engine);
    return engine;
}

void engine_reconfigure(Engine *engine, const Settings *settings)
{
    engine->launcher.startup_timeout_usec = settings->startup_timeout_usec;
    discovery_reconfigure(engine->discovery);
    port_workers_reconfigure(engine->port_workers);
    stop_unwanted_work(engine); /* at once, or readings on their way would outlast telemetry */
}

bool engine_is_working(const Engine *engine)
{
    for (const Worker *worker = engine->workers; worker; worker = worker->next)
        if (!worker->work->owner->stuck)
            return true;
    return sensor_workers_are_working(engine->sensor_workers) ||
           port_workers_are_working(engine->port_workers) ||
           discovery_is_working(engine->discovery);
}

void engine_free(Engine *engine)
{
    if (!engine)
        return;
    engine->stopping = true;
    discovery_cancel(engine->discovery);
    for (Worker *worker = engine->workers; worker; worker = worker->next)
        child_interrupt(worker->child);
    sensor_workers_cancel(engine->sensor_workers);
    port_workers_cancel(engine->port_workers);
    const uint64_t limit_usec = clock_usec(CLOCK_MONOTONIC) + ENGINE_SHUTDOWN_USEC;
    for (uint64_t now_usec;
         engine_is_working(engine) && (now_usec = clock_usec(CLOCK_MONOTONIC)) < limit_usec;)
        sd_event_run(engine->launcher.event, limit_usec - now_usec);

    while (engine->workers)
        on_gone(engine->workers);
    sensor_workers_free(engine->sensor_workers);
    port_workers_free(engine->port_workers);
    discovery_free(engine->discovery);
    sd_event_source_disable_unref(engine->wake);
    free(engine->launcher.worker_path);
    free(engine);
}
