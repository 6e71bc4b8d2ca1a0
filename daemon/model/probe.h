/* Finding probes by name, and the sets of them that users ask for. */
#pragma once

#include "base/error.h"
#include "model/probe_spec.h"
#include "model/reason.h"
#include "model/result.h"

#define PROBE_NAME_SIZE 33

bool probe_has(ProbeId probe, ProbeFlag flag);
bool probe_is_timed(ProbeId probe);
bool probe_is_node_wide(ProbeId probe);
bool probe_spans_nodes(ProbeId probe);

/* The one of SCOPE_CLUSTER, and the one whose options it takes for perftest. */
ProbeId probe_that_spans_nodes(void);
ProbeId probe_that_writes_by_rdma(void);

/* The one that has PROBE_FILLS_DURATION. */
ProbeId probe_that_fills_duration(void);

/* The one that has PROBE_RATES_DEVICE. */
ProbeId probe_that_rates_device(void);

/* Such as "GB/s", from the ending of a value's name. Empty if it has none that we know. */
const char *probe_unit(const char *value);

/* With one decimal, or as many as show three digits. */
ShortText format_rate(double speed);

/* Here and below, `commands` is the names of the site's commands, or NULL for none. */
const char *probe_name(const TextList *commands, ProbeId probe);

/* Takes aliases, and ignores letter case. */
bool probe_from_name(const TextList *commands, const char *name, ProbeId *ret);

/* Whether a site's command may not have this name, which is in lower case. */
bool probe_name_is_reserved(const char *name);

/* Like probe_from_name(), for a name that a user typed, with an error that lists the probes. */
bool probe_parse(const TextList *commands, const char *name, ProbeId *ret, Error *error);

/* The probes that someone has asked for. */
typedef struct ProbeChoice {
    bool chosen[N_PROBES];
    bool named[N_PROBES]; /* rather than taken in by "all" */
} ProbeChoice;

/* `names` may hold "all". With none, it is the default probes. */
bool probe_choose(const TextList *commands, const TextList *names, ProbeChoice *ret, Error *error);
