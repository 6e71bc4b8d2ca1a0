/* What one receiver has been told, and what it is owed. No I/O, and no clock.
 *
 * There is one notice for each reason of each device, and no queue of messages. So a receiver that
 * is down costs no memory, and a fault that comes and goes meanwhile is told once. */
#pragma once

#include "config/receiver.h"
#include "core/state/node.h"

#define NOTICE_BURST 64 /* messages at once; after them, one a minute */
#define NOTICE_SETTLE_USEC (5 * USEC_PER_MINUTE)
#define NOTICE_MAX_RETRY_USEC (10 * USEC_PER_MINUTE)
#define NOTICE_GIVE_UP_USEC USEC_PER_DAY

typedef enum NoticeKind {
    NOTICE_RAISED,
    NOTICE_REMINDER,
    NOTICE_CLEARED,
} NoticeKind;

typedef struct Notice {
    char device[DEVICE_ID_SIZE]; /* or a port; empty for the node */
    ReasonCode code;
    Action action;
    char subject[256]; /* the device, for people */
    char message[2 * MESSAGE_SIZE];
    char suspect_jobs[160];
    uint64_t since_wall_usec;
    uint64_t told_wall_usec; /* 0 until the receiver has it */
    bool stands;
    uint64_t gone_usec;          /* when it last stopped standing */
    uint32_t failures;           /* of the message that is owed */
    uint64_t first_failure_usec; /* likewise */
} Notice;

/* Starts zeroed. */
typedef struct Notices {
    Notice *items;
    size_t count;
    uint64_t retry_usec; /* until which a message that has failed waits */
    uint64_t spent_usec; /* by when the whole burst will be available again */
} Notices;

/* A message that is due: a copy, which stays valid while it is being delivered. */
typedef struct Outgoing {
    Notice notice;
    NoticeKind kind;
} Outgoing;

void notices_update(Notices *notices, const Receiver *receiver, const Node *node, Instant now);

/* When the next message is due, or USEC_NEVER. */
uint64_t notices_due_usec(const Notices *notices, const Receiver *receiver, Instant now);

/* False if none is due. Otherwise call notices_conclude() before taking another. */
bool notices_take(Notices *notices, const Receiver *receiver, Instant now, Outgoing *ret);

/* Returns whether that message is over with, because it was delivered or is now given up. */
bool notices_conclude(Notices *notices, const Outgoing *outgoing, bool delivered, Instant now);

/* An array of them, told or still owed, to be kept across a restart. */
json_t *notices_to_record(const Notices *notices);
Notices notices_from_record(const json_t *record, Instant now);

void notices_clear(Notices *notices);
