/* An OpenCL layer that dresses PoCL's devices as GPUs and makes them misbehave, with no hook in
 * the product. Each process reads the JSON file named by $FAKE_GPU when it starts:
 *
 *     {"platform": NAME, "version": TEXT, "log": PATH, "pin": "honoured" | "refused",
 *      "fault": FAULT, "devices": [{..., "fault": FAULT}, ...]}
 *
 * layer_identity.c lists a device's keys, and layer_faults.c a fault's. Devices are PoCL's, in
 * order. The top-level fault strikes every device that has none of its own.
 *
 * These faults suit any probe. They strike commands on the queues of the device that has them:
 *
 *   which commands
 *     "kernel": the start of its name, or "on": "read", "write" or "copy" (of buffers)
 *     "min_bytes": N spares smaller reads, writes and copies
 *     "after": N spares the first N that match, and "times": N those after N more
 *     "token": PATH strikes only in the process that removes that file
 *   "do"
 *     skip
 *     delay (usec), in the enqueue call: the host's clock sees it, and profiling events do not
 *     error (code)
 *     xor (mask), set (value), swap (distance): `count` 32-bit words, from `word` or a random one,
 *       of what was read, written or copied, or of the kernel's buffer "argument": N once it has
 *       run. A `word` beyond the end spares the command. With "await_stop": true, a read that it
 *       strikes returns only once the worker has been sent SIGTERM.
 *
 *     {"do": "miscompile", "spare": [NAME, ...]} makes all that the other kernels write wrong, in
 *     the same way everywhere.
 *
 *     {"do": "edit", "source": TEXT, "old": TEXT, "new": TEXT} changes each program that holds
 *     `source` (by default the GEMM), and aborts if `old` is not in it. "and": {"old", "new"} makes
 *     a further change. In unit.cl, "return UNIT_UNKNOWN;" is where to invent a unit's id.
 *
 * $FAKE_GEMM, if set, is the source to build in place of a gemm_gpu.cl that no fault edits.
 *
 * The kernel names poison, fill_a, digest and gemm_* mean the exact check's to the layer. */
#pragma once

#undef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300 /* layers are an OpenCL 3.0 header */
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS

#include <CL/cl_icd.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define MAX_CACHED_PROGRAMS 64

/* A program that was built from a cached binary, in place of the one that the product made. */
typedef struct CachedProgram {
    cl_program asked, loaded;
} CachedProgram;

/* The loader gives a layer's hooks no context, so this is one global. */
typedef struct Layer {
    const cl_icd_dispatch *next;
    json_t *config;
    json_t *device; /* the one that the context is on */
    CachedProgram programs[MAX_CACHED_PROGRAMS];
    size_t n_programs;
    double first_copy_seconds;
} Layer;

extern Layer layer;

void identity_install(cl_icd_dispatch *dispatch);
void faults_install(cl_icd_dispatch *dispatch);
void commands_install(cl_icd_dispatch *dispatch);
void programs_install(cl_icd_dispatch *dispatch);

/* clBuildProgram, with a cache of binaries in the folder $FAKE_BINARIES if that is set. */
cl_int programs_build(cl_program program, cl_device_id device, const char *options);

/* The device's part of the configuration, or NULL. */
json_t *identity_of(cl_device_id device);

/* Carries out a fault that is set to strike at `place`. Returns the error for the call to return,
 * or CL_SUCCESS to go on. */
cl_int faults_strike(const char *place);

/* The fault that this device, which may be NULL, has at present; or NULL. */
const json_t *faults_of(const json_t *device);
bool faults_have_token(const json_t *fault);

/* Adds "PID WHAT NUMBER" to the log. */
void faults_note(const char *what, double number);

#define MAX_ARGUMENTS 32

/* An argument as this thread last set it. The product sets all of a kernel's before each launch. */
typedef union Argument {
    cl_uint number;
    cl_mem buffer;
} Argument;

Argument commands_argument(size_t index);

/* clEnqueueNDRangeKernel for the kernel of that name, with the faults above. */
cl_int commands_launch(const char *name, cl_command_queue queue, cl_kernel kernel,
                       cl_uint dimensions, const size_t *offset, const size_t *global,
                       const size_t *local, cl_uint n_wait, const cl_event *wait, cl_event *event);

/* Carries out xor, set or swap on that part of a buffer, after what is already enqueued. */
void commands_corrupt(const json_t *fault, cl_command_queue queue, cl_mem buffer, size_t offset,
                      size_t bytes);

/* Notes `what` in the log, and returns once the condition is true. */
void faults_wait(const char *what, bool (*condition)(const json_t *fault), const json_t *fault);

typedef struct SavedBuffer {
    cl_mem buffer;
    size_t n_words;
    uint32_t *words;
} SavedBuffer;

/* A kernel's buffers, as they were before its launch. */
typedef struct Snapshot {
    size_t count;
    SavedBuffer of[MAX_ARGUMENTS];
} Snapshot;

void miscompile_note_buffer(cl_mem buffer);
bool miscompile_strikes(const json_t *fault, const char *kernel_name);

/* Put these around the launch. */
Snapshot miscompile_begin(cl_command_queue queue, cl_kernel kernel);
void miscompile_end(cl_command_queue queue, const Snapshot *snapshot);

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline bool is(const json_t *object, const char *key, const char *value)
{
    return strcmp(text_of(object, key), value) == 0;
}

static inline int64_t number_of(const json_t *object, const char *key, int64_t fallback)
{
    const json_t *value = json_object_get(object, key);
    return value ? json_integer_value(value) : fallback;
}
