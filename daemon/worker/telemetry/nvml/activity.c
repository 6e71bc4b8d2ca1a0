/* What a GPU does over a short window: its performance counters (GPM, from Hopper on), and the
 * traffic on its NVLinks. NVML gives only running totals of these, and a worker does not last from
 * one reading to the next. */
#include "base/clock.h"
#include "worker/telemetry/nvml/library.h"

#include <limits.h>
#include <math.h>

#define WINDOW_USEC (200 * USEC_PER_MSEC) /* GPM needs more than 100 ms between samples */
#define ALL_LINKS UINT_MAX

static const struct {
    unsigned id;
    Gauge gauge;
    bool is_percent; /* else MiB a second */
} gpm_metrics[] = {
    {NV_GPM_METRIC_GRAPHICS_UTIL, GAUGE_ENGINE_ACTIVE, true},
    {NV_GPM_METRIC_SM_UTIL, GAUGE_SM_ACTIVE, true},
    {NV_GPM_METRIC_SM_OCCUPANCY, GAUGE_SM_OCCUPANCY, true},
    {NV_GPM_METRIC_ANY_TENSOR_UTIL, GAUGE_TENSOR_ACTIVE, true},
    {NV_GPM_METRIC_DRAM_BW_UTIL, GAUGE_DRAM_ACTIVE, true},
    {NV_GPM_METRIC_PCIE_TX_PER_SEC, GAUGE_PCIE_SEND_RATE, false},
    {NV_GPM_METRIC_PCIE_RX_PER_SEC, GAUGE_PCIE_RECEIVE_RATE, false},
};

typedef struct Totals {
    NvmlGpmSample sample; /* NULL if there is none */
    double link_bytes;    /* NaN likewise */
    uint64_t usec;
} Totals;

static void free_sample(const Nvml *nvml, NvmlGpmSample sample)
{
    if (sample)
        (void)NVML_CALL(nvml, nvmlGpmSampleFree, sample);
}

static NvmlGpmSample take_sample(NvmlGpu *card, uint32_t gpu_instance)
{
    NvmlGpmSample sample = NULL;
    if (NVML_CALL(card->nvml, nvmlGpmSampleAlloc, &sample) != NV_SUCCESS)
        return NULL;
    if (gpu_instance ? NVML_GET(card, nvmlGpmMigSampleGet, gpu_instance - 1, sample)
                     : NVML_GET(card, nvmlGpmSampleGet, sample))
        return sample;
    free_sample(card->nvml, sample);
    return NULL;
}

static double read_link_bytes(NvmlGpu *card)
{
    NvmlField kib[] = {{NV_FI_DEV_NVLINK_THROUGHPUT_DATA_TX, .scope = ALL_LINKS},
                       {NV_FI_DEV_NVLINK_THROUGHPUT_DATA_RX, .scope = ALL_LINKS}};
    nvml_read_fields(card, "the NVLink traffic", kib, ARRAY_SIZE(kib));
    return (nvml_field_value(&kib[0]) + nvml_field_value(&kib[1])) * (double)KIB;
}

static Totals read_totals(NvmlGpu *card, const Readings *readings, bool has_gpm)
{
    Totals totals = {.sample = has_gpm ? take_sample(card, readings->gpu_instance) : NULL};
    totals.link_bytes = links_in_state(&readings->links, LINK_UP) ? read_link_bytes(card) : NAN;
    totals.usec = clock_usec(CLOCK_MONOTONIC);
    return totals;
}

static void compare_samples(const Nvml *nvml, NvmlGpmSample before, NvmlGpmSample after,
                            Readings *readings)
{
    NvmlGpmMetrics metrics = {NV_GPM_METRICS_GET_VERSION, ARRAY_SIZE(gpm_metrics), before,
                              .after = after};
    for (size_t i = 0; i < ARRAY_SIZE(gpm_metrics); i++)
        metrics.items[i].id = gpm_metrics[i].id;
    if (NVML_CALL(nvml, nvmlGpmMetricsGet, &metrics) != NV_SUCCESS)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(gpm_metrics); i++) {
        const double value = metrics.items[i].value;
        /* A share can come out a little over 100%, and is then no reason to have none. */
        if (metrics.items[i].status == NV_SUCCESS && isfinite(value))
            readings_set(readings, gpm_metrics[i].gauge,
                         gpm_metrics[i].is_percent ? fmin(value / 100, 1)
                                                   : round(value * (double)MIB));
    }
}

static void read_over_window(NvmlGpu *card, Readings *readings)
{
    NvmlGpmSupport gpm = {.version = NV_GPM_SUPPORT_VERSION};
    const bool has_gpm = NVML_GET(card, nvmlGpmQueryDeviceSupport, &gpm) && gpm.is_supported;
    const Totals before = read_totals(card, readings, has_gpm);
    if (!before.sample && isnan(before.link_bytes))
        return;
    usleep(WINDOW_USEC);
    const Totals after = read_totals(card, readings, before.sample != NULL);
    readings_set(
        readings, GAUGE_NVLINK_RATE,
        round((after.link_bytes - before.link_bytes) / usec_to_seconds(after.usec - before.usec)));
    if (after.sample)
        compare_samples(card->nvml, before.sample, after.sample, readings);
    free_sample(card->nvml, before.sample);
    free_sample(card->nvml, after.sample);
}

void nvml_read_activity(NvmlGpu *gpu, Readings *readings)
{
    Nvml card = *gpu->nvml; /* an instance's counters are asked of its card */
    if (!readings->gpu_instance)
        read_over_window(gpu, readings);
    else if (NVML_GET(gpu, nvmlDeviceGetDeviceHandleFromMigDeviceHandle, &card.handle))
        read_over_window(&(NvmlGpu){&card, .query = gpu->query}, readings);
}
