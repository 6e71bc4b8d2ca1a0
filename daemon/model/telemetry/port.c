#include "model/telemetry/port.h"

#include <string.h>

const char *const link_layer_names[N_LINK_LAYERS] = {"Unknown", "InfiniBand", "Ethernet"};
const char *const port_state_names[N_PORT_STATES] = {"unknown", "down", "init", "up"};
const char *const port_role_names[N_PORT_ROLES] = {"data", "management", "virtual"};

void port_list_clear(PortList *list)
{
    free(list->items);
    *list = (PortList){0};
}

bool ports_share_card(const PortFacts *a, const PortFacts *b)
{
    return a->pci.known ? pci_same_slot(a->pci, b->pci) : text_equal(a->device, b->device);
}

bool port_id_is_valid(const char *text)
{
    const char *slash = strchr(text, '/');
    uint64_t number;
    return slash && slash > text && strncasecmp(text, "name:", strlen("name:")) != 0 &&
           parse_u64(slash + 1, &number);
}

bool port_has_name(const PortFacts *port, const char *name)
{
    PciAddress address;
    return text_equal(name, port->id) || text_equal(name, port->device) ||
           (pci_parse(name, &address) && pci_equal(address, port->pci));
}

bool port_is_among(const PortFacts *port, const TextList *names)
{
    for (size_t i = 0; i < names->count; i++)
        if (port_has_name(port, names->items[i]))
            return true;
    return false;
}

json_t *port_facts_to_json(const PortFacts *port)
{
    json_t *json = json_object();
    json_put_text(json, "id", port->id);
    json_put_text(json, "device", port->device);
    json_put_u64(json, "number", port->number);
    json_put_text(json, "pci", pci_format(port->pci).text);
    json_put_text(json, "link_layer", link_layer_names[port->link_layer]);
    json_put_text(json, "role", port_role_names[port->role]);
    json_put_text(json, "state", port_state_names[port->state]);
    json_put_text(json, "physical_state", port->physical_state);
    json_put(json, "rate_gbps", port->rate_gbps > 0 ? json_real(port->rate_gbps) : NULL);
    json_put(json, "numa_node", port->numa_node >= 0 ? json_integer(port->numa_node) : NULL);
    json_put_text(json, "board", port->board);
    json_put_text(json, "firmware", port->firmware);
    return json;
}

bool port_facts_from_json(const json_t *json, PortFacts *ret)
{
    const int layer = NAME_LOOKUP(link_layer_names, json_get_text(json, "link_layer"));
    const int role = NAME_LOOKUP(port_role_names, json_get_text(json, "role"));
    const int state = NAME_LOOKUP(port_state_names, json_get_text(json, "state"));
    const double gbps = json_get_real(json, "rate_gbps");
    PortFacts port = {
        .number = json_get_u32(json, "number"),
        .link_layer = (LinkLayer)MAX(layer, 0),
        .role = (PortRole)MAX(role, 0),
        .state = (PortState)MAX(state, 0),
        .rate_gbps = gbps > 0 && gbps <= MAX_RATE_GBPS ? gbps : 0,
        .numa_node = json_is_integer(json_object_get(json, "numa_node"))
                         ? (int32_t)MIN(json_get_u32(json, "numa_node"), INT16_MAX)
                         : -1,
    };
    TEXT_COPY(port.id, json_get_text(json, "id"));
    TEXT_COPY(port.device, json_get_text(json, "device"));
    TEXT_COPY(port.physical_state, json_get_text(json, "physical_state"));
    TEXT_COPY(port.board, json_get_text(json, "board"));
    TEXT_COPY(port.firmware, json_get_text(json, "firmware"));
    pci_parse(json_get_text(json, "pci"), &port.pci);
    if (*port.id)
        *ret = port;
    return *port.id != '\0';
}
