#include "store/job_tables.h"

/* clang-format off */
#define FIELD(path) "json_extract(:body, '$." path "')"
#define AWAITING "SELECT job FROM awaited_passes WHERE device = :key"
#define COVERED_BY_PASS \
    " awaited_passes WHERE device = :key AND id <= (SELECT id FROM awaited_passes" \
    " WHERE device = :key ORDER BY id DESC LIMIT 1 OFFSET " FIELD("n_too_late") ")"

/* A damaged body must not stop every later write. */
#define EDIT_BODY(edit) " body = CASE WHEN json_valid(body) THEN " edit " ELSE body END"

const char *const job_change_sql[N_JOB_CHANGE_KINDS] = {
    [CHANGE_OF_JOB] =
        "REPLACE INTO jobs (id, at, started, ended, verdict, may_pass, keep, name, body) VALUES ("
        FIELD("job.id") ", :at, " FIELD("started_usec") ", " FIELD("ended_usec") ", "
        FIELD("job.verdict") ", " FIELD("may_pass") ","
        " CASE WHEN " FIELD("ended_usec") " IS NULL THEN " KEEP_RUNNING
        "      WHEN " FIELD("job.verdict") " != 'suspect' THEN " KEEP_ROUTINE
        "      WHEN " FIELD("began_on_fault") " THEN " KEEP_FORESEEN " ELSE " KEEP_SUSPECT " END, "
        FIELD("job.name") ", " FIELD("job") ");"
        "REPLACE INTO awaited_passes (job, device)"
        " SELECT " FIELD("job.id") ", value FROM json_each(:body, '$.awaits')",

    [CHANGE_BY_PASS] =
        "UPDATE jobs SET verdict = 'passed',"
        EDIT_BODY("json_set(body, '$.verdict', 'passed')")
        " WHERE id IN (SELECT job FROM" COVERED_BY_PASS ") AND +verdict = 'unchecked' AND may_pass"
        " AND NOT EXISTS (SELECT 1 FROM awaited_passes WHERE job = jobs.id AND device != :key);"
        "DELETE FROM" COVERED_BY_PASS,

    [CHANGE_BY_FAULT] =
        "UPDATE jobs SET verdict = 'suspect', "
        " keep = CASE keep WHEN " KEEP_FORESEEN " THEN keep ELSE " KEEP_SUSPECT " END,"
        EDIT_BODY("json_set(body, '$.verdict', 'suspect', '$.faults[#]', json(:body))")
        " WHERE id IN (" AWAITING ");"
        "DELETE FROM awaited_passes WHERE device = :key",

    [CHANGE_BY_LOST_INSTANCE] =
        "UPDATE jobs SET may_pass = 0 WHERE id IN (" AWAITING ");"
        "UPDATE OR REPLACE awaited_passes SET device = " FIELD("card") " WHERE device = :key",

    [CHANGE_OF_POD] =
        "UPDATE jobs SET name = " FIELD("name") "," EDIT_BODY("json_patch(body, :body)")
        " WHERE name = :key AND instr(body, '\"pod_uid\":' || json_quote(:key))",

    [CHANGE_OF_DEVICE_ID] =
        "UPDATE jobs SET body = replace(body, json_quote(:key), json_quote(" FIELD("id") "))"
        " WHERE instr(body, json_quote(:key));"
        "UPDATE OR REPLACE suspect_uses SET device = " FIELD("id") " WHERE device = :key;"
        "UPDATE OR REPLACE awaited_passes SET device = " FIELD("id") " WHERE device = :key",
};

const char job_repair_sql[] =
    "UPDATE jobs SET ended = started,"
    " keep = CASE verdict WHEN 'suspect' THEN " KEEP_SUSPECT " ELSE " KEEP_ROUTINE " END,"
    " verdict = replace(verdict, 'running', 'unchecked'),"
    EDIT_BODY("json_set(body, '$.ended_at', json_extract(body, '$.started_at'),"
              " '$.verdict', replace(verdict, 'running', 'unchecked'))")
    " WHERE keep = " KEEP_RUNNING
    " AND NOT EXISTS (SELECT 1 FROM records WHERE key = 'job/' || jobs.id)";

#define SURPLUS_JOBS \
    "(SELECT id FROM jobs WHERE keep = " KEEP_FORESEEN " ORDER BY at LIMIT" \
    " min(:limit, max(0, (SELECT count(*) FROM jobs WHERE keep = " KEEP_FORESEEN ") - :after)))"

const char job_surplus_sql[] =
    "INSERT INTO dropped_jobs SELECT ended / 86400000000, max(at), min(started), max(ended),"
    " count(*) FROM jobs WHERE id IN " SURPLUS_JOBS " GROUP BY 1 ON CONFLICT (day) DO UPDATE SET"
    " at = excluded.at, started = min(started, excluded.started),"
    " ended = max(ended, excluded.ended), count = count + excluded.count;"
    "DELETE FROM jobs WHERE id IN " SURPLUS_JOBS ";"
    "SELECT changes()";
/* clang-format on */
