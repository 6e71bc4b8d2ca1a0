#include "supervisor/publisher.h"

#include "base/clock.h"
#include "core/inventory/reconfigure.h"
#include "core/schedule/job_verdict.h"
#include "core/state/announce.h"
#include "store/record.h"
#include "store/store.h"
#include "sysinfo/host.h"
#include "sysinfo/topology.h"

#include <systemd/sd-daemon.h>

/* What one commit makes public. */
typedef struct Snapshot {
    Node *node;
    Event *events;
    size_t n_events;
} Snapshot;

struct Publisher {
    RouteContext routes;
    json_t *records;     /* of the newest snapshot */
    Snapshot next;       /* collects events until its commit begins */
    Snapshot committing; /* its `node` is NULL unless a commit is under way */
    bool behind;         /* the node has changed since that commit began */
    char status[MESSAGE_SIZE];
    SnapshotListener listener;
};

static void on_event(const Event *event, void *context)
{
    Publisher *publisher = context;
    Snapshot *next = &publisher->next;
    AUTO_JSON json_t *more = json_object();
    if (event->has_suspect_jobs)
        workloads_put_suspects(more, node_find(publisher->routes.live, event->device));
    store_add_event(publisher->routes.store, event, more);
    next->events = xreallocarray(next->events, next->n_events + 1, sizeof *event);
    next->events[next->n_events++] = *event;
}

/* These go in the commit that has the records of the same moment. Changes of ids come before the
 * events, which use the new ones. */
static void store_history(Publisher *publisher)
{
    Node *node = publisher->routes.live;
    for (size_t i = 0; i < node->workloads.n_changes; i++) {
        const JobChange *change = &node->workloads.changes[i];
        store_add_job_change(publisher->routes.store, change);
        const Device *renamed = change->kind == CHANGE_OF_DEVICE_ID
                                    ? node_find(node, json_get_text(change->detail, "id"))
                                    : NULL;
        if (renamed && renamed->retired_wall_usec) /* its successor has taken the old id */
            store_move_history(publisher->routes.store, change->subject, renamed->base.id);
    }
    workloads_drop_changes(&node->workloads);
    announce_changes(node, clock_now(), on_event, publisher);
}

static void log_event(const Event *event)
{
    const char *device = *event->device ? event->device : NODE_ID;
    log_with(event->is_warning ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO,
             TEXTS("DEVICE", device, "SOURCE", event->source, "CODE", event->code, "CLASS",
                   event->class),
             "%s: %s: %s", device, event->code, event->message);
}

static void log_and_clear(Snapshot *snapshot)
{
    for (const Event *e = snapshot->events; snapshot->n_events > 0; snapshot->n_events--, e++)
        log_event(e);
    node_free(snapshot->node);
    free(snapshot->events);
    *snapshot = (Snapshot){0};
}

static void tell_systemd(Publisher *publisher)
{
    char summary[sizeof publisher->status];
    node_summary(publisher->routes.view, clock_now(), summary, sizeof summary);
    if (!text_equal(summary, publisher->status))
        sd_notifyf(false, "STATUS=%s", summary);
    TEXT_COPY(publisher->status, summary);
}

static void on_committed(bool durable, void *context)
{
    Publisher *publisher = context;
    node_free(publisher->routes.view);
    publisher->routes.view = publisher->committing.node;
    publisher->committing.node = NULL;
    page_cache_drop(&publisher->routes.metrics);
    page_cache_drop(&publisher->routes.dcgm);
    page_cache_drop(&publisher->routes.overview);
    log_and_clear(&publisher->committing);
    pending_end_commit(&publisher->routes.pending, durable);
    tell_systemd(publisher);
    if (publisher->listener.on_published)
        publisher->listener.on_published(publisher->routes.view, publisher->listener.context);
    if (publisher->behind)
        publisher->routes.poke(publisher->routes.poke_context);
}

void publisher_update(Publisher *publisher)
{
    publisher->behind = publisher->committing.node != NULL;
    if (publisher->behind)
        return;
    store_history(publisher);
    publisher->routes.live->history_dropped = store_dropped(publisher->routes.store);
    publisher->committing = publisher->next;
    publisher->committing.node = node_copy(publisher->routes.live, publisher->routes.view);
    AUTO_JSON json_t *earlier = publisher->records;
    publisher->records = records_renew(publisher->committing.node, publisher->routes.view, earlier);
    store_set_records(publisher->routes.store, publisher->records);
    publisher->next = (Snapshot){0};
    pending_begin_commit(&publisher->routes.pending);

    const Commit commit = store_commit(publisher->routes.store);
    if (commit != COMMIT_STARTED)
        on_committed(commit == COMMIT_DONE, publisher);
}

void publisher_add_result(Publisher *publisher, const Work *work, const Result *result)
{
    store_add_result(publisher->routes.store, work->owner->id,
                     node_probe_name(publisher->routes.live, work->job.probe), result);
}

static void on_write_error(const char *cause, void *context)
{
    Publisher *publisher = context;
    if (cause)
        fault_raise(publisher->routes.live->self, REASON_STORE_ERROR, FROM_DAEMON, clock_now(),
                    "%s; new faults will not survive a restart until the state folder has space "
                    "and can be written",
                    cause);
    else
        reason_drop(publisher->routes.live->self, REASON_STORE_ERROR);
    publisher->routes.poke(publisher->routes.poke_context);
}

static void note_loss(Node *node, const char *cause)
{
    fault_raise(node->self, REASON_STATE_LOST, FROM_DAEMON, clock_now(),
                "%s; earlier faults may be forgotten, so check them and then run gpuwatchctl clear",
                cause);
}

static void set_all_records(Publisher *publisher)
{
    AUTO_JSON json_t *records = records_from_node(publisher->routes.live);
    store_set_records(publisher->routes.store, records);
}

static void on_lost(const char *cause, void *context)
{
    Publisher *publisher = context;
    Node *node = publisher->routes.live;
    note_loss(node, cause);
    for (size_t i = 0; i < node->workloads.count; i++)
        job_verdict_save(node, &node->workloads.items[i]);
    /* At once, so that the new file is never without the record of the loss. */
    set_all_records(publisher);
    publisher->routes.poke(publisher->routes.poke_context);
}

Publisher *publisher_new(sd_event *event, const Settings *settings, const char *state_dir,
                         Node *node, void (*poke)(void *context), void *context, Error *error)
{
    Publisher *publisher = xcalloc(1, sizeof *publisher);
    const StoreHooks hooks = {on_committed, on_write_error, on_lost, publisher};
    AUTO_JSON json_t *records = json_object();
    Store *store = store_open(event, state_dir, &settings->retention, hooks, records, error);
    if (!store) {
        free(publisher);
        return NULL;
    }
    if (records_restore(node, records, clock_now()) > 0)
        note_loss(node, "a stored device record could not be read");
    publisher->routes = (RouteContext){.view = node_copy(node, NULL),
                                       .live = node,
                                       .host = host_describe(settings->sysfs, settings->procfs),
                                       .describe_topology = topology_describe,
                                       .sysfs = settings->sysfs,
                                       .query = store_query,
                                       .store = store,
                                       .poke = poke,
                                       .poke_context = context};
    return publisher;
}

void publisher_free(Publisher *publisher)
{
    if (!publisher)
        return;
    store_history(publisher);
    set_all_records(publisher);
    const bool durable = store_close(publisher->routes.store);
    log_and_clear(&publisher->committing);
    log_and_clear(&publisher->next);
    pending_close(&publisher->routes.pending, durable);
    node_free(publisher->routes.view);
    json_decref(publisher->routes.host);
    json_decref(publisher->records);
    page_cache_drop(&publisher->routes.metrics);
    page_cache_drop(&publisher->routes.dcgm);
    page_cache_drop(&publisher->routes.overview);
    free(publisher);
}

void publisher_renumber_commands(Publisher *publisher, const TextList *before)
{
    reconfigure_commands(publisher->routes.view, before);
    if (publisher->committing.node)
        reconfigure_commands(publisher->committing.node, before);
}

RouteContext *publisher_routes(Publisher *publisher)
{
    return &publisher->routes;
}

void publisher_set_listener(Publisher *publisher, SnapshotListener listener)
{
    publisher->listener = listener;
}
