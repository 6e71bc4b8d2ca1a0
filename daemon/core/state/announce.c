#include "core/state/announce.h"

#include <string.h>

static void add_suspect_jobs(Event *event, const Device *device, ReasonCode code)
{
    event->has_suspect_jobs =
        device && device->jobs.suspects.count && device_has(device, code) &&
        (code == REASON_SUSPECT_RESULT ||
         (reason_table[code].status == STATUS_UNHEALTHY && code != REASON_DRILL));
    if (!event->has_suspect_jobs)
        return;
    char names[MESSAGE_SIZE / 4];
    workloads_describe_suspects(device, names, sizeof names);
    const size_t room = sizeof event->message - sizeof SUSPECT_JOBS - strlen(names);
    text_format(event->message, room, "%s", event->message);
    TEXT_FORMAT(event->message, "%s" SUSPECT_JOBS "%s", event->message, names);
}

static void announce_reasons(const Node *node, Component *component, Event event, EventSink sink,
                             void *context)
{
    event.source = EVENT_SOURCE_REASON;
    for (ReasonCode code = 0; code < N_REASONS; code++) {
        const bool stands = reason_stands(component, code);
        /* Every start passes through these two. */
        const bool routine =
            code == REASON_NOT_PROBED || (code == REASON_NO_DEVICES && !node->ready);
        if (routine || stands == component->announced[code])
            continue;
        component->announced[code] = stands;
        TEXT_COPY(event.code, reason_table[code].code);
        event.class = stands ? status_names[reason_table[code].status] : "cleared";
        event.is_warning = stands && reason_table[code].status != STATUS_UNMONITORED;
        const Reason reason = reason_describe(component, code);
        TEXT_COPY(event.message, stands ? reason.message : "cleared");
        add_suspect_jobs(&event, device_of(component), code);
        sink(&event, context);
    }
}

static void announce_status(Device *device, Event event, EventSink sink, void *context)
{
    const Status status = component_status_shown(&device->base);
    if (status == device->announced_status)
        return;
    event.source = EVENT_SOURCE_STATUS;
    event.class = status_names[status];
    TEXT_COPY(event.code, event.class);
    TEXT_FORMAT(event.message, "was %s", status_names[device->announced_status]);
    device->announced_status = status;
    sink(&event, context);
}

void announce_changes(Node *node, Instant now, EventSink sink, void *context)
{
    for (size_t i = 0; i < node->n_new_events; i++)
        sink(&node->new_events[i], context);
    node->n_new_events = 0;

    Event event = {.at_wall_usec = now.wall_usec};
    announce_reasons(node, node->self, event, sink, context);
    for (size_t i = 0; i < node->n_listed; i++) {
        TEXT_COPY(event.device, node->devices[i]->base.id);
        announce_reasons(node, &node->devices[i]->base, event, sink, context);
        announce_status(node->devices[i], event, sink, context);
    }
    for (size_t i = 0; i < node->ports.count; i++) {
        TEXT_COPY(event.device, node->ports.items[i]->base.id);
        announce_reasons(node, &node->ports.items[i]->base, event, sink, context);
    }
}
