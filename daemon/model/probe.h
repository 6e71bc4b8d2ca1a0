/* The catalogue of probes, and one order to run one. */
#pragma once

#include "model/facts.h"

typedef enum ProbeKind {
    PROBE_CORRECTNESS,
    PROBE_THROUGHPUT,
    N_PROBES,
} ProbeKind;

typedef struct ProbeInfo {
    const char *name;
    bool timed; /* its values hold `gflops`, `size` and `kernel`, and it has a baseline */
} ProbeInfo;

extern const ProbeInfo probe_table[N_PROBES];

/* Ignores letter case. */
bool probe_from_name(const char *name, ProbeKind *ret);

/* The names, comma-separated, for error messages. The caller frees it. */
char *probe_names(void);

/* Everything that decides a probe's inputs, so equal jobs compute the same products. */
typedef struct Job {
    ProbeKind probe;
    uint64_t seed;
    uint32_t size;       /* 0: the probe chooses */
    uint32_t iterations; /* 0: the probe chooses */
    bool size_is_pinned; /* by an operator, rather than remembered */
    uint64_t timeout_usec;
} Job;

json_t *job_to_json(const Job *job);
bool job_from_json(const json_t *json, Job *ret);
