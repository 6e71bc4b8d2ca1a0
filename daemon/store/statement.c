#include "store/statement.h"

/* Prepares the first statement, and moves `sql` past it. */
static sqlite3_stmt *prepare_next(Database *database, const char **sql, Parameters with,
                                  Error *error)
{
    sqlite3_stmt *s = NULL;
    if (!database_check(database, sqlite3_prepare_v2(database->handle, *sql, -1, &s, sql), error))
        return NULL;
    sqlite3_bind_int64(s, sqlite3_bind_parameter_index(s, ":at"), with.at);
    sqlite3_bind_int64(s, sqlite3_bind_parameter_index(s, ":wall"), with.wall);
    sqlite3_bind_int64(s, sqlite3_bind_parameter_index(s, ":until"), with.until);
    sqlite3_bind_int64(s, sqlite3_bind_parameter_index(s, ":certain_at"), with.certain_at);
    sqlite3_bind_int64(s, sqlite3_bind_parameter_index(s, ":after"), with.after);
    sqlite3_bind_int64(s, sqlite3_bind_parameter_index(s, ":limit"), with.limit);
    sqlite3_bind_int64(s, sqlite3_bind_parameter_index(s, ":by_size"), with.by_size);
    sqlite3_bind_text(s, sqlite3_bind_parameter_index(s, ":key"), with.key, -1, NULL);
    sqlite3_bind_text(s, sqlite3_bind_parameter_index(s, ":probe"), with.probe, -1, NULL);
    sqlite3_bind_text(s, sqlite3_bind_parameter_index(s, ":body"), with.body, -1, NULL);
    return s;
}

sqlite3_stmt *statement_prepare(Database *database, const char *sql, Parameters with, Error *error)
{
    return prepare_next(database, &sql, with, error);
}

bool statement_run(Database *database, const char *sql, Parameters with, int64_t *ret, Error *error)
{
    bool ok = true;
    while (ok && *sql) {
        sqlite3_stmt *statement = prepare_next(database, &sql, with, error);
        ok = statement && database_check(database, sqlite3_step(statement), error);
        if (ok && ret)
            *ret = sqlite3_column_int64(statement, 0);
        sqlite3_finalize(statement);
    }
    return ok;
}
