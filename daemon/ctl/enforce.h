/* What the Slurm and Kubernetes commands share: the verdict that they act on, the budget that
 * bounds them, and how they say what they did. */
#pragma once

#include "ctl/ctl.h"

typedef struct Health {
    Decision decision; /* no-go means unhealthy, and nothing else does */
    char code[32];
    char summary[sizeof(Error)];
    Action action;
} Health;

/* Of the whole node, by its statuses alone: under long jobs, results grow old. */
Health health_ask(Client *client);

/* From a pre-flight that had no requirements. Anything but a verdict is "cannot tell". */
Health health_from_reply(const Reply *reply);

/* How many nodes of the fleet may be out of service on our account at once. */
typedef struct Budget {
    uint64_t amount;
    bool is_percent;
} Budget;

#define BUDGET_DEFAULT "10%"

/* Reads the option `budget`. False once the error is reported. */
bool budget_from_option(Ctl *ctl, Budget *ret);

/* A share above 0 always allows one node. */
uint64_t budget_limit(Budget budget, uint64_t fleet_size);

/* Says what was done, or was not, on stdout and under --syslog there too. `what` is one word, for
 * --json. */
void enforce_note(const Ctl *ctl, const char *what, const char *format, ...) PRINTF_LIKE(3, 4);
