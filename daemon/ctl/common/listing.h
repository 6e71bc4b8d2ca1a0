/* Tables of holds, events and jobs, and the title that a terminal gets above a table.
 *
 * Where a function takes `devices`, it names those by index, since few ids fit on a line. Any other
 * device, and all of them if it is NULL, is named by its id. */
#pragma once

#include "ctl/common/ctl.h"
#include "ctl/common/output.h"

/* On a terminal, prints "`subject` on HOST", with the zone if `has_times`. */
void print_title(Ctl *ctl, const char *subject, bool has_times);

/* The `devices` for a terminal, or NULL in a pipe. The caller releases it. */
json_t *fetch_indices(Ctl *ctl);

/* The caller frees it. */
char *name_device(const char *id, const json_t *devices);

/* Says on stderr if `rows` may have been cut short by a limit that the user did not set. */
void note_default_limit(const Ctl *ctl, const json_t *rows);

/* Likewise, if the size limit has removed suspect jobs from a list of jobs or a report. */
void note_dropped_jobs(const json_t *answer);

/* Holds or pauses. */
void print_holds(const json_t *holds, const json_t *devices);

/* Oldest first, from the route's newest first. */
void print_events(const json_t *events, const json_t *devices, bool with_heading);

/* Its name, or what stands for one that the caller may not see. The caller frees it. */
char *name_job(const json_t *job);

void print_jobs(const json_t *jobs, const json_t *devices, TimeStyle style, const char *indent);
