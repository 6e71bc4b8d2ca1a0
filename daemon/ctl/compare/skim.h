/* Shortens JSON text before it is parsed. Most of a report is detail that compare never reads, and
 * passing over it is many times quicker than building its objects. */
#pragma once

#include "base/text.h"

/* Copies `text` less its white space, and less each member, at any depth, whose key is not in the
 * sorted list `wanted`. `out` has room for `length` bytes. Returns the new length. Text that is cut
 * short stays so, but an error within what is left out may go unseen. */
size_t json_skim(const char *text, size_t length, const TextList *wanted, char *out);
