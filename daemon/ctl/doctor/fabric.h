/* Advice on the software that jobs across GPUs and nodes need: the fabric manager, verbs,
 * GPUDirect, and firmware of one version. */
#pragma once

#include "ctl/doctor/findings.h"
#include "sysinfo/driver_scan.h"

void doctor_check_fabric(Doctor *doctor, const DriverScan *scan, const char *sysfs,
                         const char *procfs);

/* These take the arrays of a daemon's report. */
void doctor_check_vbios(Doctor *doctor, const json_t *devices);
void doctor_check_counters(Doctor *doctor, const json_t *ports);
