/* What a line of the kernel log does to the RDMA ports of the adapter that it names. */
#pragma once

#include "core/state/node.h"

bool port_log_concerns(const Node *node, const KernelLine *line, const Port *port);
void port_log_apply(Port *port, const LoggedLine *entry);
