/* Any object of the daemon's, as rows that a person can read: names in words, amounts with their
 * units, and a table for each list of objects. */
#pragma once

#include "base/json.h"

/* What is not known is left out, and so are the keys in `left_out`, which ends with NULL or is
 * NULL. */
void print_fields(json_t *object, const char *indent, const char *const *left_out);

/* A row for each, and a column for each field that any of them knows. */
void print_objects(const json_t *objects, const char *indent);
