/* When a link that went down has come back, to tell one that keeps doing so. */
#pragma once

#include "base/quantity.h"

#define FLAPS_TO_RAISE 3

typedef struct Flaps {
    uint64_t return_usec[FLAPS_TO_RAISE]; /* newest first */
} Flaps;

/* Returns whether this makes FLAPS_TO_RAISE returns in a day. */
bool flaps_note_return(Flaps *flaps, uint64_t now_usec);
