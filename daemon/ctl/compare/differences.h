/* Finds the nodes whose firmware, driver, links or GPU count differ from most of their model's. */
#pragma once

#include "ctl/compare/comparison.h"

/* Adds the JSON keys that differences_read() reads. */
void differences_list_keys(TextList *keys);

/* `document` is the device's, or for the node the whole report. */
void differences_read(Comparison *comparison, Owner *owner, const json_t *document);

/* Adds the findings, and fills the comparison's `differences`. */
void differences_find(Comparison *comparison);
