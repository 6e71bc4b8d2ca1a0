/* The facts about this machine that a record of working versions needs. */
#pragma once

#include "base/json.h"

/* A JSON object. What cannot be learned is null. */
json_t *host_describe(const char *sysfs, const char *procfs);

/* What Slurm or Kubernetes calls this node, if it started us and says so; else the host's name. */
void host_node_name(char *out, size_t size);
