/* The doctor's checks that need no daemon. None loads a GPU library. */
#pragma once

#include "ctl/doctor/findings.h"

/* The place, the bus, kernel drivers, device files, libraries, the links and the kernel log. */
void doctor_check_host(Doctor *doctor, const TextList *library_folders);

/* `evidence` is a sentence that says that NVIDIA's persistence mode is, or may be, off. */
void doctor_note_persistence(Doctor *doctor, const char *evidence);
