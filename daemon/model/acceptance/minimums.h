/* Floors for rates, by GPU model: the file that health.minimums names. docs/acceptance.md has its
 * syntax, and config/minimums_file.h reads it. */
#pragma once

#include "model/measurement.h"

#define MINIMUMS_ANY_MODEL "*"
#define MAX_CONDITIONS 4

/* What a floor may require of the run. The texts come first. */
typedef enum ConditionKey {
    CONDITION_BACKEND,
    CONDITION_ENGINE,
    CONDITION_FORMAT,
    CONDITION_INPUTS,
    CONDITION_LIBRARY,
    CONDITION_LOAD,
    CONDITION_PATH,
    CONDITION_SIZE,
    CONDITION_DEVICES,
    CONDITION_COMPUTE_UNITS,
    N_CONDITION_KEYS,
} ConditionKey;

extern const char *const condition_key_names[N_CONDITION_KEYS];

static inline bool condition_is_number(ConditionKey key)
{
    return key >= CONDITION_SIZE;
}

typedef struct Condition {
    ConditionKey key;
    char text[32]; /* a number too, as it was written */
    uint64_t at_least;
} Condition;

typedef struct Minimum {
    size_t section;
    ProbeId probe;
    size_t rate;  /* in the probe's declaration */
    double value; /* 0 is off */
    Condition conditions[MAX_CONDITIONS];
    size_t n_conditions;
} Minimum;

/* Starts zeroed. */
typedef struct Minimums {
    TextList headings;
    Minimum *items;
    size_t count;
} Minimums;

void minimums_clear(Minimums *minimums);

/* Here and below, `facts` is the device's. For a node-wide probe it is that of one of the node's
 * devices, or NULL if there is none. */
bool minimums_heading_matches(const char *heading, const DeviceFacts *facts);
bool minimums_have_section_for(const Minimums *minimums, const DeviceFacts *facts);

/* An object with each ConditionKey that is known for that rate of the result. */
json_t *minimums_conditions_of(ProbeId probe, size_t rate, const Result *result,
                               const DeviceFacts *facts);

/* Such as "library = cuBLASLt and size >= 4096". The caller frees it. */
char *minimum_describe_conditions(const Minimum *minimum);

typedef struct MinimumMatch {
    const Minimum *minimum; /* NULL if the model has none for the rate */
    bool applies;           /* the run met its conditions */
} MinimumMatch;

/* `known` is from minimums_conditions_of(). Of the floors whose conditions hold, those under the
 * longest matching heading decide, and of these the highest. */
MinimumMatch minimums_find(const Minimums *minimums, ProbeId probe, size_t rate,
                           const json_t *known, const DeviceFacts *facts);
