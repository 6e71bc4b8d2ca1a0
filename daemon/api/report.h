/* What `gpuwatchd --once` concludes and prints. */
#pragma once

#include "base/strbuf.h"
#include "core/node.h"

/* The exit codes, which are also what node-problem-detector expects of a plugin. */
typedef enum Decision {
    DECISION_GO = 0,
    DECISION_NO_GO = 1,
    DECISION_CANNOT_TELL = 2,
} Decision;

Decision report_decide(const Node *node);

json_t *report_to_json(const Node *node, json_t *host, Instant now);
void report_render(const Node *node, json_t *host, StrBuf *out);
