#include "core/health/ports/ports.h"

#include "core/health/ports/siblings.h"

#define SILENT_READINGS 3
#define MAX_PORTS_NAMED 8

/* In words that follow its name. */
static const char *describe_absence(const Port *port)
{
    if (port->is_gone)
        return "is gone; check the kernel log for its adapter, and reboot";
    if (port->facts.state == PORT_INIT)
        return "has a link, but no subnet manager has brought it up; check the subnet manager";
    if (text_equal(port->facts.physical_state, "Disabled"))
        return "is down (Disabled); enable it, and check its cable and the switch's port";
    return "is down; check its cable and the switch's port";
}

static void raise_down(Port *port, Instant now)
{
    fault_raise(&port->base, REASON_LINK_DOWN, FROM_LINKS, now,
                "port %s %s. %s; if this is intended, run gpuwatchctl forget %s", port->base.id,
                describe_absence(port),
                port->norms.was_up ? "It used to be up" : "It is up on its siblings",
                port->base.id);
}

static void judge_state(Port *port, Instant now)
{
    const PortState state = port->facts.state;
    const bool is_training = now.boot_usec < PORT_TRAINING_USEC && !port->watch.has_been_up;
    reason_drop(&port->base, REASON_NOT_PROBED);
    if (state == PORT_UP || !port->is_expected)
        reason_drop(&port->base, REASON_LINK_DOWN);
    else if (state != PORT_UNKNOWN &&
             (!is_training || reason_stands(&port->base, REASON_LINK_DOWN)))
        raise_down(port, now);
    else if (state != PORT_UNKNOWN ||
             (!port->watch.read_usec && port->watch.silent_in_row < SILENT_READINGS))
        fault_raise(&port->base, REASON_NOT_PROBED, FROM_LINKS, now, "port %s has not %s",
                    port->base.id,
                    state == PORT_UNKNOWN ? "been read yet" : "come up since the boot");
}

static void judge_rate(const Node *node, Port *port, Instant now)
{
    const double gbps = port->facts.rate_gbps, best_gbps = port->norms.best_rate_gbps;
    if (port->facts.state == PORT_UNKNOWN || (port->facts.state == PORT_UP && gbps <= 0))
        return;
    const double others_gbps = port->norms.may_be_slower ? 0 : siblings_higher_rate(node, port);
    if (gbps > 0 && gbps < MAX(best_gbps, others_gbps))
        fault_raise(&port->base, REASON_LINK_DEGRADED, FROM_LINKS, now,
                    "port %s runs at %g Gb/s, and %s %g; reseat or replace its cable. If this is "
                    "intended, run gpuwatchctl clear %s --baseline",
                    port->base.id, gbps, gbps < best_gbps ? "used to run at" : "its siblings at",
                    gbps < best_gbps ? best_gbps : others_gbps, port->base.id);
    else
        reason_drop(&port->base, REASON_LINK_DEGRADED);
}

static void judge_silence(Port *port, Instant now)
{
    if (port->watch.silent_in_row >= SILENT_READINGS)
        fault_raise(&port->base, REASON_SENSORS_SILENT, FROM_SENSORS, now,
                    "the %s of port %s cannot be read; check the kernel log for its adapter",
                    port->facts.state == PORT_UNKNOWN ? "state" : "counters", port->base.id);
    else
        reason_drop(&port->base, REASON_SENSORS_SILENT);
}

static void judge(const Node *node, Port *port, Instant now)
{
    if (!port_is_watched(port, node->policy)) {
        port->is_expected = false;
        port->watch = (PortWatch){0};
        while (port->base.n_faults)
            fault_remove_at(&port->base, 0);
        return;
    }
    /* Its siblings speak only of a port that has been read. */
    if (port->norms.was_up || port->facts.state != PORT_UNKNOWN)
        port->is_expected =
            port->norms.was_up || (!port->norms.may_be_unused && siblings_expect_up(node, port));
    judge_state(port, now);
    judge_rate(node, port, now);
    judge_silence(port, now);
}

static void learn(Port *port)
{
    port->norms.was_up |= port->facts.state == PORT_UP;
    port->norms.best_rate_gbps = MAX(port->norms.best_rate_gbps, port->facts.rate_gbps);
}

/* The caller frees it. */
static char *join_ids(const TextList *ids)
{
    AUTO_FREE char *first =
        text_list_join(&(TextList){ids->items, MIN(ids->count, MAX_PORTS_NAMED)}, ", ");
    return xasprintf("%s%s", first, ids->count > MAX_PORTS_NAMED ? " and others" : "");
}

/* ports.expect. A port that cannot be read may be up. */
static void judge_count(Node *node, Instant now)
{
    const Policy *policy = node->policy;
    const uint32_t wanted = policy->telemetry_usec == USEC_NEVER ? 0 : policy->expected_ports;
    uint32_t up = 0, unknown = 0;
    AUTO_TEXT_LIST TextList down = {0};
    EACH_PORT (port, node) {
        if (!port_is_watched(port, policy))
            continue;
        up += port->facts.state == PORT_UP;
        unknown += port->facts.state == PORT_UNKNOWN;
        if (port->facts.state == PORT_DOWN || port->facts.state == PORT_INIT)
            text_list_add(&down, port->base.id);
    }
    node->ports.has_met_the_count |= wanted && up >= wanted;
    const bool is_early = now.boot_usec < PORT_TRAINING_USEC && !node->ports.has_met_the_count;
    const bool is_short = node->ports.is_read && !is_early && up + unknown < wanted;
    const ReasonCode code = is_short ? REASON_LINK_DOWN : REASON_NOT_PROBED;
    fault_drop(node->self, is_short ? REASON_NOT_PROBED : REASON_LINK_DOWN, FROM_LINKS);
    AUTO_FREE char *names = join_ids(&down);
    if (up >= wanted)
        fault_drop(node->self, code, FROM_LINKS);
    else
        fault_raise(node->self, code, FROM_LINKS, now,
                    "ports.expect is %u, and %u %s known to be up%s%s; see gpuwatchctl ports",
                    wanted, up, up == 1 ? "port is" : "ports are", *names ? ". Not up: " : "",
                    names);
}

/* One fault for all the ports that have the reason, in the first one's words. */
static void show_reason(Node *node, ReasonCode code, Instant now)
{
    AUTO_TEXT_LIST TextList ids = {0};
    const Port *first = NULL;
    uint64_t since_wall_usec = USEC_NEVER;
    EACH_PORT (port, node)
        if (reason_stands(&port->base, code)) {
            text_list_add(&ids, port->base.id);
            first = first ? first : port;
            since_wall_usec =
                MIN(since_wall_usec, reason_describe(&port->base, code).since_wall_usec);
        }
    if (!first) {
        fault_drop(node->self, code, FROM_PORTS);
        return;
    }
    AUTO_FREE char *names = join_ids(&ids), *head = xasprintf("on %s: ", names);
    const Reason reason = reason_describe(&first->base, code);
    fault_raise(node->self, code, FROM_PORTS, now, "%s%s", ids.count > 1 ? head : "",
                reason.message)
        ->since_wall_usec = since_wall_usec;
}

uint64_t ports_tick(Node *node, Instant now)
{
    uint64_t next_usec = USEC_NEVER;
    EACH_PORT (port, node) {
        const uint64_t expiry_usec = faults_expire(&port->base, now);
        next_usec = MIN(next_usec, expiry_usec);
    }
    for (ReasonCode code = 0; code < N_REASONS; code++)
        show_reason(node, code, now);
    return next_usec;
}

void ports_judge(Node *node, Instant now)
{
    for (size_t i = node->ports.count; i-- > 0;) {
        Port *port = node->ports.items[i];
        learn(port);
        if (port->is_gone && !(port->norms.was_up && port_is_watched(port, node->policy)))
            ports_remove_at(&node->ports, i);
    }
    EACH_PORT (port, node)
        judge(node, port, now);
    judge_count(node, now);
    ports_tick(node, now);
}

void port_start_afresh(Port *port)
{
    const PortWatch *watch = &port->watch;
    port->watch = (PortWatch){.read_usec = watch->read_usec,
                              .last_state = watch->last_state,
                              .has_been_up = watch->has_been_up};
}

void port_accept(Port *port)
{
    const bool is_up = port->facts.state == PORT_UP;
    port->norms = (PortNorms){.may_be_unused = !is_up, .may_be_slower = is_up};
    port->is_expected = is_up;
}
