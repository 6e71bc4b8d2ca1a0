/* Reading the clocks. */
#pragma once

#include "base/instant.h"

#include <time.h>

uint64_t clock_usec(clockid_t clock);
Instant clock_now(void);
