#include "model/telemetry/readings.h"

#include <math.h>

#define COUNT 0, 1e15 /* drivers mark "none" with all ones */

_Static_assert(N_GAUGES <= 64, "Readings.known has a bit for each gauge");

const GaugeInfo gauge_table[N_GAUGES] = {
    [GAUGE_TEMPERATURE] = {"temperature_celsius", 1, 150},
    [GAUGE_HOTSPOT_TEMPERATURE] = {"hotspot_temperature_celsius", 1, 150},
    [GAUGE_MEMORY_TEMPERATURE] = {"memory_temperature_celsius", 1, 150},
    [GAUGE_POWER] = {"power_watts", 0.001, 10000},
    [GAUGE_POWER_LIMIT] = {"power_limit_watts", 1, 10000},
    [GAUGE_DEFAULT_POWER_LIMIT] = {"default_power_limit_watts", 1, 10000},
    [GAUGE_ENERGY] = {"energy_joules", 0, 1e13},
    [GAUGE_CLOCK] = {"clock_hertz", 0, 2e10},
    [GAUGE_MAX_CLOCK] = {"max_clock_hertz", 1e6, 2e10},
    [GAUGE_MEMORY_CLOCK] = {"memory_clock_hertz", 0, 5e10},
    [GAUGE_FAN_SPEED] = {"fan_speed_ratio", 0, 2}, /* a hot card may ask for more than all */
    [GAUGE_FAN_RPM] = {"fan_rpm", 0, 5e4},
    [GAUGE_UTILIZATION] = {"utilization_ratio", 0, 1},
    [GAUGE_MEMORY_UTILIZATION] = {"memory_utilization_ratio", 0, 1},
    [GAUGE_ENCODER_UTILIZATION] = {"encoder_utilization_ratio", 0, 1},
    [GAUGE_DECODER_UTILIZATION] = {"decoder_utilization_ratio", 0, 1},
    [GAUGE_ENGINE_ACTIVE] = {"engine_active_ratio", 0, 1},
    [GAUGE_SM_ACTIVE] = {"sm_active_ratio", 0, 1},
    [GAUGE_SM_OCCUPANCY] = {"sm_occupancy_ratio", 0, 1},
    [GAUGE_TENSOR_ACTIVE] = {"tensor_active_ratio", 0, 1},
    [GAUGE_DRAM_ACTIVE] = {"dram_active_ratio", 0, 1},
    [GAUGE_PCIE_SEND_RATE] = {"pcie_sent_bytes_per_second", 0, 1e13},
    [GAUGE_PCIE_RECEIVE_RATE] = {"pcie_received_bytes_per_second", 0, 1e13},
    [GAUGE_NVLINK_RATE] = {"nvlink_bytes_per_second", 0, 1e14},
    [GAUGE_VGPU_LICENSED] = {"vgpu_licensed", 0, 1},
    [GAUGE_MEMORY_RESERVED] = {"memory_reserved_bytes", 0, 1e14},
    [GAUGE_MEMORY_USED] = {"memory_used_bytes", 0, 1e14},
    [GAUGE_MEMORY_FREE] = {"memory_free_bytes", 0, 1e14},
    [GAUGE_MEMORY_UNOWNED] = {"memory_unowned_bytes", 0, 1e14},
    [GAUGE_ECC_ENABLED] = {"ecc_enabled", 0, 1},
    [GAUGE_ECC_DEFAULT] = {"ecc_enabled_by_default", 0, 1},
    [GAUGE_CORRECTED_ERRORS] = {"corrected_errors", COUNT},
    [GAUGE_UNCORRECTED_ERRORS] = {"uncorrected_errors", COUNT},
    [GAUGE_DEFERRED_ERRORS] = {"deferred_errors", COUNT},
    [GAUGE_REMAPPED_ROWS] = {"remapped_rows", 0, 1e6},
    [GAUGE_CORRECTABLE_REMAPPED_ROWS] = {"correctable_remapped_rows", 0, 1e6},
    [GAUGE_UNCORRECTABLE_REMAPPED_ROWS] = {"uncorrectable_remapped_rows", 0, 1e6},
    [GAUGE_REMAP_PENDING] = {"remap_pending", 0, 1},
    [GAUGE_REMAP_FAILED] = {"remap_failed", 0, 1},
    [GAUGE_REPAIR_PENDING] = {"repair_pending", 0, 1},
    [GAUGE_UNREPAIRABLE_MEMORY] = {"unrepairable_memory", 0, 1},
    [GAUGE_SRAM_THRESHOLD_EXCEEDED] = {"sram_threshold_exceeded", 0, 1},
    [GAUGE_INFOROM_CORRUPT] = {"inforom_corrupt", 0, 1},
    [GAUGE_BAD_PAGES] = {"bad_pages", COUNT},
    [GAUGE_BAD_PAGE_LIMIT] = {"bad_page_limit", 1, 1e9},
    [GAUGE_RECOVERY_ACTION] = {"recovery_action", 0, 15},
    [GAUGE_PCIE_REPLAYS] = {"pcie_replays", 0, 4e9},
    [GAUGE_PCIE_CORRECTED_ERRORS] = {"pcie_corrected_errors", COUNT},
    [GAUGE_PCIE_NONFATAL_ERRORS] = {"pcie_nonfatal_errors", COUNT},
    [GAUGE_PCIE_FATAL_ERRORS] = {"pcie_fatal_errors", COUNT},
    [GAUGE_LINK_SPEED] = {"pcie_transfers_per_second", 1e9, 1e12},
    [GAUGE_LINK_WIDTH] = {"pcie_lanes", 1, 32},
    [GAUGE_LINK_MAX_SPEED] = {"pcie_max_transfers_per_second", 1e9, 1e12},
    [GAUGE_LINK_MAX_WIDTH] = {"pcie_max_lanes", 1, 32},
};

const char *const throttle_names[N_THROTTLES] = {"power_cap", "thermal", "hardware_slowdown",
                                                 "power_brake"};
const char *const occupancy_names[N_OCCUPANCIES] = {"unknown", "free", "in_use"};

void readings_set(Readings *readings, Gauge gauge, double value)
{
    if (!(value >= gauge_table[gauge].min && value <= gauge_table[gauge].max))
        return;
    readings->known |= GAUGE_BIT(gauge);
    readings->values[gauge] = value;
}

double readings_get(const Readings *readings, Gauge gauge)
{
    return readings->known & GAUGE_BIT(gauge) ? readings->values[gauge] : NAN;
}

double readings_growth(const Readings *before, const Readings *after, Gauge gauge)
{
    return fmax(readings_get(after, gauge) - readings_get(before, gauge), 0);
}

json_t *throttle_to_json(uint32_t throttle)
{
    return json_names_of_bits(throttle_names, N_THROTTLES, throttle);
}

static json_t *throttle_time_to_message(const ThrottleTime *time)
{
    if (!time->elapsed)
        return NULL;
    json_t *json = json_object();
    json_put_u64_string(json, "elapsed", time->elapsed);
    for (Throttle throttle = 0; throttle < N_THROTTLES; throttle++)
        json_put_u64_string(json, throttle_names[throttle], time->throttled[throttle]);
    return json;
}

static ThrottleTime throttle_time_from_message(const json_t *json)
{
    ThrottleTime time = {.elapsed = json_get_u64_string(json, "elapsed")};
    for (Throttle throttle = 0; throttle < N_THROTTLES; throttle++)
        time.throttled[throttle] = json_get_u64_string(json, throttle_names[throttle]);
    return time;
}

json_t *readings_to_message(const Readings *readings)
{
    json_t *json = json_object();
    for (Gauge gauge = 0; gauge < N_GAUGES; gauge++)
        if (!isnan(readings_get(readings, gauge)))
            json_put_real(json, gauge_table[gauge].name, readings->values[gauge]);
    if (readings->knows_throttle)
        json_put_u64(json, "throttle", readings->throttle);
    json_put(json, "throttle_time", throttle_time_to_message(&readings->throttle_time));
    json_put(json, "links", links_to_message(&readings->links));
    json_put(json, "fabric", fabric_to_json(&readings->fabric));
    json_put_text(json, "occupancy", occupancy_names[readings->occupancy]);
    json_put_text(json, "user", readings->user);
    json_put_nonzero(json, "user_pid", readings->user_pid);
    json_t *pids = json_array();
    for (uint32_t i = 0; i < readings->n_pids; i++)
        json_array_append_new(pids, json_integer(readings->pids[i]));
    json_put(json, "pids", pids);
    json_put_bool(json, "exclusive", readings->exclusive);
    json_put_bool(json, "mig", readings->mig);
    json_put_nonzero(json, "mig_layout", readings->mig_layout);
    json_put_nonzero(json, "gpu_instance", readings->gpu_instance);
    json_put_bool(json, "asleep", readings->asleep);
    json_put_bool(json, "under_load", readings->under_load);
    json_put_bool(json, "sees_slot", readings->sees_slot);
    json_put_bool(json, "off_bus", readings->off_bus);
    json_put_bool(json, "library_is_down", readings->library_is_down);
    json_put_text(json, "blocked", readings->blocked);
    json_put_text(json, "trouble", readings->trouble);
    return json;
}

bool readings_from_message(const json_t *json, Readings *ret)
{
    const int occupancy = NAME_LOOKUP(occupancy_names, json_get_text(json, "occupancy"));
    if (occupancy < 0)
        return false;
    *ret = (Readings){
        .knows_throttle = json_object_get(json, "throttle") != NULL,
        .throttle = json_get_u32(json, "throttle") & ((1U << N_THROTTLES) - 1),
        .throttle_time = throttle_time_from_message(json_get_object(json, "throttle_time")),
        .links = links_from_message(json_get_object(json, "links")),
        .fabric = fabric_from_json(json_get_object(json, "fabric")),
        .occupancy = (Occupancy)occupancy,
        .user_pid = json_get_u32(json, "user_pid"),
        .exclusive = json_get_bool(json, "exclusive"),
        .mig = json_get_bool(json, "mig"),
        .mig_layout = json_get_u32(json, "mig_layout"),
        .gpu_instance = json_get_u32(json, "gpu_instance"),
        .asleep = json_get_bool(json, "asleep"),
        .under_load = json_get_bool(json, "under_load"),
        .sees_slot = json_get_bool(json, "sees_slot"),
        .off_bus = json_get_bool(json, "off_bus"),
        .library_is_down = json_get_bool(json, "library_is_down"),
    };
    for (Gauge gauge = 0; gauge < N_GAUGES; gauge++)
        if (json_is_number(json_object_get(json, gauge_table[gauge].name)))
            readings_set(ret, gauge, json_get_real(json, gauge_table[gauge].name));
    JSON_EACH (pid, json_object_get(json, "pids"))
        if (ret->n_pids < MAX_USERS)
            ret->pids[ret->n_pids++] = (uint32_t)json_integer_value(pid);
    TEXT_COPY(ret->user, json_get_text(json, "user"));
    TEXT_COPY(ret->blocked, json_get_text(json, "blocked"));
    TEXT_COPY(ret->trouble, json_get_text(json, "trouble"));
    return true;
}
