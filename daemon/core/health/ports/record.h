/* Takes a reading of all the RDMA ports: finds which known port each is, and which are gone. */
#pragma once

#include "core/state/node.h"

/* Without `has_roles`, the readings do not tell management ports from data ports. */
void ports_record(Node *node, const PortReading *readings, size_t count, bool has_roles,
                  Instant now);

/* They could not be read, so nothing is known of any. */
void ports_record_failure(Node *node, Instant now);
