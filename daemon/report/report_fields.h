/* Finds things in a node's JSON report, for the writers of its other formats. */
#pragma once

#include "base/json.h"

/* The scheduler's name for the node if the report has one, or else the host's. */
const char *report_node_name(const json_t *report);

/* The entry of `array` whose `key` has that text, or NULL. */
json_t *report_find(const json_t *array, const char *key, const char *text);

/* One probe that was asked for, on one device or on the node. */
typedef struct ReportResult {
    const char *id;       /* the device's, or "node" */
    const json_t *device; /* NULL for the node */
    const char *probe, *outcome, *message;
    json_t *values; /* may be NULL */
} ReportResult;

/* Each device's, and then the node's. The caller frees the array. */
ReportResult *report_list_results(const json_t *report, size_t *ret_count);
