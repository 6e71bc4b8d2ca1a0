#include "core/health/ports/siblings.h"

/* A port is its own sibling. */
static bool is_sibling(const Node *node, const Port *port, const Port *other)
{
    return other->facts.link_layer == port->facts.link_layer &&
           text_equal(other->facts.board, port->facts.board) &&
           port_is_watched(other, node->policy);
}

/* One that is left out, or is of the other link layer, may be the one that has the cable. */
static size_t count_in_use(const Node *node, const Port *port)
{
    size_t count = 0;
    EACH_PORT (other, node)
        count += ports_share_card(&port->facts, &other->facts) &&
                 (other->norms.was_up || other->facts.state == PORT_UP);
    return count;
}

static bool is_first_of_card(const Node *node, const Port *port)
{
    EACH_PORT (other, node)
        if (is_sibling(node, port, other) && ports_share_card(&port->facts, &other->facts))
            return other == port;
    return false;
}

bool siblings_expect_up(const Node *node, const Port *port)
{
    const size_t own = count_in_use(node, port);
    size_t cards = 0, with_more = 0;
    bool is_used_there = false;
    EACH_PORT (other, node) {
        if (!is_sibling(node, port, other))
            continue;
        const bool is_first = is_first_of_card(node, other),
                   has_more = count_in_use(node, other) > own;
        cards += is_first;
        with_more += is_first && has_more;
        is_used_there |= has_more && other->norms.was_up &&
                         other->facts.number == port->facts.number &&
                         other->facts.pci.function == port->facts.pci.function;
    }
    return is_used_there && 2 * with_more > cards;
}

double siblings_higher_rate(const Node *node, const Port *port)
{
    size_t count = 0, faster = 0;
    double least_gbps = 0;
    EACH_PORT (other, node) {
        const double gbps = other->facts.rate_gbps;
        if (!is_sibling(node, port, other) || gbps <= 0)
            continue;
        count++;
        if (gbps > port->facts.rate_gbps)
            least_gbps = faster++ ? MIN(least_gbps, gbps) : gbps;
    }
    return 2 * faster > count ? least_gbps : 0;
}
