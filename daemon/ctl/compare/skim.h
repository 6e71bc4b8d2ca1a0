/* Shortens JSON text before it is parsed. Most of a report is detail that compare never reads, and
 * passing over it is many times quicker than building its objects. */
#pragma once

#include <stddef.h>

/* Copies `text` less its white space, and less each array or object that is the value of a key in
 * `unwanted`, which ends with NULL; 0 takes its place. `out` has room for `length` bytes. Returns
 * the new length. Text that is cut short stays so, but an error within what is left out is lost. */
size_t json_skim(const char *text, size_t length, const char *const *unwanted, char *out);
