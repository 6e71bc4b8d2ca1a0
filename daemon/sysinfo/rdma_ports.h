/* The RDMA ports under class/infiniband.
 *
 * Reading a port's state or rate sends its adapter a firmware command, which blocks for as long as
 * the adapter does not answer. The daemon's event loop must not list them. */
#pragma once

#include "model/telemetry/port.h"

/* Every port, whatever its role and state, with mlx5_2 before mlx5_10. The caller clears it. */
PortList rdma_ports_list(const char *sysfs, const char *procfs);

/* Its three steps, for a caller that must outlast a blocked adapter. The first asks no adapter, and
 * leaves every state unknown. The second reads vital product data, which is slow. */
PortList rdma_ports_find(const char *sysfs);
void rdma_ports_mark_management(PortList *list, const char *sysfs, const char *procfs);
void rdma_port_read_link(const char *sysfs, PortFacts *port);

/* The index of a RoCE v2 GID that holds one of the port's IP addresses: IPv4 if there is one, and
 * link-local only if there is no other. -1 if it has none, or is no RoCE port. */
int32_t rdma_port_gid_index(const char *sysfs, const PortFacts *port);

/* The port's folder in sysfs. The caller frees it. */
char *rdma_port_folder(const char *sysfs, const PortFacts *port);
