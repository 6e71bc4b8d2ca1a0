/* Durable state and history, as the event loop sees them. Nothing here blocks after store_open().
 *
 * One thread writes, and another answers queries. Memory is the authority: what cannot be written
 * is kept and tried again, records and operators' actions without limit. */
#pragma once

#include "model/event.h"
#include "model/history/query.h"
#include "store/tables.h"

#include <systemd/sd-event.h>

typedef struct Store Store;

/* None of these may call store_commit(). */
typedef struct StoreHooks {
    /* Ends a store_commit(). */
    void (*committed)(bool durable, void *context);
    /* Writing has failed or stalled for this reason, or, with NULL, works again. */
    void (*write_error)(const char *cause, void *context);
    /* The database is gone, as the text says. The records are written anew. */
    void (*lost)(const char *cause, void *context);
    void *context;
} StoreHooks;

/* Adds the stored records to `records`. NULL if the daemon must not start: see database_load(). */
Store *store_open(sd_event *event, const char *folder, const Retention *retention, StoreHooks hooks,
                  json_t *records, Error *error);

/* Writes what is pending if the disk allows it within a second, and fails open queries. Returns
 * whether it is all on disk. */
bool store_close(Store *store);

/* `records` is the whole set, which the store keeps and nobody changes. */
void store_set_records(Store *store, json_t *records);
void store_add_result(Store *store, const char *device, const char *probe, const Result *result);
void store_add_job_change(Store *store, const JobChange *change);

/* `more` has further fields, and may be NULL. */
void store_add_event(Store *store, const Event *event, json_t *more);

/* Gives a device's results and events to its new id. */
void store_move_history(Store *store, const char *from, const char *to);

typedef enum Commit {
    COMMIT_DONE,    /* nothing was pending */
    COMMIT_STARTED, /* `committed` follows, within 5 s; start no other until then */
    COMMIT_STALLED, /* the disk is not answering, so waiting is of no use */
} Commit;

/* Writes all that is pending in one transaction. */
Commit store_commit(Store *store);

/* Copies the query. `done` is called once, within 5 s. False, with no call, if too many are
 * waiting. */
bool store_query(Store *store, const Query *query, QueryDone done, void *context);

/* Results, events and changes of jobs that were dropped while the disk could not be written. */
uint64_t store_dropped(const Store *store);
