#include "core/state/flaps.h"

#include <string.h>

bool flaps_note_return(Flaps *flaps, uint64_t now_usec)
{
    memmove(&flaps->return_usec[1], flaps->return_usec,
            (FLAPS_TO_RAISE - 1) * sizeof *flaps->return_usec);
    flaps->return_usec[0] = now_usec;
    const uint64_t oldest_usec = flaps->return_usec[FLAPS_TO_RAISE - 1];
    return oldest_usec && now_usec - oldest_usec <= USEC_PER_DAY;
}
