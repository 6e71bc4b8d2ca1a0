/* One order to a worker to run a probe. Its JSON form is stored too, for a pending re-run. */
#pragma once

#include "model/facts.h"
#include "model/probe.h"
#include "model/shapes.h"
#include "model/tiling.h"

/* Everything that decides a probe's inputs, so equal jobs compute the same products. */
typedef struct Job {
    ProbeId probe;
    uint64_t seed;
    uint64_t timeout_usec;

    /* The value of each option that is set, under option_field(): a number, or else text as the
     * settings spell it. Owned, and never changed. Read it for those that have no field below. */
    json_t *options;

    /* The options that the daemon itself may set or change. */
    uint64_t size;       /* in the probe's own unit; 0: the probe chooses */
    bool size_is_pinned; /* by an operator, rather than remembered */
    uint32_t iterations; /* 0: the probe chooses */
    uint64_t duration_usec;
    const Tiling *tiling;  /* NULL: the default, or the tuner's choice */
    bool tiling_is_pinned; /* so no other will do */
    uint64_t tuning_usec;  /* 0: do not tune */

    bool omits_unit_ids;
    bool keeps_to_qualified; /* it leaves out any part that has not passed before */
    bool
        checks_runtime; /* first opens the device with the vendor's own runtime, which had failed */
    FingerprintSet qualified; /* on this device, or on an identical sibling */
    FingerprintSet disabled;  /* by earlier results on this device */

    /* How to treat the device's other users. These do not touch the inputs. */
    bool yields;          /* does not start on a device in use, and stops if it comes to be */
    bool skips_exclusive; /* does not take the one context of a device in exclusive mode */
    bool blind;           /* leaves the sensors alone, since reading them hangs or crashes */
} Job;

/* Its key, with "_usec" after that of a duration. */
ShortText option_field(const OptionSpec *option);

/* A job with these options and nothing else set. It adds a reference to them, as a copy does. */
Job job_make(ProbeId probe, json_t *options);
Job job_copy(const Job *job);
void job_clear(Job *job);

json_t *job_to_json(const Job *job);
bool job_from_json(const json_t *json, Job *ret);

/* The `gpuwatchd --once` command that runs it again on that device. The caller frees it. */
char *job_replay_command(const Job *job, const char *device_id);
