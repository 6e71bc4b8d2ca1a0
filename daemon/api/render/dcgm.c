#include "api/render/dcgm.h"

#include "api/render/metric_writer.h"
#include "api/render/node_name.h"

#include <math.h>
#include <string.h>

#define PER_MHZ 1e-6
#define PER_MIB (1.0 / (double)MIB)
#define PERCENT 100
#define MILLI 1e3
#define PER_NVLINK_UNIT (1 / (1e3 * (double)KIB)) /* DCGM divides KiB by 1000 */

#define LAST_XID N_GAUGES /* stands for a gauge, though it is from the kernel log */

typedef enum FieldFlags {
    IS_REAL = 1 << 0,     /* DCGM cuts the others to whole numbers */
    ADDS_UP = 1 << 1,     /* so the partitions of a card must not each repeat it */
    OF_INSTANCE = 1 << 2, /* a MIG instance has its own, and shows its card's for the others */
} FieldFlags;

typedef struct Field {
    const char *name, *type, *help;
    Gauge gauge;
    double scale;
    FieldFlags flags;
} Field;

/* clang-format off */
static const Field fields[] = {
    {"DCGM_FI_DEV_SM_CLOCK", "gauge", "The compute clock, in MHz.",
     GAUGE_CLOCK, PER_MHZ, 0},
    {"DCGM_FI_DEV_MEM_CLOCK", "gauge", "The memory clock, in MHz.",
     GAUGE_MEMORY_CLOCK, PER_MHZ, 0},
    {"DCGM_FI_DEV_MEMORY_TEMP", "gauge", "The memory's temperature, in degrees Celsius.",
     GAUGE_MEMORY_TEMPERATURE, 1, 0},
    {"DCGM_FI_DEV_GPU_TEMP", "gauge", "The GPU's temperature, in degrees Celsius.",
     GAUGE_TEMPERATURE, 1, 0},
    {"DCGM_FI_DEV_POWER_USAGE", "gauge", "Power drawn, in W.",
     GAUGE_POWER, 1, IS_REAL | ADDS_UP},
    {"DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", "counter", "Energy used since the driver was loaded, in mJ.",
     GAUGE_ENERGY, MILLI, ADDS_UP},
    {"DCGM_FI_DEV_PCIE_REPLAY_COUNTER", "counter", "PCIe packets sent again.",
     GAUGE_PCIE_REPLAYS, 1, ADDS_UP},
    {"DCGM_FI_DEV_GPU_UTIL", "gauge", "The share of time at work, in percent.",
     GAUGE_UTILIZATION, PERCENT, 0},
    {"DCGM_FI_DEV_MEM_COPY_UTIL", "gauge", "The share of time in which memory was read or written, in percent.",
     GAUGE_MEMORY_UTILIZATION, PERCENT, 0},
    {"DCGM_FI_DEV_ENC_UTIL", "gauge", "The video encoder's share of time at work, in percent.",
     GAUGE_ENCODER_UTILIZATION, PERCENT, 0},
    {"DCGM_FI_DEV_DEC_UTIL", "gauge", "The video decoder's share of time at work, in percent.",
     GAUGE_DECODER_UTILIZATION, PERCENT, 0},
    {"DCGM_FI_DEV_XID_ERRORS", "gauge", "The code of the last Xid since boot, or 0.",
     LAST_XID, 1, 0},
    {"DCGM_FI_DEV_FB_FREE", "gauge", "Free memory, in MiB.",
     GAUGE_MEMORY_FREE, PER_MIB, ADDS_UP | OF_INSTANCE},
    {"DCGM_FI_DEV_FB_USED", "gauge", "Memory in use, in MiB.",
     GAUGE_MEMORY_USED, PER_MIB, ADDS_UP | OF_INSTANCE},
    {"DCGM_FI_DEV_FB_RESERVED", "gauge", "Memory that the driver keeps for itself, in MiB.",
     GAUGE_MEMORY_RESERVED, PER_MIB, ADDS_UP | OF_INSTANCE},
    {"DCGM_FI_DEV_ECC_SBE_VOL_TOTAL", "counter", "Corrected ECC errors since the driver was loaded.",
     GAUGE_CORRECTED_ERRORS, 1, ADDS_UP},
    {"DCGM_FI_DEV_ECC_DBE_VOL_TOTAL", "counter", "Uncorrected ECC errors since the driver was loaded.",
     GAUGE_UNCORRECTED_ERRORS, 1, ADDS_UP},
    {"DCGM_FI_DEV_NVLINK_BANDWIDTH_TOTAL", "counter", "Data sent and received on all NVLinks. Despite its type it is a rate, in 1000 KiB a second.",
     GAUGE_NVLINK_RATE, PER_NVLINK_UNIT, 0},
    {"DCGM_FI_DEV_VGPU_LICENSE_STATUS", "gauge", "1 if it is a vGPU with a licence.",
     GAUGE_VGPU_LICENSED, 1, 0},
    {"DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS", "counter", "Memory rows replaced after uncorrectable errors.",
     GAUGE_UNCORRECTABLE_REMAPPED_ROWS, 1, 0},
    {"DCGM_FI_DEV_CORRECTABLE_REMAPPED_ROWS", "counter", "Memory rows replaced after correctable errors.",
     GAUGE_CORRECTABLE_REMAPPED_ROWS, 1, 0},
    {"DCGM_FI_DEV_ROW_REMAP_FAILURE", "gauge", "1 if a remapping has failed.",
     GAUGE_REMAP_FAILED, 1, 0},
    {"DCGM_FI_PROF_GR_ENGINE_ACTIVE", "gauge", "The share of time in which any program ran, from 0 to 1.",
     GAUGE_ENGINE_ACTIVE, 1, IS_REAL | OF_INSTANCE},
    {"DCGM_FI_PROF_SM_ACTIVE", "gauge", "The share of the SMs that were busy, from 0 to 1.",
     GAUGE_SM_ACTIVE, 1, IS_REAL | OF_INSTANCE},
    {"DCGM_FI_PROF_SM_OCCUPANCY", "gauge", "Active warps over the most that fit, from 0 to 1.",
     GAUGE_SM_OCCUPANCY, 1, IS_REAL | OF_INSTANCE},
    {"DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", "gauge", "The tensor cores' share of time at work, from 0 to 1.",
     GAUGE_TENSOR_ACTIVE, 1, IS_REAL | OF_INSTANCE},
    {"DCGM_FI_PROF_DRAM_ACTIVE", "gauge", "The share of the memory's bandwidth in use, from 0 to 1.",
     GAUGE_DRAM_ACTIVE, 1, IS_REAL | OF_INSTANCE},
    {"DCGM_FI_PROF_PCIE_TX_BYTES", "gauge", "PCIe traffic from the GPU, in bytes a second.",
     GAUGE_PCIE_SEND_RATE, 1, OF_INSTANCE},
    {"DCGM_FI_PROF_PCIE_RX_BYTES", "gauge", "PCIe traffic to the GPU, in bytes a second.",
     GAUGE_PCIE_RECEIVE_RATE, 1, OF_INSTANCE},
};
/* clang-format on */

/* What has one series in each family: a GPU, or a MIG instance in place of its card. */
typedef struct Entity {
    const Device *gpu;
    const Device *instance; /* may be NULL */
    bool repeats_card;      /* an earlier entity is a partition of the same card */
    TextList labels;        /* names and values in turn */
} Entity;

typedef struct Entities {
    Entity *items;
    size_t count;
} Entities;

/* A paused GPU's last readings would pass for current ones. */
static bool is_read(const Device *gpu)
{
    return gpu->sensing.taken.boot_usec && !gpu->paused;
}

static void add_label(TextList *labels, const char *name, const char *value)
{
    if (!*value)
        return;
    text_list_add(labels, name);
    text_list_add(labels, value);
}

/* NVML's spelling, with eight digits of domain and in capitals. */
static ShortText format_bus_id(PciAddress pci)
{
    ShortText id;
    TEXT_FORMAT(id.text, "%08X:%02X:%02X.%X", pci.domain, pci.bus, pci.device, pci.function);
    return id;
}

/* An instance's name ends in its profile, as in "NVIDIA H100 80GB HBM3 MIG 1g.10gb". In
 * "MIG 1c.3g.40gb", the first part is its share of the GPU instance. */
static const char *find_mig_profile(const char *name)
{
    const char *last_blank = strrchr(name, ' '), *profile = last_blank ? last_blank + 1 : name;
    const char *share = strstr(profile, "c.");
    return share ? share + strlen("c.") : profile;
}

static void add_job_labels(TextList *labels, const Node *node, const Device *device)
{
    const PublicLabels job = workloads_labels_on(&node->workloads, device->base.id);
    add_label(labels, "container", job.container);
    add_label(labels, "hpc_job", job.hpc_job);
    add_label(labels, "namespace", job.namespace);
    add_label(labels, "pod", job.pod);
}

static void add_entity(Entities *entities, const Node *node, uint32_t number, Entity entity)
{
    const DeviceFacts *facts = &entity.gpu->facts;
    const NodeName host = node_name();
    AUTO_FREE char *device_name = xasprintf("nvidia%u", number);
    TextList *labels = &entity.labels;
    add_label(labels, "gpu", format_u64(number).text);
    add_label(labels, "UUID", entity.gpu->base.id);
    add_label(labels, "pci_bus_id", format_bus_id(facts->pci).text);
    add_label(labels, "device", device_name);
    add_label(labels, "modelName", facts->name);
    if (entity.instance) {
        add_label(labels, "GPU_I_PROFILE", find_mig_profile(entity.instance->facts.name));
        add_label(labels, "GPU_I_ID",
                  format_u64(entity.instance->sensing.latest.gpu_instance - 1).text);
    }
    add_label(labels, "Hostname", host.text); /* dcgm-exporter has renamed this to the next */
    add_label(labels, "hostname", host.text);
    add_label(labels, "DCGM_FI_DRIVER_VERSION", facts->driver);
    add_job_labels(labels, node, entity.instance ? entity.instance : entity.gpu);
    entities->items = xreallocarray(entities->items, entities->count + 1, sizeof entity);
    entities->items[entities->count++] = entity;
}

/* The compute instances of one GPU instance share its memory and its counters. */
static bool has_gpu_instance(const Entities *entities, const Device *gpu, uint32_t gpu_instance)
{
    for (size_t i = 0; i < entities->count; i++)
        if (entities->items[i].gpu == gpu &&
            entities->items[i].instance->sensing.latest.gpu_instance == gpu_instance)
            return true;
    return false;
}

static void add_gpu(Entities *entities, const Node *node, uint32_t number, const Device *gpu)
{
    const size_t earlier = entities->count;
    for (size_t i = 0; gpu->facts.mig && i < node->n_listed; i++) {
        const Device *instance = node->devices[i];
        const uint32_t gpu_instance = instance->sensing.latest.gpu_instance;
        if (gpu_instance && node_find_card(node, instance) == gpu &&
            !has_gpu_instance(entities, gpu, gpu_instance))
            add_entity(entities, node, number, (Entity){gpu, .instance = instance});
    }
    if (entities->count > earlier)
        return;
    const bool repeats_card =
        earlier && pci_equal(entities->items[earlier - 1].gpu->facts.pci, gpu->facts.pci);
    add_entity(entities, node, number, (Entity){gpu, .repeats_card = repeats_card});
}

/* NVIDIA's GPUs are numbered first, so that their numbers are nvidia-smi's whatever else the node
 * has. One that is not read keeps its number. */
static Entities list_entities(const Node *node)
{
    Entities entities = {0};
    uint32_t number = 0;
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < node->n_listed; i++) {
            const Device *gpu = node->devices[i];
            if (!facts_have_sensors(&gpu->facts) || facts_are_of_instance(&gpu->facts) ||
                (gpu->facts.vendor_id == PCI_VENDOR_NVIDIA) != (pass == 0))
                continue;
            add_gpu(&entities, node, number++, gpu);
        }
    return entities;
}

/* NULL if there has been none since boot. The counts themselves outlast a reboot. */
static const KernelCount *find_last_xid(const KernelLog *log, const char *device, Instant now)
{
    const KernelCount *last = NULL;
    for (size_t i = 0; i < log->n_counts; i++) {
        const KernelCount *count = &log->counts[i];
        uint64_t code;
        if (text_equal(count->device, device) && text_equal(count->source, "xid") &&
            parse_u64(count->code, &code) &&
            count->last_wall_usec + now.boot_usec + USEC_PER_SEC >= now.wall_usec &&
            (!last || count->last_wall_usec >= last->last_wall_usec))
            last = count;
    }
    return last;
}

/* "No Xid" is known only while the kernel log is being read. An Xid stays after its GPU has left
 * the bus, or the alert for it would end just then. */
static void write_last_xid(Writer *writer, const Entity *entity, Instant now)
{
    const KernelLog *log = &writer->node->kernel_log;
    const KernelCount *last = find_last_xid(log, entity->gpu->base.id, now);
    if (entity->gpu->facts.vendor_id != PCI_VENDOR_NVIDIA ||
        (!last && (log->source.state != SOURCE_UP || !is_read(entity->gpu))))
        return;
    const char *code = last ? last->code : "0";
    AUTO_FREE char *message = last ? xasprintf("Xid %s", code) : xstrdup("No Error");
    AUTO_TEXT_LIST TextList labels = {0};
    for (size_t i = 0; i < entity->labels.count; i++)
        text_list_add(&labels, entity->labels.items[i]);
    add_label(&labels, "err_code", code);
    add_label(&labels, "err_msg", message);
    write_sample(writer, strtod(code, NULL), (const char *const *)labels.items);
}

static double field_value(const Field *field, const Entity *entity)
{
    if (!is_read(entity->gpu) || (entity->repeats_card && (field->flags & ADDS_UP)))
        return NAN;
    const Device *owner =
        entity->instance && (field->flags & OF_INSTANCE) ? entity->instance : entity->gpu;
    const double value = readings_get(&owner->sensing.latest, field->gauge) * field->scale;
    /* A ratio of 0.29 is 28.999... percent in binary, and must not be cut to 28. */
    return field->flags & IS_REAL ? value : floor(value * (1 + 1e-14));
}

void render_dcgm(const Node *node, Instant now, StrBuf *out)
{
    const Entities entities = list_entities(node);
    strbuf_add(out, "");
    for (const Field *field = fields; field < fields + ARRAY_SIZE(fields); field++) {
        const Metric metric = {field->name, field->type, field->help, .scope = PER_NODE};
        Writer writer = {out, &metric, .node = node};
        for (size_t i = 0; i < entities.count; i++) {
            const Entity *entity = &entities.items[i];
            if (field->gauge == LAST_XID)
                write_last_xid(&writer, entity, now);
            else
                write_sample(&writer, field_value(field, entity),
                             (const char *const *)entity->labels.items);
        }
    }
    for (size_t i = 0; i < entities.count; i++)
        text_list_clear(&entities.items[i].labels);
    free(entities.items);
}
