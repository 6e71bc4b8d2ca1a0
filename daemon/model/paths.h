/* A set of paths. A path is the hash of everything between our source and the silicon: one
 * format's kernel or one library, with a model of device and a driver. */
#pragma once

#include "base/json.h"

#define MAX_PATHS 48

/* Starts zeroed. The newest is last. */
typedef struct PathSet {
    uint32_t count;
    uint64_t items[MAX_PATHS];
} PathSet;

bool paths_have(const PathSet *paths, uint64_t path);

/* A full set forgets its oldest, which by then belongs to an earlier driver. */
void paths_add(PathSet *paths, uint64_t path);
void paths_add_all(PathSet *paths, const PathSet *more);

json_t *paths_to_json(const PathSet *paths);
PathSet paths_from_json(const json_t *json);
