/* Floors learned from the good nodes of a sorted comparison, as a file for health.minimums. */
#pragma once

#include "base/strbuf.h"
#include "ctl/compare/comparison.h"

/* Returns how many floors it wrote. */
size_t floors_write(const Comparison *comparison, StrBuf *out);
