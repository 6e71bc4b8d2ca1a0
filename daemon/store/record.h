/* What the node must not forget, as JSON documents under the keys "node" and "device/ID", and
 * those of hold_record.h, job_record.h, log_record.h and port_record.h.
 *
 * This is part of the stored format (docs/state.md): a later version may add fields, and must
 * still read these. A record changes only when something worth a disk write has. */
#pragma once

#include "core/state/node.h"

/* An object of all the records, by key. */
json_t *records_from_node(const Node *node);

/* The same for a snapshot, reusing the records of the devices that it shares with an earlier one.
 */
json_t *records_renew(const Node *node, const Node *earlier, const json_t *earlier_records);

/* Into a new node that knows its boot id. Records that make no sense are skipped, and counted in
 * the return value. */
size_t records_restore(Node *node, json_t *records, Instant now);
