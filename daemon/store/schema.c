#include "store/schema.h"

/* The ids of a job's devices, and of the cards of those that are MIG instances. */
#define USED_BY(body)                                    \
    "SELECT value FROM json_each(" body ", '$.devices')" \
    " UNION SELECT value FROM json_each(" body ", '$.cards')"
#define LIST_SUSPECT_USES                                                                \
    " WHEN new.verdict = 'suspect' AND json_valid(new.body) BEGIN INSERT OR IGNORE INTO" \
    " suspect_uses SELECT value, new.id FROM (" USED_BY("new.body") "); END;"
#define USED_BY_OLD USED_BY("CASE WHEN json_valid(old.body) THEN old.body END")

/* Times are in microseconds. Bodies are JSON, so that a new field needs no migration. */
const char *const schema_migrations[DATABASE_FORMAT] = {
    "CREATE TABLE records (key TEXT PRIMARY KEY, body TEXT NOT NULL);"

    "CREATE TABLE results ("
    "    id INTEGER PRIMARY KEY, at INTEGER NOT NULL, device TEXT NOT NULL,"
    "    probe TEXT NOT NULL, body TEXT NOT NULL);"
    "CREATE INDEX results_by_device ON results (device, at);"
    "CREATE INDEX results_by_probe ON results (device, probe, at);"

    "CREATE TABLE events ("
    "    id INTEGER PRIMARY KEY AUTOINCREMENT, at INTEGER NOT NULL, source TEXT NOT NULL,"
    "    body TEXT NOT NULL);"
    "CREATE INDEX events_by_time ON events (at);",

    /* `at` is now on the history clock (database.h), and `wall` on the wall clock. A row of format
     * 1 has no `wall`, and its `at` serves as both. Nothing here reads `results`, the one table
     * that can be large enough to delay the first commit. The records are laid out anew too, which
     * record.c does when it reads them. */
    "ALTER TABLE results ADD COLUMN wall INTEGER;"
    "ALTER TABLE events ADD COLUMN wall INTEGER;"
    "CREATE INDEX events_for_reports ON events (at) WHERE source != 'hold';"
    "CREATE INDEX events_that_expire ON events (at) WHERE source != 'operator';"
    "CREATE TABLE recent_faults (kind TEXT, id INTEGER, PRIMARY KEY (kind, id)) WITHOUT ROWID;",

    /* Users' jobs: see job_tables.h. `started` and `ended` are on the wall clock, and `at` is the
     * last write on the history clock. */
    "CREATE TABLE jobs ("
    "    id INTEGER PRIMARY KEY, at INTEGER NOT NULL, started INTEGER NOT NULL, ended INTEGER,"
    "    verdict TEXT NOT NULL, may_pass INTEGER NOT NULL, keep INTEGER NOT NULL, name TEXT,"
    "    body TEXT NOT NULL);"
    "CREATE INDEX jobs_by_verdict ON jobs (verdict);"
    "CREATE INDEX jobs_by_name ON jobs (name);"
    "CREATE INDEX jobs_by_age ON jobs (keep, at);"

    "CREATE TABLE awaited_passes ("
    "    id INTEGER PRIMARY KEY, job INTEGER NOT NULL, device TEXT NOT NULL, UNIQUE (job, device));"
    "CREATE INDEX awaited_passes_by_device ON awaited_passes (device);"

    "CREATE TABLE suspect_uses (device TEXT, job INTEGER, PRIMARY KEY (device, job)) WITHOUT ROWID;"
    "CREATE TRIGGER job_added AFTER INSERT ON jobs" LIST_SUSPECT_USES
    "CREATE TRIGGER job_judged AFTER UPDATE OF verdict ON jobs" LIST_SUSPECT_USES
    "CREATE TRIGGER job_removed AFTER DELETE ON jobs BEGIN"
    "    DELETE FROM awaited_passes WHERE job = old.id;"
    "    DELETE FROM suspect_uses WHERE job = old.id AND device IN (" USED_BY_OLD "); END;"

    "CREATE TABLE dropped_jobs ("
    "    day INTEGER PRIMARY KEY, at INTEGER NOT NULL, started INTEGER NOT NULL,"
    "    ended INTEGER NOT NULL, count INTEGER NOT NULL);"

    /* An index on an expression, since a new column would have every event written again. */
    "CREATE INDEX events_by_device ON events (" EVENT_DEVICE ", at, source);",
};
