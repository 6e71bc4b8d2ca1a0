#include "model/tiling.h"

#include <stddef.h>
#include <strings.h>

/* The ending changes with the kernel's speed, so that baselines start afresh. */
#define NAMES(shape) shape, shape "-v2"

const Tiling tilings[N_TILINGS] = {
    {NAMES("gpu-128x128"), 16, 16, 8, true},
    {NAMES("gpu-128x128x16"), 16, 16, 16, true}, /* half the barriers, for twice the local memory */
    {NAMES("gpu-128x64"), 16, 8, 8, true},       /* smaller work-groups pack a unit more tightly */
    {NAMES("gpu-64x128"), 8, 16, 8, true},
    {NAMES("gpu-64x64"), 8, 8, 8, true}, /* one wavefront on AMD's data-centre cards */
    {NAMES("gpu-32x32"), 4, 4, 8, false},
    {NAMES("gpu-8x8"), 1, 1, 8, false},
};

const Tiling *tiling_named(const char *name)
{
    for (size_t i = 0; i < N_TILINGS; i++)
        if (strcasecmp(tilings[i].name, name) == 0 || strcasecmp(tilings[i].kernel, name) == 0)
            return &tilings[i];
    return NULL;
}

const char *tiling_name(const Tiling *tiling)
{
    return tiling ? tiling->name : "";
}
