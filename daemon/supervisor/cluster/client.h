/* A rank's side of the run: it joins rank 0, reports its own checks, and runs the tasks that it is
 * given. Rank 0 has one too, connected to itself. */
#pragma once

#include "supervisor/cluster/connection.h"
#include "supervisor/cluster/placement.h"
#include "supervisor/cluster/task_runner.h"
#include "supervisor/loop.h"

typedef struct Client {
    Loop *loop;
    Placement *placement;
    Node *node;
    uint64_t timeout_usec;
    Connection *connection;
    Digest challenge, nonce; /* empty until the challenge comes */
    bool is_welcome;
    sd_event_source *ticker;
    uint32_t silent_ticks;
    uint64_t advanced_usec; /* the latest step of its own checks that rank 0 has heard of */
    TaskRunner *runner;     /* NULL until those have ended */

    bool has_ended;
    int exit_code;
    Error error; /* why it ended; empty if rank 0 ended the run */
} Client;

/* Starts from a Client with its first four fields set. Runs the loop until rank 0 has welcomed it,
 * and returns false if it has ended instead. `own_fd` is rank 0's connection to itself, or -1. */
bool client_join(Client *client, int own_fd);

/* For a rank 0 that does not listen yet, with a Client of its own. Whether another rank 0 of this
 * job answers where this one is meant to. That one then knows of it too, and `error` names both. */
bool client_meets_twin(Client *client);

/* Sends the result of its own checks. From now on it takes tasks. */
void client_report(Client *client, Engine *engine, const Result *checks);

/* Call before the engine is freed. It may be called again. */
void client_clear(Client *client);
