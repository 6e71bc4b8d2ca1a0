/* The RDMA ports in JSON and in the metrics. */
#pragma once

#include "api/render/metric_writer.h"

json_t *document_ports(const Node *node, Instant now);

void write_ports_expected(Writer *writer);

/* These are PER_PORT. */
void write_port_info(Writer *writer);
void write_port_up(Writer *writer);
void write_port_expected(Writer *writer);
void write_port_rate(Writer *writer);
void write_port_errors(Writer *writer);
void write_port_saturated(Writer *writer);
