#include "api/render/documents.h"

#include "core/state/warning.h"
#include "model/capability.h"
#include "model/message.h"

#include <math.h>
#include <string.h>

#define MAX_JOBS_OF_DEVICE 64 /* /v1/jobs lists more */

static json_t *list_reasons(const Component *component, ReasonCode left_out, Instant now)
{
    json_t *all = json_array();
    EACH_REASON (reason, component) {
        if (reason.code == left_out)
            continue;
        json_t *json = json_object();
        json_put_text(json, "code", reason_table[reason.code].code);
        json_put_text(json, "message", reason.message);
        json_put_text(json, "since", format_time(reason.since_wall_usec).text);
        json_put_text(json, "action",
                      action_names[reason_action(reason.code, device_of(component) != NULL)]);
        if (reason.code == REASON_CANNOT_PROBE && device_of(component))
            json_put_real(json, "idle_seconds",
                          usec_to_seconds(device_cannot_probe_usec(device_of(component), now)));
        if (reason.evidence)
            json_put_shared(json, "evidence", reason.evidence);
        json_array_append_new(all, json);
    }
    return all;
}

json_t *document_reasons(const Component *component, Instant now)
{
    return list_reasons(component, N_REASONS, now);
}

json_t *document_reasons_less_drill(const Component *component, Instant now)
{
    return list_reasons(component, REASON_DRILL, now);
}

static json_t *document_probes(const Component *owner, const TextList *commands, Instant now)
{
    json_t *all = json_object();
    for (ProbeId probe = 0; probe < N_PROBES; probe++) {
        const ProbeState *state = &owner->probes[probe];
        if (!state->has_result)
            continue;
        json_t *json = result_to_json(&state->last);
        json_put_real(json, "age_seconds",
                      usec_to_seconds(now.boot_usec - state->last.finished.boot_usec));
        json_put(all, probe_name(commands, probe), json);
    }
    return all;
}

json_t *document_node_probes(const Node *node, Instant now)
{
    return document_probes(node->self, &node->policy->commands, now);
}

double document_gauge(const Device *device, Gauge gauge)
{
    return readings_get(gauge >= GAUGE_LINK_SPEED ? &device->sensing.load : &device->sensing.latest,
                        gauge);
}

static json_t *document_telemetry(const Device *device, Instant now)
{
    const Readings *latest = &device->sensing.latest;
    const uint64_t taken_usec = device->sensing.taken.boot_usec;
    json_t *json = json_object();
    for (Gauge gauge = 0; gauge < N_GAUGES; gauge++) {
        const double value = document_gauge(device, gauge);
        if (value >= 0 && value == floor(value))
            json_put_u64(json, gauge_table[gauge].name, (uint64_t)value);
        else
            json_put_real(json, gauge_table[gauge].name, value);
    }
    json_put(json, "throttle_reasons",
             latest->knows_throttle ? throttle_to_json(latest->throttle) : NULL);
    json_put(json, "asleep", taken_usec ? json_boolean(latest->asleep) : NULL);
    json_put_real(json, "age_seconds",
                  taken_usec ? usec_to_seconds(now.boot_usec - taken_usec) : NAN);
    json_put_text(json, "error", latest->trouble);
    return json;
}

json_t *document_temperatures(const Device *device, Instant now)
{
    json_t *samples = json_array();
    for (size_t ago = TEMPERATURE_HISTORY_MINUTES; ago-- > 0;) {
        const double celsius = temperature_history_get(&device->sensing.temperatures, ago, now);
        const uint64_t back_usec = ago * USEC_PER_MINUTE + now.boot_usec % USEC_PER_MINUTE;
        if (!isnan(celsius))
            json_array_append_new(samples, json_pack("{s:s, s:f}", "at",
                                                     format_time(now.wall_usec - back_usec).text,
                                                     "celsius", round(celsius * 1000) / 1000));
    }
    return json_pack("{s:o}", "samples", samples);
}

const char *const link_status_names[N_LINK_STATUSES] = {"up", "down", "unused"};

LinkStatus document_link_status(const Device *device, uint32_t index)
{
    const LinkState state = device->sensing.latest.links.items[index].state;
    if (state == LINK_UP)
        return LINK_STATUS_UP;
    if (state == LINK_DOWN || device->sensing.links.down >> index & 1)
        return LINK_STATUS_DOWN;
    return state == LINK_UNKNOWN ? N_LINK_STATUSES : LINK_STATUS_UNUSED;
}

/* A node has hundreds of these, so what is not known is left out. */
static json_t *document_links(const Device *device)
{
    const Links *links = &device->sensing.latest.links;
    json_t *all = json_array();
    for (uint32_t i = 0; i < links->count; i++) {
        const Link *link = &links->items[i];
        const LinkStatus status = document_link_status(device, i);
        if (status == N_LINK_STATUSES)
            continue;
        json_t *json = json_object();
        json_put_text(json, "kind", link_kind_names[links->kind]);
        json_put_u64(json, "index", i);
        json_put_text(json, "state", link_status_names[status]);
        if (link->gb_per_second > 0)
            json_put_real(json, "gb_per_second", round(link->gb_per_second * 1e3) / 1e3);
        if (link->bit_error_rate > 0)
            json_put_real(json, "bit_error_rate", link->bit_error_rate);
        for (LinkCounter counter = 0; counter < N_LINK_COUNTERS; counter++)
            if (!isnan(link_counter(link, counter)))
                json_put_u64(json, link_counter_names[counter], link->counters[counter]);
        json_array_append_new(all, json);
    }
    return all;
}

static void put_time(json_t *json, const char *key, uint64_t wall_usec)
{
    json_put_text(json, key, wall_usec ? format_time(wall_usec).text : "");
}

json_t *document_device(const Device *device, Instant now)
{
    const DeviceFacts *facts = &device->facts;
    json_t *json = json_object();
    json_put_text(json, "id", device->base.id);
    json_put_u64(json, "index", device->index);
    json_put_text(json, "name", facts->name);
    json_put_text(json, "vendor", facts->vendor);
    json_put_text(json, "type", device_type_names[facts->type]);
    json_put_text(json, "pci", pci_format(facts->pci).text);
    json_put_bool(json, "pci_is_guess", facts->pci_is_guess);
    json_put_text(json, "uuid", facts->uuid);
    json_put_text(json, "parent", facts->parent);
    json_put_text(json, "serial", facts->serial);
    json_put_text(json, "part_number", facts->part_number);
    json_put_text(json, "vbios", facts->vbios);
    json_put_text(json, "arch", facts->arch);
    json_put_text(json, "driver", facts->driver);
    json_put_text(json, "platform", facts->platform);
    json_put_nonzero(json, "compute_units", facts->compute_units);
    json_put_nonzero(json, "memory_bytes", facts->memory_bytes);
    json_put(json, "capabilities",
             json_names_of_bits(capability_names, N_CAPABILITIES, facts_capabilities(facts)));
    json_put_text(json, "status", status_names[component_status_shown(&device->base)]);
    json_put_text(json, "activity", activity_names[device->activity]);
    json_put_text(json, "occupancy", occupancy_names[device->sensing.occupancy]);
    json_put_text(json, "used_by",
                  device->sensing.occupancy == OCCUPANCY_IN_USE ? device->sensing.user : "");
    json_put_bool(json, "present", device->listed && !device->gone);
    put_time(json, "last_pass_at", device->passed_wall_usec);
    put_time(json, "retired_at", device->retired_wall_usec);
    json_put(json, "reasons", document_reasons(&device->base, now));
    json_put(json, "probes", document_probes(&device->base, NULL, now));
    json_put(json, "telemetry", document_telemetry(device, now));
    json_put(json, "links", document_links(device));
    json_put(json, "fabric", fabric_to_json(&device->sensing.latest.fabric));
    return json;
}

json_t *document_device_with_jobs(const Node *node, const Device *device, Instant now)
{
    json_t *json = document_device(device, now), *jobs = json_array();
    for (size_t i = node->workloads.count; i-- > 0 && json_array_size(jobs) < MAX_JOBS_OF_DEVICE;)
        if (workload_uses(&node->workloads.items[i], device->base.id))
            json_array_append_new(jobs, workload_to_json(&node->workloads.items[i], 0));
    json_put(json, "jobs", jobs);
    workloads_put_suspects(json, device);
    return json;
}

json_t *document_retired(const Node *node)
{
    json_t *all = json_array();
    for (size_t i = node->n_listed; i < node->n_known; i++) {
        const Device *device = node->devices[i];
        if (!device->retired_wall_usec)
            continue;
        json_t *json = json_object();
        json_put_text(json, "id", device->base.id);
        json_put_text(json, "name", device->facts.name);
        json_put_text(json, "serial", device->facts.serial);
        json_put_text(json, "pci", pci_format(device->facts.pci).text);
        put_time(json, "retired_at", device->retired_wall_usec);
        json_array_append_new(all, json);
    }
    return all;
}

json_t *document_devices(const Node *node, Instant now)
{
    json_t *all = json_array();
    for (size_t i = 0; i < node->n_listed; i++)
        json_array_append_new(all, document_device_with_jobs(node, node->devices[i], now));
    return all;
}

json_t *document_hold(const Node *node, const Hold *hold, Instant now)
{
    const uint64_t left_usec = hold->expires_usec - MIN(now.boot_usec, hold->expires_usec);
    AUTO_TEXT_LIST TextList ids = node_list_ids(node, &hold->devices);
    json_t *json = json_object();
    if (*hold->name)
        json_put_text(json, "name", hold->name);
    json_put(json, "devices", json_from_texts(&ids));
    json_put_bool(json, "whole_node", hold->devices.whole_node);
    json_put_text(json, "reason", hold->reason);
    json_put_text(json, "since", format_time(hold->since_wall_usec).text);
    json_put_text(json, "expires_at", format_time(now.wall_usec + left_usec).text);
    json_put_real(json, "expires_in_seconds", usec_to_seconds(left_usec));
    return json;
}

static json_t *document_warnings(const Node *node)
{
    const Warnings warnings = warnings_list(node);
    json_t *all = json_array();
    for (size_t i = 0; i < warnings.count; i++)
        json_array_append_new(all,
                              json_pack("{s:s, s:s}", "code", warning_names[warnings.items[i].code],
                                        "message", warnings.items[i].message));
    free(warnings.items);
    return all;
}

json_t *document_health(const Node *node, Instant now)
{
    char summary[MESSAGE_SIZE];
    node_summary(node, now, summary, sizeof summary);
    json_t *json = json_object(), *devices = json_array();
    for (size_t i = 0; i < node->n_listed; i++)
        json_array_append_new(
            devices, json_pack("{s:s, s:s}", "id", node->devices[i]->base.id, "status",
                               status_names[component_status_shown(&node->devices[i]->base)]));
    json_put_text(json, "status", status_names[node_status(node)]);
    json_put_text(json, "summary", summary);
    json_put(json, "reasons", document_reasons(node->self, now));
    AUTO_JSON json_t *warnings = document_warnings(node);
    if (json_array_size(warnings))
        json_put_shared(json, "warnings", warnings);
    json_put(json, "devices", devices);
    return json;
}

void document_put_admission(json_t *json, const Admission *admission)
{
    json_put_text(json, "verdict", decision_names[admission->decision]);
    json_put_text(json, "code", admission->code);
    json_put_text(json, "summary", admission->summary);
    json_put_text(json, "action", action_names[admission->action]);
    json_put_bool(json, "awaits_check", admission->awaits_check);
    if (admission->has_nothing_to_probe)
        json_put_bool(json, "nothing_to_probe", true);
}

char *document_source_name(const Source *source)
{
    return xasprintf("%s%s", source->is_icd ? "opencl:" : "", source->name);
}

static json_t *document_sources(const Node *node)
{
    size_t count;
    AUTO_FREE Source *sources = node_list_sources(node, &count);
    json_t *all = json_array();
    for (const Source *source = sources; source < sources + count; source++) {
        AUTO_FREE char *name = document_source_name(source);
        json_t *json = json_object();
        json_put_text(json, "name", name);
        json_put(json, "up",
                 source->state == SOURCE_PENDING ? NULL : json_boolean(source->state == SOURCE_UP));
        json_put_text(json, "message", source->message);
        json_array_append_new(all, json);
    }
    return all;
}

/* From "OpenCL 3.0 CUDA 12.1.68" or "driver 565.57.01, CUDA 12.7". */
static const char *cuda_version_in(const char *text, const char *fallback)
{
    const char *mark = strstr(text, " CUDA ");
    return mark ? mark + strlen(" CUDA ") : fallback;
}

/* Of the first device that has one. Each device carries its own driver too. */
static void put_versions(json_t *json, const Node *node)
{
    const char *driver = "", *opencl = "", *cuda = "";
    for (size_t i = 0; i < node->n_sources; i++)
        if (text_equal(node->sources[i].name, SOURCE_NVML) && node->sources[i].state == SOURCE_UP)
            cuda = cuda_version_in(node->sources[i].message, cuda);
    for (size_t i = node->n_listed; i-- > 0;) {
        const Device *device = node->devices[i];
        if (*device->facts.driver && (device->present || !*device->facts.icd))
            driver = device->facts.driver;
        if (device->present) {
            opencl = device->facts.opencl_version;
            cuda = cuda_version_in(opencl, cuda);
        }
    }
    json_put_text(json, "driver_version", driver);
    json_put_text(json, "opencl_version", opencl);
    json_put_text(json, "cuda_version", cuda);
}

json_t *document_system(const Node *node, json_t *host)
{
    json_t *json = json_copy(host);
    put_versions(json, node);
    json_put(json, "sources", document_sources(node));
    return json;
}
