/* What can be learned about the GPUs without touching a driver: the ICD files and sysfs. */
#pragma once

#include "base/text.h"
#include "model/pci.h"

typedef struct Survey {
    TextList icds, libraries; /* in step; a library is empty if its ICD file names none */
    PciAddress *bus;          /* GPUs and accelerators, in bus order */
    size_t n_bus;
    uint64_t fingerprint; /* changes when discovery might find something else */
} Survey;

/* Finds the ICDs as the loaders do, environment variables included. */
Survey survey_take(const char *sysfs);
void survey_clear(Survey *survey);
