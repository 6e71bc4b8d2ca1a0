/* The parts of a result that verdicts depend on, as types. Only this module and annotation.h know
 * their names in a result's JSON. */
#pragma once

#include "model/probe_spec.h"
#include "model/result.h"
#include "model/tiling.h"

#define KERNEL_NAME_SIZE 64

/* Two speeds can be compared only if their kernel and size are the same. The kernel's name
 * includes the back end. */
typedef struct Rate {
    double speed; /* 0 if it was not measured */
    uint64_t size;
    char kernel[KERNEL_NAME_SIZE];
} Rate;

/* What a timed probe measured. */
typedef struct MeasuredRates {
    const Result *result; /* from which they were read */
    uint64_t size;
    char kernel[KERNEL_NAME_SIZE];
    Rate rates[MAX_RATES]; /* in the order of the probe's declaration */
} MeasuredRates;

/* `has_every_peer`: no healthy device was left out of a multi-device job. */
MeasuredRates rates_read(ProbeId probe, const Result *result, bool has_every_peer);
bool rates_are_empty(const MeasuredRates *measurement);

/* The entry of a list that holds the probe's rate with that index. NULL for a top-level rate. */
const json_t *rate_find_entry(ProbeId probe, size_t rate, const json_t *values);

/* Whether the device took part in a multi-device job, other than as its owner. */
bool result_has_member(const Result *result, const char *device_id);

uint64_t result_count_mismatches(const Result *result);

/* Where and how a probe's output was wrong. */
typedef struct Mismatch {
    uint64_t seed, size;
    uint32_t launch;
    const Tiling *tiling; /* may be NULL */
    bool is_of_matrix_kernel;
    bool is_systematic;    /* wrong everywhere, from the first launch */
    bool is_untried;       /* in the first launch, on a back end that backend_is_untried() */
    bool is_shared;        /* the data passed through another device too */
    const char *signature; /* equal for equal wrong outputs; lives as long as the evidence */
} Mismatch;

Mismatch mismatch_read(const json_t *evidence);
