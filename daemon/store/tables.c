#include "store/tables.h"

#include "store/job_tables.h"
#include "store/schema.h"
#include "store/statement.h"

#include <string.h>

#define PRUNE_ROWS 100 /* of each table in one transaction, which a commit may have to wait for */

/* The size limit spares a table's newest 100 rows, and its last 200 faults. */
#define MAX_RECENT_FAULTS "200"

/* It also spares this many of the jobs that were begun on a known fault. Each takes up to 2 KiB. */
#define FORESEEN_JOBS_SPARED(max_bytes) MAX(100, (max_bytes) / (8 * KIB))

#define IS_REMOVABLE(table)                                                        \
    " (NOT :by_size OR (id <= (SELECT max(id) FROM " table ") - 100 AND id NOT IN" \
    " (SELECT id FROM recent_faults WHERE kind = '" table "')))"
#define OLDEST_RESULTS \
    "(SELECT id, at FROM results WHERE" IS_REMOVABLE("results") " ORDER BY id LIMIT :limit)"
#define OLDEST_EVENTS                                                                     \
    "(SELECT id, at FROM events INDEXED BY events_that_expire WHERE source != 'operator'" \
    " AND at < :at AND" IS_REMOVABLE("events") " ORDER BY at LIMIT :limit)"
#define OLDEST_JOBS(keep)                         \
    "(SELECT id, at FROM jobs WHERE keep = " keep \
    " AND at < :at AND" IS_REMOVABLE("jobs") " ORDER BY at LIMIT :limit)"
#define REMOVE_JOBS(keep) "DELETE FROM jobs WHERE id IN (SELECT id FROM " OLDEST_JOBS(keep) ")"

void row_list_add(RowList *rows, Row row)
{
    rows->items = xreallocarray(rows->items, rows->count + 1, sizeof row);
    rows->items[rows->count++] = row;
}

void row_list_clear(RowList *rows)
{
    for (size_t i = 0; i < rows->count; i++) {
        free(rows->items[i].key);
        free(rows->items[i].body);
    }
    free(rows->items);
    *rows = (RowList){0};
}

size_t row_list_trim(RowList *rows, size_t max)
{
    size_t counts[N_ROW_KINDS][IMPORTANCE_ACTION] = {0}, dropped = 0;
    for (size_t i = rows->count; i-- > 0;) {
        const Row row = rows->items[i];
        if (row.importance == IMPORTANCE_ACTION || counts[row.kind][row.importance]++ < max) {
            rows->items[i + dropped] = row;
            continue;
        }
        free(row.key);
        free(row.body);
        dropped++;
    }
    rows->count -= dropped;
    if (dropped)
        memmove(rows->items, rows->items + dropped, rows->count * sizeof(Row));
    return dropped;
}

static const char *row_sql(const Row *row)
{
    switch (row->kind) {
    case ROW_RECORD:
        /* Unlike REPLACE, this keeps the rowid, and so the order in which holds were taken. */
        return row->body ? "INSERT INTO records (key, body) VALUES (:key, :body)"
                           " ON CONFLICT (key) DO UPDATE SET body = :body"
                         : "DELETE FROM records WHERE key = :key";
    case ROW_RESULT:
        return "INSERT INTO results (at, wall, device, probe, body)"
               " VALUES (:at, :wall, :key, :probe, :body)";
    case ROW_JOB_CHANGE:
        return job_change_sql[row->change];
    case ROW_MOVE:
        return "UPDATE results SET device = :body WHERE device = :key;"
               "UPDATE events SET body = replace(body, json_quote(:key), json_quote(:body))"
               " WHERE " EVENT_DEVICE " = :key";
    default:
        return "INSERT INTO events (at, wall, source, body) VALUES (:at, :wall, :key, :body)";
    }
}

/* Lists the row that was just inserted among the recent faults. */
static bool note_fault(Database *database, RowKind kind, Error *error)
{
    const Parameters with = {.key = kind == ROW_RESULT ? "results" : "events"};
    return statement_run(database, "REPLACE INTO recent_faults VALUES (:key, last_insert_rowid())",
                         with, NULL, error) &&
           statement_run(
               database,
               "DELETE FROM recent_faults WHERE kind = :key AND id <= (SELECT id FROM recent_faults"
               " WHERE kind = :key ORDER BY id DESC LIMIT 1 OFFSET " MAX_RECENT_FAULTS ")",
               with, NULL, error);
}

static bool write_rows(Database *database, const RowList *rows, Error *error)
{
    for (size_t i = 0; i < rows->count; i++) {
        const Row *row = &rows->items[i];
        const Parameters with = {(int64_t)row->at_usec, (int64_t)row->wall_usec, .key = row->key,
                                 .probe = row->probe, .body = row->body};
        if (!statement_run(database, row_sql(row), with, NULL, error) ||
            (row->importance == IMPORTANCE_FAULT && row->kind <= ROW_EVENT &&
             !note_fault(database, row->kind, error)))
            return false;
    }
    return true;
}

bool tables_write(Database *database, const RowList *records, const RowList *history, Error *error)
{
    return database_exec(database, "BEGIN IMMEDIATE", error) &&
           write_rows(database, records, error) && write_rows(database, history, error) &&
           database_exec(database, "COMMIT", error);
}

/* Removes what is older than `with.at`, from among the oldest rows of each table. */
static bool remove_oldest(Database *database, Parameters with, Error *error)
{
    return statement_run(database,
                         "DELETE FROM results WHERE id IN (SELECT id FROM " OLDEST_RESULTS
                         " WHERE at < :at);"
                         "DELETE FROM events WHERE id IN (SELECT id FROM " OLDEST_EVENTS
                         ");" REMOVE_JOBS(KEEP_ROUTINE),
                         with, NULL, error);
}

/* A storm of jobs on a faulty device goes first. Then the tables lose their oldest rows together.
 */
static bool shrink(Database *database, uint64_t max_bytes, Error *error)
{
    int64_t used_bytes;
    if (!database_integer(database,
                          "SELECT (page_count - freelist_count) * page_size FROM "
                          "pragma_page_count, pragma_freelist_count, pragma_page_size",
                          &used_bytes, error))
        return false;
    if ((uint64_t)used_bytes <= max_bytes)
        return true;
    const Parameters any_age = {.at = INT64_MAX,
                                .after = (int64_t)FORESEEN_JOBS_SPARED(max_bytes),
                                .limit = PRUNE_ROWS,
                                .by_size = true};
    int64_t n_dropped;
    if (!statement_run(database, job_surplus_sql, any_age, &n_dropped, error))
        return false;
    if (n_dropped)
        return true;
    Parameters with = any_age;
    return statement_run(database,
                         "SELECT min(at) + 1 FROM (SELECT max(at) AS at FROM " OLDEST_RESULTS
                         " UNION ALL SELECT max(at) FROM " OLDEST_EVENTS
                         " UNION ALL SELECT max(at) FROM " OLDEST_JOBS(KEEP_ROUTINE) ")",
                         any_age, &with.at, error) &&
           (!with.at || remove_oldest(database, with, error));
}

bool tables_prune(Database *database, Retention retention, bool *ret_more, Error *error)
{
    const Parameters by_age = {.at = (int64_t)database_clock_usec(database) -
                                     (int64_t)retention.keep_usec,
                               .limit = PRUNE_ROWS};
    const int before = sqlite3_total_changes(database->handle);
    const bool ok =
        database_exec(database, "BEGIN IMMEDIATE", error) &&
        remove_oldest(database, by_age, error) &&
        statement_run(database, REMOVE_JOBS(KEEP_FORESEEN) ";" REMOVE_JOBS(KEEP_SUSPECT), by_age,
                      NULL, error) &&
        statement_run(database, "DELETE FROM dropped_jobs WHERE at < :at", by_age, NULL, error) &&
        statement_run(database, job_repair_sql, by_age, NULL, error) &&
        shrink(database, retention.max_bytes, error) &&
        database_exec(database, "PRAGMA incremental_vacuum; COMMIT", error);
    *ret_more = ok && sqlite3_total_changes(database->handle) != before;
    return ok;
}
