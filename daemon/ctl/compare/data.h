/* A sorted comparison, for programs and spreadsheets. */
#pragma once

#include "base/strbuf.h"
#include "ctl/compare/comparison.h"

json_t *comparison_to_json(const Comparison *comparison);

/* A row for each finding, and one for each node that has none. */
void comparison_to_csv(const Comparison *comparison, StrBuf *out);
