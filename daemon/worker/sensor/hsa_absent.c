/* Takes the place of hsa.c in a build --without-hsa. */
#include "worker/sensor/source.h"

Units hsa_list(void)
{
    return (Units){.listing.text = "this build has no libhsa support; KFD's sysfs serves instead"};
}
