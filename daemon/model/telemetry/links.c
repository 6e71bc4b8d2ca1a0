#include "model/telemetry/links.h"

#include <math.h>

#define MAX_COUNT 1e15 /* drivers mark "none" with all ones */
#define MAX_GB_PER_SECOND 1e4

const char *const link_kind_names[N_LINK_KINDS] = {"nvlink", "xgmi"};
const char *const link_counter_names[N_LINK_COUNTERS] = {"replays", "recoveries", "crc_errors",
                                                         "packet_errors"};

void link_set_counter(Link *link, LinkCounter counter, double value)
{
    if (!(value >= 0 && value <= MAX_COUNT))
        return;
    link->known |= 1U << counter;
    link->counters[counter] = (uint64_t)value;
}

double link_counter(const Link *link, LinkCounter counter)
{
    return link->known & (1U << counter) ? (double)link->counters[counter] : NAN;
}

double links_total(const Links *links, LinkCounter counter)
{
    double total = NAN;
    for (const Link *link = links->items; link < links->items + links->count; link++)
        if (link->known & (1U << counter))
            total = fmax(total, 0) + link_counter(link, counter);
    return total;
}

uint64_t links_in_state(const Links *links, LinkState state)
{
    uint64_t bits = 0;
    for (uint32_t i = 0; i < links->count; i++)
        bits |= (uint64_t)(links->items[i].state == state) << i;
    return bits;
}

void links_add_peer(Links *links, const char *address)
{
    PciAddress peer;
    if (!address || !pci_parse(address, &peer) || links->n_peers == MAX_LINK_PEERS)
        return;
    for (uint32_t i = 0; i < links->n_peers; i++)
        if (pci_equal(links->peers[i], peer))
            return;
    links->peers[links->n_peers++] = peer;
}

json_t *links_peers_to_json(const Links *links)
{
    json_t *peers = json_array();
    for (uint32_t i = 0; i < links->n_peers; i++)
        json_array_append_new(peers, json_string(pci_format(links->peers[i]).text));
    return peers;
}

/* A link is an array of these, and then its counters. A node sends hundreds at a time. */
enum {
    AT_STATE,
    AT_SPEED,
    AT_ERROR_RATE,
    AT_COUNTERS
};

json_t *links_to_message(const Links *links)
{
    if (!links->count)
        return NULL;
    json_t *items = json_array();
    for (const Link *link = links->items; link < links->items + links->count; link++) {
        json_t *item = json_pack("[i, f, f]", link->state, (double)link->gb_per_second,
                                 (double)link->bit_error_rate);
        for (LinkCounter counter = 0; counter < N_LINK_COUNTERS; counter++)
            json_array_append_new(item, link->known & (1U << counter)
                                            ? json_integer((json_int_t)link->counters[counter])
                                            : json_null());
        json_array_append_new(items, item);
    }
    return json_pack("{s:s, s:b, s:o, s:o}", "kind", link_kind_names[links->kind], "to_switch",
                     links->lead_to_switch, "items", items, "peers", links_peers_to_json(links));
}

static float number_up_to(const json_t *item, size_t at, double max)
{
    const double value = json_number_value(json_array_get(item, at));
    return value > 0 && value <= max ? (float)value : 0;
}

static Link link_from_message(const json_t *item)
{
    Link link = {.state = (LinkState)number_up_to(item, AT_STATE, N_LINK_STATES - 1),
                 .gb_per_second = number_up_to(item, AT_SPEED, MAX_GB_PER_SECOND),
                 .bit_error_rate = number_up_to(item, AT_ERROR_RATE, 1)};
    for (LinkCounter counter = 0; counter < N_LINK_COUNTERS; counter++) {
        const json_t *value = json_array_get(item, AT_COUNTERS + counter);
        if (json_is_number(value))
            link_set_counter(&link, counter, json_number_value(value));
    }
    return link;
}

Links links_from_message(const json_t *json)
{
    const int kind = NAME_LOOKUP(link_kind_names, json_get_text(json, "kind"));
    if (kind < 0)
        return (Links){0};
    const json_t *items = json_object_get(json, "items");
    Links links = {(LinkKind)kind, (uint32_t)MIN(json_array_size(items), MAX_LINKS),
                   .lead_to_switch = json_get_bool(json, "to_switch")};
    for (uint32_t i = 0; i < links.count; i++)
        links.items[i] = link_from_message(json_array_get(items, i));
    JSON_EACH (peer, json_object_get(json, "peers"))
        links_add_peer(&links, json_string_value(peer));
    return links;
}
