/* The rates in a report's results, each with the conditions under which it was measured. */
#pragma once

#include "ctl/compare/comparison.h"

/* Adds the JSON keys that samples_read() reads. */
void samples_list_keys(TextList *keys);

/* `document` is the device's, or for the node the whole report. */
void samples_read(Comparison *comparison, Owner *owner, const json_t *document);
