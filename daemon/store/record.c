#include "store/record.h"

#include "core/health/ports/ports.h"
#include "core/health/recovery.h"
#include "core/inventory/inventory.h"
#include "core/inventory/presence.h"
#include "core/schedule/after_job.h"
#include "core/schedule/workloads.h"
#include "store/card_record.h"
#include "store/component_record.h"
#include "store/hold_record.h"
#include "store/job_record.h"
#include "store/log_record.h"
#include "store/port_record.h"
#include "store/record_upgrade.h"
#include "store/sensing_record.h"

#include <string.h>

#define NODE_KEY "node"
#define DEVICE_PREFIX "device/"
#define PASS_PREFIX "pass/" /* apart, since it changes with every pass and the rest is large */

static json_t *rerun_to_record(const Rerun *rerun)
{
    if (!rerun->pending)
        return NULL;
    json_t *json = json_object();
    json_put(json, "job", job_to_json(&rerun->job));
    json_put_bool(json, "blames_compiler", rerun->blames_compiler);
    json_put_u64_string(json, "path", rerun->fingerprint);
    json_put_text(json, "message", rerun->message);
    json_put_shared(json, "evidence", rerun->evidence);
    return json;
}

static void rerun_from_record(const json_t *json, Rerun *rerun)
{
    rerun->pending = job_from_json(json_get_object(json, "job"), &rerun->job);
    rerun->blames_compiler = json_get_bool(json, "blames_compiler");
    rerun->fingerprint = json_get_u64_string(json, "path");
    TEXT_COPY(rerun->message, json_get_text(json, "message"));
    rerun->evidence = json_incref(json_get_object(json, "evidence"));
}

static json_t *device_to_record(const Node *node, const Device *device)
{
    json_t *json = json_object();
    json_put(json, "facts", facts_to_json(&device->facts));
    json_put_bool(json, "listed", device->listed);
    json_put_bool(json, "on_bus", device->on_bus);
    const ReasonCode standby = presence_standby(device);
    json_put_text(json, "standby", standby == N_REASONS ? "" : reason_table[standby].code);
    component_to_record(node, &device->base, json);
    sensing_to_record(device, json);
    card_to_record(device, json);
    device_jobs_to_record(device, json);
    json_put_u64(json, "clean_usec", device->clean_usec);
    json_put(json, "rerun", rerun_to_record(&device->rerun));
    json_put(json, "while_held", held_results_to_record(device));
    return json;
}

static Device *device_from_record(const Node *node, const char *id, const json_t *json, Instant now)
{
    DeviceFacts facts;
    if (!facts_from_json(json_get_object(json, "facts"), &facts))
        return NULL;
    Device *device = device_new(id, &facts, now);
    device->listed = json_get_bool(json, "listed");
    device->on_bus = json_get_bool(json, "on_bus");
    for (ReasonCode code = 0; code < N_REASONS; code++)
        if (text_equal(reason_table[code].code, json_get_text(json, "standby")))
            presence_set_standby(device, code, now);
    device->clean_usec = json_get_u64(json, "clean_usec");
    component_from_record(node, &device->base, json, now);
    card_from_record(device, json);
    device_jobs_from_record(device, json);
    rerun_from_record(json_get_object(json, "rerun"), &device->rerun);
    return device;
}

static void last_pass_to_records(const Device *device, json_t *records)
{
    AUTO_FREE char *key = xasprintf(PASS_PREFIX "%s", device->base.id);
    if (device->passed_wall_usec)
        json_put(records, key, json_pack("{s:I}", "usec", (json_int_t)device->passed_wall_usec));
}

/* Earlier formats have the time only for a device that was held. */
static void last_pass_from_records(Device *device, const json_t *records)
{
    AUTO_FREE char *key = xasprintf(PASS_PREFIX "%s", device->base.id);
    const json_t *record = json_get_object(records, key);
    device->passed_wall_usec = record ? json_get_u64(record, "usec")
                                      : device->base.probes[PROBE_CORRECTNESS].last_pass.wall_usec;
}

json_t *records_renew(const Node *node, const Node *earlier, const json_t *earlier_records)
{
    json_t *records = json_object(), *own = json_object();
    component_to_record(node, node->self, own);
    json_put_text(own, "boot_id", node->boot_id);
    json_put(records, NODE_KEY, own);
    holds_to_records(node, records);
    jobs_to_records(node, earlier, earlier_records, records);
    ports_to_records(node, records);
    kernel_log_to_records(&node->kernel_log, records);
    for (size_t i = 0; i < node->n_known; i++) {
        AUTO_FREE char *key = xasprintf(DEVICE_PREFIX "%s", node->devices[i]->base.id);
        json_t *same = earlier && i < earlier->n_known && earlier->devices[i] == node->devices[i]
                           ? json_object_get(earlier_records, key)
                           : NULL;
        json_put(records, key, same ? json_incref(same) : device_to_record(node, node->devices[i]));
        last_pass_to_records(node->devices[i], records);
    }
    return records;
}

json_t *records_from_node(const Node *node)
{
    return records_renew(node, NULL, NULL);
}

size_t records_restore(Node *node, json_t *records, Instant now)
{
    AUTO_JSON json_t *own = record_upgrade(json_get_object(records, NODE_KEY));
    const char *boot_id = json_get_text(own, "boot_id");
    const bool is_new_boot = *boot_id && *node->boot_id && !text_equal(boot_id, node->boot_id);
    if (!is_new_boot)
        holds_from_records(node, records, now);

    size_t skipped = 0;
    const char *key;
    json_t *record;
    json_object_foreach (records, key, record) {
        if (!text_starts_with(key, DEVICE_PREFIX))
            continue;
        AUTO_JSON json_t *upgraded = record_upgrade(record);
        Device *device = device_from_record(node, key + strlen(DEVICE_PREFIX), upgraded, now);
        skipped += !device;
        if (!device)
            continue;
        sensing_from_record(device, upgraded, is_new_boot);
        node_add(node, device);
        if (*boot_id && text_equal(boot_id, node->boot_id))
            held_results_from_record(device, json_get_object(record, "while_held"));
        last_pass_from_records(device, records);
    }
    jobs_from_records(node, records);
    if (is_new_boot)
        workloads_end_all(node, now);
    inventory_settle(node, now);
    for (size_t i = 0; i < node->n_known; i++) {
        Device *device = node->devices[i];
        if (device->inherits_pass && device->paused) /* nothing will look for it */
            reason_drop(&device->base, REASON_NOT_PROBED);
        if (device->inherits_pass && !device->held)
            after_job_note_restart(device, now);
    }

    component_from_record(node, node->self, own, now);
    ports_from_records(node, records);
    kernel_log_from_records(&node->kernel_log, records);
    if (is_new_boot)
        recovery_new_boot(node);
    ports_judge(node, now);
    return skipped;
}
