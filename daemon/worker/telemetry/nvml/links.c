/* A GPU's NVLinks and its place in their fabric, from NVML. */
#include "worker/telemetry/nvml/library.h"

#include <math.h>

/* A GPU has either the first three, or from NVLink 5 on the rest. */
static const struct {
    unsigned id;
    LinkCounter counter;
} counter_fields[] = {
    {NV_FI_DEV_NVLINK_ERROR_DL_REPLAY, LINK_REPLAYS},
    {NV_FI_DEV_NVLINK_ERROR_DL_RECOVERY, LINK_RECOVERIES},
    {NV_FI_DEV_NVLINK_ERROR_DL_CRC, LINK_CRC_ERRORS},
    {NV_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS, LINK_RECOVERIES},
    {NV_FI_DEV_NVLINK_COUNT_MALFORMED_PACKET_ERRORS, LINK_PACKET_ERRORS},
    {NV_FI_DEV_NVLINK_COUNT_BUFFER_OVERRUN_ERRORS, LINK_PACKET_ERRORS},
    {NV_FI_DEV_NVLINK_COUNT_RCV_ERRORS, LINK_PACKET_ERRORS},
    {NV_FI_DEV_NVLINK_COUNT_RCV_REMOTE_ERRORS, LINK_PACKET_ERRORS},
    {NV_FI_DEV_NVLINK_COUNT_RCV_GENERAL_ERRORS, LINK_PACKET_ERRORS},
    {NV_FI_DEV_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS, LINK_PACKET_ERRORS},
    {NV_FI_DEV_NVLINK_COUNT_EFFECTIVE_ERRORS, LINK_PACKET_ERRORS},
    {NV_FI_DEV_NVLINK_COUNT_SYMBOL_ERRORS, LINK_PACKET_ERRORS},
};

/* What is asked about each link. */
typedef struct LinkFields {
    NvmlField state, speed, error_rate, counters[ARRAY_SIZE(counter_fields)];
} LinkFields;

static void read_states(NvmlGpu *gpu, Links *links)
{
    for (uint32_t i = 0; i < MAX_LINKS; i++) {
        unsigned is_active;
        const unsigned status = NVML_STATUS(gpu, nvmlDeviceGetNvLinkState, i, &is_active);
        if (status == NV_ERROR_INVALID_ARGUMENT)
            return;
        if (status != NV_SUCCESS)
            continue;
        links->items[i].state = is_active ? LINK_UP : LINK_INACTIVE;
        links->count = i + 1;
    }
}

static LinkFields fields_of_link(uint32_t link)
{
    LinkFields fields = {.state = {NV_FI_DEV_NVLINK_GET_STATE, .scope = link},
                         .speed = {NV_FI_DEV_NVLINK_GET_SPEED, .scope = link},
                         .error_rate = {NV_FI_DEV_NVLINK_COUNT_EFFECTIVE_BER, .scope = link}};
    for (size_t i = 0; i < ARRAY_SIZE(counter_fields); i++)
        fields.counters[i] = (NvmlField){counter_fields[i].id, .scope = link};
    return fields;
}

/* "No errors" is 15e-255, which is 0 as a float. */
static float bit_error_rate(const NvmlField *field)
{
    const double value = nvml_field_value(field);
    if (!(value >= 0 && value <= UINT16_MAX))
        return 0;
    const uint32_t bits = (uint32_t)value;
    const uint32_t mantissa = bits >> NV_NVLINK_BER_MANTISSA_SHIFT & NV_NVLINK_BER_MANTISSA_WIDTH;
    return (float)(mantissa * pow(10, -(double)(bits & NV_NVLINK_BER_EXP_WIDTH)));
}

static void take_fields(const LinkFields *fields, Link *link)
{
    if (nvml_field_value(&fields->state) == NV_NVLINK_STATE_SLEEP)
        link->state = LINK_UP;
    link->gb_per_second = (float)(fmax(nvml_field_value(&fields->speed), 0) / 1e3);
    link->bit_error_rate = bit_error_rate(&fields->error_rate);

    /* A part that fails for now would make its sum fall, and then seem to grow. */
    double sums[N_LINK_COUNTERS] = {0};
    bool is_supported[N_LINK_COUNTERS] = {false};
    for (size_t i = 0; i < ARRAY_SIZE(counter_fields); i++) {
        const unsigned status = fields->counters[i].status;
        if (status == NV_ERROR_NOT_SUPPORTED || status == NV_ERROR_INVALID_ARGUMENT)
            continue;
        sums[counter_fields[i].counter] += nvml_field_value(&fields->counters[i]);
        is_supported[counter_fields[i].counter] = true;
    }
    for (LinkCounter counter = 0; counter < N_LINK_COUNTERS; counter++)
        if (is_supported[counter])
            link_set_counter(link, counter, sums[counter]);
}

static double one_counter(NvmlGpu *gpu, uint32_t link, unsigned kind)
{
    NvmlU64 count;
    return NVML_GET(gpu, nvmlDeviceGetNvLinkErrorCounter, link, kind, &count) ? (double)count : NAN;
}

/* For the GPUs and drivers that have no fields for each link. */
static void read_counters_singly(NvmlGpu *gpu, uint32_t i, Link *link)
{
    link_set_counter(link, LINK_REPLAYS, one_counter(gpu, i, NV_NVLINK_ERROR_DL_REPLAY));
    link_set_counter(link, LINK_RECOVERIES, one_counter(gpu, i, NV_NVLINK_ERROR_DL_RECOVERY));
    link_set_counter(link, LINK_CRC_ERRORS,
                     one_counter(gpu, i, NV_NVLINK_ERROR_DL_CRC_FLIT) +
                         one_counter(gpu, i, NV_NVLINK_ERROR_DL_CRC_DATA));
}

Links nvml_read_links(NvmlGpu *gpu)
{
    Links links = {.kind = LINK_NVLINK};
    read_states(gpu, &links);
    if (!links.count)
        return links;
    AUTO_FREE LinkFields *fields = xcalloc(links.count, sizeof *fields);
    for (uint32_t i = 0; i < links.count; i++)
        fields[i] = fields_of_link(i);
    nvml_read_fields(gpu, "the NVLink counters", (NvmlField *)fields,
                     links.count * sizeof *fields / sizeof(NvmlField));
    for (uint32_t i = 0; i < links.count; i++) {
        Link *link = &links.items[i];
        unsigned remote;
        take_fields(&fields[i], link);
        if (link->state != LINK_UP)
            continue;
        if (!link->known)
            read_counters_singly(gpu, i, link);
        links.lead_to_switch = links.lead_to_switch ||
                               (NVML_GET(gpu, nvmlDeviceGetNvLinkRemoteDeviceType, i, &remote) &&
                                remote == NV_NVLINK_DEVICE_TYPE_SWITCH);
        NvmlPci peer = {0};
        if (!links.lead_to_switch && NVML_GET(gpu, nvmlDeviceGetNvLinkRemotePciInfo_v2, i, &peer))
            links_add_peer(&links, peer.bus_id);
    }
    return links;
}

static bool has_flag(const NvmlFabric *info, unsigned shift)
{
    return (info->health >> shift & NV_FABRIC_FLAG_MASK) == NV_FABRIC_FLAG_TRUE;
}

static uint32_t fabric_problems(const NvmlFabric *info)
{
    const unsigned configuration =
        info->health >> NV_GPU_FABRIC_HEALTH_MASK_SHIFT_INCORRECT_CONFIGURATION &
        NV_FABRIC_CONFIGURATION_MASK;
    const bool has[N_FABRIC_PROBLEMS] = {
        [FABRIC_ROUTE_UNHEALTHY] = has_flag(info, NV_GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_UNHEALTHY),
        [FABRIC_MISCONFIGURED] = configuration > NV_FABRIC_CONFIGURATION_CORRECT,
        [FABRIC_UNHEALTHY] = info->summary == NV_GPU_FABRIC_HEALTH_SUMMARY_UNHEALTHY,
        [FABRIC_BANDWIDTH_DEGRADED] =
            has_flag(info, NV_GPU_FABRIC_HEALTH_MASK_SHIFT_DEGRADED_BW) ||
            info->summary == NV_GPU_FABRIC_HEALTH_SUMMARY_LIMITED_CAPACITY,
        [FABRIC_RECOVERING] =
            has_flag(info, NV_GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_RECOVERY) ||
            has_flag(info, NV_GPU_FABRIC_HEALTH_MASK_SHIFT_ACCESS_TIMEOUT_RECOVERY),
    };
    uint32_t problems = 0;
    for (FabricProblem problem = 0; problem < N_FABRIC_PROBLEMS; problem++)
        problems |= (uint32_t)has[problem] << problem;
    return problems;
}

/* The newest form that the driver knows. */
static bool ask_fabric(NvmlGpu *gpu, NvmlFabric *info)
{
    static const unsigned versions[] = {NV_FABRIC_VERSION_3, NV_FABRIC_VERSION_2};
    for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
        *info = (NvmlFabric){.version = versions[i]};
        if (NVML_GET(gpu, nvmlDeviceGetGpuFabricInfoV, info))
            return true;
    }
    *info = (NvmlFabric){0};
    return NVML_GET(gpu, nvmlDeviceGetGpuFabricInfo, &info->v1);
}

Fabric nvml_read_fabric(NvmlGpu *gpu)
{
    NvmlFabric info;
    if (!ask_fabric(gpu, &info) || info.v1.state >= N_FABRIC_STATES)
        return (Fabric){0};
    if (info.v1.state != FABRIC_COMPLETED)
        return (Fabric){.state = (FabricState)info.v1.state};
    Fabric fabric = {FABRIC_COMPLETED, info.v1.status, info.v1.clique,
                     .problems = fabric_problems(&info)};
    TEXT_COPY(fabric.cluster_uuid, format_uuid(info.v1.cluster_uuid).text);
    return fabric;
}
