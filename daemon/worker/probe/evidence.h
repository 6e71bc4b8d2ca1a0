/* The record of a mismatch: enough to show a vendor, and to run it again. */
#pragma once

#include "worker/compute/mismatch.h"
#include "worker/probe/run.h"

/* `mismatch` is NULL if C could not be read back. */
json_t *evidence_new(const Run *run, const Launch *launch, const Mismatch *mismatch);
