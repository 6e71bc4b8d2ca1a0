/* The records under "port/ID": what is normal for each RDMA port, and its faults. */
#pragma once

#include "core/state/node.h"

void ports_to_records(const Node *node, json_t *records);
void ports_from_records(Node *node, json_t *records);
