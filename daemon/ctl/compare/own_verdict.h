/* What a report says of its own node, which stands whatever the other nodes measured. */
#pragma once

#include "ctl/compare/comparison.h"

/* Adds it as findings. The report's owners must have been read from the same `json`. */
void own_verdict_read(Comparison *comparison, Report *report, const json_t *json);
