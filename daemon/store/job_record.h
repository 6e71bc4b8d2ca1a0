/* The parts of the records (record.h) that carry users' jobs over a restart. */
#pragma once

#include "core/state/node.h"

/* Each running job has a record of its own, "job/ID", and "jobs" has the last id. Those that have
 * not changed since an earlier snapshot, which may be NULL, are reused. */
void jobs_to_records(const Node *node, const Node *earlier, const json_t *earlier_records,
                     json_t *records);
void jobs_from_records(Node *node, json_t *records);

/* The jobs that await the device's next pass, and those that its faults have made suspect. */
void device_jobs_to_record(const Device *device, json_t *record);
void device_jobs_from_record(Device *device, const json_t *record);
