/* One probe run in the worker: start-up, checked launches and the result. */
#pragma once

#include "model/job.h"
#include "model/result.h"
#include "worker/telemetry/sensor_thread.h"

typedef struct Owned Owned;

typedef struct Run {
    const Job *job;
    const DeviceFacts *facts;
    const Member *members; /* this device, and then its peers, whose sessions the probe opens */
    size_t n_members;
    Roots roots;
    bool is_near_device;         /* see PROBE_RUNS_NEAR_DEVICE; false if that could not be done */
    int32_t numa_node;           /* if so */
    SensorThread *sensor_thread; /* NULL if the device has no sensors */
    char *const *arguments; /* an external probe's, or else a host probe's devices; up to a NULL */

    Session *session;
    Stage stage;
    uint64_t fingerprint;  /* the hash of what has been built so far */
    uint64_t started_usec; /* CLOCK_MONOTONIC, at the end of start-up */
    bool is_qualifying;    /* see qualification_start_probe() */
    Owned *owned;

    uint64_t seed; /* of the inputs now in use: the job's, unless the probe draws others */
    uint64_t expected_bytes; /* see run_expect_more_memory() */
    uint64_t elements_checked;
    Result result; /* a pass until something says otherwise; `values` is there to be filled */
    FingerprintSet qualified; /* the same as the result has */
} Run;

/* Opens the device, runs the job's probe and reports, before any teardown that could hang.
 * Finishes the sensor thread. */
void run_execute(const Run *inputs, void (*probe)(Run *run));
void run_clear(Run *run);

/* The rest is for the probes. After false or NULL a probe just returns: either the result is set,
 * or the cause is in `run->session`, which then decides any result but a failure. */

/* Start-up. What is built joins the run's fingerprint, so `options` should not vary from run to
 * run. The run owns what these return, and releases it once it has reported. A NULL program gives
 * a NULL kernel, so one session_ok() can check them all. */
Program run_build(Run *run, const char *source, const char *options);
Kernel run_kernel(Run *run, Program program, const char *name);
DeviceBuffer run_buffer(Run *run, size_t bytes);
void *run_own(Run *run, void *object, void (*release)(void *object)); /* returns the object */

/* The bookkeeping of run_build(), for code that the caller is about to build itself. */
void run_add_code(Run *run, const char *source, const char *options);
void run_enter_stage(Run *run, Stage stage);

/* Adds the device's model, back end and driver to a hash of code. */
uint64_t run_fingerprint(const Run *run, uint64_t code_hash);

/* Gives a buffer back early. It may be NULL. */
void run_release_buffer(Run *run, DeviceBuffer buffer);

/* For a probe that predicts a float's bits: false on a device that does not round to nearest. */
bool run_needs_rounding(Run *run);

/* Ends start-up: from here the timeout runs and errors count against the device. Sets the value
 * `kernel`. */
void run_start(Run *run, const char *kernel_name);

/* The time since run_start(), and what the probe may still plan to use, which can be negative. */
double run_seconds(const Run *run);
double run_seconds_left(const Run *run);

/* The most to ask of the device in one launch, since drivers kill long ones. It goes by the
 * device's size and not by a measurement, so that every run splits its work in the same way. */
double run_launch_flops(const Run *run);

/* The most that the probe's buffers may take. Ask before allocating any, and tell
 * sensor_thread_expect_memory() how much they will. */
uint64_t run_memory_bytes(const Run *run);

/* sensor_thread_expect_memory(), for a probe whose parts each allocate for themselves. */
void run_expect_more_memory(Run *run, uint64_t bytes);

/* The most that the probe may take of the host's memory, for staging or for a reference. On a
 * device that shares the host's memory, the two allowances are the same bytes. */
uint64_t run_host_memory_bytes(const Run *run);

/* What the operator can do about a size that does not fit the memory, or the timeout. Each ends a
 * message. The first says so if the daemon remembered the size from an earlier run. */
typedef struct Advice {
    char text[180];
} Advice;

Advice run_memory_advice(const Run *run);
Advice run_timeout_advice(const Run *run);

/* Counts outputs that were compared, and sets `elements_checked`, and `mismatches` to 0. */
void run_count_checked(Run *run, uint64_t elements);

void run_conclude(Run *run, Outcome outcome, const char *format, ...) PRINTF_LIKE(3, 4);

/* Sends the result so far, to stand if the worker then hangs or crashes. */
void run_report_provisionally(const Run *run);

/* The probes, each in its folder under probes/. */
#define DECLARE_PROBE(upper, lower) void probe_##lower(Run *run);
EACH_PROBE(DECLARE_PROBE)
DECLARE_PROBE(COMMAND, command)
