/* The verdict on probes that someone asked for, under --once or in a run: what was found, what was
 * left untested, and so whether the hardware is ready for use. docs/acceptance.md states the rules.
 */
#pragma once

#include "core/state/node.h"

typedef struct AskedProbe {
    const Component *owner;
    ProbeId probe;
    const Result *result; /* NULL if it did not run */
} AskedProbe;

/* A finding, or a part that was not tested. */
typedef struct Remark {
    const Component *owner;
    const char *subject; /* a finding's reason code; the probe that left a gap, or "" */
    Decision decision;   /* what it means by itself */
    char *message;
} Remark;

typedef struct Remarks {
    Remark *items;
    size_t count;
} Remarks;

typedef struct Judged {
    const Component *owner;
    Decision decision;
    size_t first_asked; /* where its probes begin in `asked` */
} Judged;

/* Valid until the node next changes. */
typedef struct Acceptance {
    const Node *node;
    const ProbeChoice *choice;
    bool is_strict;
    bool is_of_whole_node; /* less what the settings leave out */
    Decision decision;
    Judged *judged; /* the devices that it speaks of, and last the node itself */
    size_t n_judged;
    AskedProbe *asked;
    size_t n_asked;
    Remarks findings, gaps;
} Acceptance;

#define AUTO_ACCEPTANCE __attribute__((cleanup(acceptance_clear)))

/* For --once, after the last probe: raises the faults that its one measurement has to decide. */
void acceptance_raise_once(const Node *node, Instant now);

Acceptance acceptance_of_once(const Node *node);

/* The run has ended. */
Acceptance acceptance_of_run(const Node *node, const RunRequest *run);
void acceptance_clear(Acceptance *acceptance);

/* The first of the owner's remarks that means `decision`, or NULL. */
const Remark *acceptance_find_cause(const Acceptance *acceptance, const Component *owner,
                                    Decision decision);

/* Only a go with no finding and no gap, in which devices were tested, is "ready for use". */
bool acceptance_is_clean(const Acceptance *acceptance);
