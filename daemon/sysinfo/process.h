/* Who a process is, by /proc. None of the files that this reads waits for a driver. */
#pragma once

#include "model/history/process.h"

#include <stdbool.h>

/* False, with `ret` empty, if there is no such process. */
bool process_describe(const char *procfs, uint32_t pid, ProcessFacts *ret);

/* Adds the Slurm job, or the pod and container, that the text of /proc/PID/cgroup names. */
void process_read_cgroups(const char *text, ProcessFacts *facts);
