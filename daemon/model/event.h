/* One entry in the log of what happened. */
#pragma once

#include "model/facts.h"
#include "model/result.h"

#define EVENT_SOURCE_REASON "reason"     /* a reason was raised or cleared */
#define EVENT_SOURCE_STATUS "status"     /* a device's status changed */
#define EVENT_SOURCE_OPERATOR "operator" /* never dropped, and never expires */

typedef struct Event {
    uint64_t at_wall_usec;
    char device[DEVICE_ID_SIZE];       /* empty for the node */
    const char *source, *code, *class; /* static strings */
    char message[MESSAGE_SIZE];
    bool is_warning;
} Event;
