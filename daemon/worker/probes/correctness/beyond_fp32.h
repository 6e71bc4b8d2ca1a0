/* What a correctness run with a duration adds: the matrix engines in each format, and the
 * instruction tests. They share that much of the device's time. */
#pragma once

#include "worker/gemm/format_test.h"
#include "worker/instructions/suite.h"

typedef struct BeyondFp32 {
    Run *run;
    uint32_t n_formats;
    FormatTest formats[N_FORMATS];
    Suite *suite;
    const char *shortage; /* what it ran out of, or NULL */
} BeyondFp32;

/* Part of the run's start-up. The formats will use the series after fp32 has. */
void beyond_fp32_build(BeyondFp32 *beyond, Series *series);

/* Sets the values `formats_checked` and `tests_checked`, and adds them to the message of a pass. */
void beyond_fp32_run(BeyondFp32 *beyond);
