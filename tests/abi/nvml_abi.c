/* Compiles only if our NVML declarations agree with NVIDIA's header. See `make check-abi`. */
#include <nvml.h>

#define NVML_TYPE(ours, theirs) theirs
#include "model/telemetry/readings.h"
#include "worker/telemetry/nvml/abi.h"

#include <assert.h>
#include <stddef.h>

#define SAME(ours, theirs) static_assert((long long)(ours) == (long long)(theirs), #theirs);
#define CONSTANT(name) SAME(NV_##name, NVML_##name)
#define FIELD(ours, our_field, theirs, their_field)                \
    SAME(sizeof(ours), sizeof(theirs))                             \
    SAME(offsetof(ours, our_field), offsetof(theirs, their_field)) \
    SAME(sizeof(((ours *)0)->our_field), sizeof(((theirs *)0)->their_field))
#define FABRIC_FLAG(name)                                               \
    SAME(NV_FABRIC_FLAG_MASK, NVML_GPU_FABRIC_HEALTH_MASK_WIDTH_##name) \
    SAME(NV_FABRIC_FLAG_TRUE, NVML_GPU_FABRIC_HEALTH_MASK_##name##_TRUE)
/* NOLINTBEGIN(bugprone-macro-parentheses): a declarator */
#define FUNCTION(name, parameters) \
    static_assert(__builtin_types_compatible_p(__typeof__(name), unsigned parameters), #name);

/* NOLINTEND(bugprone-macro-parentheses) */

/* Some of them have newer forms, which the older drivers in service lack. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* clang-format off */
NVML_FUNCTIONS(FUNCTION)

FIELD(NvmlConfidential, is_on, nvmlConfComputeSystemState_t, ccFeature)
CONSTANT(SUCCESS) CONSTANT(ERROR_INVALID_ARGUMENT) CONSTANT(ERROR_NOT_SUPPORTED)
CONSTANT(ERROR_NO_PERMISSION) CONSTANT(ERROR_INSUFFICIENT_SIZE) CONSTANT(ERROR_DRIVER_NOT_LOADED)
CONSTANT(ERROR_FUNCTION_NOT_FOUND) CONSTANT(ERROR_CORRUPTED_INFOROM) CONSTANT(ERROR_GPU_IS_LOST)
CONSTANT(ERROR_RESET_REQUIRED) CONSTANT(ERROR_LIB_RM_VERSION_MISMATCH) CONSTANT(TEMPERATURE_GPU)
CONSTANT(CLOCK_SM) CONSTANT(CLOCK_MEM) CONSTANT(COMPUTEMODE_DEFAULT)
CONSTANT(GPU_VIRTUALIZATION_MODE_HOST_VGPU) CONSTANT(GPU_VIRTUALIZATION_MODE_HOST_VSGA)
CONSTANT(MEMORY_ERROR_TYPE_CORRECTED) CONSTANT(MEMORY_ERROR_TYPE_UNCORRECTED) CONSTANT(VOLATILE_ECC)
CONSTANT(PAGE_RETIREMENT_CAUSE_MULTIPLE_SINGLE_BIT_ECC_ERRORS)
CONSTANT(PAGE_RETIREMENT_CAUSE_DOUBLE_BIT_ECC_ERROR) CONSTANT(DEVICE_UUID_V2_BUFFER_SIZE)
CONSTANT(VALUE_TYPE_DOUBLE) CONSTANT(VALUE_TYPE_UNSIGNED_INT) CONSTANT(VALUE_TYPE_UNSIGNED_LONG)
CONSTANT(VALUE_TYPE_UNSIGNED_LONG_LONG) CONSTANT(VALUE_TYPE_SIGNED_LONG_LONG)
CONSTANT(VALUE_TYPE_SIGNED_INT) CONSTANT(VALUE_TYPE_UNSIGNED_SHORT) CONSTANT(FI_DEV_MEMORY_TEMP)
CONSTANT(FI_DEV_NVLINK_ERROR_DL_REPLAY) CONSTANT(FI_DEV_NVLINK_ERROR_DL_RECOVERY)
CONSTANT(FI_DEV_NVLINK_ERROR_DL_CRC) CONSTANT(FI_DEV_NVLINK_GET_SPEED)
CONSTANT(FI_DEV_NVLINK_GET_STATE) CONSTANT(FI_DEV_NVLINK_COUNT_MALFORMED_PACKET_ERRORS)
CONSTANT(FI_DEV_NVLINK_COUNT_BUFFER_OVERRUN_ERRORS) CONSTANT(FI_DEV_NVLINK_COUNT_RCV_ERRORS)
CONSTANT(FI_DEV_NVLINK_COUNT_RCV_REMOTE_ERRORS) CONSTANT(FI_DEV_NVLINK_COUNT_RCV_GENERAL_ERRORS)
CONSTANT(FI_DEV_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS)
CONSTANT(FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS) CONSTANT(FI_DEV_NVLINK_COUNT_EFFECTIVE_ERRORS)
CONSTANT(FI_DEV_NVLINK_COUNT_EFFECTIVE_BER) CONSTANT(FI_DEV_NVLINK_COUNT_SYMBOL_ERRORS)
CONSTANT(FI_DEV_GET_GPU_RECOVERY_ACTION) CONSTANT(NVLINK_STATE_SLEEP)
CONSTANT(NVLINK_DEVICE_TYPE_SWITCH) CONSTANT(NVLINK_ERROR_DL_REPLAY)
CONSTANT(NVLINK_ERROR_DL_RECOVERY) CONSTANT(NVLINK_ERROR_DL_CRC_FLIT)
CONSTANT(NVLINK_ERROR_DL_CRC_DATA) CONSTANT(NVLINK_BER_MANTISSA_SHIFT)
CONSTANT(NVLINK_BER_MANTISSA_WIDTH) CONSTANT(NVLINK_BER_EXP_WIDTH)
CONSTANT(GPU_FABRIC_HEALTH_MASK_SHIFT_DEGRADED_BW)
CONSTANT(GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_RECOVERY)
CONSTANT(GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_UNHEALTHY)
CONSTANT(GPU_FABRIC_HEALTH_MASK_SHIFT_ACCESS_TIMEOUT_RECOVERY)
CONSTANT(GPU_FABRIC_HEALTH_MASK_SHIFT_INCORRECT_CONFIGURATION)
CONSTANT(GPU_FABRIC_HEALTH_SUMMARY_UNHEALTHY) CONSTANT(GPU_FABRIC_HEALTH_SUMMARY_LIMITED_CAPACITY)
CONSTANT(FI_DEV_NVLINK_THROUGHPUT_DATA_TX) CONSTANT(FI_DEV_NVLINK_THROUGHPUT_DATA_RX)
CONSTANT(GRID_LICENSE_FEATURE_CODE_VGPU) CONSTANT(GRID_LICENSE_FEATURE_MAX_COUNT)
CONSTANT(GPM_SUPPORT_VERSION) CONSTANT(GPM_METRICS_GET_VERSION) CONSTANT(GPM_METRIC_GRAPHICS_UTIL)
CONSTANT(GPM_METRIC_SM_UTIL) CONSTANT(GPM_METRIC_SM_OCCUPANCY) CONSTANT(GPM_METRIC_ANY_TENSOR_UTIL)
CONSTANT(GPM_METRIC_DRAM_BW_UTIL) CONSTANT(GPM_METRIC_PCIE_TX_PER_SEC)
CONSTANT(GPM_METRIC_PCIE_RX_PER_SEC)

SAME(NV_MEMORY_VERSION, nvmlMemory_v2)
SAME(NV_SRAM_STATUS_VERSION, nvmlEccSramErrorStatus_v1)
SAME(NV_REPAIR_STATUS_VERSION, nvmlRepairStatus_v1)
SAME(NV_FABRIC_VERSION_2, nvmlGpuFabricInfo_v2)
SAME(NV_FABRIC_VERSION_3, nvmlGpuFabricInfo_v3)
SAME(0, NVML_NVLINK_BER_EXP_SHIFT)
SAME(NV_FABRIC_CONFIGURATION_MASK, NVML_GPU_FABRIC_HEALTH_MASK_WIDTH_INCORRECT_CONFIGURATION)
SAME(NV_FABRIC_CONFIGURATION_CORRECT, NVML_GPU_FABRIC_HEALTH_MASK_INCORRECT_CONFIGURATION_NONE)
FABRIC_FLAG(DEGRADED_BW) FABRIC_FLAG(ROUTE_RECOVERY) FABRIC_FLAG(ROUTE_UNHEALTHY)
FABRIC_FLAG(ACCESS_TIMEOUT_RECOVERY)
SAME(FABRIC_NONE, NVML_GPU_FABRIC_STATE_NOT_SUPPORTED)
SAME(FABRIC_NOT_STARTED, NVML_GPU_FABRIC_STATE_NOT_STARTED)
SAME(FABRIC_IN_PROGRESS, NVML_GPU_FABRIC_STATE_IN_PROGRESS)
SAME(FABRIC_COMPLETED, NVML_GPU_FABRIC_STATE_COMPLETED)
SAME(NV_THROTTLE_SW_POWER_CAP, nvmlClocksEventReasonSwPowerCap)
SAME(NV_THROTTLE_HW_SLOWDOWN, nvmlClocksThrottleReasonHwSlowdown)
SAME(NV_THROTTLE_SW_THERMAL, nvmlClocksEventReasonSwThermalSlowdown)
SAME(NV_THROTTLE_HW_THERMAL, nvmlClocksThrottleReasonHwThermalSlowdown)
SAME(NV_THROTTLE_HW_POWER_BRAKE, nvmlClocksThrottleReasonHwPowerBrakeSlowdown)
SAME(RECOVERY_NONE, NVML_GPU_RECOVERY_ACTION_NONE)
SAME(RECOVERY_RESET, NVML_GPU_RECOVERY_ACTION_GPU_RESET)
SAME(RECOVERY_REBOOT, NVML_GPU_RECOVERY_ACTION_NODE_REBOOT)
SAME(RECOVERY_DRAIN_P2P, NVML_GPU_RECOVERY_ACTION_DRAIN_P2P)
SAME(RECOVERY_DRAIN_AND_RESET, NVML_GPU_RECOVERY_ACTION_DRAIN_AND_RESET)

FIELD(NvmlPci, bus_id, nvmlPciInfo_t, busId)
FIELD(NvmlMemory, version, nvmlMemory_v2_t, version)
FIELD(NvmlMemory, total, nvmlMemory_v2_t, total)
FIELD(NvmlMemory, used, nvmlMemory_v2_t, used)
FIELD(NvmlUtilization, gpu, nvmlUtilization_t, gpu)
FIELD(NvmlMemory, reserved, nvmlMemory_v2_t, reserved)
FIELD(NvmlUtilization, memory, nvmlUtilization_t, memory)
FIELD(NvmlLicense, code, nvmlGridLicensableFeature_t, featureCode)
FIELD(NvmlLicense, is_licensed, nvmlGridLicensableFeature_t, featureState)
FIELD(NvmlLicenses, is_supported, nvmlGridLicensableFeatures_t, isGridLicenseSupported)
FIELD(NvmlLicenses, count, nvmlGridLicensableFeatures_t, licensableFeaturesCount)
FIELD(NvmlLicenses, items, nvmlGridLicensableFeatures_t, gridLicensableFeatures)
FIELD(NvmlGpmSupport, is_supported, nvmlGpmSupport_t, isSupportedDevice)
FIELD(NvmlGpmMetric, id, nvmlGpmMetric_t, metricId)
FIELD(NvmlGpmMetric, status, nvmlGpmMetric_t, nvmlReturn)
FIELD(NvmlGpmMetric, value, nvmlGpmMetric_t, value)
SAME(offsetof(NvmlGpmMetrics, count), offsetof(nvmlGpmMetricsGet_t, numMetrics))
SAME(offsetof(NvmlGpmMetrics, before), offsetof(nvmlGpmMetricsGet_t, sample1))
SAME(offsetof(NvmlGpmMetrics, after), offsetof(nvmlGpmMetricsGet_t, sample2))
SAME(offsetof(NvmlGpmMetrics, items), offsetof(nvmlGpmMetricsGet_t, metrics))
FIELD(NvmlProcess, pid, nvmlProcessInfo_t, pid)
FIELD(NvmlField, id, nvmlFieldValue_t, fieldId)
FIELD(NvmlField, scope, nvmlFieldValue_t, scopeId)
FIELD(NvmlField, type, nvmlFieldValue_t, valueType)
FIELD(NvmlField, status, nvmlFieldValue_t, nvmlReturn)
FIELD(NvmlField, value, nvmlFieldValue_t, value)
FIELD(NvmlSramStatus, version, nvmlEccSramErrorStatus_v1_t, version)
FIELD(NvmlSramStatus, threshold_exceeded, nvmlEccSramErrorStatus_v1_t, bThresholdExceeded)
FIELD(NvmlRepairStatus, version, nvmlRepairStatus_v1_t, version)
FIELD(NvmlRepairStatus, channel_pending, nvmlRepairStatus_v1_t, bChannelRepairPending)
FIELD(NvmlRepairStatus, tpc_pending, nvmlRepairStatus_v1_t, bTpcRepairPending)
FIELD(NvmlUnrepairable, is_set, nvmlUnrepairableMemoryStatus_v1_t, bUnrepairableMemory)
FIELD(NvmlFabricV1, cluster_uuid, nvmlGpuFabricInfo_t, clusterUuid)
FIELD(NvmlFabricV1, status, nvmlGpuFabricInfo_t, status)
FIELD(NvmlFabricV1, clique, nvmlGpuFabricInfo_t, cliqueId)
FIELD(NvmlFabricV1, state, nvmlGpuFabricInfo_t, state)
FIELD(NvmlFabric, version, nvmlGpuFabricInfo_v3_t, version)
FIELD(NvmlFabric, v1.cluster_uuid, nvmlGpuFabricInfo_v3_t, clusterUuid)
FIELD(NvmlFabric, v1.state, nvmlGpuFabricInfo_v3_t, state)
FIELD(NvmlFabric, health, nvmlGpuFabricInfo_v3_t, healthMask)
FIELD(NvmlFabric, summary, nvmlGpuFabricInfo_v3_t, healthSummary)
SAME(offsetof(NvmlFabric, health), offsetof(nvmlGpuFabricInfo_v2_t, healthMask))
    /* clang-format on */
