/* What the tests across nodes have shown, and the one result that rank 0 makes of it. */
#pragma once

#include "supervisor/cluster/ranks.h"

typedef struct NodeFinding {
    Outcome outcome; /* pass, fail, or error if it could not be judged */
    char *message;   /* NULL while it passes */
    json_t *ports;   /* the ids of those at fault */
} NodeFinding;

typedef struct Findings {
    const Ranks *ranks;
    NodeFinding *nodes; /* by rank */
    json_t *pairs, *tests, *not_tested;
    uint32_t n_rounds; /* the most that any one test took */
    size_t n_summed;   /* nodes in the last sum, if it passed */
    double bus_gb_per_second;
    size_t n_unexplained; /* pairs that went wrong, though both nodes passed with others */
    Result of_no_node;    /* the worst that no node is blamed for; a pass if there is none */
} Findings;

Findings findings_make(const Ranks *ranks);
void findings_clear(Findings *findings);

/* A failure outranks an error. Messages add up. `port` may be NULL. */
void findings_blame(Findings *findings, const RemoteRank *rank, Outcome outcome, const char *port,
                    const char *format, ...) PRINTF_LIKE(5, 6);
void findings_blame_no_node(Findings *findings, Outcome outcome, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Call it once, at the end. It adds the ranks that were lost. The caller clears the result. */
Result findings_conclude(Findings *findings);
