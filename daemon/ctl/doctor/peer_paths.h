/* Advice on what slows copies between GPUs and adapters: ACS on the switches, and the IOMMU. */
#pragma once

#include "ctl/doctor/findings.h"

void doctor_check_peer_paths(Doctor *doctor, const char *sysfs, const char *procfs);
