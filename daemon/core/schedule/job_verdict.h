/* Judges the users' jobs by the checks around them. docs/jobs.md states the rules.
 *
 * A running job is a Workload. Once it ends, only the store has it, and each of its devices counts
 * it as awaiting a pass. A pass or a fault then becomes one JobChange, whatever their number. */
#pragma once

#include "core/state/node.h"

/* The job begins on the device. `container_id` may be empty. */
void job_verdict_begin_use(const Node *node, Workload *workload, const Device *device, uint32_t pid,
                           const char *container_id);

/* It leaves the device, which may no longer be known. */
void job_verdict_end_use(const Node *node, DeviceUse *use);

/* Call after any change to a running job. */
void job_verdict_save(Node *node, Workload *workload);

/* Ends the job on all its devices, hands it to the store, and removes it. */
void job_verdict_finish(Node *node, Workload *workload, uint64_t wall_usec);

/* The instance has been destroyed, so its card judges its jobs from now on. */
void job_verdict_leave_to_card(Node *node, Device *instance, Device *card, Instant now);

/* Takes the result of a probe that ended by itself, once it has been judged. */
void job_verdict_note_result(Node *node, const Work *work, const Result *result, Instant now);

/* Marks the jobs of each device that has a fault. */
void job_verdict_tick(Node *node, Instant now);

/* Gives the devices' own copies of a job these fields, if its `key` is `value`. */
void job_verdict_update_lists(const Node *node, const char *key, const json_t *value,
                              json_t *fields);
