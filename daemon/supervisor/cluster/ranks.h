/* Rank 0's view of every rank, itself included: who has joined, and what each is doing. No wait for
 * a rank outlasts the timeout. One that does not answer, hangs up or sends garbage is lost. */
#pragma once

#include "supervisor/cluster/listener.h"
#include "supervisor/loop.h"

/* Waits are counted in ticks, so that a stall of this process costs the other ranks only one. */
#define TICKS_A_TIMEOUT 20
#define TICKS_A_SIGN_OF_LIFE 4

typedef enum RankState {
    STATE_ABSENT,
    STATE_CHECKING, /* its own devices */
    STATE_IDLE,
    STATE_IN_TASK,
    STATE_LOST,
} RankState;

typedef struct Ranks Ranks;
typedef struct Group Group;

typedef struct RemoteRank {
    Ranks *all;
    uint32_t number;
    char host[HOST_NAME_SIZE]; /* empty until it joins */
    RankState state;
    Connection *connection; /* NULL while it is absent, or once it is lost */
    uint32_t ticks_left;
    uint32_t n_gpus; /* that can take part in a sum */

    Group *group;
    bool was_stopped; /* or never started, because another of its group had failed */
    Result result;    /* of its own checks or its last task; once it is lost, why */
} RemoteRank;

/* Ranks that run one task together. */
struct Group {
    Task task; /* less what differs between its members */
    RemoteRank **members;
    size_t n_members;
    bool has_address;
};

struct Ranks {
    Loop *loop;
    const Placement *placement;
    uint64_t timeout_usec;
    Listener *listener;
    sd_event_source *ticker;
    uint32_t n_ticks;
    RemoteRank *items;
    size_t count, n_awaited;
};

/* Starts to listen. The placement must outlive it. NULL on failure. */
Ranks *ranks_new(Loop *loop, const Placement *placement, uint64_t timeout_usec, Error *error);
void ranks_free(Ranks *ranks);

/* These two run the loop, and show `activity` on a terminal. False if the loop was told to quit.
 * The first waits until every rank has checked its own devices, or is lost. */
bool ranks_await(Ranks *ranks, const char *activity);

/* Runs the groups side by side. No rank may be in two. */
bool ranks_run(Ranks *ranks, Group *groups, size_t n_groups, const char *activity);

void ranks_end(Ranks *ranks, Decision decision);

typedef struct RankName {
    char text[HOST_NAME_SIZE + 16];
} RankName;

/* "gpu007 (rank 3)" */
RankName rank_name(const RemoteRank *rank);
