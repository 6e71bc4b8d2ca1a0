/* One rate's spread as inline SVG: a histogram, the limit, and the slow results by name. */
#pragma once

#include "base/strbuf.h"
#include "ctl/compare/comparison.h"

extern const char plot_style[];  /* CSS */
extern const char plot_legend[]; /* HTML */

/* The series must have a limit. */
void plot_write(const Series *series, const char *title, StrBuf *out);
