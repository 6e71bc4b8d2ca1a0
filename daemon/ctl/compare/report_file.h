/* Reads the JSON report of one node, as this release and the last one write it. */
#pragma once

#include "ctl/compare/comparison.h"

/* Adds a report for each path, which must outlive the comparison. One that cannot be read, or that
 * repeats a host, is added as incomplete. */
void reports_read(Comparison *comparison, const TextList *paths);

/* Adds an incomplete report for each of the hosts that has none. */
void reports_expect(Comparison *comparison, const TextList *hosts);

/* Whether it is the JSON of compare itself. */
bool report_file_is_comparison(const char *path);
