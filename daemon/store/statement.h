/* Running SQL. Every statement draws on the same few parameters, each bound by its name, such as
 * :key. Binding one that a statement lacks does nothing. */
#pragma once

#include "store/database.h"

typedef struct Parameters {
    int64_t at, wall, until, certain_at, after, limit;
    bool by_size;
    const char *key, *probe, *body;
} Parameters;

/* NULL on failure. The parameters' text must outlast the statement. */
sqlite3_stmt *statement_prepare(Database *database, const char *sql, Parameters with, Error *error);

/* Runs each of the statements in `sql`. `ret`, which may be NULL, gets the first column of the last
 * one's first row. */
bool statement_run(Database *database, const char *sql, Parameters with, int64_t *ret,
                   Error *error);
