/* One family of metrics, and writing its samples in the text format. */
#pragma once

#include "base/strbuf.h"
#include "core/state/node.h"

typedef enum Scope {
    PER_NODE,
    PER_DEVICE, /* adds the label `device` */
    PER_PROBE,  /* adds `device` and `probe` */
    PER_PORT,   /* adds `port` */
} Scope;

typedef struct Writer Writer;

typedef struct Metric {
    const char *name, *type, *help;
    Scope scope;
    void (*write)(Writer *writer);
    union {
        const char *value; /* the key in a result's values, or for write_values() its unit */
        Gauge gauge;       /* for write_gauge() */
    };
} Metric;

struct Writer {
    StrBuf *out;
    const Metric *metric;
    bool described;
    const Node *node;
    const Component *component; /* NULL for PER_NODE */
    const Device *device;       /* the same, if it is one */
    const Port *port;           /* likewise */
    ProbeId probe;
    const ProbeState *state;
};

/* `labels` is names and values in turn, up to a NULL. What is not known, as NaN, has no series. */
void write_sample(Writer *writer, double value, const char *const *labels);
