#include "store/database.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "store/schema.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#define LOCK_ATTEMPTS 25 /* a daemon that was just killed takes a moment to let go */
#define LOCK_PAUSE_USEC 20000
#define BUSY_TIMEOUT_MSEC 1000

/* Power cycles follow GPU faults, hence FULL. The rest keeps memory and the log small. */
static const char tuning[] = "PRAGMA auto_vacuum = INCREMENTAL;"
                             "PRAGMA journal_mode = WAL;"
                             "PRAGMA synchronous = FULL;"
                             "PRAGMA cache_size = -256;"
                             "PRAGMA temp_store = MEMORY;"
                             "PRAGMA wal_autocheckpoint = 128;"
                             "PRAGMA journal_size_limit = 1048576;";

void database_init(Database *database, const char *folder)
{
    *database = (Database){
        .folder = xstrdup(folder),
        .path = xasprintf("%s/" DATABASE_FILE, folder),
        .lock_fd = -1,
    };
}

void database_close(Database *database)
{
    sqlite3_close(database->handle);
    database->handle = NULL;
}

void database_done(Database *database)
{
    database_close(database);
    close_indirect(&database->lock_fd);
    free(database->folder);
    free(database->path);
}

bool database_check(Database *database, int code, Error *error)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return true;
    database->corrupt |= code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
    return FAIL(error, "%s: %s", database->path, sqlite3_errmsg(database->handle));
}

bool database_exec(Database *database, const char *sql, Error *error)
{
    return database_check(database, sqlite3_exec(database->handle, sql, NULL, NULL, NULL), error);
}

bool database_integer(Database *database, const char *sql, int64_t *ret, Error *error)
{
    sqlite3_stmt *statement = NULL;
    const bool ok =
        database_check(database, sqlite3_prepare_v2(database->handle, sql, -1, &statement, NULL),
                       error) &&
        database_check(database, sqlite3_step(statement), error);
    if (ok)
        *ret = sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    return ok;
}

/* Locking the folder itself works on a read-only or full disk too. Returns a negative errno. */
static int lock_folder(Database *database, Error *error)
{
    if (database->lock_fd >= 0)
        return 0;
    int r = folder_create(database->folder, 0750);
    const int fd = open(database->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        r = r < 0 ? r : -errno;
        TEXT_FORMAT(error->text, "%s: %s", database->folder, strerror(-r));
        return r;
    }
    for (int attempt = 1; flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK; attempt++) {
        if (attempt == LOCK_ATTEMPTS) {
            close(fd);
            TEXT_FORMAT(error->text,
                        "another gpuwatchd is using %s; stop it, or choose another --state-dir",
                        database->folder);
            return -EWOULDBLOCK;
        }
        usleep(LOCK_PAUSE_USEC);
    }
    database->lock_fd = fd;
    return 0;
}

static bool has_content(const char *path, const char *suffix)
{
    AUTO_FREE char *full = xasprintf("%s%s", path, suffix);
    struct stat status;
    return stat(full, &status) == 0 ? status.st_size > 0 : errno != ENOENT;
}

/* Creates and changes nothing, so it works on any disk and leaves a newer format untouched. An
 * immutable file's log is ignored, so one that has a log is read with a private index instead. */
static bool open_untouched(Database *database, Error *error)
{
    AUTO_STRBUF StrBuf uri = {0};
    strbuf_add(&uri, "file:");
    for (const char *c = database->path; *c; c++)
        strbuf_printf(&uri, "%%%02x", (uint8_t)*c);
    strbuf_add(&uri, has_content(database->path, "-wal") ? "?vfs=unix-none" : "?immutable=1");

    const int code = sqlite3_open_v2(strbuf_text(&uri), &database->handle,
                                     SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL);
    return database_check(database, code, error) &&
           database_check(
               database,
               sqlite3_db_config(database->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL),
               error) &&
           database_exec(database, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA cache_size = -256",
                         error);
}

static bool read_format(Database *database, int64_t *ret, Error *error)
{
    if (!database_integer(database, "PRAGMA user_version", ret, error))
        return false;
    if (*ret > DATABASE_FORMAT)
        return FAIL(error,
                    "%s has format %lld, and this gpuwatchd reads up to %d; run the newer version, "
                    "or move the file away to start afresh",
                    database->path, (long long)*ret, DATABASE_FORMAT);
    return true;
}

static int add_record(void *context, int columns, char **values, char **names)
{
    (void)columns, (void)names;
    json_t *body = values[0] && values[1] ? json_loads(values[1], 0, NULL) : NULL;
    return !body || json_object_set_new(context, values[0], body) < 0;
}

/* Records come before the check, so that damage to the history costs no standing fault. */
static bool read_records(Database *database, json_t *records, Error *error)
{
    int64_t format, tables, application, damage;
    if (!read_format(database, &format, error) ||
        !database_integer(database, "SELECT count(*) FROM sqlite_master", &tables, error) ||
        !database_integer(database, "PRAGMA application_id", &application, error))
        return false;
    if (format == 0 && tables == 0)
        return true;
    database->corrupt = format < 1 || application != SCHEMA_APPLICATION_ID;
    if (database->corrupt)
        return false;

    const int code =
        sqlite3_exec(database->handle, "SELECT key, body FROM records", add_record, records, NULL);
    database->corrupt = code == SQLITE_ABORT || code == SQLITE_ERROR; /* bad JSON; no table */
    if (!database_check(database, code, error) ||
        !database_integer(database,
                          "SELECT count(*) FROM pragma_quick_check(1) WHERE quick_check != 'ok'",
                          &damage, error))
        return false;
    database->corrupt = damage > 0;
    return true;
}

bool database_load(Database *database, json_t *records, Error *error)
{
    const int r = lock_folder(database, error);
    if (r < 0) /* with no folder there is nothing to forget, and the first write will report it */
        return r != -EWOULDBLOCK && (access(database->folder, F_OK) < 0 || r == -ENOTDIR);

    database->loaded =
        !has_content(database->path, "") ||
        (open_untouched(database, error) && read_records(database, records, error)) ||
        database->corrupt;
    database_close(database);
    return database->loaded;
}

static OpenResult set_aside(Database *database, Error *error)
{
    AUTO_FREE char *target =
        xasprintf("%s.corrupt-%s", database->path, format_time(clock_usec(CLOCK_REALTIME)).text);
    /* The log goes first: left behind, it would be replayed into the new file. */
    static const char *const suffixes[] = {"-wal", "-shm", "-journal", ""};
    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
        AUTO_FREE char *from = xasprintf("%s%s", database->path, suffixes[i]);
        AUTO_FREE char *to = xasprintf("%s%s", target, suffixes[i]);
        if (rename(from, to) < 0 && errno != ENOENT) {
            TEXT_FORMAT(error->text, "%s is corrupt and cannot be set aside: %s", database->path,
                        strerror(errno));
            return OPEN_FAILED;
        }
    }
    database->corrupt = false;
    TEXT_FORMAT(error->text, "the database was corrupt, and is set aside as %s", target);
    return OPEN_LOST;
}

static bool migrate(Database *database, Error *error)
{
    int64_t format;
    if (!read_format(database, &format, error) || !database_exec(database, tuning, error))
        return false;
    for (format = MAX(format, 0); format < DATABASE_FORMAT; format++) {
        AUTO_FREE char *sql =
            xasprintf("BEGIN; %s PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
                      schema_migrations[format], SCHEMA_APPLICATION_ID, (int)format + 1);
        if (!database_exec(database, sql, error))
            return false;
    }
    return true;
}

/* Writes to a file that someone removed would succeed, and be gone at the next start. */
static OpenResult check_still_there(Database *database, Error *error)
{
    int moved = 0;
    sqlite3_file_control(database->handle, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    if (!moved)
        return OPEN_READY;
    database_close(database);
    close_indirect(&database->lock_fd);
    database->loaded = false;
    TEXT_FORMAT(error->text, "%s was removed or replaced while in use", database->path);
    return OPEN_LOST;
}

OpenResult database_open(Database *database, Error *error)
{
    if (database->handle)
        return check_still_there(database, error);
    if (lock_folder(database, error) < 0)
        return OPEN_FAILED;
    if (!database->loaded && has_content(database->path, "")) {
        TEXT_FORMAT(error->text, "%s appeared after the start; restart gpuwatchd to load it",
                    database->path);
        return OPEN_FAILED;
    }
    database->loaded = true;
    if (database->corrupt)
        return set_aside(database, error);

    const int code = sqlite3_open_v2(database->path, &database->handle,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, NULL);
    if (database_check(database, code, error)) {
        sqlite3_busy_timeout(database->handle, BUSY_TIMEOUT_MSEC);
        if (migrate(database, error))
            return OPEN_READY;
    }
    database_close(database);
    return OPEN_FAILED;
}
