/* The SQLite file: its lock, its format, and what happens when it is damaged. Blocks on the disk,
 * so after database_load() it belongs to the writer's thread, unless a function says otherwise. */
#pragma once

#include "base/error.h"
#include "base/json.h"

#include <pthread.h>
#include <sqlite3.h>
#include <sys/types.h>

#define DATABASE_FILE "state.db"
#define DATABASE_FORMAT 3

typedef struct Database {
    char *folder, *path;
    int lock_fd;
    sqlite3 *handle; /* NULL while closed */
    bool corrupt;
    char *corrupt_path; /* where the corrupt file is to go, once its loss has been reported */
    bool needs_check;   /* database_load() found the file too large to check at once */
    uint64_t clock_start_usec, loaded_boot_usec; /* the history clock and the boot clock, then */

    _Atomic ino_t inode;         /* of the file that we loaded or made; 0 if there is none */
    _Atomic ino_t corrupt_inode; /* of a file in which a reader met damage */
    pthread_mutex_t rename_lock; /* so that no reader opens one file with the log of another */
} Database;

typedef enum OpenResult {
    OPEN_READY,
    OPEN_NEW,  /* a new, empty file: write every record to it, then call database_install() */
    OPEN_LOST, /* the file is corrupt or gone, as the error says; a new file comes next */
    OPEN_FAILED,
} OpenResult;

void database_init(Database *database, const char *folder);
void database_done(Database *database);

/* Takes the folder's lock and adds the stored records to `records`, writing nothing to the file.
 * False only where running on would do harm: another daemon, a newer format, or a file that may
 * hold faults and cannot be read. */
bool database_load(Database *database, json_t *records, Error *error);

/* The history clock, for any thread. It goes on from the newest stored row and advances only while
 * the daemon runs, so no step of the wall clock can reorder rows or make them expire. */
uint64_t database_clock_usec(const Database *database);

/* For any thread: a connection of its own to the same file, which never delays the writer. Close
 * it even if it failed to open. Damage that it met makes the next database_open() OPEN_LOST. */
bool database_open_reader(Database *database, Database *ret_reader, Error *error);
void database_close_reader(Database *database, Database *reader);

/* Reads the whole file, and sets `corrupt` if it is. False if it could not tell. */
bool database_check_pages(Database *database, Error *error);

/* Opens the file for writing if it is not open yet, creating or migrating it. */
OpenResult database_open(Database *database, Error *error);

/* Puts the new file in place in one step, so that no crash leaves us with neither. */
bool database_install(Database *database, Error *error);

/* True if `code` is a success. Otherwise explains it and notes any corruption. */
bool database_check(Database *database, int code, Error *error);
bool database_exec(Database *database, const char *sql, Error *error);

/* The first column of a statement's first row. */
bool database_integer(Database *database, const char *sql, int64_t *ret, Error *error);

/* After a failure: rolls back, and lets the next attempt start from nothing. */
void database_close(Database *database);

/* A query that overlaps a pruning leaves the log long and the file unshrunk. If they are well over
 * `max_bytes`, this empties the one and shrinks the other. False if a query is still in the way. */
bool database_trim_log(Database *database, uint64_t max_bytes);
