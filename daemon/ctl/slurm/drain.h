/* Draining this node and resuming it, within the budget and without touching a person's drain. */
#pragma once

#include "ctl/enforce.h"
#include "ctl/slurm/cluster.h"

typedef struct Enforcer {
    Ctl *ctl;
    Cluster cluster;
    Budget budget;
    bool enforces; /* or only says what it would do */
} Enforcer;

typedef enum Standing {
    STANDING_IN_SERVICE,
    STANDING_DRAINED, /* by us or by someone else */
    STANDING_UNKNOWN, /* Slurm could not be asked or told */
} Standing;

/* Drains on no-go, resumes on go, and otherwise changes nothing. */
Standing drain_follow(const Enforcer *enforcer, const Health *health);
