#include "model/paths.h"

#include "base/units.h"

#include <string.h>

static uint32_t position_of(const PathSet *paths, uint64_t path)
{
    uint32_t at = 0;
    while (at < paths->count && paths->items[at] != path)
        at++;
    return at;
}

bool paths_have(const PathSet *paths, uint64_t path)
{
    return position_of(paths, path) < paths->count;
}

void paths_add(PathSet *paths, uint64_t path)
{
    const uint32_t leaving = position_of(paths, path) % MAX_PATHS;
    if (leaving < paths->count)
        memmove(&paths->items[leaving], &paths->items[leaving + 1],
                (--paths->count - leaving) * sizeof *paths->items);
    paths->items[paths->count++] = path;
}

void paths_add_all(PathSet *paths, const PathSet *more)
{
    for (uint32_t i = 0; i < more->count; i++)
        paths_add(paths, more->items[i]);
}

json_t *paths_to_json(const PathSet *paths)
{
    json_t *json = json_array();
    for (uint32_t i = 0; i < paths->count; i++)
        json_array_append_new(json, json_string(format_u64(paths->items[i]).text));
    return json;
}

PathSet paths_from_json(const json_t *json)
{
    PathSet paths = {0};
    uint64_t path;
    JSON_EACH (item, json)
        if (json_is_string(item) && parse_u64(json_string_value(item), &path))
            paths_add(&paths, path);
    return paths;
}
