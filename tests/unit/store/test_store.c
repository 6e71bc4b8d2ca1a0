/* The store, where the order of its tasks matters more than a system test can arrange. A task's end
 * is noticed only by the event loop, so a write is under way until a test lets the loop run. */
#include "suites.h"

#include "store/store.h"

#include <stdlib.h>

typedef struct Fixture {
    char folder[32];
    sd_event *event;
    Store *store;
    bool committed, lost;
} Fixture;

static void on_committed(bool durable, void *fixture)
{
    ck_assert(durable);
    ((Fixture *)fixture)->committed = true;
}

static void on_write_error(const char *cause, void *fixture)
{
    (void)fixture;
    ck_assert_msg(!cause, "%s", cause);
}

static void on_lost(const char *cause, void *fixture)
{
    (void)cause;
    ((Fixture *)fixture)->lost = true;
}

static void on_answer(const char *rows, const char *error, void *context)
{
    (void)rows, (void)error, (void)context;
}

static void open_store(Fixture *f)
{
    static const Retention retention = {USEC_PER_DAY, GIB};
    *f = (Fixture){.folder = "/tmp/gpuwatch-XXXXXX"};
    ck_assert(mkdtemp(f->folder) && sd_event_new(&f->event) >= 0);
    Error error;
    AUTO_JSON json_t *records = json_object();
    f->store = store_open(f->event, f->folder, &retention,
                          (StoreHooks){on_committed, on_write_error, on_lost, f}, records, &error);
}

static void remove_database(const Fixture *f)
{
    for (const char *const *ending = TEXTS("", "-wal", "-shm"); *ending; ending++) {
        AUTO_FREE char *path = xasprintf("%s/state.db%s", f->folder, *ending);
        unlink(path);
    }
}

static void close_store(Fixture *f)
{
    store_close(f->store);
    sd_event_unref(f->event);
    remove_database(f);
    rmdir(f->folder);
}

static void commit(Fixture *f)
{
    f->committed = false;
    ck_assert_int_eq(store_commit(f->store), COMMIT_STARTED);
    while (!f->committed)
        sd_event_run(f->event, UINT64_MAX);
}

static void commit_records(Fixture *f, int version)
{
    AUTO_JSON json_t *records =
        json_pack("{s:{s:i}, s:{}}", "node", "version", version, "device/x");
    store_set_records(f->store, records);
    commit(f);
}

/* Call it before the store closes, since that writes everything anyway. */
static int64_t rows_on_disk(const Fixture *f, const char *table)
{
    AUTO_FREE char *path = xasprintf("%s/state.db", f->folder);
    AUTO_FREE char *sql = xasprintf("SELECT count(*) FROM %s", table);
    Database file = {.path = path};
    int64_t count = 0;
    Error error;
    ck_assert_int_eq(sqlite3_open_v2(path, &file.handle, SQLITE_OPEN_READONLY, NULL), SQLITE_OK);
    ck_assert_msg(database_integer(&file, sql, &count, &error), "%s", error.text);
    database_close(&file);
    return count;
}

START_TEST(a_write_behind_the_query_that_finds_the_file_gone_loses_no_record)
{
    Fixture f;
    open_store(&f);
    commit_records(&f, 1);

    remove_database(&f);
    ck_assert(store_query(f.store, &(Query){.kind = QUERY_EVENTS, .limit = 1}, on_answer, NULL));
    commit_records(&f, 2);
    ck_assert(f.lost);
    commit_records(&f, 3);
    ck_assert_int_eq(rows_on_disk(&f, "records"), 2);
    close_store(&f);
}

/* The store also writes when nobody has asked, as it does here at its start. That write takes the
 * first action with it, so that nothing is left in the queue. `_i` more come while it runs. */
START_TEST(a_commit_waits_for_a_write_that_is_under_way)
{
    const Event action = {.source = EVENT_SOURCE_OPERATOR, .class = "", .code = "clear"};
    Fixture f;
    open_store(&f);
    store_add_event(f.store, &action, NULL);
    ck_assert_int_gt(sd_event_run(f.event, UINT64_MAX), 0);
    for (int i = 0; i < _i; i++)
        store_add_event(f.store, &action, NULL);

    commit(&f);
    /* Nothing is left under way, or this would start another. */
    ck_assert_int_eq(store_commit(f.store), COMMIT_DONE);
    ck_assert_int_eq(rows_on_disk(&f, "events"), 1 + _i);
    close_store(&f);
}

START_TEST(a_backlog_keeps_every_action_and_the_newest_faults_however_much_else_comes)
{
    RowList rows = {0};
    for (uint64_t n = 0; n < 30; n++) {
        const Importance importance = n < 5    ? IMPORTANCE_ACTION
                                      : n < 10 ? IMPORTANCE_FAULT
                                               : IMPORTANCE_ROUTINE;
        row_list_add(&rows, (Row){ROW_EVENT, .at_usec = n, .importance = importance});
    }
    static const uint64_t kept[] = {0, 1, 2, 3, 4, 8, 9, 28, 29};
    ck_assert_uint_eq(row_list_trim(&rows, 2), 30 - ARRAY_SIZE(kept));
    ck_assert_uint_eq(rows.count, ARRAY_SIZE(kept));
    for (size_t i = 0; i < rows.count; i++)
        ck_assert_uint_eq(rows.items[i].at_usec, kept[i]);
    row_list_clear(&rows);
}

static void fail_call(sqlite3_context *context, int n_values, sqlite3_value **values)
{
    (void)n_values, (void)values;
    sqlite3_result_error(context, "no such function", -1);
}

static int remove_json(sqlite3 *handle, char **error, const void *routines)
{
    (void)error, (void)routines;
    return sqlite3_create_function(handle, "json_valid", 1, SQLITE_UTF8, NULL, fail_call, NULL,
                                   NULL);
}

START_TEST(a_library_without_json_functions_stops_the_start)
{
    Error error;
    sqlite3_auto_extension((void (*)(void))remove_json);
    const Store *store = store_open(NULL, "/dev/null", NULL, (StoreHooks){0}, NULL, &error);
    sqlite3_reset_auto_extension();
    ck_assert_ptr_null(store);
    ck_assert_contains(error.text, "built without its JSON functions");
}

TCase *store_tests(void)
{
    TCase *tests = tcase_create("store");
    tcase_add_test(tests, a_write_behind_the_query_that_finds_the_file_gone_loses_no_record);
    tcase_add_loop_test(tests, a_commit_waits_for_a_write_that_is_under_way, 0, 2);
    tcase_add_test(tests,
                   a_backlog_keeps_every_action_and_the_newest_faults_however_much_else_comes);
    tcase_add_test(tests, a_library_without_json_functions_stops_the_start);
    return tests;
}
