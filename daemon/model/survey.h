/* What can be learned about the GPUs without touching a driver: the ICD files and sysfs. */
#pragma once

#include "base/text.h"
#include "model/bus.h"

typedef struct Survey {
    /* What to ask: the ICDs, and then the vendors' own interfaces. */
    TextList sources;
    TextList libraries; /* of the ICDs, in step; empty if the file names none */
    Bus bus;
    uint64_t fingerprint; /* changes when discovery might find something else */
} Survey;

/* Finds the ICDs as the loaders do, environment variables included. */
Survey survey_take(const char *sysfs);
void survey_clear(Survey *survey);
