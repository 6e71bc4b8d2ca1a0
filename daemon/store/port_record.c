#include "store/port_record.h"

#include "store/component_record.h"

#define PORT_PREFIX "port/"

static json_t *port_to_record(const Node *node, const Port *port)
{
    /* Its link is left out, since the next reading has it. */
    PortFacts facts = port->facts;
    facts.state = PORT_UNKNOWN;
    facts.rate_gbps = 0;
    *facts.physical_state = '\0';
    json_t *json = json_object();
    json_put(json, "facts", port_facts_to_json(&facts));
    json_put_bool(json, "is_expected", port->is_expected);
    json_put_bool(json, "was_up", port->norms.was_up);
    json_put_real(json, "best_rate_gbps", port->norms.best_rate_gbps);
    json_put_bool(json, "may_be_unused", port->norms.may_be_unused);
    json_put_bool(json, "may_be_slower", port->norms.may_be_slower);
    faults_to_record(node, &port->base, json);
    return json;
}

void ports_to_records(const Node *node, json_t *records)
{
    EACH_PORT (port, node) {
        AUTO_FREE char *key = xasprintf(PORT_PREFIX "%s", port->base.id);
        json_put(records, key, port_to_record(node, port));
    }
}

void ports_from_records(Node *node, json_t *records)
{
    const char *key;
    json_t *json;
    json_object_foreach (records, key, json) {
        PortFacts facts;
        if (!text_starts_with(key, PORT_PREFIX) ||
            !port_facts_from_json(json_get_object(json, "facts"), &facts))
            continue;
        Port *port = ports_add(&node->ports, &facts);
        port->is_expected = json_get_bool(json, "is_expected");
        port->norms = (PortNorms){
            .was_up = json_get_bool(json, "was_up"),
            .best_rate_gbps = json_get_real(json, "best_rate_gbps"),
            .may_be_unused = json_get_bool(json, "may_be_unused"),
            .may_be_slower = json_get_bool(json, "may_be_slower"),
        };
        faults_from_record(node, &port->base, json);
    }
    ports_sort(&node->ports);
}
