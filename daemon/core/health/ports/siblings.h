/* What a port's siblings show that it should be. Its siblings are the watched ports of the same
 * link layer, on adapters of the same part number. A tie, or a lone adapter, shows nothing. */
#pragma once

#include "core/state/node.h"

/* Whether its adapter has fewer ports in use than most have, and theirs include this one. */
bool siblings_expect_up(const Node *node, const Port *port);

/* The rate that most of those that are up have, if that is higher than its own. Otherwise 0. */
double siblings_higher_rate(const Node *node, const Port *port);
