/* A PCI function's NUMA node, and running on it. `folder` is the function's, in sysfs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* -1 if it is not known. */
int32_t numa_node_of(const char *folder);

/* Keeps this thread, and those that it starts, to the CPUs of that node that it may use. Linux then
 * gives them memory from there. False, with nothing changed, if there are none. */
bool numa_run_near(const char *folder);
