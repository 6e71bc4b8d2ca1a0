/* Stands in for libnvidia-ml.so.1 and libhsa-runtime64.so.1. Every call reads the JSON file named
 * by $FAKE_VENDOR afresh, so a test can change a GPU under a running worker:
 *
 *     {"init": STATUS or "hang", "nvml": [GPU, ...], "hsa": [AGENT, ...]}
 *
 * Starting takes "init_seconds", each time, and "confidential": 1 turns that mode on.
 *
 * With "log": PATH, each process that opens a GPU by its address adds its pid to that file.
 *
 * A GPU's keys are those used below, and an absent one is "not supported". A pid of 0 in
 * `processes` stands for the caller. `instances` has a GPU for each MIG instance, or
 * null for a gap. These keys make calls fail:
 *
 *     "status": STATUS              every call
 *     "errors": {FUNCTION: STATUS}  those calls
 *     "hang": [FUNCTION]            those calls never return
 *     "crash": [FUNCTION]           those calls abort */
#include "worker/telemetry/nvml/abi.h"

#include <jansson.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define NOT_FOUND 6
#define VERSION_MISMATCH 25
#define LINKS_IN_HEADER 18

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator */
#define DECLARE(name, parameters) unsigned name parameters;
NVML_FUNCTIONS(DECLARE)
unsigned hsa_init(void);
unsigned hsa_iterate_agents(unsigned (*callback)(uint64_t, void *), void *context);
unsigned hsa_agent_get_info(uint64_t agent, unsigned attribute, void *out);

/* Parsing only what has changed keeps the fake out of the benchmarks. Another thread may still
 * use the old, so it is never freed. */
static json_t *config(const char *key)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static json_t *json;
    static struct stat parsed;
    const char *path = getenv("FAKE_VENDOR");
    struct stat status;
    if (!path || stat(path, &status) < 0)
        return NULL;
    pthread_mutex_lock(&lock);
    if (status.st_ino != parsed.st_ino || status.st_size != parsed.st_size ||
        memcmp(&status.st_mtim, &parsed.st_mtim, sizeof status.st_mtim) != 0)
        json = json_load_file(path, 0, NULL);
    parsed = status;
    json_t *value = json_object_get(json, key);
    pthread_mutex_unlock(&lock);
    return value;
}

#define MAX_GPUS 64
#define MAX_INSTANCES 7

/* The GPUs, and then each one's instances. */
static char handles[MAX_GPUS * (1 + MAX_INSTANCES)];

static const json_t *gpu_of(NvmlHandle handle)
{
    const size_t at = (size_t)((char *)handle - handles);
    const json_t *card = json_array_get(config("nvml"), at % MAX_GPUS);
    return at < MAX_GPUS ? card
                         : json_array_get(json_object_get(card, "instances"), at / MAX_GPUS - 1);
}

typedef struct Call {
    const json_t *gpu;
    unsigned status;
} Call;

#define CALL(handle) begin(handle, __func__)

static bool names(const json_t *gpu, const char *key, const char *function)
{
    const json_t *functions = json_object_get(gpu, key);
    for (size_t i = 0; i < json_array_size(functions); i++)
        if (strcmp(json_string_value(json_array_get(functions, i)), function) == 0)
            return true;
    return false;
}

static Call begin(NvmlHandle handle, const char *function)
{
    const json_t *gpu = gpu_of(handle);
    const json_t *status = json_object_get(gpu, "status");
    if (names(gpu, "crash", function))
        abort();
    while (names(gpu, "hang", function))
        pause();
    status = status ? status : json_object_get(json_object_get(gpu, "errors"), function);
    return (Call){gpu, (unsigned)json_integer_value(status)};
}

static unsigned fetch(Call call, const char *key, json_t **ret)
{
    *ret = json_object_get(call.gpu, key);
    return call.status ? call.status : *ret ? NV_SUCCESS : NV_ERROR_NOT_SUPPORTED;
}

static json_int_t item(const json_t *value, size_t i)
{
    return json_integer_value(json_is_array(value) ? json_array_get(value, i) : value);
}

static unsigned get_wide(Call call, const char *key, size_t i, NvmlU64 *out)
{
    json_t *value;
    const unsigned status = fetch(call, key, &value);
    if (status == NV_SUCCESS)
        *out = (NvmlU64)item(value, i);
    return status;
}

static unsigned get(Call call, const char *key, size_t i, unsigned *out)
{
    NvmlU64 wide = 0;
    const unsigned status = get_wide(call, key, i, &wide);
    if (status == NV_SUCCESS)
        *out = (unsigned)wide;
    return status;
}

static unsigned get_text(Call call, const char *key, char *out, unsigned size)
{
    json_t *value;
    const unsigned status = fetch(call, key, &value);
    if (status == NV_SUCCESS)
        snprintf(out, size, "%s", json_string_value(value));
    return status;
}

static unsigned get_processes(Call call, const char *key, unsigned *count, NvmlProcess *out)
{
    json_t *pids;
    const unsigned status = fetch(call, key, &pids), room = *count;
    if (status != NV_SUCCESS)
        return status;
    *count = (unsigned)json_array_size(pids);
    for (unsigned i = 0; i < *count && i < room; i++)
        out[i] = (NvmlProcess){.pid = (unsigned)(item(pids, i) ? item(pids, i) : getpid()),
                               .used_memory =
                                   (NvmlU64)item(json_object_get(call.gpu, "process_memory"), i)};
    return *count > room ? NV_ERROR_INSUFFICIENT_SIZE : NV_SUCCESS;
}

unsigned nvmlInit_v2(void)
{
    if (json_is_string(config("init")))
        sleep(300);
    sleep((unsigned)json_integer_value(config("init_seconds")));
    return config("nvml") ? (unsigned)json_integer_value(config("init"))
                          : NV_ERROR_DRIVER_NOT_LOADED;
}

unsigned nvmlDeviceGetHandleByIndex_v2(unsigned index, NvmlHandle *out)
{
    *out = (NvmlHandle)(handles + index);
    return fetch(CALL(*out), "bus_id", &(json_t *){NULL});
}

unsigned nvmlDeviceGetHandleByPciBusId_v2(const char *id, NvmlHandle *out)
{
    const json_t *all = config("nvml");
    const char *path = json_string_value(config("log"));
    FILE *log = path ? fopen(path, "ae") : NULL;
    if (log) {
        fprintf(log, "%d\n", getpid());
        fclose(log);
    }
    for (unsigned i = 0; i < json_array_size(all); i++)
        if (strcasecmp(json_string_value(json_object_get(json_array_get(all, i), "bus_id")) + 4,
                       id) == 0)
            return nvmlDeviceGetHandleByIndex_v2(i, out);
    return NOT_FOUND;
}

unsigned nvmlDeviceGetMaxMigDeviceCount(NvmlHandle h, unsigned *out)
{
    *out = json_object_get(gpu_of(h), "mig") ? MAX_INSTANCES : 0;
    return CALL(h).status;
}

unsigned nvmlDeviceGetMigDeviceHandleByIndex(NvmlHandle h, unsigned index, NvmlHandle *out)
{
    if (index >= MAX_INSTANCES)
        return NV_ERROR_INVALID_ARGUMENT;
    *out = (NvmlHandle)((char *)h + (size_t)MAX_GPUS * (1 + index));
    return json_is_object(gpu_of(*out)) ? CALL(h).status : NOT_FOUND;
}

unsigned nvmlDeviceGetHandleByUUID(const char *uuid, NvmlHandle *out)
{
    for (size_t i = 0; i < sizeof handles; i++) {
        *out = (NvmlHandle)(handles + i);
        const char *own = json_string_value(json_object_get(gpu_of(*out), "uuid"));
        if (own && strcmp(own, uuid) == 0)
            return NV_SUCCESS;
    }
    return NOT_FOUND;
}

/* "links" has an object for each: {"up": 1, "remote": TYPE, "counters": [...], "fields": {ID:
 * VALUE}} */
static Call link_of(Call call, unsigned link)
{
    const json_t *links = json_object_get(call.gpu, "links");
    const bool is_invalid = link >= LINKS_IN_HEADER && link >= json_array_size(links);
    return (Call){json_array_get(links, link),
                  call.status || !is_invalid ? call.status : NV_ERROR_INVALID_ARGUMENT};
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* "nvlink_kib_per_second" is [sent, received], on all links together. */
static void fill_link_traffic(Call call, NvmlField *field)
{
    NvmlU64 rate = 0;
    field->type = NV_VALUE_TYPE_UNSIGNED_LONG_LONG;
    field->status = field->scope != UINT_MAX
                        ? NV_ERROR_NOT_SUPPORTED
                        : get_wide(call, "nvlink_kib_per_second",
                                   field->id == NV_FI_DEV_NVLINK_THROUGHPUT_DATA_RX, &rate);
    field->value.u64 = (NvmlU64)((double)rate * seconds_now());
}

/* Each field has a status of its own. Link counters have 64 bits, and the rest 32. */
static void fill_field(Call call, NvmlField *field)
{
    field->type = NV_VALUE_TYPE_UNSIGNED_INT;
    if (field->id == NV_FI_DEV_MEMORY_TEMP || field->id == NV_FI_DEV_GET_GPU_RECOVERY_ACTION) {
        const char *key = field->id == NV_FI_DEV_MEMORY_TEMP ? "memory_temperature" : "action";
        field->status = get(call, key, 0, &field->value.u32);
        return;
    }
    if (field->id == NV_FI_DEV_NVLINK_THROUGHPUT_DATA_TX ||
        field->id == NV_FI_DEV_NVLINK_THROUGHPUT_DATA_RX) {
        fill_link_traffic(call, field);
        return;
    }
    char id[16];
    snprintf(id, sizeof id, "%u", field->id);
    Call link = link_of(call, field->scope);
    link.gpu = json_object_get(link.gpu, "fields");
    if (field->id == NV_FI_DEV_NVLINK_GET_SPEED || field->id == NV_FI_DEV_NVLINK_GET_STATE)
        field->status = get(link, id, 0, &field->value.u32);
    else {
        field->type = NV_VALUE_TYPE_UNSIGNED_LONG_LONG;
        field->status = get_wide(link, id, 0, &field->value.u64);
    }
}

unsigned nvmlDeviceGetFieldValues(NvmlHandle h, int count, NvmlField *fields)
{
    const Call call = CALL(h);
    for (int i = 0; i < count; i++)
        fill_field(call, &fields[i]);
    return NV_SUCCESS;
}

/* "fabric" is [state, status, clique, health mask, summary, the cluster UUID's first word]. */
static unsigned get_fabric(Call call, NvmlFabricV1 *out)
{
    json_t *fabric;
    const unsigned status = fetch(call, "fabric", &fabric);
    if (status == NV_SUCCESS)
        *out = (NvmlFabricV1){{[3] = (unsigned char)item(fabric, 5)},
                              (unsigned)item(fabric, 1),
                              (unsigned)item(fabric, 2),
                              (unsigned char)item(fabric, 0)};
    return status;
}

/* "fabric_version" is the newest struct that the driver knows. */
unsigned nvmlDeviceGetGpuFabricInfoV(NvmlHandle h, NvmlFabric *out)
{
    const Call call = CALL(h);
    unsigned newest = 3;
    get(call, "fabric_version", 0, &newest);
    if (newest == 1)
        return NV_ERROR_FUNCTION_NOT_FOUND;
    if (out->version != NV_FABRIC_VERSION_2 && (out->version != NV_FABRIC_VERSION_3 || newest < 3))
        return VERSION_MISMATCH;
    if (out->version == NV_FABRIC_VERSION_3)
        out->summary = (unsigned char)item(json_object_get(call.gpu, "fabric"), 4);
    get(call, "fabric", 3, &out->health);
    return get_fabric(call, &out->v1);
}

unsigned nvmlDeviceGetRetiredPages(NvmlHandle h, unsigned cause, unsigned *count,
                                   NvmlU64 *addresses)
{
    const unsigned room = *count, status = get(CALL(h), "retired", cause, count);
    for (unsigned i = 0; status == NV_SUCCESS && i < *count && i < room; i++)
        addresses[i] = i;
    return status == NV_SUCCESS && *count > room ? NV_ERROR_INSUFFICIENT_SIZE : status;
}

unsigned nvmlDeviceGetMemoryInfo_v2(NvmlHandle h, NvmlMemory *out)
{
    const unsigned status =
        get_wide(CALL(h), "total", 0, &out->total) | get_wide(CALL(h), "used", 0, &out->used);
    out->reserved = (NvmlU64)item(json_object_get(gpu_of(h), "reserved"), 0);
    const NvmlU64 taken = out->used + out->reserved;
    out->free = status == NV_SUCCESS && out->total > taken ? out->total - taken : 0;
    return status;
}

unsigned nvmlDeviceGetUtilizationRates(NvmlHandle h, NvmlUtilization *out)
{
    out->memory = (unsigned)item(json_object_get(gpu_of(h), "memory_load"), 0);
    return get(CALL(h), "load", 0, &out->gpu);
}

/* "license" is [whether it can have one, whether it has]. */
unsigned nvmlDeviceGetGridLicensableFeatures_v4(NvmlHandle h, NvmlLicenses *out)
{
    const unsigned status = get(CALL(h), "license", 0, &out->count) |
                            get(CALL(h), "license", 1, &out->items->is_licensed);
    out->is_supported = out->count > 0;
    out->items->code = NV_GRID_LICENSE_FEATURE_CODE_VGPU;
    return status;
}

/* "gpm" is {METRIC_ID: VALUE}, of a card or of an instance. A card in MIG mode has {}. */
struct nvmlGpmSample_st {
    Call call;
    double seconds;
};

unsigned nvmlGpmQueryDeviceSupport(NvmlHandle h, NvmlGpmSupport *out)
{
    out->is_supported = json_object_get(gpu_of(h), "gpm") != NULL;
    return out->version == NV_GPM_SUPPORT_VERSION ? CALL(h).status : VERSION_MISMATCH;
}

unsigned nvmlGpmSampleGet(NvmlHandle h, NvmlGpmSample sample)
{
    *sample = (struct nvmlGpmSample_st){CALL(h), seconds_now()};
    return fetch(sample->call, "gpm", &(json_t *){NULL});
}

unsigned nvmlGpmMigSampleGet(NvmlHandle h, unsigned gpu_instance, NvmlGpmSample sample)
{
    for (unsigned i = 0; i < MAX_INSTANCES; i++) {
        NvmlHandle instance;
        unsigned id;
        if ((char *)h < handles + MAX_GPUS &&
            nvmlDeviceGetMigDeviceHandleByIndex(h, i, &instance) == NV_SUCCESS &&
            nvmlDeviceGetGpuInstanceId(instance, &id) == NV_SUCCESS && id == gpu_instance)
            return nvmlGpmSampleGet(instance, sample);
    }
    return NV_ERROR_INVALID_ARGUMENT;
}

unsigned nvmlGpmMetricsGet(NvmlGpmMetrics *metrics)
{
    if (metrics->version != NV_GPM_METRICS_GET_VERSION ||
        metrics->after->seconds - metrics->before->seconds <= 0.1)
        return NV_ERROR_INVALID_ARGUMENT;
    for (NvmlGpmMetric *metric = metrics->items; metric < metrics->items + metrics->count;
         metric++) {
        char id[16];
        snprintf(id, sizeof id, "%u", metric->id);
        const json_t *value = json_object_get(json_object_get(metrics->after->call.gpu, "gpm"), id);
        metric->status = value ? NV_SUCCESS : NV_ERROR_NOT_SUPPORTED;
        metric->value = json_number_value(value);
    }
    return NV_SUCCESS;
}

unsigned nvmlDeviceValidateInforom(NvmlHandle h)
{
    unsigned answer = 0;
    const unsigned status = get(CALL(h), "inforom", 0, &answer);
    return status == NV_SUCCESS ? answer : status;
}

/* clang-format off */
unsigned nvmlSystemGetDriverVersion(char *out, unsigned size) { return snprintf(out, size, "565.57.01") < 0; }
unsigned nvmlSystemGetCudaDriverVersion(int *out) { *out = 12070; return NV_SUCCESS; }
unsigned nvmlSystemGetConfComputeState(NvmlConfidential *out) { *out = (NvmlConfidential){.is_on = (unsigned)json_integer_value(config("confidential"))}; return NV_SUCCESS; }
unsigned nvmlDeviceGetPersistenceMode(NvmlHandle h, unsigned *out) { return get(CALL(h), "persistence", 0, out); }
unsigned nvmlDeviceGetCount_v2(unsigned *out) { *out = (unsigned)json_array_size(config("nvml")); return NV_SUCCESS; }
unsigned nvmlDeviceGetPciInfo_v3(NvmlHandle h, NvmlPci *out) { return get_text(CALL(h), "bus_id", out->bus_id, sizeof out->bus_id); }
unsigned nvmlDeviceGetUUID(NvmlHandle h, char *out, unsigned size) { return get_text(CALL(h), "uuid", out, size); }
unsigned nvmlDeviceGetSerial(NvmlHandle h, char *out, unsigned size) { return get_text(CALL(h), "serial", out, size); }
unsigned nvmlDeviceGetName(NvmlHandle h, char *out, unsigned size) { return get_text(CALL(h), "name", out, size); }
unsigned nvmlDeviceGetCudaComputeCapability(NvmlHandle h, int *a, int *b) { return get(CALL(h), "sm", 0, (unsigned *)a) | get(CALL(h), "sm", 1, (unsigned *)b); }
unsigned nvmlDeviceGetMigMode(NvmlHandle h, unsigned *a, unsigned *b) { return get(CALL(h), "mig", 0, a) | get(CALL(h), "mig", 0, b); }
unsigned nvmlDeviceGetVirtualizationMode(NvmlHandle h, unsigned *out) { return get(CALL(h), "virtualization", 0, out); }
unsigned nvmlDeviceGetComputeMode(NvmlHandle h, unsigned *out) { return get(CALL(h), "mode", 0, out); }
unsigned nvmlDeviceGetTemperature(NvmlHandle h, unsigned sensor, unsigned *out) { return get(CALL(h), "temperature", sensor, out); }
unsigned nvmlDeviceGetPowerUsage(NvmlHandle h, unsigned *out) { return get(CALL(h), "power", 0, out); }
unsigned nvmlDeviceGetEnforcedPowerLimit(NvmlHandle h, unsigned *out) { return get(CALL(h), "limit", 0, out); }
unsigned nvmlDeviceGetPowerManagementDefaultLimit(NvmlHandle h, unsigned *out) { return get(CALL(h), "default_limit", 0, out); }
unsigned nvmlDeviceGetClockInfo(NvmlHandle h, unsigned clock, unsigned *out) { return get(CALL(h), "clocks", clock - 1, out); }
unsigned nvmlDeviceGetTotalEnergyConsumption(NvmlHandle h, NvmlU64 *out) { return get_wide(CALL(h), "energy", 0, out); }
unsigned nvmlDeviceGetEncoderUtilization(NvmlHandle h, unsigned *out, unsigned *usec) { *usec = 200000; return get(CALL(h), "video", 0, out); }
unsigned nvmlDeviceGetDecoderUtilization(NvmlHandle h, unsigned *out, unsigned *usec) { *usec = 200000; return get(CALL(h), "video", 1, out); }
unsigned nvmlDeviceGetGpuInstanceId(NvmlHandle h, unsigned *out) { return get(CALL(h), "gpu_instance", 0, out); }
unsigned nvmlDeviceGetDeviceHandleFromMigDeviceHandle(NvmlHandle h, NvmlHandle *out) { *out = (NvmlHandle)(handles + ((char *)h - handles) % MAX_GPUS); return *out == h ? NV_ERROR_INVALID_ARGUMENT : CALL(h).status; }
unsigned nvmlGpmSampleAlloc(NvmlGpmSample *out) { *out = calloc(1, sizeof **out); return NV_SUCCESS; }
unsigned nvmlGpmSampleFree(NvmlGpmSample sample) { free(sample); return NV_SUCCESS; }
unsigned nvmlDeviceGetCurrentClocksThrottleReasons(NvmlHandle h, NvmlU64 *out) { return get_wide(CALL(h), "throttle", 0, out); }
unsigned nvmlDeviceGetTotalEccErrors(NvmlHandle h, unsigned type, unsigned span, NvmlU64 *out) { return span | get_wide(CALL(h), "ecc", type, out); }
unsigned nvmlDeviceGetRemappedRows(NvmlHandle h, unsigned *a, unsigned *b, unsigned *c, unsigned *d) { return get(CALL(h), "rows", 0, a) | get(CALL(h), "rows", 1, b) | get(CALL(h), "rows", 2, c) | get(CALL(h), "rows", 3, d); }
unsigned nvmlDeviceGetComputeRunningProcesses_v3(NvmlHandle h, unsigned *count, NvmlProcess *out) { return get_processes(CALL(h), "processes", count, out); }
unsigned nvmlDeviceGetGraphicsRunningProcesses_v3(NvmlHandle h, unsigned *count, NvmlProcess *out) { return get_processes(CALL(h), "displays", count, out); }
unsigned nvmlDeviceGetVbiosVersion(NvmlHandle h, char *out, unsigned size) { return get_text(CALL(h), "vbios", out, size); }
unsigned nvmlDeviceGetBoardPartNumber(NvmlHandle h, char *out, unsigned size) { return get_text(CALL(h), "part_number", out, size); }
unsigned nvmlDeviceGetNumaNodeId(NvmlHandle h, unsigned *out) { return get(CALL(h), "numa_node", 0, out); }
unsigned nvmlDeviceGetFanSpeed(NvmlHandle h, unsigned *out) { return get(CALL(h), "fan", 0, out); }
unsigned nvmlDeviceGetPcieReplayCounter(NvmlHandle h, unsigned *out) { return get(CALL(h), "replays", 0, out); }
unsigned nvmlDeviceGetMaxClockInfo(NvmlHandle h, unsigned clock, unsigned *out) { return get(CALL(h), "max_clocks", clock - 1, out); }
unsigned nvmlDeviceGetEccMode(NvmlHandle h, unsigned *a, unsigned *b) { return get(CALL(h), "ecc_mode", 0, a) | get(CALL(h), "ecc_mode", 0, b); }
unsigned nvmlDeviceGetDefaultEccMode(NvmlHandle h, unsigned *out) { return get(CALL(h), "ecc_default", 0, out); }
unsigned nvmlDeviceGetSramEccErrorStatus(NvmlHandle h, NvmlSramStatus *out) { return out->version != NV_SRAM_STATUS_VERSION ? VERSION_MISMATCH : get(CALL(h), "sram_threshold", 0, &out->threshold_exceeded); }
unsigned nvmlDeviceGetRepairStatus(NvmlHandle h, NvmlRepairStatus *out) { return out->version != NV_REPAIR_STATUS_VERSION ? VERSION_MISMATCH : get(CALL(h), "repair", 0, &out->channel_pending) | get(CALL(h), "repair", 1, &out->tpc_pending); }
unsigned nvmlDeviceGetUnrepairableMemoryFlag_v1(NvmlHandle h, NvmlUnrepairable *out) { return get(CALL(h), "unrepairable", 0, &out->is_set); }
unsigned nvmlDeviceGetNvLinkState(NvmlHandle h, unsigned link, unsigned *out) { return get(link_of(CALL(h), link), "up", 0, out); }
unsigned nvmlDeviceGetNvLinkRemoteDeviceType(NvmlHandle h, unsigned link, unsigned *out) { return get(link_of(CALL(h), link), "remote", 0, out); }
unsigned nvmlDeviceGetNvLinkRemotePciInfo_v2(NvmlHandle h, unsigned link, NvmlPci *out) { return get_text(link_of(CALL(h), link), "peer", out->bus_id, sizeof out->bus_id); }
unsigned nvmlDeviceGetNvLinkErrorCounter(NvmlHandle h, unsigned link, unsigned kind, NvmlU64 *out) { return get_wide(link_of(CALL(h), link), "counters", kind, out); }
unsigned nvmlDeviceGetGpuFabricInfo(NvmlHandle h, NvmlFabricV1 *out) { return get_fabric(CALL(h), out); }
/* nvmlDeviceGetRetiredPagesPendingStatus is left out, as a symbol that a driver lacks. */
/* clang-format on */

unsigned hsa_init(void)
{
    return config("hsa") ? 0 : 0x1008;
}

unsigned hsa_iterate_agents(unsigned (*callback)(uint64_t, void *), void *context)
{
    for (uint64_t i = 0; i < json_array_size(config("hsa")); i++)
        callback(i, context);
    return 0;
}

/* An agent's keys are the attributes' numbers, in hex. */
unsigned hsa_agent_get_info(uint64_t agent, unsigned attribute, void *out)
{
    char key[16];
    snprintf(key, sizeof key, "%x", attribute);
    const json_t *value = json_object_get(json_array_get(config("hsa"), agent), key);
    if (json_is_string(value))
        snprintf(out, 64, "%s", json_string_value(value));
    else if (value)
        *(uint32_t *)out = (uint32_t)json_integer_value(value);
    return value ? 0 : 0x1001;
}
