/* GET /metrics/dcgm: the readings under dcgm-exporter's names, units and labels. */
#pragma once

#include "base/strbuf.h"
#include "core/state/node.h"

void render_dcgm(const Node *node, Instant now, StrBuf *out);
