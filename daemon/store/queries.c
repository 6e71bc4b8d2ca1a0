#include "store/queries.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "model/reason.h"
#include "store/schema.h"
#include "store/statement.h"

#include <string.h>

/* How far a row's two times may be apart without any step of the wall clock. */
#define CLOCK_SLACK_USEC ((int64_t)USEC_PER_SEC)

/* :at is `since` on the history clock. That clock stands still between runs, so it gives only a
 * lower bound, and the wall time decides. A row of this run that is clearly after :at counts
 * whatever its wall time says, since the wall clock may have stepped. */
#define IS_IN_SPAN                                                         \
    " +at >= :at AND (ifnull(wall, at) >= :wall OR at >= :certain_at) AND" \
    " ifnull(wall, at) <= :until"
#define NEWEST_FIRST " at >= :at AND" IS_IN_SPAN " ORDER BY at DESC, id DESC"
#define COLUMNS "SELECT body, at, ifnull(wall, at), "
#define OF_NODE "''"

/* One query, on a connection of its own. */
typedef struct Reading {
    const Database *database;
    Database reader;
    const Query *query;
    Parameters with;
    StrBuf *out;
    Error *error;
} Reading;

static Parameters query_parameters(const Database *database, const Query *query)
{
    const int64_t since_usec = (int64_t)query->since_wall_usec;
    const int64_t ago_usec = (int64_t)clock_usec(CLOCK_REALTIME) - since_usec;
    const int64_t at_usec = since_usec ? (int64_t)database_clock_usec(database) - ago_usec : 0;
    return (Parameters){
        .at = at_usec - CLOCK_SLACK_USEC,
        .wall = since_usec,
        .until = (int64_t)MIN(query->until_wall_usec, INT64_MAX),
        .certain_at = MAX(at_usec + CLOCK_SLACK_USEC, (int64_t)database->clock_start_usec),
        .after = (int64_t)MIN(query->after_id, INT64_MAX),
        .limit = query->limit,
        .key = query->kind == QUERY_RESULTS ? query->devices.items[0] : query->job_name,
        .probe = query->probe,
    };
}

/* Only the wall clock can tell the age of a row from an earlier run. */
static uint64_t age_usec(const Database *database, sqlite3_stmt *row)
{
    const uint64_t at_usec = (uint64_t)sqlite3_column_int64(row, 1);
    const bool is_of_this_run = at_usec >= database->clock_start_usec;
    const uint64_t then_usec = is_of_this_run ? at_usec : (uint64_t)sqlite3_column_int64(row, 2);
    const uint64_t now_usec =
        is_of_this_run ? database_clock_usec(database) : clock_usec(CLOCK_REALTIME);
    return now_usec - MIN(then_usec, now_usec);
}

/* NULL if its body is damaged. */
static json_t *read_row(const Reading *reading, QueryKind kind, sqlite3_stmt *row)
{
    const char *text = (const char *)sqlite3_column_text(row, 0);
    AUTO_JSON json_t *body = text ? json_loads(text, 0, NULL) : NULL;
    AUTO_JSON json_t *json = json_object();
    if (kind == QUERY_EVENTS)
        json_put(json, "id", json_integer(sqlite3_column_int64(row, 3)));
    else if (kind == QUERY_RESULTS) {
        json_put(json, "probe", json_string((const char *)sqlite3_column_text(row, 3)));
        json_put_real(json, "age_seconds", usec_to_seconds(age_usec(reading->database, row)));
    }
    return json_object_update(json, body) == 0 ? json_incref(json) : NULL;
}

static bool append_list(Reading *reading, const char *name, QueryKind kind, const char *sql)
{
    sqlite3_stmt *statement =
        statement_prepare(&reading->reader, sql, reading->with, reading->error);
    int code = SQLITE_DONE;
    strbuf_printf(reading->out, "\"%s\": [\n", name);
    for (const char *comma = ""; statement && (code = sqlite3_step(statement)) == SQLITE_ROW;) {
        AUTO_JSON json_t *json = read_row(reading, kind, statement);
        if (!json)
            continue;
        if (reading->query->edit_row)
            reading->query->edit_row(json);
        AUTO_FREE char *line = json_dumps(json, JSON_DIGITS);
        strbuf_printf(reading->out, "%s%s", comma, line);
        comma = ",\n";
    }
    strbuf_add(reading->out, "\n]");
    const bool ok = statement && database_check(&reading->reader, code, reading->error);
    sqlite3_finalize(statement);
    return ok;
}

/* `format` has SQLite's own conversions, which quote: it gets each id twice, and may use one. The
 * caller frees the result. */
static char *join_devices(const Query *query, const char *format, const char *separator)
{
    AUTO_STRBUF StrBuf all = {0};
    for (size_t i = 0; i < query->devices.count; i++) {
        char *each = sqlite3_mprintf(format, query->devices.items[i], query->devices.items[i]);
        if (!each)
            abort();
        strbuf_printf(&all, "%s%s", i ? separator : "", each);
        sqlite3_free(each);
    }
    return xstrdup(strbuf_text(&all));
}

static bool append_results(Reading *reading)
{
    AUTO_FREE char *sql = xasprintf(
        COLUMNS "probe FROM results WHERE device = :key%s AND" NEWEST_FIRST " LIMIT :limit",
        *reading->query->probe ? " AND probe = :probe" : "");
    return append_list(reading, "results", QUERY_RESULTS, sql);
}

/* Each of these starts at the right place in an index, and reads only rows that it is likely to
 * return. `devices` is a list for SQL, or empty for all. The caller frees the result. */
static char *select_events(const char *devices, bool skips_holds)
{
    const char *not_of_holds = skips_holds ? " source != 'hold' AND" : "";
    if (*devices)
        return xasprintf(COLUMNS "id FROM events INDEXED BY events_by_device WHERE " EVENT_DEVICE
                                 " IN (%s) AND%s" NEWEST_FIRST,
                         devices, not_of_holds);
    return xasprintf(COLUMNS "id FROM events%s WHERE%s" NEWEST_FIRST,
                     skips_holds ? " INDEXED BY events_for_reports" : "", not_of_holds);
}

static char *select_events_after(const char *devices)
{
    AUTO_FREE char *filter = xasprintf(" +" EVENT_DEVICE " IN (%s) AND", devices);
    return xasprintf("SELECT * FROM (" COLUMNS "id FROM events WHERE id > max(:after, CASE WHEN"
                     " :wall THEN (SELECT id - 1 FROM events WHERE at >= :at ORDER BY at, id"
                     " LIMIT 1) ELSE 0 END) AND%s" IS_IN_SPAN
                     " ORDER BY id LIMIT :limit) ORDER BY id DESC",
                     *devices ? filter : "");
}

static bool append_events(Reading *reading)
{
    AUTO_FREE char *devices = join_devices(reading->query, "%Q", ", ");
    AUTO_FREE char *newest = select_events(devices, false);
    AUTO_FREE char *sql = reading->query->has_after ? select_events_after(devices)
                                                    : xasprintf("%s LIMIT :limit", newest);
    return append_list(reading, "events", QUERY_EVENTS, sql);
}

/* Takes a job's name in each form that we print. A form that no index serves is tried only for a
 * name that looks like it. */
static void add_name_test(const Query *query, StrBuf *sql)
{
    const char *name = query->job_name;
    const size_t prefix =
        text_starts_with(name, PROCESS_JOB_PREFIX) ? strlen(PROCESS_JOB_PREFIX) : 0;
    uint64_t pid;
    strbuf_printf(sql, " AND (name IN (:key, '" SLURM_HOLD_PREFIX "' || :key)%s",
                  query->has_control ? "" : " AND NOT instr(body, '\"kind\":\"process\"')");
    if (strchr(name, '/'))
        strbuf_add(sql, " OR name = substr(:key, instr(:key, '/') + 1) AND instr(body,"
                        " '\"namespace\":' || json_quote(substr(:key, 1, instr(:key, '/') - 1)))");
    else if (parse_u64(name + prefix, &pid))
        strbuf_printf(sql, " OR instr(body, '\"pid\":%s,')", format_u64(pid).text);
    else if (text_equal(name, UNSEEN_JOB_NAME))
        strbuf_add(sql, " OR name IS NULL AND instr(body, '\"pid\":null')");
    else if (!name[strspn(name, "0123456789abcdef-")])
        strbuf_add(sql, " OR instr(body, '\"pod_uid\":' || json_quote(:key))");
    strbuf_add(sql, ")");
}

/* Adds the clauses that say where the jobs are found, and returns the column that has their order.
 * The first test of each id is only there because it is quicker than the second. */
static const char *add_job_source(const Query *query, const char *verdict, StrBuf *sql)
{
    if (verdict == job_verdict_names[JOB_SUSPECT] && query->devices.count == 1 &&
        !*query->job_name) {
        AUTO_FREE char *device = join_devices(query, "%Q", "");
        strbuf_printf(sql, " suspect_uses CROSS JOIN jobs ON id = job WHERE device = %s", device);
        return "job";
    }
    AUTO_FREE char *devices =
        join_devices(query,
                     "(instr(body, '\"%q\"') AND instr(CASE WHEN json_valid(body)"
                     " THEN json_extract(body, '$.devices', '$.cards') END, '\"%q\"'))",
                     " OR ");
    strbuf_printf(sql, " jobs WHERE (%s)", *devices ? devices : "1");
    if (verdict)
        strbuf_printf(sql, " AND %sverdict = '%s'", *query->job_name ? "+" : "", verdict);
    if (*query->job_name)
        add_name_test(query, sql);
    return "id";
}

static bool append_dropped_jobs(Reading *reading)
{
    const char *verdict = reading->query->verdict;
    int64_t count = 0;
    const bool ok =
        (verdict && verdict != job_verdict_names[JOB_SUSPECT]) ||
        statement_run(
            &reading->reader,
            "SELECT sum(count) FROM dropped_jobs WHERE started <= :until AND ended >= :wall",
            reading->with, &count, reading->error);
    strbuf_printf(reading->out, ",\n\"dropped_suspect_jobs\": %lld", (long long)count);
    return ok;
}

static bool append_jobs(Reading *reading, const char *list, const char *verdict)
{
    AUTO_STRBUF StrBuf sql = {0};
    strbuf_add(&sql, "SELECT body FROM");
    const char *order = add_job_source(reading->query, verdict, &sql);
    if (reading->query->before_id)
        strbuf_printf(&sql, " AND %s < %s", order, format_u64(reading->query->before_id).text);
    strbuf_printf(&sql,
                  " AND started <= :until AND (ended IS NULL OR ended >= :wall)"
                  " ORDER BY %s DESC LIMIT :limit",
                  order);
    return append_list(reading, list, QUERY_JOBS, sql.data) && append_dropped_jobs(reading);
}

static bool append_report(Reading *reading)
{
    AUTO_FREE char *devices = join_devices(reading->query, "%Q", ", ");
    AUTO_FREE char *own = select_events(devices, true), *nodes = select_events(OF_NODE, true);
    const char *other = *devices ? nodes : COLUMNS "id FROM events WHERE 0";
    AUTO_FREE char *events = xasprintf("SELECT * FROM (%s LIMIT :limit) UNION ALL"
                                       " SELECT * FROM (%s LIMIT :limit) ORDER BY 2 DESC, 4 DESC",
                                       own, other);
    AUTO_FREE char *more = xasprintf("SELECT (SELECT count(*) FROM (%s LIMIT 1 OFFSET :limit))"
                                     " + (SELECT count(*) FROM (%s LIMIT 1 OFFSET :limit))",
                                     own, other);
    int64_t has_more;
    if (!statement_run(&reading->reader, more, reading->with, &has_more, reading->error) ||
        !append_list(reading, "events", QUERY_EVENTS, events))
        return false;
    strbuf_printf(reading->out, ",\n\"has_more_events\": %s,\n", has_more ? "true" : "false");
    return append_jobs(reading, "suspect_jobs", job_verdict_names[JOB_SUSPECT]);
}

bool queries_answer(Database *database, const Query *query, StrBuf *out, Error *error)
{
    Reading reading = {database, .query = query, query_parameters(database, query), out, error};
    const bool ok = database_open_reader(database, &reading.reader, error) &&
                    (query->kind == QUERY_RESULTS  ? append_results(&reading)
                     : query->kind == QUERY_EVENTS ? append_events(&reading)
                     : query->kind == QUERY_JOBS   ? append_jobs(&reading, "jobs", query->verdict)
                                                   : append_report(&reading));
    database_close_reader(database, &reading.reader);
    return ok;
}
