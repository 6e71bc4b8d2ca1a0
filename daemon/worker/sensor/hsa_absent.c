/* Takes the place of hsa.c in a build --without-hsa. */
#include "worker/sensor/source.h"

Roster hsa_list(void)
{
    return (Roster){.listing.text = "this build has no libhsa support; KFD's sysfs serves instead"};
}
