#include "api/render/ports.h"

#include "api/render/documents.h"

#include <math.h>

static json_t *document_port(const Node *node, const Port *port, Instant now)
{
    json_t *json = port_facts_to_json(&port->facts), *saturated = json_array();
    for (size_t i = 0; i < N_PORT_COUNTERS; i++)
        if (port_counter_is_saturated(&port->counters, i))
            json_array_append_new(saturated, json_string(port_counter_table[i].name));
    json_put_text(json, "id", port->base.id);
    json_put_bool(json, "present", !port->is_gone);
    json_put_bool(json, "expected", port->is_expected);
    json_put_text(json, "status", status_names[port_status(port, node->policy)]);
    json_put(json, "reasons", document_reasons(&port->base, now));
    json_put(json, "counters", port_counters_to_json(&port->counters));
    json_put(json, "saturated", saturated);
    return json;
}

json_t *document_ports(const Node *node, Instant now)
{
    json_t *all = json_array();
    EACH_PORT (port, node)
        json_array_append_new(all, document_port(node, port, now));
    return all;
}

void write_ports_expected(Writer *writer)
{
    const uint32_t expected = writer->node->policy->expected_ports;
    write_sample(writer, expected ? (double)expected : NAN, NULL);
}

void write_port_info(Writer *writer)
{
    const PortFacts *facts = &writer->port->facts;
    const ShortText pci = pci_format(facts->pci);
    write_sample(writer, 1,
                 TEXTS("pci", pci.text, "link_layer", link_layer_names[facts->link_layer], "role",
                       port_role_names[facts->role], "firmware", facts->firmware));
}

void write_port_up(Writer *writer)
{
    const PortState state = writer->port->facts.state;
    if (state != PORT_UNKNOWN)
        write_sample(writer, state == PORT_UP, NULL);
}

void write_port_expected(Writer *writer)
{
    write_sample(writer, writer->port->is_expected, NULL);
}

void write_port_rate(Writer *writer)
{
    if (writer->port->facts.rate_gbps > 0)
        write_sample(writer, round(writer->port->facts.rate_gbps * 1e9 / 8), NULL);
}

void write_port_errors(Writer *writer)
{
    for (size_t i = 0; i < N_PORT_COUNTERS; i++)
        write_sample(writer, port_counter_get(&writer->port->counters, i),
                     TEXTS("counter", port_counter_table[i].name));
}

void write_port_saturated(Writer *writer)
{
    for (size_t i = 0; i < N_PORT_COUNTERS; i++)
        if (port_counter_is_saturated(&writer->port->counters, i))
            write_sample(writer, 1, TEXTS("counter", port_counter_table[i].name));
}
