/* Writes a node's JSON report, from --once or from a run, in the other formats. */
#pragma once

#include "base/json.h"
#include "base/strbuf.h"
#include "report/output_file.h"

/* For a terminal of that width, or with 0, for a pipe. */
void node_report_write_text(const json_t *json, size_t width, StrBuf *out);

void node_report_write(const json_t *report, OutputFormat format, StrBuf *out);

/* In the format of the path's ending. */
bool node_report_save(const json_t *report, const char *path, Error *error);
