/* What one run of one probe found. */
#pragma once

#include "base/instant.h"
#include "base/json.h"
#include "model/facts.h"
#include "model/fingerprints.h"

#define MESSAGE_SIZE 512

/* Begins the message of a probe that probes.when_exclusive has skipped. */
#define SKIPPED_AS_EXCLUSIVE "the device is in exclusive mode"

typedef enum Outcome {
    OUTCOME_PASS,
    OUTCOME_FAIL, /* the device answered, and the answer was wrong */
    OUTCOME_SKIPPED,
    OUTCOME_UNSUPPORTED,
    OUTCOME_ERROR,
    N_OUTCOMES,
} Outcome;

extern const char *const outcome_names[N_OUTCOMES];

/* What an error says about the device. */
typedef enum Blame {
    BLAME_SETUP,     /* nothing: we could not test it */
    BLAME_EXECUTION, /* a crash or an execution error after start-up */
    BLAME_TIMEOUT,   /* the running probe did not finish */
    N_BLAMES,
} Blame;

/* Why CUDA or HIP, though installed, cannot open a GPU that its driver lists. */
typedef enum RuntimeFault {
    RUNTIME_OK,
    RUNTIME_ERROR,
    RUNTIME_NO_FABRIC, /* CUDA waits for the GPU to join its NVLink fabric */
    N_RUNTIME_FAULTS,
} RuntimeFault;

/* As the key "runtime_fault" of a message. */
void runtime_fault_put(json_t *json, RuntimeFault fault);
RuntimeFault runtime_fault_get(const json_t *json);

typedef struct Result {
    Outcome outcome;
    Blame blame;                         /* of OUTCOME_ERROR */
    RuntimeFault runtime_fault;          /* likewise */
    char runtime_device[DEVICE_ID_SIZE]; /* the member of the job that has it */
    char message[MESSAGE_SIZE];
    Instant finished;
    uint64_t duration_usec;
    uint64_t seed;
    bool has_backend; /* a probe of the host has none */
    Backend backend;
    uint64_t fingerprint; /* hash of the kernel source and driver that ran; 0 if none did */
    uint64_t disabled;    /* unqualified code that crashed, hung or caused an error; or 0 */
    json_t *values;       /* owned; may be NULL; not changed once the result is recorded */
    json_t *evidence;     /* likewise */
    /* Likewise: the code within the probe that passed, whatever its outcome. It is the JSON of a
     * FingerprintSet, since every snapshot copies a Result for each probe of each device. */
    json_t *qualified;
} Result;

/* A result with no values. */
Result result_make(Outcome outcome, Blame blame, const char *format, ...) PRINTF_LIKE(3, 4);

/* Whether it is a mismatch, a crash or a hang, rather than a pass or a failure to test. */
bool result_went_wrong(const Result *result);

/* The copy shares the values and evidence. */
Result result_copy(const Result *result);
void result_clear(Result *result);

#define AUTO_RESULT __attribute__((cleanup(result_clear)))

/* A pass is a count of checked outputs, never just the absence of a complaint. */
bool result_is_empty_pass(const Result *result);

/* The form on the worker channel. Times and the seed are the supervisor's to add. */
json_t *result_to_message(const Result *result);
bool result_from_message(const json_t *json, Result *ret);

/* The public form, less `age_seconds`, which depends on when it is read. */
json_t *result_to_json(const Result *result);
