/* One GPU's sensors, from NVML. */
#include "worker/telemetry/nvml/library.h"

static void read_throttle(NvmlGpu *gpu, Readings *readings)
{
    static const NvmlU64 masks[N_THROTTLES] = {
        [THROTTLE_POWER_CAP] = NV_THROTTLE_SW_POWER_CAP,
        [THROTTLE_THERMAL] = NV_THROTTLE_SW_THERMAL | NV_THROTTLE_HW_THERMAL,
        [THROTTLE_HARDWARE_SLOWDOWN] = NV_THROTTLE_HW_SLOWDOWN,
        [THROTTLE_POWER_BRAKE] = NV_THROTTLE_HW_POWER_BRAKE,
    };
    NvmlU64 bits;
    readings->knows_throttle = NVML_GET(gpu, nvmlDeviceGetCurrentClocksThrottleReasons, &bits);
    for (Throttle throttle = 0; readings->knows_throttle && throttle < N_THROTTLES; throttle++)
        readings->throttle |= (uint32_t)((bits & masks[throttle]) != 0) << throttle;
}

static void read_memory_use(NvmlGpu *gpu, Readings *readings)
{
    NvmlMemory memory = {.version = NV_MEMORY_VERSION};
    if (NVML_GET(gpu, nvmlDeviceGetMemoryInfo_v2, &memory)) {
        readings_set(readings, GAUGE_MEMORY_USED, (double)memory.used);
        readings_set(readings, GAUGE_MEMORY_FREE, (double)memory.free);
        readings_set(readings, GAUGE_MEMORY_RESERVED, (double)memory.reserved);
    }
}

static void read_sensors(NvmlGpu *gpu, Readings *readings)
{
    unsigned n;
    NvmlUtilization utilization;
    if (NVML_GET(gpu, nvmlDeviceGetTemperature, NV_TEMPERATURE_GPU, &n))
        readings_set(readings, GAUGE_TEMPERATURE, n);
    if (NVML_GET(gpu, nvmlDeviceGetPowerUsage, &n))
        readings_set(readings, GAUGE_POWER, n / 1e3);
    if (NVML_GET(gpu, nvmlDeviceGetEnforcedPowerLimit, &n))
        readings_set(readings, GAUGE_POWER_LIMIT, n / 1e3);
    if (NVML_GET(gpu, nvmlDeviceGetPowerManagementDefaultLimit, &n))
        readings_set(readings, GAUGE_DEFAULT_POWER_LIMIT, n / 1e3);
    if (NVML_GET(gpu, nvmlDeviceGetClockInfo, NV_CLOCK_SM, &n))
        readings_set(readings, GAUGE_CLOCK, n * 1e6);
    if (NVML_GET(gpu, nvmlDeviceGetMaxClockInfo, NV_CLOCK_SM, &n))
        readings_set(readings, GAUGE_MAX_CLOCK, n * 1e6);
    if (NVML_GET(gpu, nvmlDeviceGetClockInfo, NV_CLOCK_MEM, &n))
        readings_set(readings, GAUGE_MEMORY_CLOCK, n * 1e6);
    if (NVML_GET(gpu, nvmlDeviceGetUtilizationRates, &utilization)) {
        readings_set(readings, GAUGE_UTILIZATION, utilization.gpu / 100.0);
        readings_set(readings, GAUGE_MEMORY_UTILIZATION, utilization.memory / 100.0);
    }
    read_memory_use(gpu, readings);
    read_throttle(gpu, readings);
}

static void read_license(NvmlGpu *gpu, Readings *readings)
{
    NvmlLicenses licenses = {0};
    if (!NVML_GET(gpu, nvmlDeviceGetGridLicensableFeatures_v4, &licenses))
        return;
    bool is_licensed = false;
    for (size_t i = 0; i < MIN(licenses.count, ARRAY_SIZE(licenses.items)); i++)
        is_licensed |= licenses.items[i].code == NV_GRID_LICENSE_FEATURE_CODE_VGPU &&
                       licenses.items[i].is_licensed;
    readings_set(readings, GAUGE_VGPU_LICENSED, licenses.is_supported && is_licensed);
}

static void read_slow_sensors(NvmlGpu *gpu, Readings *readings)
{
    unsigned n, period_usec;
    NvmlU64 millijoules;
    if (NVML_GET(gpu, nvmlDeviceGetTotalEnergyConsumption, &millijoules))
        readings_set(readings, GAUGE_ENERGY, (double)millijoules / 1e3);
    if (NVML_GET(gpu, nvmlDeviceGetEncoderUtilization, &n, &period_usec))
        readings_set(readings, GAUGE_ENCODER_UTILIZATION, n / 100.0);
    if (NVML_GET(gpu, nvmlDeviceGetDecoderUtilization, &n, &period_usec))
        readings_set(readings, GAUGE_DECODER_UTILIZATION, n / 100.0);
    read_license(gpu, readings);
    if (NVML_GET(gpu, nvmlDeviceGetFanSpeed, &n))
        readings_set(readings, GAUGE_FAN_SPEED, n / 100.0);
    if (NVML_GET(gpu, nvmlDeviceGetPcieReplayCounter, &n))
        readings_set(readings, GAUGE_PCIE_REPLAYS, n);
    NvmlField temperature = {.id = NV_FI_DEV_MEMORY_TEMP};
    nvml_read_fields(gpu, "the memory temperature", &temperature, 1);
    readings_set(readings, GAUGE_MEMORY_TEMPERATURE, nvml_field_value(&temperature));
    NvmlField action = {.id = NV_FI_DEV_GET_GPU_RECOVERY_ACTION};
    nvml_read_fields(gpu, "the recovery action", &action, 1);
    readings_set(readings, GAUGE_RECOVERY_ACTION, nvml_field_value(&action));
}

static bool needs_persistence(NvmlGpu *gpu)
{
    NvmlConfidential state;
    unsigned is_persistent;
    return NVML_GET(gpu, nvmlDeviceGetPersistenceMode, &is_persistent) && !is_persistent &&
           nvml_may_ask(gpu, "nvmlSystemGetConfComputeState") &&
           NVML_CALL(gpu->nvml, nvmlSystemGetConfComputeState, &state) == NV_SUCCESS && state.is_on;
}

static void read_all(NvmlGpu *gpu, Readings *readings)
{
    unsigned mode;
    readings->exclusive =
        NVML_GET(gpu, nvmlDeviceGetComputeMode, &mode) && mode != NV_COMPUTEMODE_DEFAULT;
    if (gpu->fault)
        return;
    readings->mig = nvml_is_mig(gpu);
    read_sensors(gpu, readings);
    if (gpu->query->thorough) {
        read_slow_sensors(gpu, readings);
        nvml_read_memory_health(gpu, readings);
        readings->mig_layout = readings->mig ? nvml_mig_layout(gpu) : 0;
        readings->links = nvml_read_links(gpu);
        readings->fabric = nvml_read_fabric(gpu);
    }
    if (gpu->query->profiles && !gpu->fault)
        nvml_read_activity(gpu, readings);
    if (!gpu->query->context_open)
        readings->needs_persistence = needs_persistence(gpu);
    nvml_find_users(gpu, readings);
}

/* Its memory, its activity and its processes are all that an instance has of its own. */
static void read_instance(NvmlGpu *gpu, Readings *readings)
{
    unsigned id;
    read_memory_use(gpu, readings);
    if (gpu->query->thorough && NVML_GET(gpu, nvmlDeviceGetGpuInstanceId, &id))
        readings->gpu_instance = id + 1;
    if (gpu->query->profiles && readings->gpu_instance)
        nvml_read_activity(gpu, readings);
    nvml_find_users(gpu, readings);
}

void nvml_read(const Nvml *nvml, const SensorQuery *query, Readings *readings)
{
    NvmlGpu gpu = {nvml, .query = query};
    nvml_note(&gpu, nvml->status);
    TEXT_COPY(readings->trouble, nvml->trouble);
    readings->library_is_down = !nvml->has_started || nvml->status == NV_ERROR_NO_PERMISSION;
    if (!*nvml->trouble)
        (facts_are_of_instance(query->device) ? read_instance : read_all)(&gpu, readings);
    if (!gpu.fault)
        return;
    TEXT_FORMAT(readings->trouble, "NVML error %u: %s", gpu.fault, nvml_explain(gpu.fault));
    if (readings_get(readings, GAUGE_RECOVERY_ACTION) != RECOVERY_REBOOT)
        readings_set(readings, GAUGE_RECOVERY_ACTION,
                     gpu.fault == NV_ERROR_GPU_IS_LOST ? RECOVERY_REBOOT : RECOVERY_RESET);
}
