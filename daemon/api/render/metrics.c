#include "api/render/metrics.h"

#include "api/render/documents.h"
#include "api/render/kernel_metrics.h"
#include "api/render/link_metrics.h"
#include "api/render/ports.h"
#include "base/clock.h"
#include "base/file.h"
#include "core/state/warning.h"
#include "model/capability.h"
#include "model/values.h"

#include <math.h>
#include <string.h>

static void write_one_of(Writer *writer, const char *label, const char *const *names, size_t count,
                         size_t current)
{
    for (size_t i = 0; i < count; i++)
        write_sample(writer, i == current, TEXTS(label, names[i]));
}

static void write_build(Writer *writer)
{
    write_sample(writer, 1, TEXTS("version", PACKAGE_VERSION));
}

static void write_node_status(Writer *writer)
{
    write_one_of(writer, "status", status_names, STATUS_UNMONITORED, node_status(writer->node));
}

static void write_own_status(Writer *writer)
{
    write_one_of(writer, "status", status_names, STATUS_UNMONITORED,
                 component_status(writer->node->self));
}

static void write_reasons(Writer *writer)
{
    EACH_REASON (reason, writer->component ? writer->component : writer->node->self)
        write_sample(writer, 1, TEXTS("reason", reason_table[reason.code].code));
}

static void write_warnings(Writer *writer)
{
    const Warnings warnings = warnings_list(writer->node);
    bool stands[N_WARNING_CODES] = {false};
    for (size_t i = 0; i < warnings.count; i++)
        stands[warnings.items[i].code] = true;
    free(warnings.items);
    for (WarningCode code = 0; code < N_WARNING_CODES; code++)
        write_sample(writer, stands[code], TEXTS("warning", warning_names[code]));
}

/* Jobs that are only processes have no labels, so they share one series. */
static void write_jobs(Writer *writer)
{
    const Workloads *workloads = &writer->node->workloads;
    const char *id = writer->device->base.id;
    AUTO_JSON json_t *written = json_object();
    for (size_t i = 0; i < workloads->count; i++) {
        if (!workload_uses(&workloads->items[i], id))
            continue;
        const PublicLabels job = workload_public_labels(&workloads->items[i], id);
        AUTO_FREE char *key = xasprintf("%s\n%s\n%s", job.hpc_job, job.namespace, job.pod);
        if (!json_object_get(written, key))
            write_sample(writer, 1,
                         TEXTS("hpc_job", job.hpc_job, "namespace", job.namespace, "pod", job.pod));
        json_put_bool(written, key, true);
    }
}

static void write_device_count(Writer *writer)
{
    write_sample(writer, writer->node->ready ? (double)node_count_found(writer->node) : NAN, NULL);
}

static void write_expected(Writer *writer)
{
    const uint32_t expect = writer->node->policy->expect;
    write_sample(writer, expect ? (double)expect : NAN, NULL);
}

static void write_sources(Writer *writer)
{
    size_t count;
    AUTO_FREE Source *sources = node_list_sources(writer->node, &count);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *name = document_source_name(&sources[i]);
        if (sources[i].state != SOURCE_PENDING)
            write_sample(writer, sources[i].state == SOURCE_UP, TEXTS("source", name));
    }
}

static void write_dropped(Writer *writer)
{
    write_sample(writer, (double)writer->node->history_dropped, NULL);
}

static void write_reload(Writer *writer)
{
    write_sample(writer, !writer->node->reload_failed, NULL);
}

static void write_device_info(Writer *writer)
{
    const DeviceFacts *facts = &writer->device->facts;
    const ShortText index = format_u64(writer->device->index), pci = pci_format(facts->pci);
    write_sample(writer, 1,
                 TEXTS("index", index.text, "name", facts->name, "vendor", facts->vendor, "type",
                       device_type_names[facts->type], "pci", pci.text, "arch", facts->arch,
                       "driver", facts->driver));
}

static void write_device_status(Writer *writer)
{
    write_one_of(writer, "status", status_names, N_STATUSES,
                 component_status_shown(&writer->device->base));
}

static void write_activity(Writer *writer)
{
    write_one_of(writer, "activity", activity_names, N_ACTIVITIES, writer->device->activity);
}

static void write_capabilities(Writer *writer)
{
    const uint32_t capabilities = facts_capabilities(&writer->device->facts);
    for (Capability capability = 0; capability < N_CAPABILITIES; capability++)
        if (capabilities & (1U << capability))
            write_sample(writer, 1, TEXTS("capability", capability_names[capability]));
}

static void write_occupancy_known(Writer *writer)
{
    write_sample(writer, writer->device->sensing.occupancy != OCCUPANCY_UNKNOWN, NULL);
}

static void write_gauge(Writer *writer)
{
    write_sample(writer, document_gauge(writer->device, writer->metric->gauge), NULL);
}

static void write_temperatures(Writer *writer)
{
    static const char *const sensors[] = {[GAUGE_TEMPERATURE] = "core",
                                          [GAUGE_HOTSPOT_TEMPERATURE] = "hotspot",
                                          [GAUGE_MEMORY_TEMPERATURE] = "memory"};
    for (Gauge gauge = 0; gauge < ARRAY_SIZE(sensors); gauge++)
        write_sample(writer, document_gauge(writer->device, gauge),
                     TEXTS("sensor", sensors[gauge]));
}

static void write_pcie_errors(Writer *writer)
{
    static const char *const severities[] = {"corrected", "nonfatal", "fatal"};
    for (Gauge i = 0; i < ARRAY_SIZE(severities); i++)
        write_sample(writer, document_gauge(writer->device, GAUGE_PCIE_CORRECTED_ERRORS + i),
                     TEXTS("severity", severities[i]));
}

static void write_throttle(Writer *writer)
{
    const Readings *latest = &writer->device->sensing.latest;
    for (Throttle throttle = 0; latest->knows_throttle && throttle < N_THROTTLES; throttle++)
        write_sample(writer, (latest->throttle >> throttle) & 1,
                     TEXTS("reason", throttle_names[throttle]));
}

static void write_runs(Writer *writer)
{
    for (Outcome outcome = 0; outcome < N_OUTCOMES; outcome++)
        write_sample(writer, (double)writer->state->runs[outcome],
                     TEXTS("outcome", outcome_names[outcome]));
}

static void write_mismatches(Writer *writer)
{
    write_sample(writer, (double)writer->state->mismatches, NULL);
}

static void write_duration(Writer *writer)
{
    if (writer->state->has_result)
        write_sample(writer, usec_to_seconds(writer->state->last.duration_usec), NULL);
}

static void write_last_run(Writer *writer)
{
    if (writer->state->has_result)
        write_sample(writer, usec_to_seconds(writer->state->last.finished.wall_usec), NULL);
}

static void write_last_success(Writer *writer)
{
    if (writer->state->last_pass.wall_usec)
        write_sample(writer, usec_to_seconds(writer->state->last_pass.wall_usec), NULL);
}

/* A command's values are whatever it printed, so no meaning is read into their names. */
static double last_value(const Writer *writer)
{
    const json_t *value = json_object_get(writer->state->last.values, writer->metric->value);
    return json_is_number(value) && !probe_has(writer->probe, PROBE_IS_EXTERNAL)
               ? json_number_value(value)
               : NAN;
}

static void write_value(Writer *writer)
{
    write_sample(writer, last_value(writer), NULL);
}

static void write_flops(Writer *writer)
{
    if (probe_has(writer->probe, PROBE_IS_TILED))
        write_sample(writer, round(last_value(writer) * 1e9),
                     TEXTS("precision", "fp32", "engine", "fma"));
    if (probe_has(writer->probe, PROBE_IS_EXTERNAL))
        return;
    JSON_EACH (format, json_object_get(writer->state->last.values, "formats")) {
        const json_t *gflops = json_object_get(format, writer->metric->value);
        if (json_is_number(gflops))
            write_sample(writer, round(json_number_value(gflops) * 1e9),
                         TEXTS("precision", json_get_text(format, "format"), "engine",
                               json_get_text(format, "engine")));
    }
}

/* Each value goes to the family of its unit, which is in base units. */
static void write_if_of_unit(const char *name, const char *item, double number, void *context)
{
    Writer *writer = context;
    const char *unit = probe_has(writer->probe, PROBE_IS_EXTERNAL) ? "" : probe_unit(name);
    if (!text_equal(unit, writer->metric->value))
        return;
    const double value = *unit == 'G' ? round(number * 1e9) : number;
    write_sample(writer, value, *item ? TEXTS("name", name, "item", item) : TEXTS("name", name));
}

static void write_values(Writer *writer)
{
    values_each(writer->probe, writer->state->last.values, write_if_of_unit, writer);
}

static void write_cpu_seconds(Writer *writer)
{
    write_sample(writer, usec_to_seconds(clock_usec(CLOCK_PROCESS_CPUTIME_ID)), NULL);
}

static void write_resident_bytes(Writer *writer)
{
    char statm[128];
    file_read_line("/proc/self/statm", statm, sizeof statm);
    const char *pages = strchr(statm, ' ');
    if (pages)
        write_sample(writer, strtod(pages, NULL) * (double)sysconf(_SC_PAGESIZE), NULL);
}

/* clang-format off */
static const Metric metrics[] = {
    {"gpuwatch_build_info", "gauge", "The daemon's version.",
     PER_NODE, write_build, {NULL}},
    {"gpuwatch_node_status", "gauge", "1 for the node's status, 0 for the others.",
     PER_NODE, write_node_status, {NULL}},
    {"gpuwatch_node_own_status", "gauge", "The same, by the node's own reasons alone.",
     PER_NODE, write_own_status, {NULL}},
    {"gpuwatch_node_reason", "gauge", "1 for each of the node's own reasons.",
     PER_NODE, write_reasons, {NULL}},
    {"gpuwatch_node_warning", "gauge", "1 while this warning about the node's set-up stands.",
     PER_NODE, write_warnings, {NULL}},
    {"gpuwatch_devices", "gauge", "Devices that are listed and not gone.",
     PER_NODE, write_device_count, {NULL}},
    {"gpuwatch_devices_expected", "gauge", "The devices.expect setting.",
     PER_NODE, write_expected, {NULL}},
    {"gpuwatch_source_up", "gauge", "Whether a source of facts answered when last asked.",
     PER_NODE, write_sources, {NULL}},
    {"gpuwatch_kernel_events_total", "counter", "Lines of the kernel log about GPUs and RDMA ports.",
     PER_NODE, write_kernel_counts, {NULL}},
    {"gpuwatch_kernel_lines_total", "counter", "The same, of all codes together, starting at 0.",
     PER_NODE, write_kernel_sums, {NULL}},
    {"gpuwatch_kernel_event_last_timestamp_seconds", "gauge", "When the last such line was logged.",
     PER_NODE, write_kernel_times, {NULL}},
    {"gpuwatch_kernel_lines_lost_total", "counter", "Lines overwritten before they were read.",
     PER_NODE, write_kernel_lines_lost, {NULL}},
    {"gpuwatch_history_dropped_total", "counter", "Results and events that could not be stored.",
     PER_NODE, write_dropped, {NULL}},
    {"gpuwatch_last_reload_successful", "gauge", "0 if the last reload was refused.",
     PER_NODE, write_reload, {NULL}},

    {"gpuwatch_device_info", "gauge", "A device's identity.",
     PER_DEVICE, write_device_info, {NULL}},
    {"gpuwatch_device_status", "gauge", "1 for the device's status, 0 for the others.",
     PER_DEVICE, write_device_status, {NULL}},
    {"gpuwatch_device_job_info", "gauge", "1 for each job that is running on it.",
     PER_DEVICE, write_jobs, {NULL}},
    {"gpuwatch_device_activity", "gauge", "1 for the device's activity, 0 for the others.",
     PER_DEVICE, write_activity, {NULL}},
    {"gpuwatch_device_reason", "gauge", "1 for each reason for the device's status.",
     PER_DEVICE, write_reasons, {NULL}},
    {"gpuwatch_device_capability", "gauge", "1 for each thing that it can compute.",
     PER_DEVICE, write_capabilities, {NULL}},
    {"gpuwatch_device_occupancy_known", "gauge", "1 if we can tell whether a job is using it.",
     PER_DEVICE, write_occupancy_known, {NULL}},

    {"gpuwatch_device_temperature_celsius", "gauge", "Temperature, by sensor.",
     PER_DEVICE, write_temperatures, {NULL}},
    {"gpuwatch_device_throttle", "gauge", "1 while this holds its clocks back.",
     PER_DEVICE, write_throttle, {NULL}},
    {"gpuwatch_device_power_watts", "gauge", "Power drawn.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_POWER}},
    {"gpuwatch_device_power_limit_watts", "gauge", "The power limit in force.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_POWER_LIMIT}},
    {"gpuwatch_device_clock_hertz", "gauge", "The compute clock.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_CLOCK}},
    {"gpuwatch_device_max_clock_hertz", "gauge", "The highest compute clock that it can run at.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_MAX_CLOCK}},
    {"gpuwatch_device_memory_clock_hertz", "gauge", "The memory clock.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_MEMORY_CLOCK}},
    {"gpuwatch_device_fan_speed_ratio", "gauge", "The fan's share of its full speed.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_FAN_SPEED}},
    {"gpuwatch_device_fan_rpm", "gauge", "The slowest fan's turns a minute.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_FAN_RPM}},
    {"gpuwatch_device_utilization_ratio", "gauge", "The share of time at work.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_UTILIZATION}},
    {"gpuwatch_device_memory_used_bytes", "gauge", "Memory in use.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_MEMORY_USED}},
    {"gpuwatch_device_memory_unowned_bytes", "gauge", "Memory in use while no process has the device.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_MEMORY_UNOWNED}},
    {"gpuwatch_device_ecc_enabled", "gauge", "1 if ECC is on.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_ECC_ENABLED}},
    {"gpuwatch_device_corrected_errors_total", "counter", "Corrected ECC errors.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_CORRECTED_ERRORS}},
    {"gpuwatch_device_uncorrected_errors_total", "counter", "Uncorrected ECC errors.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_UNCORRECTED_ERRORS}},
    {"gpuwatch_device_deferred_errors_total", "counter", "Uncorrectable errors in data that nothing has used.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_DEFERRED_ERRORS}},
    {"gpuwatch_device_remapped_rows", "gauge", "Memory rows replaced by spares.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_REMAPPED_ROWS}},
    {"gpuwatch_device_remap_pending", "gauge", "1 if a remapping awaits a reset.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_REMAP_PENDING}},
    {"gpuwatch_device_remap_failed", "gauge", "1 if a remapping has failed.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_REMAP_FAILED}},
    {"gpuwatch_device_repair_pending", "gauge", "1 if a spare channel or compute unit awaits a reset.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_REPAIR_PENDING}},
    {"gpuwatch_device_unrepairable_memory", "gauge", "1 if it has bad memory with no spare.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_UNREPAIRABLE_MEMORY}},
    {"gpuwatch_device_sram_threshold_exceeded", "gauge", "1 if its SRAM errors are past the vendor's limit.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_SRAM_THRESHOLD_EXCEEDED}},
    {"gpuwatch_device_inforom_corrupt", "gauge", "1 if its InfoROM failed its last check.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_INFOROM_CORRUPT}},
    {"gpuwatch_device_bad_pages", "gauge", "Memory pages taken out of use.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_BAD_PAGES}},
    {"gpuwatch_device_bad_page_limit", "gauge", "The most bad pages allowed.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_BAD_PAGE_LIMIT}},
    {"gpuwatch_device_recovery_action", "gauge", "What the driver asks for, by NVIDIA's code.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_RECOVERY_ACTION}},
    {"gpuwatch_device_pcie_replays_total", "counter", "PCIe packets sent again.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_PCIE_REPLAYS}},
    {"gpuwatch_device_pcie_errors_total", "counter", "AER errors on the card and the ports above it.",
     PER_DEVICE, write_pcie_errors, {NULL}},
    {"gpuwatch_device_pcie_transfers_per_second", "gauge", "The PCIe path's speed under load.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_LINK_SPEED}},
    {"gpuwatch_device_pcie_lanes", "gauge", "The PCIe path's width under load.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_LINK_WIDTH}},
    {"gpuwatch_device_pcie_max_transfers_per_second", "gauge", "The speed that it could have.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_LINK_MAX_SPEED}},
    {"gpuwatch_device_pcie_max_lanes", "gauge", "The width that it could have.",
     PER_DEVICE, write_gauge, {.gauge = GAUGE_LINK_MAX_WIDTH}},
    {"gpuwatch_device_fabric_joined", "gauge", "1 if it has joined its NVLink fabric.",
     PER_DEVICE, write_fabric_joined, {NULL}},
    {"gpuwatch_device_fabric_problem", "gauge", "1 for each problem that its fabric reports.",
     PER_DEVICE, write_fabric_problems, {NULL}},
    {"gpuwatch_link_count", "gauge", "Its NVLinks or xGMI links, by state.",
     PER_DEVICE, write_link_count, {NULL}},
    {"gpuwatch_link_down", "gauge", "1 for each link that should be up and is not.",
     PER_DEVICE, write_link_down, {NULL}},
    {"gpuwatch_link_errors_total", "counter", "Errors, summed over its links.",
     PER_DEVICE, write_link_errors, {NULL}},
    {"gpuwatch_link_bit_error_rate", "gauge", "Of its worst link, after correction.",
     PER_DEVICE, write_link_error_rate, {NULL}},

    {"gpuwatch_ports_expected", "gauge", "The ports.expect setting.",
     PER_NODE, write_ports_expected, {NULL}},
    {"gpuwatch_port_info", "gauge", "An RDMA port's identity.",
     PER_PORT, write_port_info, {NULL}},
    {"gpuwatch_port_up", "gauge", "1 if it is active.",
     PER_PORT, write_port_up, {NULL}},
    {"gpuwatch_port_expected", "gauge", "1 if it should be.",
     PER_PORT, write_port_expected, {NULL}},
    {"gpuwatch_port_reason", "gauge", "1 for each reason for the port's status.",
     PER_PORT, write_reasons, {NULL}},
    {"gpuwatch_port_rate_bytes_per_second", "gauge", "Its link's rate, while it is up.",
     PER_PORT, write_port_rate, {NULL}},
    {"gpuwatch_port_errors_total", "counter", "Its error counters, by the kernel's names.",
     PER_PORT, write_port_errors, {NULL}},
    {"gpuwatch_port_saturated", "gauge", "1 for each counter that is stuck at its maximum.",
     PER_PORT, write_port_saturated, {NULL}},

    {"gpuwatch_probe_runs_total", "counter", "Probe runs, by outcome.",
     PER_PROBE, write_runs, {NULL}},
    {"gpuwatch_probe_mismatches_total", "counter", "Outputs that were wrong.",
     PER_PROBE, write_mismatches, {NULL}},
    {"gpuwatch_probe_duration_seconds", "gauge", "How long the last run took, with start-up.",
     PER_PROBE, write_duration, {NULL}},
    {"gpuwatch_probe_last_run_timestamp_seconds", "gauge", "When the last run ended.",
     PER_PROBE, write_last_run, {NULL}},
    {"gpuwatch_probe_last_success_timestamp_seconds", "gauge", "When the last pass ended.",
     PER_PROBE, write_last_success, {NULL}},
    {"gpuwatch_probe_max_abs_error", "gauge", "The last run's largest error against float64.",
     PER_PROBE, write_value, {"max_abs_error"}},
    {"gpuwatch_probe_mean_abs_error", "gauge", "The last run's mean error against float64.",
     PER_PROBE, write_value, {"mean_abs_error"}},
    {"gpuwatch_probe_baseline_ratio", "gauge", "The last run's speed over the baseline.",
     PER_PROBE, write_value, {"baseline_ratio"}},
    {"gpuwatch_matmul_flops_per_second", "gauge", "The last run's verified speed.",
     PER_PROBE, write_flops, {"gflops"}},
    {"gpuwatch_matmul_slow_below_flops_per_second", "gauge", "The speed that counts as slow.",
     PER_PROBE, write_flops, {"slow_below_gflops"}},
    {"gpuwatch_probe_bytes_per_second", "gauge", "The last run's bandwidths, by their names in JSON.",
     PER_PROBE, write_values, {"GB/s"}},
    {"gpuwatch_probe_flops_per_second", "gauge", "Its arithmetic speeds, likewise.",
     PER_PROBE, write_values, {"GFLOP/s"}},
    {"gpuwatch_probe_tokens_per_second", "gauge", "Its token rates, likewise.",
     PER_PROBE, write_values, {"tokens/s"}},
    {"gpuwatch_probe_operations_per_second", "gauge", "Its I/O rates, likewise.",
     PER_PROBE, write_values, {"IOPS"}},
    {"gpuwatch_probe_value", "gauge", "Its other numbers, and all those of a command.",
     PER_PROBE, write_values, {""}},

    {"process_cpu_seconds_total", "counter", "The daemon's CPU time, without its workers'.",
     PER_NODE, write_cpu_seconds, {NULL}},
    {"process_resident_memory_bytes", "gauge", "The daemon's resident memory.",
     PER_NODE, write_resident_bytes, {NULL}},
};
/* clang-format on */

/* A probe that is off, and has never run, has no series; but the default probes always have. */
static void write_probes(Writer *writer)
{
    const Component *owner = writer->component;
    for (ProbeId probe = 0; probe < N_PROBES; probe++) {
        writer->probe = probe;
        writer->state = &owner->probes[probe];
        if (writer->state->has_result || node_schedules(writer->node, owner, probe) ||
            (probe_has(probe, PROBE_IS_DEFAULT) && writer->device))
            writer->metric->write(writer);
    }
}

void metrics_render(const Node *node, StrBuf *out)
{
    for (const Metric *metric = metrics; metric < metrics + ARRAY_SIZE(metrics); metric++) {
        Writer writer = {.out = out, .metric = metric, .node = node};
        if (metric->scope == PER_NODE)
            metric->write(&writer);
        for (size_t i = 0; metric->scope == PER_PORT && i < node->ports.count; i++) {
            writer.port = node->ports.items[i];
            writer.component = &writer.port->base;
            metric->write(&writer);
        }
        const bool is_of_devices = metric->scope == PER_DEVICE || metric->scope == PER_PROBE;
        for (size_t i = 0; is_of_devices && i <= node->n_listed; i++) {
            writer.component = node_component(node, i);
            writer.device = device_of(writer.component);
            if (metric->scope == PER_PROBE)
                write_probes(&writer);
            else if (writer.device)
                metric->write(&writer);
        }
    }
}
