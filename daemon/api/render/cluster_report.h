/* The part of rank 0's report that is about all the nodes, as text to paste into a ticket. */
#pragma once

#include "base/strbuf.h"
#include "core/state/node.h"

/* Adds nothing unless the node has the result of a run across nodes. */
void cluster_report_render(const Node *node, const char *indent, StrBuf *out);
