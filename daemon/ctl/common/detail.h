/* Devices and their reasons in full, as more than one command prints them. */
#pragma once

#include "ctl/common/output.h"

/* A row for each device: its index, the fields in `keys`, and its status. */
void print_device_table(const json_t *devices, const char *heading, const char *const *keys);

/* Each reason of a device, a port or the node, with its evidence and the command that replays it.
 */
void print_reasons(const json_t *owner, TimeStyle style);

/* Its probes' last results, with their figures if `in_full`. Evidence is left out where a reason
 * has given some. */
void print_results(const json_t *owner, TimeStyle style, bool in_full);

/* A device's sensors, fabric and links. */
void print_readings(const json_t *device);

/* A blank line, its code and age, and then its message. */
void print_owners_reason(const char *owner, const json_t *reason);
