/* Times as people type them: 03:12, yesterday 3am, 2026-01-31, Jan 31 03:12:07, 2h, 10 minutes ago.
 */
#pragma once

#include "base/error.h"
#include "base/quantity.h"

/* In microseconds since the epoch, and including both ends. */
typedef struct TimeSpan {
    uint64_t since_usec, until_usec;
    bool since_is_relative, until_is_relative; /* it was given as a time before now */
} TimeSpan;

/* Either text may be NULL, which leaves that end open. A time with no zone is local. `until` lasts
 * to the end of the day, minute or second that it names. A time of day with no date is the latest
 * that has come; as `until`, it is the first after `since`, if that has a date or a time of day. */
bool when_parse_span(const char *since, const char *until, uint64_t now_usec, TimeSpan *ret,
                     Error *error);
