/* What compare knows: each report, reduced to its rates and facts, and what was found in it. */
#pragma once

#include "base/json.h"
#include "model/probe_spec.h"

/* Among fewer, one bad GPU or one hot chassis could be the median. */
#define MIN_RESULTS 5
#define MIN_NODES 3

#define DEFAULT_TOLERANCE_PERCENT 10
#define MAX_FACTS 16
#define CODE_SLOW "slow"

/* From best to worst. */
typedef enum Verdict {
    VERDICT_ACCEPT,
    VERDICT_INCOMPLETE,
    VERDICT_REJECT,
    N_VERDICTS,
} Verdict;

extern const char *const verdict_names[N_VERDICTS];

typedef struct Report Report;
typedef struct Series Series;

typedef struct Sample {
    Series *series;
    double value;
    float score; /* the logarithm of its share of the median */
    bool is_slow;
} Sample;

/* A device, or the node itself, which has the node-wide rates and facts. Its texts are interned. */
typedef struct Owner {
    Report *report;
    bool is_node, is_instance, is_unmonitored;
    uint32_t index;
    const char *id, *serial;
    const char *model;            /* of the node, that of most of its devices */
    const char *facts[MAX_FACTS]; /* in the order of differences.c's table; NULL if not known */
    Sample *samples;
    size_t n_samples;
} Owner;

typedef struct Finding {
    Verdict verdict;     /* what follows from it; VERDICT_ACCEPT makes it a remark */
    const Owner *device; /* NULL if it is about the whole node */
    const char *code, *message;
} Finding;

struct Report {
    const char *file, *host; /* "" if there is none */
    uint64_t finished_usec;
    bool is_repeat;   /* another report of its host is judged instead */
    bool is_compared; /* it could be read, and repeats no other */
    Owner *owners;    /* the node first */
    size_t n_owners;
    Finding *findings; /* worst first */
    size_t n_findings;
};

typedef struct Point {
    Owner *owner;
    uint32_t sample; /* its position among the owner's */
} Point;

/* Results that can be compared: of one rate, on one model, under the same conditions. */
struct Series {
    const char *model, *name; /* such as "bandwidth.copy_gb_per_second" */
    const char *key;          /* all that tells it from the others */
    ProbeId probe;
    size_t rate;
    json_t *conditions;
    Point *points; /* those of one report are side by side */
    size_t n_points, n_nodes;
    double median, limit; /* a result under the limit is slow; that is 0 if there are too few */
    double slowest, fastest;
    double fast; /* the 90th percentile, or 0 likewise */
};

typedef struct Comparison {
    double tolerance; /* a result within this share of the median is never slow */
    Report **reports;
    size_t n_reports;
    Series **series;
    size_t n_series;
    json_t *texts, *series_by_key;
    json_t *differences; /* [{"model", "fact", "values": [{"value", "nodes", "hosts"}]}] */
} Comparison;

#define AUTO_COMPARISON __attribute__((cleanup(comparison_clear)))

#define EACH_REPORT(report, comparison)                                                \
    for (size_t report##_at = 0; report##_at < (comparison)->n_reports; report##_at++) \
        for (Report * (report) = (comparison)->reports[report##_at]; report; (report) = NULL)

#define EACH_OWNER(owner, report) \
    for (Owner * (owner) = (report)->owners; (owner) != report_owners_end(report); (owner)++)

static inline const Owner *report_owners_end(const Report *report)
{
    return report->owners ? report->owners + report->n_owners : NULL;
}

static inline Sample *point_sample(Point point)
{
    return &point.owner->samples[point.sample];
}

/* Whether they differ only in their conditions. */
static inline bool series_share_rate(const Series *a, const Series *b)
{
    return a->model == b->model && a->name == b->name;
}

Comparison comparison_new(double tolerance);
void comparison_clear(Comparison *comparison);

/* A clean copy that lasts as long as the comparison. Equal texts get the same pointer. */
const char *comparison_intern(Comparison *comparison, const char *text);

Report *comparison_add_report(Comparison *comparison, const char *file);

/* Finds or adds it. */
Series *comparison_series(Comparison *comparison, const char *model, ProbeId probe, size_t rate,
                          json_t *conditions);

/* `owner` is NULL, or the node, for a finding about the whole node. */
void report_add_finding(Comparison *comparison, Report *report, const Owner *owner, Verdict verdict,
                        const char *code, const char *format, ...) PRINTF_LIKE(6, 7);
Verdict report_verdict(const Report *report);

/* Its host, or its file if it names none. */
const char *report_name(const Report *report);

/* By model, in the catalog's order, and then largest first. None may be added afterwards. */
void comparison_sort_series(Comparison *comparison);

/* Worst first, and then by name. */
void comparison_sort_reports(Comparison *comparison);
size_t comparison_count(const Comparison *comparison, Verdict verdict);

/* The hosts with that verdict, as a list for Slurm; each host has one. The caller frees it. */
char *comparison_hosts(const Comparison *comparison, Verdict verdict);

/* Adds one element to an array that doubles as needed, and returns the array. */
void *array_grow(void *array, size_t count, size_t size);
#define APPEND(array, count, ...) \
    ((array) = array_grow(array, count, sizeof *(array)), (array)[(count)++] = (__VA_ARGS__))
