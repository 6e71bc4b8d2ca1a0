/* A GPU's memory errors and repairs, and its InfoROM, from NVML. */
#include "worker/telemetry/nvml/library.h"

#include <math.h>

#define RETIRED_PAGE_LIMIT 60 /* from which NVIDIA takes a card back; its table holds about 64 */

static void read_ecc(NvmlGpu *gpu, Readings *readings)
{
    unsigned enabled, pending;
    NvmlU64 errors;
    if (NVML_GET(gpu, nvmlDeviceGetEccMode, &enabled, &pending))
        readings_set(readings, GAUGE_ECC_ENABLED, enabled);
    if (NVML_GET(gpu, nvmlDeviceGetDefaultEccMode, &enabled))
        readings_set(readings, GAUGE_ECC_DEFAULT, enabled);
    if (NVML_GET(gpu, nvmlDeviceGetTotalEccErrors, NV_MEMORY_ERROR_TYPE_CORRECTED, NV_VOLATILE_ECC,
                 &errors))
        readings_set(readings, GAUGE_CORRECTED_ERRORS, (double)errors);
    if (NVML_GET(gpu, nvmlDeviceGetTotalEccErrors, NV_MEMORY_ERROR_TYPE_UNCORRECTED,
                 NV_VOLATILE_ECC, &errors))
        readings_set(readings, GAUGE_UNCORRECTED_ERRORS, (double)errors);
}

static double retired_pages(NvmlGpu *gpu, unsigned cause)
{
    unsigned count = 0; /* with no room for their addresses, it only counts them */
    const unsigned status =
        NVML_STATUS(gpu, nvmlDeviceGetRetiredPages, cause, &count, &(NvmlU64){0});
    return status == NV_SUCCESS || status == NV_ERROR_INSUFFICIENT_SIZE ? (double)count : NAN;
}

/* Before Ampere, pages are retired. Since then, rows are remapped. */
static void read_spares(NvmlGpu *gpu, Readings *readings)
{
    unsigned correctable, uncorrectable, pending, failed;
    if (NVML_GET(gpu, nvmlDeviceGetRemappedRows, &correctable, &uncorrectable, &pending, &failed)) {
        readings_set(readings, GAUGE_REMAPPED_ROWS, (double)correctable + uncorrectable);
        readings_set(readings, GAUGE_CORRECTABLE_REMAPPED_ROWS, correctable);
        readings_set(readings, GAUGE_UNCORRECTABLE_REMAPPED_ROWS, uncorrectable);
        readings_set(readings, GAUGE_REMAP_PENDING, pending);
        readings_set(readings, GAUGE_REMAP_FAILED, failed);
    } else if (NVML_GET(gpu, nvmlDeviceGetRetiredPagesPendingStatus, &pending))
        readings_set(readings, GAUGE_REMAP_PENDING, pending);

    const double pages =
        retired_pages(gpu, NV_PAGE_RETIREMENT_CAUSE_MULTIPLE_SINGLE_BIT_ECC_ERRORS) +
        retired_pages(gpu, NV_PAGE_RETIREMENT_CAUSE_DOUBLE_BIT_ECC_ERROR);
    readings_set(readings, GAUGE_BAD_PAGES, pages);
    if (!isnan(pages))
        readings_set(readings, GAUGE_BAD_PAGE_LIMIT, RETIRED_PAGE_LIMIT);
}

static void read_repair_flags(NvmlGpu *gpu, Readings *readings)
{
    NvmlSramStatus sram = {.version = NV_SRAM_STATUS_VERSION};
    NvmlRepairStatus repair = {.version = NV_REPAIR_STATUS_VERSION};
    NvmlUnrepairable unrepairable = {0};
    if (NVML_GET(gpu, nvmlDeviceGetSramEccErrorStatus, &sram))
        readings_set(readings, GAUGE_SRAM_THRESHOLD_EXCEEDED, sram.threshold_exceeded);
    if (NVML_GET(gpu, nvmlDeviceGetRepairStatus, &repair))
        readings_set(readings, GAUGE_REPAIR_PENDING, repair.channel_pending | repair.tpc_pending);
    if (NVML_GET(gpu, nvmlDeviceGetUnrepairableMemoryFlag_v1, &unrepairable))
        readings_set(readings, GAUGE_UNREPAIRABLE_MEMORY, unrepairable.is_set);
}

void nvml_read_memory_health(NvmlGpu *gpu, Readings *readings)
{
    read_ecc(gpu, readings);
    read_spares(gpu, readings);
    read_repair_flags(gpu, readings);
    if (!gpu->query->reads_flash)
        return;
    const unsigned status = NVML_STATUS(gpu, nvmlDeviceValidateInforom);
    if (status == NV_SUCCESS || status == NV_ERROR_CORRUPTED_INFOROM)
        readings_set(readings, GAUGE_INFOROM_CORRUPT, status != NV_SUCCESS);
}
