/* Starts and ends the users' jobs, as holds and foreign processes come and go. job_verdict.h judges
 * them. There are none under --once. */
#pragma once

#include "core/state/node.h"

/* What the taker of a hold says about its job. */
typedef struct JobNotes {
    char user[USER_NAME_SIZE];
    bool is_late;   /* the job began before its hold */
    bool is_no_job; /* the hold is not to be recorded as one */
} JobNotes;

/* Call when the hold of that name has changed. `hold` is NULL once it has ended, and `notes` may
 * be NULL. */
void workloads_follow_hold(Node *node, const char *name, const Hold *hold, const JobNotes *notes,
                           Instant now);

/* Call when the devices have changed. */
void workloads_follow_devices(Node *node, Instant now);

/* See sysinfo/process.h. It is asked only about a process that is new, or out of sight. */
typedef struct ProcessLookup {
    bool (*describe)(const char *procfs, uint32_t pid, ProcessFacts *ret);
    const char *procfs;
} ProcessLookup;

void workloads_follow_readings(Node *node, const Device *device, const Readings *readings,
                               ProcessLookup lookup, Instant now);

/* `containers` gives each one's name by its id. Jobs that have ended get the names too. */
void workloads_name_pod(Node *node, const char *uid, const char *namespace, const char *name,
                        json_t *containers);

/* Ends the jobs that were running before the machine started again. */
void workloads_end_all(Node *node, Instant now);
