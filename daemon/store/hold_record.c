#include "store/hold_record.h"

#define HOLD_PREFIX "hold/"
#define PAUSE_PREFIX "pause/"

void holds_to_records(const Node *node, json_t *records)
{
    for (size_t i = 0, pauses = 0; i < node->n_holds; i++) {
        const Hold *hold = &node->holds[i];
        json_t *json = json_object();
        json_put_text(json, "name", hold->name);
        json_put_text(json, "reason", hold->reason);
        json_put(json, "devices",
                 hold->devices.whole_node ? NULL : json_from_texts(&hold->devices.ids));
        json_put_u64(json, "since_usec", hold->since_wall_usec);
        json_put_u64(json, "ttl_usec", hold->ttl_usec);
        json_put_u64(json, "expires_usec", hold->expires_usec);
        if (hold->is_no_job)
            json_put_bool(json, "is_no_job", true);
        AUTO_FREE char *key = *hold->name ? xasprintf(HOLD_PREFIX "%s", hold->name)
                                          : xasprintf(PAUSE_PREFIX "%zu", pauses++);
        json_put(records, key, json);
    }
}

static void restore_hold(Node *node, const json_t *json, Instant now)
{
    const json_t *devices = json_object_get(json, "devices");
    Hold hold = {.devices = {!json_is_array(devices), json_to_texts(devices)},
                 .since_wall_usec = json_get_u64(json, "since_usec"),
                 .ttl_usec = json_get_u64(json, "ttl_usec"),
                 .is_no_job = json_get_bool(json, "is_no_job")};
    TEXT_COPY(hold.name, json_get_text(json, "name"));
    TEXT_COPY(hold.reason, json_get_text(json, "reason"));
    /* Without a boot id we cannot tell that the clock has started again. */
    hold.expires_usec = MIN(json_get_u64(json, "expires_usec"), now.boot_usec + hold.ttl_usec);
    node->holds = xreallocarray(node->holds, node->n_holds + 1, sizeof hold);
    node->holds[node->n_holds++] = hold;
}

void holds_from_records(Node *node, json_t *records, Instant now)
{
    JSON_EACH (in_format_1, json_object_get(json_get_object(records, "node"), "holds"))
        restore_hold(node, in_format_1, now);
    const char *key;
    json_t *record;
    json_object_foreach (records, key, record)
        if (text_starts_with(key, HOLD_PREFIX) || text_starts_with(key, PAUSE_PREFIX))
            restore_hold(node, record, now);
}

static json_t *instant_to_record(Instant instant)
{
    return json_pack("{s:I, s:I}", "boot_usec", (json_int_t)instant.boot_usec, "wall_usec",
                     (json_int_t)instant.wall_usec);
}

static Instant instant_from_record(const json_t *json)
{
    return (Instant){json_get_u64(json, "boot_usec"), json_get_u64(json, "wall_usec")};
}

json_t *held_results_to_record(const Device *device)
{
    if (device->activity < ACTIVITY_BUSY ||
        (device_has(device, REASON_NOT_PROBED) && !device->inherits_pass) ||
        device_has(device, REASON_STALE) || device_has(device, REASON_CANNOT_PROBE))
        return NULL;
    json_t *all = json_object();
    for (ProbeId probe = 0; probe < PROBE_COMMAND; probe++) {
        const ProbeState *state = &device->base.probes[probe];
        if (!state->has_result)
            continue;
        json_t *json = result_to_message(&state->last);
        json_put(json, "finished", instant_to_record(state->last.finished));
        json_put_u64(json, "duration_usec", state->last.duration_usec);
        json_put_u64_string(json, "seed", state->last.seed);
        json_put(json, "last_pass", instant_to_record(state->last_pass));
        json_put_real(json, "speed", state->speed.speeds[0]);
        json_put(all, probe_spec(probe)->name, json);
    }
    json_put_nonzero(all, "linger_until_usec",
                     device->after_job.was_in_use ? 0 : device->after_job.linger_until_usec);
    return all;
}

void held_results_from_record(Device *device, const json_t *record)
{
    for (ProbeId probe = 0; probe < PROBE_COMMAND; probe++) {
        const json_t *json = json_get_object(record, probe_spec(probe)->name);
        ProbeState *state = &device->base.probes[probe];
        if (!json || !result_from_message(json, &state->last))
            continue;
        state->has_result = true;
        state->last.finished = instant_from_record(json_get_object(json, "finished"));
        state->last.duration_usec = json_get_u64(json, "duration_usec");
        state->last.seed = json_get_u64_string(json, "seed");
        state->last_pass = instant_from_record(json_get_object(json, "last_pass"));
        state->speed.speeds[0] = json_get_real(json, "speed");
    }
    device->inherits_pass = device->base.probes[PROBE_CORRECTNESS].last_pass.boot_usec != 0;
    device->after_job.linger_until_usec = json_get_u64(record, "linger_until_usec");
    device->unchecked.blocked_usec = device->base.probes[PROBE_CORRECTNESS].last_pass.boot_usec;
}
