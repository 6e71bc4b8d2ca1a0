#include "core/health/links.h"

#include "base/strbuf.h"
#include "core/health/fabric.h"

#include <math.h>

/* The limits of DCGM's health watch. Any growth of the other counters is too much. */
#define CRC_ERRORS_PER_SECOND 100
#define MAX_BIT_ERROR_RATE 1e-12f

static const char *const kind_titles[N_LINK_KINDS] = {"NVLink", "xGMI link"};

static uint32_t count_bits(uint64_t bits)
{
    return (uint32_t)__builtin_popcountll(bits);
}

static uint64_t links_up(const Device *device)
{
    return links_in_state(&device->sensing.latest.links, LINK_UP);
}

/* Such as "NVLink 4" or "NVLinks 0-3, 7". The caller frees it. */
static char *name_links(LinkKind kind, uint64_t bits)
{
    StrBuf text = {0};
    strbuf_printf(&text, "%s%s", kind_titles[kind], count_bits(bits) > 1 ? "s" : "");
    const char *separator = " ";
    for (uint32_t first = 0; first < MAX_LINKS; first++) {
        if (!(bits >> first & 1))
            continue;
        strbuf_printf(&text, "%s%u", separator, first);
        const uint32_t last = first + (uint32_t)__builtin_ctzll(~(bits >> first)) - 1;
        if (last > first)
            strbuf_printf(&text, "-%u", last);
        first = last;
        separator = ", ";
    }
    return strbuf_take(&text);
}

typedef enum Excuse {
    EXCUSE_NONE,
    EXCUSE_PAUSE, /* it may be for a reset */
    EXCUSE_MODE,  /* MIG, or a virtual machine */
} Excuse;

static Excuse own_excuse(const Device *device)
{
    if (device->facts.mig || device->sensing.latest.mig ||
        device_has(device, REASON_PASSED_THROUGH))
        return EXCUSE_MODE;
    return device->paused ? EXCUSE_PAUSE : EXCUSE_NONE;
}

/* Why its links may be down on purpose. What takes a card's links down takes the other ends with
 * them, where those are GPUs. */
static Excuse find_excuse(const Node *node, const Device *device)
{
    Excuse of_siblings = EXCUSE_NONE;
    bool has_switch = device->sensing.latest.links.lead_to_switch;
    for (size_t i = 0; i < node->n_listed; i++) {
        const Device *other = node->devices[i];
        if (!device_is_sibling(device, other))
            continue;
        const Excuse excuse = own_excuse(other);
        of_siblings = MAX(of_siblings, excuse);
        has_switch |= other->sensing.latest.links.lead_to_switch;
    }
    if (own_excuse(device) == EXCUSE_MODE)
        return EXCUSE_MODE;
    return has_switch ? EXCUSE_NONE : of_siblings;
}

static void allow_training(Device *device, Instant now)
{
    device->sensing.links.training_until_usec = now.boot_usec + FABRIC_REJOIN_USEC;
}

static void judge_errors(Device *device, const Links *before, const Links *links, double seconds,
                         Instant now)
{
    uint64_t grown[N_LINK_COUNTERS] = {0}, noisy = 0;
    double growth[N_LINK_COUNTERS] = {0};
    for (uint32_t i = 0; i < links->count; i++) {
        const Link *old = &before->items[i], *link = &links->items[i];
        noisy |= (uint64_t)(link->state == LINK_UP && link->bit_error_rate > MAX_BIT_ERROR_RATE)
                 << i;
        /* Training a link makes errors. */
        for (LinkCounter c = 0;
             c < N_LINK_COUNTERS && old->state == LINK_UP && link->state == LINK_UP; c++) {
            const double more = fmax(link_counter(link, c) - link_counter(old, c), 0);
            growth[c] += more;
            grown[c] |= (uint64_t)(more > 0) << i;
        }
    }
    if (growth[LINK_CRC_ERRORS] < CRC_ERRORS_PER_SECOND * fmax(seconds, 1))
        grown[LINK_CRC_ERRORS] = 0;

    static const char advice[] = "jobs may be slower; if it goes on, reseat the card or its "
                                 "bridge, or have the board serviced";
    for (LinkCounter c = 0; c < N_LINK_COUNTERS; c++)
        if (grown[c]) {
            AUTO_FREE char *names = name_links(links->kind, grown[c]);
            fault_warn(&device->base, REASON_LINK_ERRORS, FROM_LINKS, now,
                       "%s of %s grew by %.0f in %.0f s, so %s", link_counter_names[c], names,
                       growth[c], ceil(seconds), advice);
        }
    if (noisy) {
        AUTO_FREE char *names = name_links(links->kind, noisy);
        fault_warn(&device->base, REASON_LINK_ERRORS, FROM_LINKS, now,
                   "the bit error rate of %s is over %g, so %s", names, (double)MAX_BIT_ERROR_RATE,
                   advice);
    }
}

/* Links that return together count once. */
static void judge_flaps(Device *device, const Links *before, const Links *links, Instant now)
{
    LinkWatch *watch = &device->sensing.links;
    const uint64_t returned = watch->lost & links_in_state(links, LINK_UP);
    const uint64_t not_up = links_in_state(links, LINK_INACTIVE) | links_in_state(links, LINK_DOWN);
    watch->lost = (watch->lost & ~returned) | (links_in_state(before, LINK_UP) & not_up);
    if (!returned || !flaps_note_return(&watch->flaps, now.boot_usec))
        return;
    AUTO_FREE char *names = name_links(links->kind, returned);
    fault_warn(&device->base, REASON_LINK_FLAPPING, FROM_LINKS, now,
               "its links have gone down and come back %d times in a day, most recently %s; reseat "
               "the card or its bridge, or have the board serviced",
               FLAPS_TO_RAISE, names);
}

void links_judge_changes(const Node *node, Device *device, const Links *links, Instant now)
{
    Sensing *sensing = &device->sensing;
    if (!links->count)
        return;
    if (find_excuse(node, device) != EXCUSE_NONE) {
        sensing->totals.links = (Links){0};
        return;
    }
    judge_errors(device, &sensing->totals.links, links,
                 usec_to_seconds(now.boot_usec - sensing->links.counted_usec), now);
    if (links_in_state(links, LINK_UP)) {
        sensing->links.training_until_usec = 0;
        judge_flaps(device, &sensing->totals.links, links, now);
    } else if (links_in_state(&sensing->totals.links, LINK_UP)) {
        allow_training(device, now);
        fabric_note_restart(node, device, now);
    }
    sensing->totals.links = *links;
    sensing->links.counted_usec = now.boot_usec;
}

/* How the cards of one model are connected. */
typedef struct Wiring {
    uint32_t cards, connected; /* all of them, and those with any link up */
    uint32_t with_count[MAX_LINKS + 1];
    bool has_switch;
    bool has_unread;  /* a card whose first reading is still to come */
    bool has_unknown; /* or any whose links we cannot see, such as another container's */
} Wiring;

static Wiring find_wiring(const Node *node, const Device *device)
{
    Wiring wiring = {.has_unknown = node->n_granted > 0};
    for (size_t i = 0; i < node->n_listed; i++) {
        const Device *other = node->devices[i];
        const Readings *latest = &other->sensing.latest;
        if (other != device && !device_is_sibling(device, other))
            continue;
        wiring.cards++;
        wiring.connected += links_up(other) != 0;
        wiring.with_count[count_bits(links_up(other))]++;
        wiring.has_switch |= latest->links.lead_to_switch;
        wiring.has_unknown |= !latest->links.count;
        wiring.has_unread |=
            !latest->links.count && !other->sensing.taken.boot_usec && device_has_sensors(other);
    }
    return wiring;
}

/* The sibling that shows how many links should be up, or NULL. A slice of a larger board can have
 * cards with different counts, so it needs all of its links, a switch, or a majority. */
static const Device *find_model_sibling(const Node *node, const Device *device,
                                        const Wiring *wiring)
{
    const uint32_t own = count_bits(links_up(device));
    /* Bridges join cards in pairs, and a card may be left without one. */
    if (device->norms.has_fewer_links ||
        (!own && !wiring->has_switch && (wiring->connected % 2 == 0 || wiring->has_unknown)))
        return NULL;
    for (size_t i = 0; i < node->n_listed; i++) {
        const Device *other = node->devices[i];
        const Links *links = &other->sensing.latest.links;
        const uint32_t count = count_bits(links_up(other));
        if (device_is_sibling(device, other) && count > own &&
            (count == links->count || links->lead_to_switch ||
             2 * wiring->with_count[count] > wiring->cards))
            return other;
    }
    return NULL;
}

/* The fabric manager trains the links some time after the driver has started. This goes by the time
 * of the card's own reading, since a sibling's newer one does not show that it was left out. */
static bool awaits_training(const Node *node, Device *device, const Wiring *wiring, Instant now)
{
    const LinkWatch *watch = &device->sensing.links;
    const bool is_early = now.boot_usec < FABRIC_JOIN_USEC;
    if (node->policy->once)
        return !wiring->connected && is_early;
    if (!wiring->connected && wiring->has_unread)
        return true;
    if (!wiring->connected && (is_early || !watch->training_until_usec))
        allow_training(device, now);
    return watch->counted_usec < watch->training_until_usec;
}

void links_judge_states(const Node *node, Device *device, Instant now)
{
    const Links *links = &device->sensing.latest.links;
    uint64_t *down = &device->sensing.links.down;
    const uint64_t up = links_up(device), inactive = links_in_state(links, LINK_INACTIVE);
    const Excuse excuse = find_excuse(node, device);
    const Wiring wiring = find_wiring(node, device);
    device->norms.links_up |= up;
    const bool is_known = up | inactive | links_in_state(links, LINK_DOWN);
    const bool is_intended =
        excuse == EXCUSE_MODE || (is_known && !up && node->policy->fabric_is_optional);
    if (is_intended) {
        *down = 0;
        fault_drop(&device->base, REASON_LINK_DOWN, FROM_LINKS);
    }
    if (is_known && excuse != EXCUSE_NONE)
        allow_training(device, now);
    if (!is_known || is_intended || excuse != EXCUSE_NONE ||
        awaits_training(node, device, &wiring, now))
        return;

    const uint64_t failed = links_in_state(links, LINK_DOWN) &
                            (device->norms.has_fewer_links ? device->norms.links_up : UINT64_MAX);
    const Device *sibling = find_model_sibling(node, device, &wiring);
    const uint64_t was_up = inactive & device->norms.links_up;
    const uint64_t found = failed | was_up | (sibling ? inactive & links_up(sibling) : 0);
    /* A link that can no longer be read has not come back. */
    *down = found | (*down & ~(up | inactive | links_in_state(links, LINK_DISABLED)));
    if (!*down)
        fault_drop(&device->base, REASON_LINK_DOWN, FROM_LINKS);
    if (!found)
        return;
    AUTO_FREE char *names = name_links(links->kind, found);
    AUTO_FREE char *advice =
        xasprintf(". If that is intended, run gpuwatchctl clear %s --baseline", device->base.id);
    fault_raise(&device->base, REASON_LINK_DOWN, FROM_LINKS, now,
                "%s %s down%s; reset the GPUs, and if it stays down have the link serviced%s",
                names, count_bits(found) > 1 ? "are" : "is",
                failed   ? ""
                : was_up ? ", and used to be up"
                         : ", and up on its siblings",
                failed ? "" : advice);
}
