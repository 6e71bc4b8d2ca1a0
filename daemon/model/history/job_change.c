#include "model/history/job_change.h"

const char *const job_verdict_names[N_JOB_VERDICTS] = {"running", "passed", "suspect", "unchecked"};
