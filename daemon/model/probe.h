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

    /* How to treat the device's other users. These do not touch the inputs. */
    bool yields;          /* does not start on a device in use, and stops if it comes to be */
    bool skips_exclusive; /* does not take the one context of a device in exclusive mode */
    bool discount_load;   /* our last probe may still show in its utilisation */
    bool blind;           /* leaves the sensors alone, since reading them hangs or crashes */
} Job;

json_t *job_to_json(const Job *job);
bool job_from_json(const json_t *json, Job *ret);
