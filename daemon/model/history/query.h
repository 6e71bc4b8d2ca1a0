/* A question for the history. */
#pragma once

#include "base/json.h"
#include "model/history/job_change.h"
#include "model/probe.h"

#define JOB_NAME_SIZE 254                       /* a pod's is the longest */
#define FULL_JOB_NAME_SIZE (64 + JOB_NAME_SIZE) /* with its namespace and a slash */

/* Each says what its answer has. */
typedef enum QueryKind {
    QUERY_RESULTS, /* "results" */
    QUERY_EVENTS,  /* "events" */
    QUERY_JOBS,    /* "jobs" and "dropped_suspect_jobs" */
    QUERY_REPORT,  /* "events" less those of holds, "has_more_events", "suspect_jobs" and
                      "dropped_suspect_jobs" */
} QueryKind;

typedef struct Query {
    QueryKind kind;
    /* Ids, with "" for the node's own events; none for all. Results are of the first. A report
     * adds the node's own events, with a limit of their own. */
    TextList devices;
    uint64_t since_wall_usec, until_wall_usec; /* the second is USEC_NEVER for no end */
    uint32_t limit;

    char probe[PROBE_NAME_SIZE]; /* results only; empty for all */
    bool has_after; /* events only: the oldest that follow `after_id`, rather than the newest */
    uint64_t after_id;
    const char *verdict;               /* jobs only; one of job_verdict_names, or NULL */
    char job_name[FULL_JOB_NAME_SIZE]; /* jobs only; empty for all */
    uint64_t before_id;                /* jobs only; 0 for none */

    void (*edit_row)(json_t *row); /* called on the reader's thread; may be NULL */
    bool has_control;              /* so it may take a reserved place, and find programs by name */
} Query;

/* `members` is those of a JSON object, without its braces. Each list is newest first, with an item
 * a line. Or it is NULL, and `error` says why. */
typedef void (*QueryDone)(const char *members, const char *error, void *context);
