/* What `gpuwatchd --once` concludes and prints. */
#pragma once

#include "base/strbuf.h"
#include "core/node.h"

Decision report_decide(const Node *node);

json_t *report_to_json(const Node *node, json_t *host, Instant now);
void report_render(const Node *node, json_t *host, StrBuf *out);
