#include "core/admission/command.h"

#include "core/health/ports/ports.h"
#include "core/health/recurrence.h"
#include "core/health/telemetry.h"
#include "core/inventory/inventory.h"

static json_t *drop_standing(Component *component, const bool keep[N_REASONS])
{
    json_t *dropped = json_array();
    for (ReasonCode code = 0; code < N_REASONS; code++)
        if (reason_table[code].standing && !keep[code] && reason_stands(component, code)) {
            reason_drop(component, code);
            json_array_append_new(dropped, json_string(reason_table[code].code));
        }
    return dropped;
}

/* A size that no longer fits in the free memory is chosen again too. */
static void forget_baselines(const Node *node, Component *component)
{
    component->n_baselines = 0;
    for (ProbeId probe = 0; probe < N_PROBES; probe++)
        component->probes[probe].may_choose_again = true;
    /* Those of the cards that it replaced go too, since a validation compares it with them. */
    const Device *device = device_of(component);
    for (size_t i = node->n_listed; device && i < node->n_known; i++)
        if (facts_same_model(&node->devices[i]->facts, &device->facts))
            node->devices[i]->base.n_baselines = 0;
}

static json_t *clear_device(const Node *node, Device *device, bool relearn_baseline, Instant now)
{
    if (relearn_baseline)
        telemetry_accept(device);
    device_cancel_rerun(device);
    recurrence_clear(device);
    device_require_new_pass(device, now);
    device->demand = MAX(device->demand, DEMAND_SOON); /* even with `correctness` off */
    /* These clear by themselves, but not if their probe is off or their sensor is gone. */
    reason_drop(&device->base, REASON_CANNOT_PROBE);
    reason_drop(&device->base, REASON_THROTTLED);
    reason_drop(&device->base, REASON_LINK_DEGRADED);
    reason_drop(&device->base, REASON_MEMORY_LEAKED);
    reason_drop(&device->base, REASON_SENSORS_SILENT);
    device->sensing.due_usec = 0; /* what the driver still demands must come back before a pass */
    device->sensing.flash_due_usec = 0;
    device->sensing.counted = device->sensing.pcie_counted = device->sensing.logged = (Bucket){0};
    if (relearn_baseline)
        forget_baselines(node, &device->base);
    /* Clearing brings no device back and ends no process. */
    const bool keep[N_REASONS] = {
        [REASON_MISSING] = device->gone, [REASON_HUNG] = device->base.stuck};
    return drop_standing(&device->base, keep);
}

/* A port that is still down keeps its reason, unless that is accepted. */
static json_t *clear_port(Port *port, bool accepts)
{
    port_start_afresh(port);
    if (accepts)
        port_accept(port);
    const bool was_slow = reason_stands(&port->base, REASON_LINK_DEGRADED);
    json_t *dropped =
        drop_standing(&port->base, (const bool[N_REASONS]){[REASON_LINK_DOWN] = !accepts});
    if (accepts && was_slow) {
        reason_drop(&port->base, REASON_LINK_DEGRADED);
        json_array_append_new(dropped, json_string(reason_table[REASON_LINK_DEGRADED].code));
    }
    return dropped;
}

/* Its ports' reasons are among its own, and only ports give it link_down. */
static json_t *clear_node(Node *node, bool relearn_baseline)
{
    if (relearn_baseline)
        forget_baselines(node, node->self);
    EACH_PORT (port, node)
        json_decref(clear_port(port, false));
    return drop_standing(node->self, (const bool[N_REASONS]){[REASON_LINK_DOWN] = true});
}

static CommandStatus check_device(const Node *node, const Device *device, CommandKind kind)
{
    if (!device)
        return COMMAND_NO_DEVICE;
    return kind == COMMAND_FORGET &&
                   (!node->ready || device->paused || device->present ||
                    (device->card.pci.known && device->card.access != CARD_DENIED) ||
                    device->base.work)
               ? COMMAND_STILL_PRESENT
               : COMMAND_APPLIED;
}

static CommandStatus check_port(const Port *port, CommandKind kind)
{
    if (!port)
        return COMMAND_NO_DEVICE;
    return kind == COMMAND_FORGET_PORT && port->facts.state != PORT_DOWN &&
                   port->facts.state != PORT_INIT
               ? COMMAND_STILL_PRESENT
               : COMMAND_APPLIED;
}

void command_note(Node *node, const char *code, const char *device, const char *caller,
                  const char *reason, Instant now)
{
    Event event = {
        .at_wall_usec = now.wall_usec,
        .source = EVENT_SOURCE_OPERATOR,
        .class = "action",
    };
    TEXT_COPY(event.code, code);
    TEXT_COPY(event.device, device);
    TEXT_FORMAT(event.message, "by %s: %s", caller, *reason ? reason : "no reason given");
    node_add_event(node, &event);
}

CommandStatus command_apply(Node *node, const Command *command, Instant now, json_t **ret_answer)
{
    Device *device = node_find(node, command->device);
    Port *port = ports_find(&node->ports, command->device);
    const bool is_of_port = command->kind >= COMMAND_CLEAR_PORT;
    const bool forgets = command->kind == COMMAND_FORGET || command->kind == COMMAND_FORGET_PORT;
    const CommandStatus status = command->kind == COMMAND_CLEAR_NODE ? COMMAND_APPLIED
                                 : is_of_port ? check_port(port, command->kind)
                                              : check_device(node, device, command->kind);
    if (status != COMMAND_APPLIED)
        return status;

    json_t *answer = json_object();
    json_put_text(answer, "device", command->device);
    switch (command->kind) {
    case COMMAND_CLEAR_DEVICE:
        json_put(answer, "cleared", clear_device(node, device, command->relearn_baseline, now));
        break;
    case COMMAND_CLEAR_NODE:
        json_put(answer, "cleared", clear_node(node, command->relearn_baseline));
        break;
    case COMMAND_FORGET:
        node_remove(node, device);
        inventory_settle(node, now);
        json_put_bool(answer, "forgotten", true);
        break;
    case COMMAND_CLEAR_PORT:
        json_put(answer, "cleared", clear_port(port, command->relearn_baseline));
        break;
    case COMMAND_FORGET_PORT:
        json_decref(clear_port(port, true));
        json_put_bool(answer, "forgotten", true);
        break;
    }
    ports_judge(node, now);
    *ret_answer = answer;
    AUTO_FREE char *caller = xasprintf("%s%s", command->caller,
                                       command->relearn_baseline ? ", with a new baseline" : "");
    command_note(node, forgets ? "forget" : "clear", command->device, caller, command->reason, now);
    return COMMAND_APPLIED;
}
