/* One probe run in the worker: start-up, checked launches and the result. */
#pragma once

#include "model/probe.h"
#include "model/result.h"
#include "worker/compute/exact.h"
#include "worker/watch.h"

typedef struct Run {
    const Job *job;
    Session *session;
    Exact *exact;
    Watch *watch;          /* NULL if the device has no sensors */
    uint64_t started_usec; /* CLOCK_MONOTONIC, at the end of start-up */
    Series series;
    uint64_t elements_checked;
    Result result; /* a pass until something says otherwise; `values` is there to be filled */
} Run;

/* Opens the device, runs the job's probe and reports, before any teardown that could hang.
 * Finishes the watch. */
void run_probe(cl_device_id device, const DeviceFacts *facts, const Job *job, Watch *watch);

/* For the probes. Those that return false have set the result, and the probe should return. */
bool run_begin(Run *run, PatternKind kind, Shape shape, double max_launch_flops);
bool run_launch(Run *run, Launch *ret);
void run_conclude(Run *run, Outcome outcome, const char *format, ...) PRINTF_LIKE(3, 4);

/* The probes, one file each. */
void probe_correctness(Run *run);
void probe_throughput(Run *run);
