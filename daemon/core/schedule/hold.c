#include "core/schedule/hold.h"

#include "base/strbuf.h"
#include "core/schedule/after_job.h"

#include <string.h>

bool hold_is_pause(const Hold *hold)
{
    return !*hold->name;
}

const Hold *hold_find(const Node *node, const char *name)
{
    for (size_t i = 0; *name && i < node->n_holds; i++)
        if (text_equal(node->holds[i].name, name))
            return &node->holds[i];
    return NULL;
}

bool holds_have_pause(const Node *node)
{
    for (size_t i = 0; i < node->n_holds; i++)
        if (hold_is_pause(&node->holds[i]))
            return true;
    return false;
}

bool hold_is_shared(const Node *node, const Device *device, const Hold *own)
{
    for (size_t i = 0; i < node->n_holds; i++)
        if (&node->holds[i] != own && device_set_has(&node->holds[i].devices, device->base.id))
            return true;
    return false;
}

static bool is_covered(const Node *node, const Device *device, bool by_pause)
{
    for (size_t i = 0; i < node->n_holds; i++)
        if (hold_is_pause(&node->holds[i]) == by_pause &&
            device_set_has(&node->holds[i].devices, device->base.id))
            return true;
    return false;
}

void holds_apply(Node *node, Instant now)
{
    for (size_t i = 0; i < node->n_known; i++) {
        Device *device = node->devices[i];
        const Device *card = node_find_card(node, device);
        const bool held =
            is_covered(node, device, false) || (card && is_covered(node, card, false));
        const bool paused =
            is_covered(node, device, true) || (card && is_covered(node, card, true));
        if (held == device->held && paused == device->paused)
            continue;
        /* It may have been reset, or have another driver, so its last pass no longer counts. */
        if (device->paused && !paused) {
            device_require_new_pass(device, now);
            device->sensing.due_usec = 0;
            device->demand = MAX(device->demand, DEMAND_SOON);
        }
        if (held != device->held)
            (held ? after_job_note_hold : after_job_note_release)(device, now);
        device->held = held;
        device->paused = paused;
        if (!held && !paused && device->base.hold_off_usec != USEC_NEVER)
            device->base.hold_off_usec = 0;
        device_update_activity(device, now);
    }
}

/* Every job takes a hold, so those are history that expires, while pauses are kept for good. */
static void announce(Node *node, const HoldOrder *order, const char *code, Instant now)
{
    const DeviceSet *set = order->devices;
    Event event = {
        .at_wall_usec = now.wall_usec,
        .source = *order->name ? EVENT_SOURCE_HOLD : EVENT_SOURCE_OPERATOR,
        .class = "action",
    };
    AUTO_STRBUF StrBuf message = {0};
    strbuf_printf(&message, "%s%s%s", order->name, *order->name ? ": " : "",
                  set->whole_node       ? "the whole node"
                  : set->ids.count == 1 ? "device"
                                        : "devices");
    for (size_t i = 0; i < set->ids.count; i++) {
        const Device *device = node_find(node, set->ids.items[i]);
        strbuf_printf(&message, "%s%s", i ? "," : " ",
                      device && device->listed ? format_u64(device->index).text
                                               : set->ids.items[i]);
    }
    if (order->ttl_usec)
        strbuf_printf(&message, " for %s", format_duration(order->ttl_usec).text);
    if (order->caller)
        strbuf_printf(&message, ", by %s", order->caller);
    if (order->reason && *order->reason)
        strbuf_printf(&message, ": %s", order->reason);
    TEXT_COPY(event.device, set->ids.count == 1 ? set->ids.items[0] : "");
    TEXT_COPY(event.code, code);
    TEXT_COPY(event.message, strbuf_text(&message));
    node_add_event(node, &event);
}

static void remove_at(Node *node, size_t i)
{
    device_set_clear(&node->holds[i].devices);
    memmove(&node->holds[i], &node->holds[i + 1], (--node->n_holds - i) * sizeof(Hold));
}

/* Moves the devices of `taken` from the hold to `moved`. Returns whether the hold has any left. */
static bool subtract(const Node *node, Hold *hold, const DeviceSet *taken, TextList *moved)
{
    AUTO_DEVICE_SET DeviceSet before = {.ids = node_list_ids(node, &hold->devices)};
    device_set_clear(&hold->devices);
    hold->devices.whole_node = false;
    for (size_t i = 0; i < before.ids.count; i++) {
        const char *id = before.ids.items[i];
        TextList *list = device_set_has(taken, id) ? moved : &hold->devices.ids;
        if (!text_list_contains(list, id))
            text_list_add(list, id);
    }
    return hold->devices.ids.count > 0;
}

/* Pauses of different sets of devices stand side by side. */
static Hold *find_renewed(const Node *node, const char *name, const DeviceSet *devices)
{
    for (size_t i = 0; i < node->n_holds; i++)
        if (text_equal(node->holds[i].name, name) &&
            (*name || device_set_equal(&node->holds[i].devices, devices)))
            return &node->holds[i];
    return NULL;
}

static uint64_t *find_refusal(Node *node, const char *name)
{
    const uint64_t hash = hash_text(HASH_START, name);
    for (size_t i = 0; i < ARRAY_SIZE(node->refused_holds); i++)
        if (node->refused_holds[i] == hash)
            return &node->refused_holds[i];
    return NULL;
}

void hold_note_refusal(Node *node, const char *name)
{
    if (find_refusal(node, name) || hold_find(node, name))
        return;
    memmove(node->refused_holds + 1, node->refused_holds,
            sizeof node->refused_holds - sizeof *node->refused_holds);
    node->refused_holds[0] = hash_text(HASH_START, name);
}

const Hold *hold_take(Node *node, const HoldOrder *order, Instant now)
{
    const DeviceSet *asked = order->devices ? order->devices : &(DeviceSet){.whole_node = true};
    Hold *hold = find_renewed(node, order->name, asked);
    if (!hold && node->n_holds >= MAX_HOLDS)
        return NULL;
    const bool keeps = hold && (!order->devices || order->asked_usec);
    DeviceSet devices = device_set_copy(keeps ? &hold->devices : asked);
    for (size_t i = 0; i < asked->ids.count; i++)
        if (!device_set_has(&devices, asked->ids.items[i]))
            text_list_add(&devices.ids, asked->ids.items[i]);
    const bool is_renewal = hold && device_set_equal(&hold->devices, &devices);
    if (!hold) {
        node->holds = xreallocarray(node->holds, node->n_holds + 1, sizeof *hold);
        hold = &node->holds[node->n_holds++];
        *hold = (Hold){.since_wall_usec = now.wall_usec,
                       .asked_usec = order->asked_usec,
                       .is_tentative = true,
                       .is_no_job = order->job.is_no_job ||
                                    (order->job.is_late && find_refusal(node, order->name)),
                       .ttl_usec = node->policy->hold_ttl_usec};
        TEXT_COPY(hold->name, order->name);
    }

    device_set_clear(&hold->devices);
    hold->devices = devices;
    if (order->ttl_usec)
        hold->ttl_usec = order->ttl_usec;
    if (order->reason && *order->reason)
        TEXT_COPY(hold->reason, order->reason);
    hold->expires_usec = now.boot_usec + hold->ttl_usec;
    if (!is_renewal)
        announce(node,
                 &(HoldOrder){hold->name, &devices, hold->ttl_usec, hold->reason,
                              .caller = order->caller},
                 hold_is_pause(hold) ? "pause" : "hold", now);
    holds_apply(node, now);
    if (!order->asked_usec)
        hold_confirm(node, order, now);
    return hold;
}

void hold_confirm(Node *node, const HoldOrder *order, Instant now)
{
    Hold *hold = *order->name ? find_renewed(node, order->name, NULL) : NULL;
    if (!hold)
        return;
    hold->is_tentative = false;
    uint64_t *refusal = find_refusal(node, hold->name);
    if (refusal && !hold->is_no_job)
        *refusal = 0;
    workloads_follow_hold(node, hold->name, hold, &order->job, now);
}

TextList hold_release(Node *node, const HoldOrder *order, Instant now)
{
    const DeviceSet *taken = order->devices ? order->devices : &(DeviceSet){.whole_node = true};
    TextList released = {0};
    bool whole_node = false;
    for (size_t i = node->n_holds; i-- > 0;) {
        Hold *hold = &node->holds[i];
        if (!text_equal(hold->name, order->name))
            continue;
        whole_node |= hold->devices.whole_node && taken->whole_node;
        if (!subtract(node, hold, taken, &released))
            remove_at(node, i);
    }
    if (!whole_node && released.count == 0)
        return released;

    const DeviceSet shown = whole_node ? *taken : (DeviceSet){.ids = released};
    announce(node, &(HoldOrder){order->name, &shown, 0, order->reason, .caller = order->caller},
             *order->name ? "release" : "resume", now);
    holds_apply(node, now);
    workloads_follow_hold(node, order->name, hold_find(node, order->name), NULL, now);
    return released;
}

uint64_t holds_expire(Node *node, Instant now)
{
    const size_t before = node->n_holds;
    uint64_t next_usec = USEC_NEVER;
    for (size_t i = node->n_holds; i-- > 0;) {
        const Hold *hold = &node->holds[i];
        if (hold->expires_usec > now.boot_usec) {
            next_usec = MIN(next_usec, hold->expires_usec);
            continue;
        }
        announce(node, &(HoldOrder){.name = hold->name, .devices = &hold->devices},
                 hold_is_pause(hold) ? "pause_expired" : "hold_expired", now);
        workloads_follow_hold(node, hold->name, NULL, NULL, now);
        remove_at(node, i);
    }
    if (node->n_holds != before)
        holds_apply(node, now);
    return next_usec;
}

Clearance hold_clearance(const Node *node, const DeviceSet *devices, bool is_pause)
{
    const bool has_node_workers = node->discovering || node->has_sensor_workers;
    Clearance clearance = is_pause && has_node_workers ? CLEARANCE_PENDING : CLEARANCE_DONE;
    for (size_t i = 0; i < node->n_known; i++) {
        const Device *device = node->devices[i];
        if (!device_set_has(devices, device->base.id))
            continue;
        if (after_job_has_grace(device))
            clearance = MAX(clearance, CLEARANCE_PENDING);
        else if (is_pause ? device->base.work != NULL : is_probing(&device->base))
            clearance = MAX(clearance, device->base.stuck ? CLEARANCE_STUCK : CLEARANCE_PENDING);
    }
    return clearance;
}
