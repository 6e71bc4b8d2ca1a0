#include "store/store.h"

#include "base/log.h"
#include "base/timer.h"
#include "store/queries.h"
#include "store/thread.h"

#define TIMEOUT_USEC (5 * USEC_PER_SEC)
#define RETRY_USEC (5 * USEC_PER_SEC)
#define PRUNE_INTERVAL_USEC USEC_PER_SEC
#define CLOSE_READER_USEC (100 * USEC_PER_MSEC)
#define CLOSE_WRITER_USEC (800 * USEC_PER_MSEC)
#define MAX_BACKLOG 1000
#define MAX_QUERIES 24
#define MAX_PUBLIC_QUERIES 16 /* so that anyone's requests cannot shut out an operator's */

typedef struct WriteTask {
    Task task;
    RowList records, history;
    bool is_last; /* and so it holds every record */
    bool lost;    /* see OPEN_LOST */
} WriteTask;

typedef struct PruneTask {
    Task task;
    Retention retention;
    bool has_more, awaits_readers;
} PruneTask;

typedef struct QueryTask {
    Task task;
    Query query;
    StrBuf rows;
    QueryDone done; /* NULL once answered */
    void *context;
    sd_event_source *deadline;
} QueryTask;

struct Store {
    Database database;
    Thread *writer, *reader, *checker; /* `checker` is NULL if the file needs no check */
    const Retention *retention;
    StoreHooks hooks;
    sd_event_source *deadline, *retry, *prune_again;

    json_t *records; /* what should be stored */
    json_t *written; /* what is known to be */
    json_t *writing; /* what will be if `write` succeeds */
    RowList backlog;
    uint64_t dropped;
    bool is_open;           /* a write has tried to create or migrate the file */
    bool commit_waits;      /* a commit has not ended */
    bool write_ends_commit; /* `write` began after that commit did, and so ends it */
    bool writes_again;      /* a reader has met trouble since `write` began */
    bool stalled;
    Error write_error; /* as last reported */
    uint64_t next_prune_usec;

    WriteTask write, last_write;
    PruneTask prune;
    Task check;
    QueryTask queries[MAX_QUERIES];
};

static void start_write(Store *store);

/* The writer deals with a corrupt or missing file, but a write under way may be past its look. */
static void have_writer_look(Store *store)
{
    store->writes_again = true;
    start_write(store);
}

static void set_json(json_t **place, json_t *value)
{
    json_decref(*place);
    *place = json_incref(value);
}

static char *dump(const json_t *json)
{
    return json_dumps(json, JSON_COMPACT | JSON_DIGITS);
}

void store_set_records(Store *store, json_t *records)
{
    set_json(&store->records, records);
}

/* While the disk works, nothing is dropped, however much comes at once. */
static void add_history(Store *store, Row row)
{
    row.at_usec = database_clock_usec(&store->database);
    row_list_add(&store->backlog, row);
    if (*store->write_error.text)
        store->dropped += row_list_trim(&store->backlog, MAX_BACKLOG);
}

void store_add_result(Store *store, const char *device, const char *probe, const Result *result)
{
    AUTO_JSON json_t *json = result_to_json(result);
    const bool is_fault = result->outcome == OUTCOME_FAIL || result->outcome == OUTCOME_ERROR;
    Row row = {ROW_RESULT, xstrdup(device), dump(json), .wall_usec = result->finished.wall_usec,
               .importance = is_fault ? IMPORTANCE_FAULT : IMPORTANCE_ROUTINE};
    TEXT_COPY(row.probe, probe);
    add_history(store, row);
}

static Importance importance_of(const Event *event)
{
    static const char *const faults[] = {"degraded", "unhealthy", "hang",
                                         "reset",    "reboot",    "replace"};
    if (text_equal(event->source, EVENT_SOURCE_OPERATOR))
        return IMPORTANCE_ACTION;
    return event->is_warning || NAME_LOOKUP(faults, event->class) >= 0 ? IMPORTANCE_FAULT
                                                                       : IMPORTANCE_ROUTINE;
}

void store_add_event(Store *store, const Event *event, json_t *more)
{
    AUTO_JSON json_t *json = json_object();
    json_put_text(json, "at", format_time(event->at_wall_usec).text);
    json_put_text(json, "device", event->device);
    json_put_text(json, "source", event->source);
    json_put_text(json, "code", event->code);
    json_put_text(json, "class", event->class);
    json_put_text(json, "message", event->message);
    json_object_update(json, more);
    add_history(store, (Row){ROW_EVENT, xstrdup(event->source), dump(json),
                             .wall_usec = event->at_wall_usec, .importance = importance_of(event)});
}

void store_add_job_change(Store *store, const JobChange *change)
{
    const json_t *faults = json_object_get(json_get_object(change->detail, "job"), "faults");
    const bool is_of_fault = change->kind == CHANGE_BY_FAULT || json_array_size(faults);
    add_history(store, (Row){ROW_JOB_CHANGE, xstrdup(change->subject), dump(change->detail),
                             .importance = change->kind == CHANGE_OF_DEVICE_ID ? IMPORTANCE_ACTION
                                           : is_of_fault                       ? IMPORTANCE_FAULT
                                                                               : IMPORTANCE_ROUTINE,
                             .change = change->kind});
}

void store_move_history(Store *store, const char *from, const char *to)
{
    add_history(store,
                (Row){ROW_MOVE, xstrdup(from), xstrdup(to), .importance = IMPORTANCE_ACTION});
}

uint64_t store_dropped(const Store *store)
{
    return store->dropped;
}

/* The run_*() functions run on a thread, and may use no other part of the store. */
static Database *database_of(const Task *task)
{
    return &((Store *)task->context)->database;
}

/* A failure is left for the next write to meet and report. */
static void run_prune(Task *task)
{
    PruneTask *prune = (PruneTask *)task;
    Database *database = database_of(task);
    if (database->handle &&
        !tables_prune(database, prune->retention, &prune->has_more, &task->error))
        database_close(database);
    prune->awaits_readers = database->handle && !prune->has_more &&
                            !database_trim_log(database, prune->retention.max_bytes);
}

static void start_prune(Store *store);

static void finish_prune(Task *task)
{
    Store *store = task->context;
    if (store->prune.has_more)
        start_prune(store);
    else if (store->prune.awaits_readers)
        timer_start(store->prune_again, PRUNE_INTERVAL_USEC);
}

static int on_prune_again(sd_event_source *source, uint64_t usec, void *context)
{
    (void)source, (void)usec;
    start_prune(context);
    return 0;
}

/* Not before the first write has opened the file, nor during the check, which keeps the log from
 * being emptied. Whichever of them ends last starts it. */
static void start_prune(Store *store)
{
    if (!store->is_open || store->prune.task.is_busy || store->check.is_busy)
        return;
    store->next_prune_usec = database_clock_usec(&store->database) + PRUNE_INTERVAL_USEC;
    store->prune =
        (PruneTask){{run_prune, finish_prune, .context = store}, .retention = *store->retention};
    thread_submit(store->writer, &store->prune.task);
}

static void run_check(Task *task)
{
    Database reader;
    task->ok = database_open_reader(database_of(task), &reader, &task->error) &&
               database_check_pages(&reader, &task->error) &&
               (!reader.corrupt || FAIL(&task->error, "it is corrupt"));
    database_close_reader(database_of(task), &reader);
}

static void finish_check(Task *task)
{
    log_info("checked the database: %s", task->ok ? "no damage" : task->error.text);
    if (task->ok)
        start_prune(task->context);
    else
        have_writer_look(task->context);
}

static void run_write(Task *task)
{
    WriteTask *write = (WriteTask *)task;
    Database *database = database_of(task);
    OpenResult opened = database_open(database, &task->error);
    /* At the very end there is nobody to tell. A corrupt file is found again at the next start. */
    if (opened == OPEN_LOST && write->is_last && !database->corrupt)
        opened = database_open(database, &task->error);
    task->ok = (opened == OPEN_READY || opened == OPEN_NEW) &&
               tables_write(database, &write->records, &write->history, &task->error) &&
               (opened == OPEN_READY || database_install(database, &task->error));
    if (!task->ok && database->corrupt &&
        !database->corrupt_path) /* this very write met the damage */
        opened = database_open(database, &task->error);
    write->lost = opened == OPEN_LOST;
    if (!task->ok || write->is_last)
        database_close(database);
}

/* A write under way counts: it may hold the very rows that a commit is asked for. */
static bool is_pending(const Store *store)
{
    return store->write.task.is_busy || store->backlog.count > 0 ||
           !json_equal(store->records, store->written);
}

static void end_commit(Store *store, bool durable)
{
    if (!store->commit_waits)
        return;
    store->commit_waits = false;
    store->hooks.committed(durable, store->hooks.context);
}

/* Only changes: the hook leads to a commit, whose failure would lead straight back here. */
static void report_write_error(Store *store, const char *cause)
{
    if (text_equal(store->write_error.text, cause ? cause : ""))
        return;
    TEXT_COPY(store->write_error.text, cause ? cause : "");
    store->hooks.write_error(cause, store->hooks.context);
}

/* Puts a failed write's history back, ahead of what has come since. */
static void requeue(Store *store, RowList *history)
{
    for (size_t i = 0; i < store->backlog.count; i++)
        row_list_add(history, store->backlog.items[i]);
    free(store->backlog.items);
    store->backlog = *history;
    *history = (RowList){0};
}

static void clear_write(WriteTask *write)
{
    row_list_clear(&write->records);
    row_list_clear(&write->history);
}

static void finish_write(Task *task)
{
    Store *store = task->context;
    const bool ok = task->ok, lost = store->write.lost;
    store->stalled = false;
    store->is_open = !lost;
    if (ok)
        set_json(&store->written, store->writing);
    else
        requeue(store, &store->write.history);
    clear_write(&store->write);

    if (lost) {
        AUTO_JSON json_t *nothing = json_object();
        set_json(&store->written, nothing);
        store->hooks.lost(task->error.text, store->hooks.context);
    } else {
        report_write_error(store, ok ? NULL : task->error.text);
        if (!ok || store->write_ends_commit || !is_pending(store))
            end_commit(store, ok);
    }
    if (!store->commit_waits)
        timer_stop(store->deadline);
    if (!ok && !lost) {
        store->dropped += row_list_trim(&store->backlog, MAX_BACKLOG);
        timer_start(store->retry, RETRY_USEC);
    } else if (lost || store->writes_again || is_pending(store))
        start_write(store);
    if (ok && database_clock_usec(&store->database) >= store->next_prune_usec)
        start_prune(store);
}

/* Hands the writer the backlog, and the records that differ from those written. */
static void submit_write(Store *store, WriteTask *write, bool is_last)
{
    *write = (WriteTask){
        {run_write, finish_write, .context = store}, .history = store->backlog, .is_last = is_last};
    store->backlog = (RowList){0};
    const char *key;
    json_t *record;
    json_object_foreach (store->records, key, record)
        if (is_last || !json_equal(record, json_object_get(store->written, key)))
            row_list_add(&write->records, (Row){ROW_RECORD, xstrdup(key), .body = dump(record)});
    /* The last write may follow one that is under way, whose records it must remove too. */
    AUTO_JSON json_t *stored = json_copy(store->written);
    if (store->write.task.is_busy)
        json_object_update(stored, store->writing);
    json_object_foreach (stored, key, record)
        if (!json_object_get(store->records, key))
            row_list_add(&write->records, (Row){ROW_RECORD, .key = xstrdup(key)});
    thread_submit(store->writer, &write->task);
}

static void start_write(Store *store)
{
    if (store->write.task.is_busy)
        return;
    store->writes_again = false;
    set_json(&store->writing, store->records);
    store->write_ends_commit = store->commit_waits;
    timer_stop(store->retry);
    if (!store->commit_waits)
        timer_start(store->deadline, TIMEOUT_USEC);
    submit_write(store, &store->write, false);
}

Commit store_commit(Store *store)
{
    if (store->stalled)
        return COMMIT_STALLED;
    if (!is_pending(store)) {
        /* The next records will share more with these, and what is shared compares at once. */
        set_json(&store->written, store->records);
        return COMMIT_DONE;
    }
    store->commit_waits = true;
    store->write_ends_commit = false;
    timer_start(store->deadline, TIMEOUT_USEC);
    start_write(store);
    return COMMIT_STARTED;
}

static int on_write_deadline(sd_event_source *source, uint64_t usec, void *context)
{
    (void)source, (void)usec;
    Store *store = context;
    store->stalled = true;
    report_write_error(store, "the disk has not finished a write in 5 s");
    end_commit(store, false);
    return 0;
}

static int on_retry(sd_event_source *source, uint64_t usec, void *store)
{
    (void)source, (void)usec;
    start_write(store);
    return 0;
}

static void run_query(Task *task)
{
    QueryTask *query = (QueryTask *)task;
    task->ok = queries_answer(database_of(task), &query->query, &query->rows, &task->error);
}

static void answer(QueryTask *query, const char *rows, const char *error)
{
    const QueryDone done = query->done;
    query->done = NULL;
    timer_stop(query->deadline);
    if (done)
        done(rows, error, query->context);
}

static void finish_query(Task *task)
{
    QueryTask *query = (QueryTask *)task;
    Store *store = task->context;
    answer(query, task->ok ? strbuf_text(&query->rows) : NULL, task->error.text);
    strbuf_clear(&query->rows);
    text_list_clear(&query->query.devices);
    if (!task->ok && !*store->write_error.text)
        have_writer_look(store);
}

static int on_query_deadline(sd_event_source *source, uint64_t usec, void *query)
{
    (void)source, (void)usec;
    answer(query, NULL, "the disk did not answer in 5 s");
    return 0;
}

bool store_query(Store *store, const Query *query, QueryDone done, void *context)
{
    QueryTask *q = store->queries;
    while (q->task.is_busy)
        if (++q == store->queries + (query->has_control ? MAX_QUERIES : MAX_PUBLIC_QUERIES))
            return false;
    *q = (QueryTask){
        {run_query, finish_query, .context = store}, *query, {0}, done, context, q->deadline};
    q->query.devices = (TextList){0};
    for (size_t i = 0; i < query->devices.count; i++)
        text_list_add(&q->query.devices, query->devices.items[i]);
    timer_start(q->deadline, TIMEOUT_USEC);
    if (!store->is_open) /* the query must then wait for the write that prepares the file */
        start_write(store);
    thread_submit(store->is_open ? store->reader : store->writer, &q->task);
    return true;
}

static void store_free(Store *store)
{
    database_done(&store->database);
    clear_write(&store->write);
    clear_write(&store->last_write);
    for (size_t i = 0; i < MAX_QUERIES; i++) {
        strbuf_clear(&store->queries[i].rows);
        text_list_clear(&store->queries[i].query.devices);
    }
    json_decref(store->records);
    json_decref(store->written);
    json_decref(store->writing);
    free(store);
}

Store *store_open(sd_event *event, const char *folder, const Retention *retention, StoreHooks hooks,
                  json_t *records, Error *error)
{
    Store *store = xcalloc(1, sizeof *store);
    database_init(&store->database, folder);
    if (!database_load(&store->database, records, error) ||
        !(store->writer = thread_start(event, "store-writer", error)) ||
        !(store->reader = thread_start(event, "store-reader", error)) ||
        (store->database.needs_check &&
         !(store->checker = thread_start(event, "store-checker", error)))) {
        thread_stop(store->writer, TIMEOUT_USEC);
        thread_stop(store->reader, TIMEOUT_USEC);
        store_free(store);
        return NULL;
    }
    store->retention = retention;
    store->hooks = hooks;
    store->records = json_incref(records);
    store->written = json_incref(records);
    store->deadline = timer_new(event, CLOCK_MONOTONIC, on_write_deadline, store);
    store->retry = timer_new(event, CLOCK_MONOTONIC, on_retry, store);
    store->prune_again = timer_new(event, CLOCK_MONOTONIC, on_prune_again, store);
    for (QueryTask *q = store->queries; q < store->queries + MAX_QUERIES; q++)
        q->deadline = timer_new(event, CLOCK_MONOTONIC, on_query_deadline, q);
    timer_start(store->retry, 0); /* a disk that cannot be written should show at once */
    store->check = (Task){run_check, finish_check, .context = store};
    if (store->checker)
        thread_submit(store->checker, &store->check);
    return store;
}

bool store_close(Store *store)
{
    for (QueryTask *q = store->queries; q < store->queries + MAX_QUERIES; q++) {
        answer(q, NULL, "the daemon is stopping");
        sd_event_source_disable_unref(q->deadline);
    }
    sd_event_source_disable_unref(store->deadline);
    sd_event_source_disable_unref(store->retry);
    sd_event_source_disable_unref(store->prune_again);

    /* The readers go first, since only the last connection to close empties the log. */
    const bool reader_stopped = thread_stop(store->reader, CLOSE_READER_USEC);
    const bool checker_stopped = thread_stop(store->checker, CLOSE_READER_USEC);
    submit_write(store, &store->last_write, true);
    const bool writer_stopped = thread_stop(store->writer, CLOSE_WRITER_USEC);
    const bool durable = writer_stopped && store->last_write.task.ok &&
                         (!store->write.task.is_busy || store->write.task.ok);
    if (reader_stopped && checker_stopped && writer_stopped) /* or a thread still uses it */
        store_free(store);
    return durable;
}
