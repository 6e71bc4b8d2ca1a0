/* A node's report as one table for a spreadsheet. Text in a cell stays text. */
#pragma once

#include "base/json.h"
#include "base/strbuf.h"

void node_csv_write(const json_t *report, StrBuf *out);
