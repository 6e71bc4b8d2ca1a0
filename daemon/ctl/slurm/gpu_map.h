/* Which devices a job has. SLURM_JOB_GPUS holds positions in Slurm's own list of the node's GPUs,
 * which need be neither device minors nor PCI order, so only the operator can say what they mean.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

#define GPU_MAP_NODE "node"
#define GPU_MAP_PCI "pci"

/* `map` is one of those, or a selector for each position. `devices` is the daemon's list, which
 * only GPU_MAP_PCI needs. Returns selectors, which the caller frees; or NULL for the whole node,
 * with the reason in `doubt` unless that is what the map asks for. */
char *gpu_map_resolve(const char *map, const char *positions, const json_t *devices, Error *doubt);
