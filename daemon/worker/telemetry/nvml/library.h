/* Loading NVML, and calling it about one GPU. */
#pragma once

#include "base/library.h"
#include "worker/telemetry/nvml.h"
#include "worker/telemetry/nvml/abi.h"
#include "worker/telemetry/query.h"

struct Nvml {
    NVML_FUNCTIONS(LIBRARY_POINTER)
    NvmlHandle handle;
    bool has_started;
    unsigned status; /* of getting this far */
    char trouble[256];
};

/* One look at one GPU. */
typedef struct NvmlGpu {
    const Nvml *nvml;
    const SensorQuery *query; /* NULL while devices are listed */
    unsigned fault;           /* "lost" or "reset required", if any call has said so */
} NvmlGpu;

/* Calls a function that this driver may lack. */
#define NVML_CALL(nvml, name, ...) \
    ((nvml)->name ? (nvml)->name(__VA_ARGS__) : NV_ERROR_FUNCTION_NOT_FOUND)

/* The same for a function of the GPU, whose handle goes before the arguments. */
#define NVML_STATUS(gpu, name, ...)                                                         \
    (nvml_may_ask(gpu, #name)                                                               \
         ? nvml_note(gpu, NVML_CALL((gpu)->nvml, name, (gpu)->nvml->handle, ##__VA_ARGS__)) \
         : NV_ERROR_FUNCTION_NOT_FOUND)
#define NVML_GET(gpu, ...) (NVML_STATUS(gpu, __VA_ARGS__) == NV_SUCCESS)

/* These two set `status`, and on failure `trouble`. */
bool nvml_load(Nvml *nvml);
bool nvml_check(Nvml *nvml, unsigned status);

/* What the error means, and what to do about it. */
const char *nvml_explain(unsigned status);

bool nvml_may_ask(const NvmlGpu *gpu, const char *name);

/* Returns `status`, having kept it if it is a fault. */
static inline unsigned nvml_note(NvmlGpu *gpu, unsigned status)
{
    if (status == NV_ERROR_GPU_IS_LOST || (status == NV_ERROR_RESET_REQUIRED && !gpu->fault))
        gpu->fault = status;
    return status;
}

/* Fills in fields whose id and scope are set. `subject` names them, should the call block. */
void nvml_read_fields(NvmlGpu *gpu, const char *subject, NvmlField *fields, size_t count);

/* NaN if the driver did not give it. */
double nvml_field_value(const NvmlField *field);

bool nvml_is_mig(NvmlGpu *gpu);

/* These two are for a card in MIG mode. The list's last entry must be that card. */
uint32_t nvml_mig_layout(NvmlGpu *gpu);
void nvml_list_instances(NvmlGpu *gpu, DeviceList *list);

/* The UUID, name and memory of a card or an instance. */
void nvml_describe_identity(NvmlGpu *gpu, DeviceFacts *facts);

void nvml_read_memory_health(NvmlGpu *gpu, Readings *readings);

/* Waits a fraction of a second, on a GPU that has any such counters. `readings` must already have
 * the links of a card, or the `gpu_instance` of a MIG instance. */
void nvml_read_activity(NvmlGpu *gpu, Readings *readings);
void nvml_find_users(NvmlGpu *gpu, Readings *readings);
Links nvml_read_links(NvmlGpu *gpu);
Fabric nvml_read_fabric(NvmlGpu *gpu);
