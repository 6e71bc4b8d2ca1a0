#include "core/health/ports/record.h"

#include "core/health/ports/changes.h"
#include "core/health/ports/ports.h"

#include <string.h>

static bool has_address(const Port *port, const PortFacts *facts)
{
    return pci_equal(port->facts.pci, facts->pci) && port->facts.number == facts->number;
}

static bool has_id(const Port *port, const PortFacts *facts)
{
    return text_equal(port->facts.id, facts->id);
}

static bool is_among(const Port *port, Port *const *owners, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (owners[i] == port)
            return true;
    return false;
}

/* The kernel numbers the adapters that it finds, so losing one renames others. Names count only
 * where addresses do not help: for software devices, and after the bus has been renumbered. */
static void find_owners(Node *node, const PortReading *readings, size_t count, Port **owners)
{
    static bool (*const tests[])(const Port *, const PortFacts *) = {has_address, has_id};
    for (size_t test = 0; test < ARRAY_SIZE(tests); test++)
        for (size_t i = 0; i < count; i++)
            EACH_PORT (port, node)
                if (!owners[i] && tests[test](port, &readings[i].facts) &&
                    !is_among(port, owners, count))
                    owners[i] = port;
    for (size_t i = 0; i < count; i++)
        owners[i] = owners[i] ? owners[i] : ports_add(&node->ports, &readings[i].facts);
}

/* A front-end port that goes down loses the default route that it was known by. */
static PortRole find_role(const Port *port, const PortFacts *facts, bool has_roles)
{
    return has_roles && (facts->state == PORT_UP || facts->role != PORT_DATA) ? facts->role
                                                                              : port->facts.role;
}

static PortReading reading_without_link(const Port *port, PortState state)
{
    PortReading reading = {.facts = port->facts};
    reading.facts.state = state;
    reading.facts.rate_gbps = 0;
    *reading.facts.physical_state = '\0';
    return reading;
}

static void take_reading(const Node *node, Port *port, const PortReading *reading, bool has_roles,
                         Instant now)
{
    const PortRole role = find_role(port, &reading->facts, has_roles);
    const bool has_state = reading->facts.state != PORT_UNKNOWN;
    PortWatch *watch = &port->watch;
    /* Another kind of adapter has taken its place. */
    if (*reading->facts.board && !text_equal(reading->facts.board, port->facts.board))
        port->norms.best_rate_gbps = 0;
    port->facts = reading->facts;
    port->facts.role = role;
    TEXT_COPY(port->base.id, port->facts.id);
    watch->silent_in_row = has_state && !reading->is_blocked ? 0 : watch->silent_in_row + 1;
    if (has_state && port_is_watched(port, node->policy))
        port_judge_changes(port, reading, now);
    port->counters = reading->counters;
    if (!has_state)
        return;
    watch->read_usec = now.boot_usec;
    watch->last_state = port->facts.state;
    watch->has_been_up |= port->facts.state == PORT_UP;
}

/* An adapter that went while it was being read has given only some of its files. */
static PortReading keep_identity(const Port *port, const PortReading *reading)
{
    if (reading->facts.state != PORT_UNKNOWN)
        return *reading;
    PortReading kept = reading_without_link(port, PORT_UNKNOWN);
    TEXT_COPY(kept.facts.id, reading->facts.id);
    TEXT_COPY(kept.facts.device, reading->facts.device);
    return kept;
}

/* Bonding an adapter's two ports makes one device of them, at the first one's address. */
static bool has_joined_bond(const Port *port, const PortReading *readings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(readings[i].facts.device, "bond") &&
            ports_share_card(&readings[i].facts, &port->facts))
            return true;
    return false;
}

static void take_absence(const Node *node, Port *port, const PortReading *readings, size_t count,
                         Instant now)
{
    PortReading absence = reading_without_link(port, PORT_DOWN);
    for (size_t i = 0; i < count; i++)
        if (has_id(port, &readings[i].facts)) { /* another adapter has its name now */
            TEXT_COPY(absence.facts.device, pci_format(port->facts.pci).text);
            TEXT_FORMAT(absence.facts.id, "%s/%u", absence.facts.device, port->facts.number);
        }
    port->norms.was_up &= !has_joined_bond(port, readings, count);
    take_reading(node, port, &absence, false, now);
}

void ports_record(Node *node, const PortReading *readings, size_t count, bool has_roles,
                  Instant now)
{
    AUTO_FREE Port **owners = xcalloc(count, sizeof(Port *));
    find_owners(node, readings, count, owners);
    for (size_t i = 0; i < count; i++) {
        const PortReading reading = keep_identity(owners[i], &readings[i]);
        take_reading(node, owners[i], &reading, has_roles, now);
    }
    EACH_PORT (port, node) {
        port->is_gone = !is_among(port, owners, count);
        if (port->is_gone)
            take_absence(node, port, readings, count, now);
    }
    ports_sort(&node->ports);
    node->ports.is_read = true;
    ports_judge(node, now);
}

void ports_record_failure(Node *node, Instant now)
{
    EACH_PORT (port, node) {
        const PortReading nothing = reading_without_link(port, PORT_UNKNOWN);
        if (!port->is_gone)
            take_reading(node, port, &nothing, false, now);
    }
    node->ports.is_read = true;
    ports_judge(node, now);
}
