/* The part of NVML's interface that we use, declared here so that building needs no NVIDIA SDK.
 * tests/abi/nvml_abi.c checks all of it against the real header. */
#pragma once

/* The checker supplies the real header's types in place of these. */
#ifndef NVML_TYPE
#define NVML_TYPE(ours, theirs) ours
#endif

typedef unsigned long long NvmlU64;
typedef struct nvmlDevice_st *NvmlHandle;
typedef struct nvmlGpmSample_st *NvmlGpmSample;

enum {
    NV_SUCCESS = 0,
    NV_ERROR_INVALID_ARGUMENT = 2,
    NV_ERROR_NOT_SUPPORTED = 3,
    NV_ERROR_NO_PERMISSION = 4,
    NV_ERROR_INSUFFICIENT_SIZE = 7,
    NV_ERROR_DRIVER_NOT_LOADED = 9,
    NV_ERROR_FUNCTION_NOT_FOUND = 13,
    NV_ERROR_CORRUPTED_INFOROM = 14,
    NV_ERROR_GPU_IS_LOST = 15,
    NV_ERROR_RESET_REQUIRED = 16,
    NV_ERROR_LIB_RM_VERSION_MISMATCH = 18,

    NV_TEMPERATURE_GPU = 0,
    NV_CLOCK_SM = 1,
    NV_CLOCK_MEM = 2,
    NV_COMPUTEMODE_DEFAULT = 0,
    NV_GPU_VIRTUALIZATION_MODE_HOST_VGPU = 3,
    NV_GPU_VIRTUALIZATION_MODE_HOST_VSGA = 4,
    NV_MEMORY_ERROR_TYPE_CORRECTED = 0,
    NV_MEMORY_ERROR_TYPE_UNCORRECTED = 1,
    NV_VOLATILE_ECC = 0,
    NV_PAGE_RETIREMENT_CAUSE_MULTIPLE_SINGLE_BIT_ECC_ERRORS = 0,
    NV_PAGE_RETIREMENT_CAUSE_DOUBLE_BIT_ECC_ERROR = 1,
    NV_DEVICE_UUID_V2_BUFFER_SIZE = 96, /* the longest of the texts that we ask for */

    NV_MEMORY_VERSION = 0x02000028,
    NV_SRAM_STATUS_VERSION = 0x01000068,
    NV_REPAIR_STATUS_VERSION = 0x0100000c,
    NV_FABRIC_VERSION_2 = 0x02000024,
    NV_FABRIC_VERSION_3 = 0x03000028,

    NV_VALUE_TYPE_DOUBLE = 0,
    NV_VALUE_TYPE_UNSIGNED_INT = 1,
    NV_VALUE_TYPE_UNSIGNED_LONG = 2,
    NV_VALUE_TYPE_UNSIGNED_LONG_LONG = 3,
    NV_VALUE_TYPE_SIGNED_LONG_LONG = 4,
    NV_VALUE_TYPE_SIGNED_INT = 5,
    NV_VALUE_TYPE_UNSIGNED_SHORT = 6,

    NV_FI_DEV_MEMORY_TEMP = 82,
    NV_FI_DEV_NVLINK_THROUGHPUT_DATA_TX = 138,
    NV_FI_DEV_NVLINK_THROUGHPUT_DATA_RX = 139,
    NV_FI_DEV_NVLINK_ERROR_DL_REPLAY = 161,
    NV_FI_DEV_NVLINK_ERROR_DL_RECOVERY = 162,
    NV_FI_DEV_NVLINK_ERROR_DL_CRC = 163,
    NV_FI_DEV_NVLINK_GET_SPEED = 164,
    NV_FI_DEV_NVLINK_GET_STATE = 165,
    NV_FI_DEV_NVLINK_COUNT_MALFORMED_PACKET_ERRORS = 206,
    NV_FI_DEV_NVLINK_COUNT_BUFFER_OVERRUN_ERRORS = 207,
    NV_FI_DEV_NVLINK_COUNT_RCV_ERRORS = 208,
    NV_FI_DEV_NVLINK_COUNT_RCV_REMOTE_ERRORS = 209,
    NV_FI_DEV_NVLINK_COUNT_RCV_GENERAL_ERRORS = 210,
    NV_FI_DEV_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS = 211,
    NV_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS = 215,
    NV_FI_DEV_NVLINK_COUNT_EFFECTIVE_ERRORS = 219,
    NV_FI_DEV_NVLINK_COUNT_EFFECTIVE_BER = 220,
    NV_FI_DEV_NVLINK_COUNT_SYMBOL_ERRORS = 221,
    NV_FI_DEV_GET_GPU_RECOVERY_ACTION = 230,

    NV_GRID_LICENSE_FEATURE_CODE_VGPU = 1,
    NV_GRID_LICENSE_FEATURE_MAX_COUNT = 3,

    NV_GPM_SUPPORT_VERSION = 1,
    NV_GPM_METRICS_GET_VERSION = 1,
    NV_GPM_METRIC_GRAPHICS_UTIL = 1,
    NV_GPM_METRIC_SM_UTIL = 2,
    NV_GPM_METRIC_SM_OCCUPANCY = 3,
    NV_GPM_METRIC_ANY_TENSOR_UTIL = 5,
    NV_GPM_METRIC_DRAM_BW_UTIL = 10,
    NV_GPM_METRIC_PCIE_TX_PER_SEC = 20,
    NV_GPM_METRIC_PCIE_RX_PER_SEC = 21,
    NV_GPM_METRIC_MAX = 333, /* it grows with each release; a call uses only the first `count` */

    NV_NVLINK_STATE_SLEEP = 2,
    NV_NVLINK_DEVICE_TYPE_SWITCH = 2,
    NV_NVLINK_ERROR_DL_REPLAY = 0,
    NV_NVLINK_ERROR_DL_RECOVERY = 1,
    NV_NVLINK_ERROR_DL_CRC_FLIT = 2,
    NV_NVLINK_ERROR_DL_CRC_DATA = 3,
    NV_NVLINK_BER_MANTISSA_SHIFT = 8,
    NV_NVLINK_BER_MANTISSA_WIDTH = 0xf,
    NV_NVLINK_BER_EXP_WIDTH = 0xff,

    /* Each flag of the fabric's health has two bits, and its configuration four. */
    NV_FABRIC_FLAG_MASK = 0x3,
    NV_FABRIC_FLAG_TRUE = 1,
    NV_FABRIC_CONFIGURATION_MASK = 0xf,
    NV_FABRIC_CONFIGURATION_CORRECT = 1,
    NV_GPU_FABRIC_HEALTH_MASK_SHIFT_DEGRADED_BW = 0,
    NV_GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_RECOVERY = 2,
    NV_GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_UNHEALTHY = 4,
    NV_GPU_FABRIC_HEALTH_MASK_SHIFT_ACCESS_TIMEOUT_RECOVERY = 6,
    NV_GPU_FABRIC_HEALTH_MASK_SHIFT_INCORRECT_CONFIGURATION = 8,
    NV_GPU_FABRIC_HEALTH_SUMMARY_UNHEALTHY = 2,
    NV_GPU_FABRIC_HEALTH_SUMMARY_LIMITED_CAPACITY = 3,

    NV_THROTTLE_SW_POWER_CAP = 0x04,
    NV_THROTTLE_HW_SLOWDOWN = 0x08,
    NV_THROTTLE_SW_THERMAL = 0x20,
    NV_THROTTLE_HW_THERMAL = 0x40,
    NV_THROTTLE_HW_POWER_BRAKE = 0x80,
};

typedef struct NvmlPci {
    char legacy_bus_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char bus_id[32];
} NvmlPci;

typedef struct NvmlMemory {
    unsigned version;
    NvmlU64 total, reserved, free, used;
} NvmlMemory;

typedef struct NvmlUtilization {
    unsigned gpu, memory;
} NvmlUtilization;

typedef struct NvmlProcess {
    unsigned pid;
    NvmlU64 used_memory;
    unsigned gpu_instance, compute_instance;
} NvmlProcess;

typedef struct NvmlConfidential {
    unsigned environment, is_on, dev_tools_mode;
} NvmlConfidential;

typedef struct NvmlField {
    unsigned id, scope;
    long long timestamp, latency_usec;
    unsigned type, status;
    union {
        double real;
        unsigned u32;
        int s32;
        NvmlU64 u64;
        long long s64;
        unsigned short u16;
    } value;
} NvmlField;

typedef struct NvmlSramStatus {
    unsigned version;
    NvmlU64 counts[11];
    unsigned threshold_exceeded;
} NvmlSramStatus;

typedef struct NvmlRepairStatus {
    unsigned version, channel_pending, tpc_pending;
} NvmlRepairStatus;

typedef struct NvmlUnrepairable {
    unsigned is_set;
} NvmlUnrepairable;

typedef struct NvmlLicense {
    unsigned code, is_licensed;
    char details[276];
} NvmlLicense;

typedef struct NvmlLicenses {
    int is_supported;
    unsigned count;
    NvmlLicense items[NV_GRID_LICENSE_FEATURE_MAX_COUNT];
} NvmlLicenses;

typedef struct NvmlGpmSupport {
    unsigned version, is_supported;
} NvmlGpmSupport;

typedef struct NvmlGpmMetric {
    unsigned id, status;
    double value;
    char *names[3];
} NvmlGpmMetric;

typedef struct NvmlGpmMetrics {
    unsigned version, count;
    NvmlGpmSample before, after;
    NvmlGpmMetric items[NV_GPM_METRIC_MAX];
} NvmlGpmMetrics;

/* All that drivers before 550 give. */
typedef struct NvmlFabricV1 {
    unsigned char cluster_uuid[16];
    unsigned status, clique;
    unsigned char state;
} NvmlFabricV1;

/* Version 2 ends before the summary. */
typedef struct NvmlFabric {
    unsigned version;
    NvmlFabricV1 v1;
    unsigned health;
    unsigned char summary;
} NvmlFabric;

/* X(name, parameters). Each returns an unsigned status. */
/* clang-format off */
#define NVML_FUNCTIONS(X)                                                                          \
    X(nvmlInit_v2, (void))                                                                         \
    X(nvmlSystemGetDriverVersion, (char *, unsigned))                                              \
    X(nvmlSystemGetCudaDriverVersion, (int *))                                                     \
    X(nvmlSystemGetConfComputeState,                                                               \
      (NVML_TYPE(NvmlConfidential, nvmlConfComputeSystemState_t) *))                               \
    X(nvmlDeviceGetPersistenceMode, (NvmlHandle, unsigned *))                                      \
    X(nvmlDeviceGetCount_v2, (unsigned *))                                                         \
    X(nvmlDeviceGetHandleByIndex_v2, (unsigned, NvmlHandle *))                                     \
    X(nvmlDeviceGetHandleByPciBusId_v2, (const char *, NvmlHandle *))                              \
    X(nvmlDeviceGetPciInfo_v3, (NvmlHandle, NVML_TYPE(NvmlPci, nvmlPciInfo_t) *))                  \
    X(nvmlDeviceGetUUID, (NvmlHandle, char *, unsigned))                                           \
    X(nvmlDeviceGetSerial, (NvmlHandle, char *, unsigned))                                         \
    X(nvmlDeviceGetName, (NvmlHandle, char *, unsigned))                                           \
    X(nvmlDeviceGetCudaComputeCapability, (NvmlHandle, int *, int *))                              \
    X(nvmlDeviceGetVirtualizationMode, (NvmlHandle, unsigned *)) \
    X(nvmlDeviceGetMigMode, (NvmlHandle, unsigned *, unsigned *))                                  \
    X(nvmlDeviceGetMaxMigDeviceCount, (NvmlHandle, unsigned *))                                    \
    X(nvmlDeviceGetMigDeviceHandleByIndex, (NvmlHandle, unsigned, NvmlHandle *))                   \
    X(nvmlDeviceGetHandleByUUID, (const char *, NvmlHandle *))                                     \
    X(nvmlDeviceGetComputeMode, (NvmlHandle, unsigned *))                                          \
    X(nvmlDeviceGetMemoryInfo_v2, (NvmlHandle, NVML_TYPE(NvmlMemory, nvmlMemory_v2_t) *))          \
    X(nvmlDeviceGetTemperature, (NvmlHandle, unsigned, unsigned *))                                \
    X(nvmlDeviceGetPowerUsage, (NvmlHandle, unsigned *))                                           \
    X(nvmlDeviceGetEnforcedPowerLimit, (NvmlHandle, unsigned *))                                   \
    X(nvmlDeviceGetPowerManagementDefaultLimit, (NvmlHandle, unsigned *))                          \
    X(nvmlDeviceGetClockInfo, (NvmlHandle, unsigned, unsigned *))                                  \
    X(nvmlDeviceGetUtilizationRates, (NvmlHandle, NVML_TYPE(NvmlUtilization, nvmlUtilization_t) *))\
    X(nvmlDeviceGetCurrentClocksThrottleReasons, (NvmlHandle, NvmlU64 *))                          \
    X(nvmlDeviceGetTotalEccErrors, (NvmlHandle, unsigned, unsigned, NvmlU64 *))                    \
    X(nvmlDeviceGetRemappedRows, (NvmlHandle, unsigned *, unsigned *, unsigned *, unsigned *))     \
    X(nvmlDeviceGetRetiredPagesPendingStatus, (NvmlHandle, unsigned *))                            \
    X(nvmlDeviceGetPcieReplayCounter, (NvmlHandle, unsigned *))                                    \
    X(nvmlDeviceGetVbiosVersion, (NvmlHandle, char *, unsigned))                                   \
    X(nvmlDeviceGetBoardPartNumber, (NvmlHandle, char *, unsigned))                                \
    X(nvmlDeviceGetNumaNodeId, (NvmlHandle, unsigned *))                                           \
    X(nvmlDeviceGetFanSpeed, (NvmlHandle, unsigned *))                                             \
    X(nvmlDeviceGetMaxClockInfo, (NvmlHandle, unsigned, unsigned *))                               \
    X(nvmlDeviceGetEccMode, (NvmlHandle, unsigned *, unsigned *))                                  \
    X(nvmlDeviceGetDefaultEccMode, (NvmlHandle, unsigned *))                                       \
    X(nvmlDeviceGetRetiredPages, (NvmlHandle, unsigned, unsigned *, NvmlU64 *))                    \
    X(nvmlDeviceGetSramEccErrorStatus,                                                             \
      (NvmlHandle, NVML_TYPE(NvmlSramStatus, nvmlEccSramErrorStatus_t) *))                         \
    X(nvmlDeviceGetRepairStatus, (NvmlHandle, NVML_TYPE(NvmlRepairStatus, nvmlRepairStatus_t) *))  \
    X(nvmlDeviceGetUnrepairableMemoryFlag_v1,                                                      \
      (NvmlHandle, NVML_TYPE(NvmlUnrepairable, nvmlUnrepairableMemoryStatus_v1_t) *))              \
    X(nvmlDeviceValidateInforom, (NvmlHandle))                                                     \
    X(nvmlDeviceGetNvLinkState, (NvmlHandle, unsigned, unsigned *))                                \
    X(nvmlDeviceGetNvLinkRemoteDeviceType, (NvmlHandle, unsigned, unsigned *))                     \
    X(nvmlDeviceGetNvLinkRemotePciInfo_v2,                                                         \
      (NvmlHandle, unsigned, NVML_TYPE(NvmlPci, nvmlPciInfo_t) *))                                 \
    X(nvmlDeviceGetNvLinkErrorCounter, (NvmlHandle, unsigned, unsigned, NvmlU64 *))                \
    X(nvmlDeviceGetGpuFabricInfo, (NvmlHandle, NVML_TYPE(NvmlFabricV1, nvmlGpuFabricInfo_t) *))    \
    X(nvmlDeviceGetGpuFabricInfoV, (NvmlHandle, NVML_TYPE(NvmlFabric, nvmlGpuFabricInfoV_t) *))    \
    X(nvmlDeviceGetFieldValues, (NvmlHandle, int, NVML_TYPE(NvmlField, nvmlFieldValue_t) *))       \
    X(nvmlDeviceGetTotalEnergyConsumption, (NvmlHandle, NvmlU64 *))                                \
    X(nvmlDeviceGetEncoderUtilization, (NvmlHandle, unsigned *, unsigned *))                       \
    X(nvmlDeviceGetDecoderUtilization, (NvmlHandle, unsigned *, unsigned *))                       \
    X(nvmlDeviceGetGridLicensableFeatures_v4,                                                      \
      (NvmlHandle, NVML_TYPE(NvmlLicenses, nvmlGridLicensableFeatures_t) *))                       \
    X(nvmlDeviceGetGpuInstanceId, (NvmlHandle, unsigned *))                                        \
    X(nvmlDeviceGetDeviceHandleFromMigDeviceHandle, (NvmlHandle, NvmlHandle *))                    \
    X(nvmlGpmQueryDeviceSupport, (NvmlHandle, NVML_TYPE(NvmlGpmSupport, nvmlGpmSupport_t) *))      \
    X(nvmlGpmSampleAlloc, (NvmlGpmSample *))                                                       \
    X(nvmlGpmSampleFree, (NvmlGpmSample))                                                          \
    X(nvmlGpmSampleGet, (NvmlHandle, NvmlGpmSample))                                               \
    X(nvmlGpmMigSampleGet, (NvmlHandle, unsigned, NvmlGpmSample))                                  \
    X(nvmlGpmMetricsGet, (NVML_TYPE(NvmlGpmMetrics, nvmlGpmMetricsGet_t) *))                       \
    X(nvmlDeviceGetComputeRunningProcesses_v3,                                                     \
      (NvmlHandle, unsigned *, NVML_TYPE(NvmlProcess, nvmlProcessInfo_t) *))                       \
    X(nvmlDeviceGetGraphicsRunningProcesses_v3,                                                    \
      (NvmlHandle, unsigned *, NVML_TYPE(NvmlProcess, nvmlProcessInfo_t) *))
/* clang-format on */
