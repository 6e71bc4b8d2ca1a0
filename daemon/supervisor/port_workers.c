#include "supervisor/port_workers.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/rng.h"
#include "base/timer.h"
#include "core/health/ports/record.h"

#include <errno.h>
#include <string.h>

#define LISTING_USEC (20 * USEC_PER_SEC)
#define ROLES_USEC (10 * USEC_PER_MINUTE) /* finding them is slow, and they seldom change */

/* It outlasts its reading for as long as one of its threads is blocked in the kernel. */
typedef struct PortWorker {
    struct PortWorker *next;
    PortWorkers *workers;
    Child *child;
    bool finds_roles;
    uint64_t devices_hash;
    bool has_failed;
    PortReading *readings;
    size_t count;
    TextList left_alone; /* the ports that earlier workers were blocked on */
} PortWorker;

struct PortWorkers {
    const Launcher *launcher;
    Node *node;
    void (*changed)(void *context);
    void *context;
    sd_event_source *timer;
    PortWorker *first;
    PortWorker *reading; /* NULL between readings */
    uint64_t roles_due_usec;
    uint64_t devices_hash; /* of the names that the roles were found for */
    bool is_failing;
};

static void wait_for_next(const PortWorkers *workers)
{
    const uint64_t interval_usec = workers->node->policy->telemetry_usec;
    if (interval_usec == USEC_NEVER)
        timer_stop(workers->timer);
    else
        timer_start(workers->timer, interval_usec);
}

static void end_reading(PortWorkers *workers)
{
    workers->reading = NULL;
    wait_for_next(workers);
    workers->changed(workers->context);
}

static void fail(PortWorkers *workers, const char *cause)
{
    if (!workers->is_failing)
        log_warning("cannot read the RDMA ports: %s", cause);
    workers->is_failing = true;
    ports_record_failure(workers->node, clock_now());
    end_reading(workers);
}

static void on_message(Message *message, void *context)
{
    PortWorker *worker = context;
    PortWorkers *workers = worker->workers;
    if (message->kind == MESSAGE_STAGE && message->stage == STAGE_SENSE)
        child_limit(worker->child, LISTING_USEC);
    if (message->kind == MESSAGE_PORT && worker->count < MAX_WATCHED_PORTS) {
        worker->readings = xreallocarray(worker->readings, worker->count + 1, sizeof(PortReading));
        worker->readings[worker->count++] = message->port;
    }
    if (message->kind != MESSAGE_LISTED)
        return;
    const Instant now = clock_now();
    if (worker->finds_roles) {
        workers->roles_due_usec = now.boot_usec + ROLES_USEC;
        workers->devices_hash = worker->devices_hash;
    }
    workers->is_failing = false;
    ports_record(workers->node, worker->readings, worker->count, worker->finds_roles, now);
    end_reading(workers);
}

static void on_failed(Result *result, void *context)
{
    PortWorker *worker = context;
    worker->has_failed = true;
    fail(worker->workers, result->message);
}

static void on_stuck(void *context)
{
    (void)context;
    log_warning("a worker that read the RDMA ports is stuck in an adapter's driver");
}

static void on_gone(void *context)
{
    PortWorker *worker = context, **link = &worker->workers->first;
    while (*link != worker)
        link = &(*link)->next;
    *link = worker->next;
    child_free(worker->child);
    text_list_clear(&worker->left_alone);
    free(worker->readings);
    free(worker);
}

/* So that blocked threads do not pile up. */
static TextList list_blocked_ports(const PortWorkers *workers)
{
    TextList ids = {0};
    for (const PortWorker *worker = workers->first; worker; worker = worker->next)
        for (size_t i = 0; i < worker->count; i++) {
            const char *id = worker->readings[i].facts.id;
            if (worker->readings[i].is_blocked && !text_list_contains(&worker->left_alone, id))
                text_list_add(&ids, id);
        }
    return ids;
}

/* The caller frees it. See worker/telemetry/ports.h. */
static char *write_order(const PortWorker *worker)
{
    const Node *node = worker->workers->node;
    AUTO_TEXT_LIST TextList no_counters = {0};
    for (size_t i = 0; i < node->policy->excluded_ports.count; i++)
        text_list_add(&no_counters, node->policy->excluded_ports.items[i]);
    EACH_PORT (port, node)
        if (!port_wants_counters(port, node->policy))
            text_list_add(&no_counters, port->facts.id);
    AUTO_JSON json_t *order = json_object();
    json_put_bool(order, "finds_roles", worker->finds_roles);
    json_put(order, "blocked", json_from_texts(&worker->left_alone));
    json_put(order, "no_counters", json_from_texts(&no_counters));
    return json_dumps(order, JSON_COMPACT);
}

static void start(PortWorkers *workers, const TextList *devices)
{
    static const ChildHooks hooks = {on_message, on_failed, on_stuck, on_gone, NULL};
    PortWorker *worker = xcalloc(1, sizeof *worker);
    *worker = (PortWorker){workers->first, workers, .devices_hash = HASH_START,
                           .left_alone = list_blocked_ports(workers)};
    for (size_t i = 0; i < devices->count; i++)
        worker->devices_hash = hash_text(worker->devices_hash, devices->items[i]);
    worker->finds_roles = worker->devices_hash != workers->devices_hash ||
                          clock_now().boot_usec >= workers->roles_due_usec;
    AUTO_FREE char *order_text = write_order(worker);
    const ChildOrder order = {
        .name = "ports",
        .arguments = TEXTS("ports", order_text),
        .last_message = MESSAGE_LISTED,
        .takes_no_lock = true,
        .runs_program = true, /* it needs no vendor's library, and looking for them takes time */
        .hooks = &hooks,
        .context = worker,
    };
    worker->child = child_start(workers->launcher, &order);
    workers->first = workers->reading = worker;
}

static bool has_failed_worker(const PortWorkers *workers)
{
    for (const PortWorker *worker = workers->first; worker; worker = worker->next)
        if (worker->has_failed)
            return true;
    return false;
}

/* Listing the devices' names asks no driver. */
static void read_now(PortWorkers *workers)
{
    Node *node = workers->node;
    AUTO_FREE char *folder = xasprintf("%s/class/infiniband", workers->launcher->sysfs);
    AUTO_TEXT_LIST TextList devices = {0};
    const int r = folder_list(folder, &devices);
    if (r < 0 && r != -ENOENT && r != -ENOTDIR) {
        AUTO_FREE char *cause = xasprintf("%s: %s", folder, strerror(-r));
        fail(workers, cause);
    } else if (has_failed_worker(workers))
        fail(workers, "the last worker is still there");
    else if (devices.count)
        start(workers, &devices);
    else if (node->ports.is_read && !node->ports.count && !node->policy->expected_ports)
        wait_for_next(workers);
    else {
        ports_record(node, NULL, 0, false, clock_now());
        end_reading(workers);
    }
}

static int on_timer(sd_event_source *source, uint64_t usec, void *context)
{
    (void)source, (void)usec;
    read_now(context);
    return 0;
}

PortWorkers *port_workers_start(const Launcher *launcher, Node *node,
                                void (*changed)(void *context), void *context)
{
    PortWorkers *workers = xcalloc(1, sizeof *workers);
    *workers =
        (PortWorkers){launcher, node, changed, context,
                      .timer = timer_new(launcher->event, CLOCK_MONOTONIC, on_timer, workers)};
    port_workers_reconfigure(workers);
    return workers;
}

void port_workers_reconfigure(PortWorkers *workers)
{
    if (workers->reading)
        return;
    timer_stop(workers->timer);
    if (workers->node->policy->telemetry_usec != USEC_NEVER)
        read_now(workers);
}

void port_workers_cancel(PortWorkers *workers)
{
    timer_stop(workers->timer);
    workers->reading = NULL;
    for (const PortWorker *worker = workers->first; worker; worker = worker->next)
        child_cancel(worker->child);
}

bool port_workers_are_working(const PortWorkers *workers)
{
    return workers->reading != NULL;
}

void port_workers_free(PortWorkers *workers)
{
    while (workers->first)
        on_gone(workers->first);
    sd_event_source_disable_unref(workers->timer);
    free(workers);
}
