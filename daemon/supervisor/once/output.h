/* What `gpuwatchd --once` prints and saves, and its exit code, which it returns. */
#pragma once

#include "config/options.h"
#include "core/state/node.h"

/* Whether each --output can be written, for asking before a long run. */
bool once_output_check(const Options *options, Error *error);

int once_output(const Options *options, const Node *node, Instant now);
