/* The report of --once or of a run, as JSON. report/node_report.h writes the other formats from it.
 */
#pragma once

#include "core/admission/acceptance.h"

/* Its status and summary. */
void report_headline(const Acceptance *acceptance, char *out, size_t size);

/* The fields `strict`, `findings` and `untested`. */
void report_put_remarks(json_t *json, const Acceptance *acceptance);

json_t *report_to_json(const Acceptance *acceptance, json_t *host, Instant now);
