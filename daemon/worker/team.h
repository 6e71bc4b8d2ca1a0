/* The devices that a worker was given, and how the runtime is asked for just those. */
#pragma once

#include "worker/enumerate.h"
#include "worker/probe/run.h"

#define TEAM_MAX_DEVICES 64

typedef struct Member {
    char id[DEVICE_ID_SIZE];
    DeviceFacts facts;
    Sensors *sensors; /* NULL if it has none, or the job is blind */
} Member;

/* The first member is the device that the job is for, and the rest are its peers. */
typedef struct Team {
    Member *members[TEAM_MAX_DEVICES];
    size_t count;
} Team;

/* Adds a device from its JSON on the command line, unless the team is full. False if that is not
 * understood. */
bool team_add(Team *team, const char *json, Roots roots, const Job *job);
void team_clear(Team *team);

/* Ask before any runtime is loaded. */
void team_leave_out_busy_peers(Team *team, const Job *job);

/* Asks the runtime to open only these devices, so that a hung or busy neighbour is left alone.
 * Returns the variable that was set, if any. */
const char *team_pin(const Team *team);

/* What `found` has for that member, or NULL. */
const FoundDevice *team_find(const Team *team, size_t index, const Enumeration *found, bool pinned);

/* Leaves out the peers that were not found, and fills `ret` with every member that is left, in
 * order. The first must have been found. */
void team_settle(Team *team, const Enumeration *found, bool pinned, Peer *ret);

/* NULL if no member has sensors. */
Watch *team_watch(const Team *team);
