#include "core/state/port.h"

#include <string.h>

Port *ports_add(Ports *ports, const PortFacts *facts)
{
    Port *port = xcalloc(1, sizeof *port);
    port->base.kind = COMPONENT_PORT;
    TEXT_COPY(port->base.id, facts->id);
    port->facts = *facts;
    port->facts.state = PORT_UNKNOWN;
    ports->items = xreallocarray(ports->items, ports->count + 1, sizeof(Port *));
    ports->items[ports->count++] = port;
    return port;
}

void ports_remove_at(Ports *ports, size_t i)
{
    component_free(&ports->items[i]->base);
    memmove(&ports->items[i], &ports->items[i + 1], (--ports->count - i) * sizeof(Port *));
}

static int compare_ids(const void *a, const void *b)
{
    return strverscmp((*(Port *const *)a)->base.id, (*(Port *const *)b)->base.id);
}

void ports_sort(Ports *ports)
{
    if (ports->count)
        qsort(ports->items, ports->count, sizeof(Port *), compare_ids);
}

Port *ports_find(const Ports *ports, const char *id)
{
    for (size_t i = 0; i < ports->count; i++)
        if (text_equal(ports->items[i]->base.id, id))
            return ports->items[i];
    return NULL;
}

Ports ports_copy(const Ports *ports)
{
    Ports copy = *ports;
    copy.items = xcalloc(ports->count, sizeof(Port *));
    for (size_t i = 0; i < ports->count; i++)
        copy.items[i] = component_copy(&ports->items[i]->base, sizeof(Port));
    return copy;
}

void ports_clear(Ports *ports)
{
    for (size_t i = 0; i < ports->count; i++)
        component_free(&ports->items[i]->base);
    free(ports->items);
    *ports = (Ports){0};
}

bool port_is_watched(const Port *port, const Policy *policy)
{
    return port->facts.role == PORT_DATA && policy->telemetry_usec != USEC_NEVER &&
           !port_is_among(&port->facts, &policy->excluded_ports);
}

bool port_wants_counters(const Port *port, const Policy *policy)
{
    return port_is_watched(port, policy) && port->watch.refusals_in_row < REFUSALS_TO_STOP;
}

Status port_status(const Port *port, const Policy *policy)
{
    const Status status = component_status(&port->base);
    if (!port_is_watched(port, policy))
        return STATUS_UNMONITORED;
    if (port->facts.state == PORT_UNKNOWN)
        return MAX(status, STATUS_UNKNOWN);
    return port->is_expected || status != STATUS_HEALTHY ? status : STATUS_UNMONITORED;
}
