/* The SQL: writing a batch, keeping the history within its limits, and answering queries. */
#pragma once

#include "base/strbuf.h"
#include "model/query.h"
#include "store/database.h"

typedef enum RowKind {
    ROW_RECORD, /* with no body, deletes it */
    ROW_RESULT,
    ROW_EVENT,
} RowKind;

/* Only strings cross to the store's thread, so it shares nothing with the event loop. */
typedef struct Row {
    RowKind kind;
    uint64_t at_wall_usec;
    char *key;                   /* a record's key, a result's device or an event's source */
    char probe[PROBE_NAME_SIZE]; /* of a result */
    char *body;                  /* JSON */
} Row;

typedef struct Rows {
    Row *items;
    size_t count;
} Rows;

typedef struct Retention {
    uint64_t keep_usec;
    uint64_t max_bytes;
} Retention;

/* Takes over the row's strings. */
void rows_add(Rows *rows, Row row);
void rows_clear(Rows *rows);

/* One transaction, on an open database. */
bool tables_write(Database *database, const Rows *records, const Rows *history, Error *error);

/* Removes a bounded amount, so that no commit waits long behind it, and says if more is due. */
bool tables_prune(Database *database, Retention retention, bool *ret_more, Error *error);

bool tables_query(Database *database, const Query *query, StrBuf *out, Error *error);
