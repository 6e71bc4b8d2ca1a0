/* Asks many daemons for their health, side by side. It sends no token, since reading needs none. */
#pragma once

#include "base/json.h"

/* From worst to best. */
typedef enum FleetStatus {
    FLEET_UNHEALTHY,
    FLEET_UNREACHABLE,
    FLEET_UNKNOWN,
    FLEET_DEGRADED,
    FLEET_HEALTHY,
    N_FLEET_STATUSES,
} FleetStatus;

extern const char *const fleet_status_names[N_FLEET_STATUSES];

typedef struct Answer {
    FleetStatus status;
    char *summary;
    char *gist; /* the summary, less what is particular to the node, such as a GPU's id */
} Answer;

typedef struct Poll {
    const char *scheme;
    uint16_t port;       /* for a host that names none */
    const char *ca_file; /* may be NULL */
    uint64_t timeout_usec;
} Poll;

/* Returns an answer for each host. */
Answer *poll_hosts(const Poll *poll, const TextList *hosts);
void answers_free(Answer *answers, size_t count);
