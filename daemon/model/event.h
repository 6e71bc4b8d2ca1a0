/* One entry in the log of what happened. */
#pragma once

#include "model/facts.h"
#include "model/result.h"

#define EVENT_SOURCE_REASON "reason"       /* a reason was raised or cleared */
#define EVENT_SOURCE_STATUS "status"       /* a device's status changed */
#define EVENT_SOURCE_OPERATOR "operator"   /* never dropped, and never expires */
#define EVENT_SOURCE_HOLD "hold"           /* a hold was taken, released or ran out */
#define EVENT_SOURCE_INVENTORY "inventory" /* a card has moved, or has been replaced */

/* A line of the kernel log has its emitter for a source, such as "xid". */

#define SUSPECT_JOBS "; suspect jobs: " /* in a fault's message, before their public names */

typedef struct Event {
    uint64_t at_wall_usec;
    char device[DEVICE_ID_SIZE]; /* empty for the node */
    const char *source, *class;  /* static strings */
    char code[24];
    char message[MESSAGE_SIZE];
    bool is_warning;
    bool has_suspect_jobs; /* which its device lists at the time */
} Event;
