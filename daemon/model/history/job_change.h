/* What the core tells the store about users' jobs. A job that has ended is in the store alone, so
 * the store applies each later check to it. */
#pragma once

#include "base/json.h"
#include "model/facts.h"

typedef enum JobVerdict {
    JOB_RUNNING,
    JOB_PASSED,
    JOB_SUSPECT,
    JOB_UNCHECKED,
    N_JOB_VERDICTS,
} JobVerdict;

extern const char *const job_verdict_names[N_JOB_VERDICTS];

/* What is printed for a job that has no name, or whose name is hidden. A query takes these too. */
#define PROCESS_JOB_PREFIX "process " /* before its pid */
#define UNSEEN_JOB_NAME "an unknown process"

/* Each has its `subject`, and then its `detail`. */
typedef enum JobChangeKind {
    /* None. {"job", "started_usec", "ended_usec", "may_pass", "began_on_fault", "awaits": [ids]} */
    CHANGE_OF_JOB,
    /* A device. {"n_too_late"}: it has passed after all the jobs that await it but the newest n. */
    CHANGE_BY_PASS,
    /* A device. An item of "faults", for each job that awaits it. */
    CHANGE_BY_FAULT,
    /* A MIG instance. {"card"}: the jobs that await the instance now await that, and cannot pass.
     */
    CHANGE_BY_LOST_INSTANCE,
    /* A pod's UID. The fields that its jobs gain. */
    CHANGE_OF_POD,
    /* A device's old id. {"id"}: its new one. */
    CHANGE_OF_DEVICE_ID,
    N_JOB_CHANGE_KINDS,
} JobChangeKind;

typedef struct JobChange {
    JobChangeKind kind;
    char subject[DEVICE_ID_SIZE];
    json_t *detail;
} JobChange;
