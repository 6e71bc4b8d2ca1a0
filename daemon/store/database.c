#include "store/database.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/quantity.h"
#include "store/schema.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#define LOCK_ATTEMPTS 25 /* a daemon that was just killed takes a moment to let go */
#define LOCK_PAUSE_USEC 20000
#define SMALL_CACHE "PRAGMA cache_size = -256;"
#define NEW_FILE_SUFFIX ".new"
#define BUSY_TIMEOUT_MSEC 1000
#define MAX_CHECK_AT_LOAD_BYTES (4 * MIB)
#define USUAL_LOG_BYTES (3 * MIB / 2)
#define MAX_LOG_BYTES (4 * MIB)

/* Power cycles follow GPU faults, hence FULL. The rest keeps memory and the log small. */
static const char pragmas[] = "PRAGMA auto_vacuum = INCREMENTAL;"
                              "PRAGMA journal_mode = WAL;"
                              "PRAGMA synchronous = FULL;"
                              "PRAGMA temp_store = MEMORY;"
                              "PRAGMA wal_autocheckpoint = 128;"
                              "PRAGMA journal_size_limit = 1048576;" SMALL_CACHE;

void database_init(Database *database, const char *folder)
{
    *database = (Database){
        .folder = xstrdup(folder),
        .path = xasprintf("%s/" DATABASE_FILE, folder),
        .lock_fd = -1,
        .clock_start_usec = clock_usec(CLOCK_REALTIME),
        .loaded_boot_usec = clock_usec(CLOCK_BOOTTIME),
        .rename_lock = PTHREAD_MUTEX_INITIALIZER,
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
    free(database->corrupt_path);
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

/* 0 if there is no such file. */
static uint64_t file_bytes(const Database *database, const char *suffix)
{
    AUTO_FREE char *path = xasprintf("%s%s", database->path, suffix);
    struct stat status;
    return stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
}

/* 0 if there is no file. One that we may not even look at gets a number, and fails to open. */
static ino_t current_inode(const Database *database)
{
    struct stat status;
    if (stat(database->path, &status) == 0)
        return status.st_ino;
    return errno == ENOENT || errno == ENOTDIR ? 0 : (ino_t)-1;
}

/* Closing it leaves the file and its log as they are. */
static bool open_for_reading(Database *database, const char *name, int flags, Error *error)
{
    if (!database_check(database, sqlite3_open_v2(name, &database->handle, flags, NULL), error))
        return false;
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_busy_timeout(database->handle, BUSY_TIMEOUT_MSEC);
    return true;
}

/* Creates and changes nothing, so it works on any disk and leaves a newer format untouched. An
 * immutable file's log is ignored, so one that has a log is read with a private index instead. */
static bool open_without_changes(Database *database, Error *error)
{
    AUTO_STRBUF StrBuf uri = {0};
    strbuf_add(&uri, "file:");
    for (const char *c = database->path; *c; c++)
        strbuf_printf(&uri, "%%%02x", (uint8_t)*c);
    strbuf_add(&uri, file_bytes(database, "-wal") ? "?vfs=unix-none" : "?immutable=1");
    return open_for_reading(database, uri.data, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, error) &&
           database_exec(database, "PRAGMA locking_mode = EXCLUSIVE;" SMALL_CACHE, error);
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

typedef struct Loading {
    json_t *records;
    bool damaged;
} Loading;

static int add_record(void *context, int columns, char **values, char **names)
{
    (void)columns, (void)names;
    Loading *loading = context;
    json_t *body = values[0] && values[1] ? json_loads(values[1], 0, NULL) : NULL;
    loading->damaged |= !body || json_object_set_new(loading->records, values[0], body) < 0;
    return 0;
}

static int on_check_result(void *damaged, int columns, char **values, char **names)
{
    (void)columns, (void)names;
    *(bool *)damaged |= !values[0] || !text_equal(values[0], "ok");
    return 0;
}

/* Stops at the first damage. Not the function pragma_quick_check(1), which passes its argument on
 * as a string: SQLite 3.46 and later take that for the name of a table. */
bool database_check_pages(Database *database, Error *error)
{
    const int code = sqlite3_exec(database->handle, "PRAGMA quick_check(1)", on_check_result,
                                  &database->corrupt, NULL);
    return database_check(database, code, error);
}

static bool start_clock(Database *database, Error *error)
{
    int64_t newest_usec;
    if (!database_integer(database,
                          "SELECT max(at) FROM (SELECT max(at) AS at FROM events UNION ALL"
                          " SELECT at FROM results WHERE id = (SELECT max(id) FROM results))",
                          &newest_usec, error))
        return false;
    if (newest_usec > 0)
        database->clock_start_usec = (uint64_t)newest_usec + 1;
    return true;
}

uint64_t database_clock_usec(const Database *database)
{
    return database->clock_start_usec + clock_usec(CLOCK_BOOTTIME) - database->loaded_boot_usec;
}

/* Records come before the check, so that damage to the history costs no standing fault. An empty
 * file is damage too, since ours only ever appear whole. */
static bool read_records(Database *database, json_t *records, Error *error)
{
    int64_t format, application;
    if (!read_format(database, &format, error) ||
        !database_integer(database, "PRAGMA application_id", &application, error))
        return false;
    database->corrupt = format < 1 || application != SCHEMA_APPLICATION_ID;
    if (database->corrupt)
        return false;

    Loading loading = {.records = records};
    const int code = sqlite3_exec(database->handle, "SELECT key, body FROM records ORDER BY rowid",
                                  add_record, &loading, NULL);
    database->corrupt = loading.damaged || code == SQLITE_ERROR; /* no such table */
    database->needs_check =
        !database->corrupt && file_bytes(database, "") > MAX_CHECK_AT_LOAD_BYTES;
    return database_check(database, code, error) && start_clock(database, error) &&
           (database->corrupt || database->needs_check || database_check_pages(database, error));
}

/* Before SQLite 3.38 they are an option of its build, and the library may not be the one that we
 * were built with. */
static bool check_json_functions(Error *error)
{
    sqlite3 *handle = NULL;
    const bool ok = sqlite3_open(":memory:", &handle) == SQLITE_OK &&
                    sqlite3_exec(handle, "SELECT json_valid('1')", NULL, NULL, NULL) == SQLITE_OK;
    sqlite3_close(handle);
    return ok ||
           FAIL(error,
                "SQLite %s was built without its JSON functions; install a build that has them",
                sqlite3_libversion());
}

bool database_load(Database *database, json_t *records, Error *error)
{
    if (!check_json_functions(error))
        return false;
    const int r = lock_folder(database, error);
    database->inode = current_inode(database);
    if (r == -EWOULDBLOCK || !database->inode) /* the first write reports a missing folder */
        return r != -EWOULDBLOCK;

    const bool loaded =
        r == 0 && open_without_changes(database, error) && read_records(database, records, error);
    database_close(database);
    return loaded || database->corrupt;
}

static bool migrate(Database *database, Error *error)
{
    int64_t format;
    if (!read_format(database, &format, error) || !database_exec(database, pragmas, error))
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

/* Its events quote the kernel log, which names other users' programs, and the folder may be one
 * that every user can enter. SQLite gives a new log the database's own mode. */
static void deny_access_to_others(const char *path)
{
    static const char *const suffixes[] = {"", "-wal"};
    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
        AUTO_FREE char *file = xasprintf("%s%s", path, suffixes[i]);
        struct stat status;
        if (stat(file, &status) == 0 && (status.st_mode & S_IRWXO))
            chmod(file, status.st_mode & (S_IRWXU | S_IRWXG));
    }
}

static bool open_file(Database *database, const char *path, int flags, Error *error)
{
    const int code = sqlite3_open_v2(path, &database->handle, SQLITE_OPEN_READWRITE | flags, NULL);
    if (!database_check(database, code, error))
        return false;
    deny_access_to_others(path);
    sqlite3_busy_timeout(database->handle, BUSY_TIMEOUT_MSEC);
    return migrate(database, error);
}

/* Moves SQLite's files beside `path` to beside `target`, or removes them if that is NULL. Left
 * behind, a log would be replayed into the next file of that name. */
static bool move_side_files(const char *path, const char *target)
{
    static const char *const suffixes[] = {"-wal", "-shm", "-journal"};
    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
        AUTO_FREE char *from = xasprintf("%s%s", path, suffixes[i]);
        AUTO_FREE char *to = target ? xasprintf("%s%s", target, suffixes[i]) : NULL;
        if ((to ? rename(from, to) : unlink(from)) < 0 && errno != ENOENT)
            return false;
    }
    return true;
}

static OpenResult open_new_file(Database *database, Error *error)
{
    AUTO_FREE char *new_path = xasprintf("%s" NEW_FILE_SUFFIX, database->path);
    unlink(new_path);
    move_side_files(new_path, NULL);
    return open_file(database, new_path, SQLITE_OPEN_CREATE, error) ? OPEN_NEW : OPEN_FAILED;
}

bool database_install(Database *database, Error *error)
{
    if (!database_exec(database, "PRAGMA wal_checkpoint(TRUNCATE)", error))
        return false;
    database_close(database);

    AUTO_FREE char *new_path = xasprintf("%s" NEW_FILE_SUFFIX, database->path);
    const char *path = database->path, *corrupt_path = database->corrupt_path;
    pthread_mutex_lock(&database->rename_lock);
    const bool moved =
        ((!corrupt_path || link(path, corrupt_path) == 0 || rename(path, corrupt_path) == 0) &&
         move_side_files(path, corrupt_path) && rename(new_path, path) == 0) ||
        FAIL(error, "cannot put %s in place: %s", path, strerror(errno));
    pthread_mutex_unlock(&database->rename_lock);
    if (!moved)
        return false;
    fsync(database->lock_fd);
    database->inode = current_inode(database);
    database->corrupt_inode = 0;
    database->corrupt = false;
    free(database->corrupt_path);
    database->corrupt_path = NULL;
    return true;
}

/* Writes to a file that someone removed would succeed, and be gone at the next start. */
static OpenResult report_removal(Database *database, Error *error)
{
    database_close(database);
    close_indirect(&database->lock_fd); /* the folder may be gone too */
    free(database->corrupt_path);
    database->corrupt_path = NULL;
    database->corrupt = false;
    database->inode = 0;
    TEXT_FORMAT(error->text, "%s was removed while in use", database->path);
    return OPEN_LOST;
}

static OpenResult report_corruption(Database *database, Error *error)
{
    database->corrupt_path =
        xasprintf("%s.corrupt-%s", database->path, format_time(clock_usec(CLOCK_REALTIME)).text);
    TEXT_FORMAT(error->text, "the database was corrupt, and is set aside as %s",
                database->corrupt_path);
    return OPEN_LOST;
}

OpenResult database_open(Database *database, Error *error)
{
    const ino_t inode = current_inode(database);
    if (database->inode && !inode)
        return report_removal(database, error);
    if (lock_folder(database, error) < 0)
        return OPEN_FAILED;
    if (inode != database->inode) {
        TEXT_FORMAT(error->text, "%s is not the file that was loaded; restart gpuwatchd to load it",
                    database->path);
        return OPEN_FAILED;
    }
    database->corrupt |= inode && inode == database->corrupt_inode;
    if (database->corrupt && !database->corrupt_path)
        return report_corruption(database, error);
    if (!inode || database->corrupt)
        return open_new_file(database, error);
    return database->handle || open_file(database, database->path, 0, error) ? OPEN_READY
                                                                             : OPEN_FAILED;
}

bool database_open_reader(Database *database, Database *ret_reader, Error *error)
{
    pthread_mutex_lock(&database->rename_lock);
    const ino_t inode = current_inode(database);
    *ret_reader = (Database){.path = database->path, .inode = inode};
    /* SQLite opens the log with the first statement. */
    const bool ok = ((inode && inode == database->inode) ||
                     FAIL(error, "%s is missing, or has been replaced", database->path)) &&
                    open_for_reading(ret_reader, database->path, SQLITE_OPEN_READWRITE, error) &&
                    database_exec(ret_reader, SMALL_CACHE "PRAGMA user_version", error);
    pthread_mutex_unlock(&database->rename_lock);
    return ok;
}

bool database_trim_log(Database *database, uint64_t max_bytes)
{
    if (file_bytes(database, "") + file_bytes(database, "-wal") <= max_bytes + USUAL_LOG_BYTES)
        return true;
    sqlite3_busy_timeout(database->handle, 0); /* a commit may be next in line */
    const int status =
        sqlite3_wal_checkpoint_v2(database->handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    sqlite3_busy_timeout(database->handle, BUSY_TIMEOUT_MSEC);
    return status != SQLITE_BUSY;
}

void database_close_reader(Database *database, Database *reader)
{
    if (reader->corrupt)
        database->corrupt_inode = reader->inode;
    /* The writer's checkpoints cannot finish while a query runs, so under a steady stream of
     * queries the log would grow for ever. Between two of them, one can. */
    else if (reader->handle && file_bytes(reader, "-wal") > MAX_LOG_BYTES)
        sqlite3_wal_checkpoint(reader->handle, NULL);
    database_close(reader);
}
