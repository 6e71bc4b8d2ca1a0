/* The SQL that writes users' jobs.
 *
 * `jobs` has a row for each, whose body is as the API shows it. `awaited_passes` has a row for each
 * device of an ended job that has neither passed nor been found faulty since. Triggers keep
 * `suspect_uses`, which serves as an index of the suspect jobs by device. `dropped_jobs` counts
 * the suspect jobs that the size limit has removed, by the day of their end. */
#pragma once

#include "model/history/job_change.h"

/* The column `keep`, which says what the size limit may remove. */
#define KEEP_ROUTINE "0"
#define KEEP_FORESEEN \
    "1"                  /* suspect, but begun on a known fault, so these have a cap of their own */
#define KEEP_SUSPECT "2" /* only its age removes it */
#define KEEP_RUNNING "3" /* nothing does */

/* The subject is :key, and the detail :body. */
extern const char *const job_change_sql[N_JOB_CHANGE_KINDS];

/* Ends the jobs whose last row was dropped while the disk could not be written. */
extern const char job_repair_sql[];

/* Removes up to :limit of the KEEP_FORESEEN jobs, but none of the newest :after. Gives how many. */
extern const char job_surplus_sql[];
