/* For --once: the holds and pauses of a daemon on the same machine, which it must respect too.
 * gpuwatchctl does the asking, so that gpuwatchd needs no HTTP client. */
#pragma once

#include "config/options.h"
#include "core/state/node.h"

/* Adds them to the node, which keeps them to the end of the run. `ret_found` says whether there is
 * a daemon at all. False if there is one, and it cannot be asked by `end_usec` on CLOCK_MONOTONIC.
 */
bool daemon_holds_copy(const Options *options, Node *node, uint64_t end_usec, bool *ret_found,
                       Error *error);
