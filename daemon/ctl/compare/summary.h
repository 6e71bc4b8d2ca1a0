/* A sorted comparison, for people: in the terminal, in Markdown or as a page. */
#pragma once

#include "ctl/compare/comparison.h"
#include "report/writer.h"

/* Such as "64 nodes: 2 rejected, 1 incomplete, 61 accepted". The caller frees it. */
char *summary_headline(const Comparison *comparison);

/* `width` is the terminal's, or 0. */
void summary_write(const Comparison *comparison, Syntax syntax, size_t width, StrBuf *out);
