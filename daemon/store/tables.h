/* The SQL that writes a batch, and keeps the history within its limits. */
#pragma once

#include "model/history/job_change.h"
#include "model/probe.h"
#include "store/database.h"

typedef enum RowKind {
    ROW_RECORD, /* with no body, deletes it */
    ROW_RESULT,
    ROW_EVENT,
    ROW_JOB_CHANGE,
    ROW_MOVE, /* gives the results and events of the device `key` to the one that `body` names */
    N_ROW_KINDS,
} RowKind;

typedef enum Importance {
    IMPORTANCE_ROUTINE,
    IMPORTANCE_FAULT,  /* the latest of these are kept even beyond the size limit */
    IMPORTANCE_ACTION, /* an operator's: never dropped */
} Importance;

/* Only strings cross to the writer's thread, so it shares nothing with the event loop. */
typedef struct Row {
    RowKind kind;
    char *key;                   /* a record's key, a result's device or an event's source */
    char *body;                  /* JSON */
    uint64_t at_usec, wall_usec; /* on the history clock, and on the wall clock */
    Importance importance;
    char probe[PROBE_NAME_SIZE]; /* of a result */
    JobChangeKind change;        /* of such a row */
} Row;

typedef struct RowList {
    Row *items;
    size_t count;
} RowList;

typedef struct Retention {
    uint64_t keep_usec;
    uint64_t max_bytes;
} Retention;

/* Takes over the row's strings. */
void row_list_add(RowList *rows, Row row);
void row_list_clear(RowList *rows);

/* Keeps operators' actions, and the newest `max` of each kind and importance. Returns how many
 * rows it dropped. */
size_t row_list_trim(RowList *rows, size_t max);

/* One transaction, on an open database. */
bool tables_write(Database *database, const RowList *records, const RowList *history, Error *error);

/* Removes a bounded amount, so that no commit waits long behind it, and says if more is due. */
bool tables_prune(Database *database, Retention retention, bool *ret_more, Error *error);
