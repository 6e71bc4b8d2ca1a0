#include "supervisor/sensor_workers.h"

#include "base/clock.h"
#include "base/log.h"
#include "core/health/telemetry.h"
#include "core/health/verdict.h"
#include "core/schedule/reading_plan.h"
#include "core/schedule/schedule.h"
#include "core/schedule/workloads.h"
#include "supervisor/worker_arguments.h"
#include "supervisor/worker_lock.h"
#include "sysinfo/process.h"

#include <errno.h>

#define MAX_BLOCKED_WORKERS 4 /* on one device; with one more that cannot end, it is `hung` */

/* One of a worker's devices. */
typedef struct Slot {
    char id[DEVICE_ID_SIZE]; /* the device may be forgotten before the worker has gone */
    Work *work;              /* NULL once it is released */
    bool has_returned;       /* from every query */
} Slot;

typedef struct SensorWorker {
    struct SensorWorker *next;
    SensorWorkers *workers;
    Child *child;
    bool has_started; /* the vendor's library, which is the same wait for every device */
    bool is_stuck;
    size_t count; /* more than one in a shared worker */
    Slot slots[];
} SensorWorker;

struct SensorWorkers {
    const Launcher *launcher;
    Node *node;
    Discovery *discovery;
    void (*changed)(void *context);
    void *context;
    SensorWorker *first;
};

/* Those that have let the device go, and may still be inside a query of it. */
static size_t count_blocked_workers(const SensorWorkers *workers, const Device *device)
{
    size_t count = 0;
    for (const SensorWorker *worker = workers->first; worker; worker = worker->next)
        for (const Slot *slot = worker->slots; slot < worker->slots + worker->count; slot++)
            count += !slot->work && !slot->has_returned && text_equal(slot->id, device->base.id);
    return count;
}

static void release(Slot *slot)
{
    if (slot->work)
        schedule_release(slot->work, clock_now());
    slot->work = NULL;
}

static void record(const SensorWorkers *workers, const Work *work, const Readings *readings,
                   bool unsafe)
{
    Device *device = work->subject;
    const Sensing *before = &device->sensing;
    const bool works = !*readings->trouble, worked = !*before->latest.trouble;
    if (!works && !text_equal(readings->trouble, before->latest.trouble))
        log_warning("%s: telemetry: %s", device->base.id, readings->trouble);
    else if (works && !worked)
        log_info("%s: telemetry: it works again", device->base.id);
    if ((works != worked && before->taken.boot_usec) ||
        (readings->known && works &&
         (readings->mig != device->facts.mig || readings->mig_layout != device->facts.mig_layout)))
        discovery_recheck(workers->discovery, device->facts.icd);

    const Instant now = clock_now();
    reading_plan_next(work, readings, unsafe, now);
    telemetry_record(workers->node, device, readings, unsafe, now);
    workloads_follow_readings(workers->node, device, readings,
                              (ProcessLookup){process_describe, workers->launcher->procfs}, now);
}

static void take_shared_readings(const SensorWorkers *workers, Slot *slot, const Readings *readings)
{
    if (*readings->blocked) /* perhaps behind another device's query */
        reading_plan_alone(slot->work);
    else
        record(workers, slot->work, readings, false);
    release(slot);
}

/* The device stays this worker's until it has gone, unless a blocked query may keep it for ever. */
static void take_lone_readings(const SensorWorkers *workers, Slot *slot, const Readings *readings)
{
    record(workers, slot->work, readings, false);
    if (*readings->blocked &&
        count_blocked_workers(workers, slot->work->subject) < MAX_BLOCKED_WORKERS)
        release(slot);
}

static bool has_jobs(const SensorWorker *worker)
{
    for (size_t i = 0; i < worker->count; i++)
        if (worker->slots[i].work)
            return true;
    return false;
}

static void note_start(SensorWorker *worker)
{
    uint64_t limit_usec = 0;
    worker->has_started = true;
    for (const Slot *slot = worker->slots; slot < worker->slots + worker->count; slot++)
        if (slot->work) {
            slot->work->advanced_usec = clock_now().boot_usec;
            limit_usec = MAX(limit_usec, reading_shared_limit_usec(slot->work));
        }
    if (worker->count > 1 && limit_usec)
        child_limit(worker->child, limit_usec);
}

static void on_message(Message *message, void *context)
{
    SensorWorker *worker = context;
    if (message->kind == MESSAGE_STAGE && message->stage == STAGE_SENSE)
        note_start(worker);
    if (message->kind != MESSAGE_READINGS || message->position >= worker->count ||
        !worker->slots[message->position].work)
        return;
    const SensorWorkers *workers = worker->workers;
    Slot *slot = &worker->slots[message->position];
    slot->has_returned = !*message->readings.blocked;
    (worker->count > 1 ? take_shared_readings : take_lone_readings)(workers, slot,
                                                                    &message->readings);
    if (worker->count == 1 || !has_jobs(worker))
        child_conclude(worker->child);
    workers->changed(workers->context);
}

static void on_failed(Result *result, void *context)
{
    SensorWorker *worker = context;
    const SensorWorkers *workers = worker->workers;
    Readings nothing = {0};
    TEXT_COPY(nothing.trouble, result->message);
    for (Slot *slot = worker->slots; slot < worker->slots + worker->count; slot++)
        if (worker->count == 1)
            record(workers, slot->work, &nothing, true);
        else if (slot->work && !worker->has_started) {
            record(workers, slot->work, &nothing, true);
            release(slot);
        } else if (slot->work) {
            log_debug("%s: telemetry: it will be read alone: %s", slot->id, result->message);
            reading_plan_alone(slot->work);
            release(slot);
        }
    workers->changed(workers->context);
}

static void on_stuck(void *context)
{
    SensorWorker *worker = context;
    worker->is_stuck = true;
    if (has_jobs(worker)) /* only a lone worker still can */
        verdict_worker_stuck(worker->slots[0].work, clock_now());
    else
        log_warning("a worker that read sensors is stuck in the driver; probes go on without the "
                    "query that blocks, but it may keep a GPU from being reset");
    worker->workers->changed(worker->workers->context);
}

static void on_gone(void *context)
{
    SensorWorker *worker = context, **link = &worker->workers->first;
    while (*link != worker)
        link = &(*link)->next;
    *link = worker->next;
    for (size_t i = 0; i < worker->count; i++)
        release(&worker->slots[i]);
    worker->workers->changed(worker->workers->context);
    child_free(worker->child);
    free(worker);
}

static void start(SensorWorkers *workers, Work *const *jobs, size_t count)
{
    static const ChildHooks hooks = {on_message, on_failed, on_stuck, on_gone, NULL};
    SensorWorker *worker = xcalloc(1, sizeof *worker + count * sizeof(Slot));
    *worker = (SensorWorker){workers->first, workers, .count = count};
    AUTO_TEXT_LIST TextList arguments = {0};
    text_list_add(&arguments, "sense");
    for (size_t i = 0; i < count; i++) {
        const Device *device = jobs[i]->subject;
        worker->slots[i].work = jobs[i];
        TEXT_COPY(worker->slots[i].id, device->base.id);
        worker_arguments_add_device(&arguments, workers->node, jobs[i], device,
                                    count_blocked_workers(workers, device) > 0);
    }
    const ChildOrder order = {
        .name = count > 1 ? "telemetry" : worker->slots[0].id,
        .takes_no_lock = count > 1,
        .arguments = (const char *const *)arguments.items,
        .last_message = N_MESSAGE_KINDS,
        .hooks = &hooks,
        .context = worker,
    };
    worker->child = child_start(workers->launcher, &order);
    workers->first = worker;
}

/* A shared worker takes no lock, so it would not notice one. */
static bool has_worker_of_earlier_daemon(const SensorWorkers *workers, const Device *device)
{
    const char *folder = workers->launcher->lock_folder;
    AUTO_CLOSE int lock_fd =
        folder && !device->sensing.taken.boot_usec ? worker_lock_take(folder, device->base.id) : -1;
    return lock_fd == -EBUSY;
}

/* No other vendor's cards wait for NVML to start. */
static void start_group(SensorWorkers *workers, Work *const *jobs, size_t count, bool is_nvidia)
{
    AUTO_FREE Work **shared = xcalloc(count, sizeof(Work *));
    size_t n_shared = 0;
    for (size_t i = 0; i < count; i++) {
        const Device *device = jobs[i]->subject;
        if ((device->facts.vendor_id == PCI_VENDOR_NVIDIA) != is_nvidia)
            continue;
        if (reading_is_routine(jobs[i]) && !count_blocked_workers(workers, device) &&
            !has_worker_of_earlier_daemon(workers, device))
            shared[n_shared++] = jobs[i];
        else
            start(workers, &jobs[i], 1);
    }
    if (n_shared)
        start(workers, shared, n_shared);
}

void sensor_workers_start(SensorWorkers *workers, Work *const *jobs, size_t count)
{
    start_group(workers, jobs, count, true);
    start_group(workers, jobs, count, false);
}

/* The readings that a shared worker had yet to give are still due. */
static void cancel(SensorWorker *worker)
{
    child_cancel(worker->child);
    for (size_t i = 0; worker->count > 1 && i < worker->count; i++)
        release(&worker->slots[i]);
}

void sensor_workers_stop_unwanted(SensorWorkers *workers)
{
    for (SensorWorker *worker = workers->first; worker; worker = worker->next)
        for (size_t i = 0; i < worker->count; i++)
            if (worker->slots[i].work && schedule_stop(workers->node, worker->slots[i].work))
                cancel(worker);
}

void sensor_workers_cancel(SensorWorkers *workers)
{
    for (SensorWorker *worker = workers->first; worker; worker = worker->next)
        cancel(worker);
}

bool sensor_workers_exist(const SensorWorkers *workers)
{
    return workers->first != NULL;
}

bool sensor_workers_are_working(const SensorWorkers *workers)
{
    for (const SensorWorker *worker = workers->first; worker; worker = worker->next)
        if (!worker->is_stuck)
            return true;
    return false;
}

SensorWorkers *sensor_workers_new(const Launcher *launcher, Node *node, Discovery *discovery,
                                  void (*changed)(void *context), void *context)
{
    SensorWorkers *workers = xcalloc(1, sizeof *workers);
    *workers = (SensorWorkers){launcher, node, discovery, changed, context, NULL};
    return workers;
}

void sensor_workers_free(SensorWorkers *workers)
{
    while (workers->first)
        on_gone(workers->first);
    free(workers);
}
