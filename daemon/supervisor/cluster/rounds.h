/* Runs one test on pairs of nodes, in the rounds that model/cluster/pairing.h plans, and turns what
 * comes of them into findings. */
#pragma once

#include "supervisor/cluster/findings.h"

typedef struct RankList {
    RemoteRank **items; /* in the order of their numbers */
    size_t count;
} RankList;

/* False if the loop was told to quit. */
bool rounds_run(Ranks *ranks, RankList nodes, const Task *task, double min_share,
                Findings *findings);

/* What came of a group that has run. */
typedef struct GroupOutcome {
    bool is_void;            /* a member was lost, or could not take part */
    const RemoteRank *worst; /* whose result explains a failure; NULL if all passed */
    double gb_per_second;    /* the lowest */
} GroupOutcome;

GroupOutcome group_judge(const Group *group);
