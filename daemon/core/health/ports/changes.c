#include "core/health/ports/changes.h"

#include <inttypes.h>
#include <math.h>

#define PROVOKED_USEC (2 * USEC_PER_SEC) /* between a reading and a line that it has caused */

/* A counter that has fallen was reset, and one that is not known has not grown. */
static uint64_t growth_of(const Port *port, const PortReading *reading, size_t counter)
{
    return (uint64_t)fmax(port_counter_get(&reading->counters, counter) -
                              port_counter_get(&port->counters, counter),
                          0);
}

/* The counter and the log see drops that end between two readings. The counter may be saturated,
 * and only Ethernet has the line. */
static uint32_t count_drops(const Port *port, const PortReading *reading)
{
    const bool has_dropped = port->watch.last_state == PORT_UP && reading->facts.state != PORT_UP;
    const uint64_t counted = growth_of(port, reading, PORT_LINK_DOWNED);
    return (uint32_t)MIN(MAX(MAX(counted, port->watch.logged_drops), has_dropped), FLAPS_TO_RAISE);
}

static void judge_returns(Port *port, Instant now)
{
    for (; port->watch.open_drops > 0; port->watch.open_drops--)
        if (flaps_note_return(&port->watch.flaps, now.boot_usec))
            fault_warn(&port->base, REASON_LINK_FLAPPING, FROM_LINKS, now,
                       "port %s has gone down and come back %d times in a day; reseat or replace "
                       "its cable, and check the switch's port",
                       port->base.id, FLAPS_TO_RAISE);
}

/* Readings that are further apart than a counter's window are allowed that much more. */
static void judge_counter(Port *port, size_t counter, uint64_t growth, Instant now)
{
    const PortCounterInfo *info = &port_counter_table[counter];
    CounterWindow *window = &port->watch.windows[counter];
    if (!window->growth || port->watch.read_usec - window->began_usec >= info->window_usec)
        *window = (CounterWindow){port->watch.read_usec, 0};
    window->growth += growth;
    const uint64_t usec = now.boot_usec - window->began_usec;
    const double allowed = (double)info->limit * fmax((double)usec / (double)info->window_usec, 1);
    if (growth && (double)window->growth > allowed)
        fault_warn(&port->base, REASON_LINK_ERRORS, FROM_COUNTERS, now,
                   "%s of port %s grew by %" PRIu64 " in %.0f s, so jobs may be slower; if it goes "
                   "on, have its cable and transceivers checked",
                   info->name, port->base.id, window->growth, ceil(usec_to_seconds(usec)));
}

static bool is_near(uint64_t a_usec, uint64_t b_usec)
{
    return MAX(a_usec, b_usec) - MIN(a_usec, b_usec) <= PROVOKED_USEC;
}

/* Some firmware refuses to give its counters, and the kernel logs a line for each. The line of a
 * reading may be seen before it or after. */
static void count_refusal(PortWatch *watch, Instant now)
{
    const bool was_provoked =
        watch->refused_usec && (is_near(watch->refused_usec, now.boot_usec) ||
                                is_near(watch->refused_usec, watch->read_usec));
    if (watch->refusals_in_row < REFUSALS_TO_STOP)
        watch->refusals_in_row = was_provoked ? watch->refusals_in_row + 1 : 0;
    watch->refused_usec = 0;
}

void port_judge_changes(Port *port, const PortReading *reading, Instant now)
{
    PortWatch *watch = &port->watch;
    const uint32_t drops = watch->has_been_up ? count_drops(port, reading) : 0;
    watch->open_drops = MIN(watch->open_drops + drops, FLAPS_TO_RAISE);
    watch->logged_drops = 0;
    count_refusal(watch, now);
    if (reading->facts.state != PORT_UP)
        return;
    judge_returns(port, now);
    /* Training a link makes errors. */
    for (size_t i = 0; i < N_PORT_COUNTERS && watch->last_state == PORT_UP && !drops; i++)
        if (port_counter_table[i].window_usec)
            judge_counter(port, i, growth_of(port, reading, i), now);
}
