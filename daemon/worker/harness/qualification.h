/* Decides between the software and the device when code that has never passed goes wrong.
 *
 * Code is named by its fingerprint (see model/fingerprints.h). It is either a whole probe, or a
 * part of one: a format's kernel, a tiling, a library. Until it has qualified, by giving a correct
 * result, a crash, a hang, an error or a systematic mismatch is blamed on the compiler or library.
 */
#pragma once

#include "worker/harness/run.h"

#define QUALIFICATION_DISABLED_TEXT                                                                \
    "it crashed, hung or caused an error before it ever passed with this driver, and is left out " \
    "until gpuwatchd restarts"

/* Why a mismatch was excused. */
const char *qualification_mismatch_text(const Run *run);

/* Of the texts given, with the device's model and driver. */
#define FINGERPRINT_OF(run, ...) qualification_fingerprint(run, TEXTS(__VA_ARGS__))
uint64_t qualification_fingerprint(const Run *run, const char *const *texts);

/* Put these around any work of a part. If it has not qualified and the worker then crashes or
 * hangs, the daemon disables the part and does not blame the device. False if it is disabled,
 * or if the job keeps to code that has qualified. */
bool qualification_begin(const Run *run, uint64_t fingerprint);
void qualification_end(void);

/* qualification_begin() for code that runs even if it is disabled. */
void qualification_announce(const Run *run, uint64_t fingerprint);

/* It has given a correct result. */
void qualification_grant(Run *run, uint64_t fingerprint);

/* qualification_blames_software(), for code that may have qualified in this run, on this device
 * or on an identical one. */
bool qualification_excuses(const Run *run, uint64_t fingerprint, bool is_systematic);

/* The same for an error from the driver, other than a lack of memory. It disables the code that it
 * blames. On some drivers an error spoils the context, so once one part is disabled, every later
 * error of the run is excused and disables nothing. */
bool qualification_excuses_error(Run *run, uint64_t fingerprint, bool is_systematic);

/* How one part of a probe has fared. Starts zeroed, as a pass. */
typedef struct Part {
    Outcome outcome;
    char message[MESSAGE_SIZE / 2];
} Part;

void part_conclude(Part *part, Outcome outcome, const char *format, ...) PRINTF_LIKE(3, 4);

/* Concludes a part after an error in the run's session. If qualification_excuses_error(), it
 * forgets the error and returns true, and the probe can go on to its other parts. */
bool part_survives_error(Part *part, Run *run, uint64_t fingerprint, bool is_systematic);

/* run_start() for a probe with PROBE_QUALIFIES_WHOLE. False, with the run concluded, if it is
 * disabled. The probe calls the second once each of its kernels has given a correct result. */
bool qualification_start_probe(Run *run, const char *kernel_name);
void qualification_grant_probe(Run *run);
