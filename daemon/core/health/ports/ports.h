/* Judges the RDMA ports' states and rates, and shows their faults among the node's own.
 *
 * Many ports are never cabled, and look just like broken ones. So a port is expected to be up only
 * if it has been, in any boot, or if its siblings show that it should be. */
#pragma once

#include "core/state/node.h"

/* After a boot, the driver has this long to load and the subnet manager to bring a port up. */
#define PORT_TRAINING_USEC (3 * USEC_PER_MINUTE)

/* Call after the ports, or the settings, have changed. */
void ports_judge(Node *node, Instant now);

/* Ends the faults whose time is up, and brings the node's into line with the ports'. Returns when
 * to call it again, or USEC_NEVER. */
uint64_t ports_tick(Node *node, Instant now);

/* Forgets its recent drops and errors. Call ports_judge() after these two. */
void port_start_afresh(Port *port);

/* Takes the port as it is now for normal: unused, gone or slower. */
void port_accept(Port *port);
