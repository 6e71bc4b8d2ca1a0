/* The `correctness` probe that follows every job, whether the job was a hold or a foreign process.
 * docs/preflight.md states the rules. */
#pragma once

#include "core/state/node.h"

/* The device has gained its first hold, or lost its last. */
void after_job_note_hold(Device *device, Instant now);
void after_job_note_release(Device *device, Instant now);

/* A process was using the device when the last daemon stopped, and may have ended since. */
void after_job_note_restart(Device *device, Instant now);

/* Call before `device->sensing.occupancy` takes the new value. */
void after_job_note_occupancy(const Node *node, Device *device, Occupancy occupancy, Instant now);

/* Takes the result of a `correctness` probe that ended by itself, once it has been judged. */
void after_job_record(Device *device, const Work *work, const Result *result);

/* If this correctness job is the check after a job, gives it probes.after_job as its duration. */
void after_job_extend_check(const Node *node, const Device *device, Job *job);

/* Whether the process that uses the device may be the last job's, and about to exit. */
bool after_job_is_lingering(const Device *device, Instant now);

/* Whether the device is owed the check, and it is worth waiting for. */
bool after_job_is_pending(const Node *node, const Device *device, Instant now);

/* Whether the last pass began after the last job ended, and no foreign process keeps probes off. */
bool after_job_has_passed(const Node *node, const Device *device);

/* Whether the check may run, although the next job's hold has arrived. The hold's answer waits. */
bool after_job_has_grace(const Device *device);

/* Ends that grace when it is time. Returns when to call again, or USEC_NEVER. */
uint64_t after_job_tick(Device *device, Instant now);
