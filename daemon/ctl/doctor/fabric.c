#include "ctl/doctor/fabric.h"

#include "base/sysfs.h"
#include "ctl/common/output.h"
#include "sysinfo/rdma_ports.h"

#include <string.h>

#define CLASS_OTHER_BRIDGE 0x068000           /* an NVSwitch, if it is NVIDIA's */
#define FABRIC_MANAGER_TASK "nv-fabricmanage" /* a task's name has 15 bytes */

static bool has_line(const char *folder, const char *pattern, const char *file, const char *text)
{
    AUTO_TEXT_LIST TextList paths = sysfs_glob(folder, pattern);
    for (size_t i = 0; i < paths.count; i++)
        if (text_equal(sysfs_text(paths.items[i], file).text, text))
            return true;
    return false;
}

/* From the B200 on, the switches are on no PCI bus, and an adapter manages them. */
static bool has_nvswitch(const char *sysfs, const PortList *ports)
{
    AUTO_TEXT_LIST TextList devices = sysfs_glob(sysfs, "bus/pci/devices/*");
    for (size_t i = 0; i < devices.count; i++)
        if (sysfs_number(devices.items[i], "vendor") == PCI_VENDOR_NVIDIA &&
            sysfs_number(devices.items[i], "class") == CLASS_OTHER_BRIDGE)
            return true;
    for (const PortFacts *port = ports->items; port < ports->items + ports->count; port++)
        if (port->role == PORT_MANAGEMENT && port->link_layer == LINK_LAYER_INFINIBAND)
            return true;
    return false;
}

static void check_fabric_manager(Doctor *doctor, const char *procfs)
{
    if (has_line(procfs, "[0-9]*", "comm", FABRIC_MANAGER_TASK))
        doctor_add(doctor, FINDING_OK, "fabric", "the fabric manager is running");
    else
        doctor_add(doctor, FINDING_NOTE, "fabric",
                   "this node has NVSwitches, and no fabric manager can be seen. Without one CUDA "
                   "fails with error 802; %s",
                   doctor->place == PLACE_HOST
                       ? "install the driver's own version of it, and run systemctl enable --now "
                         "nvidia-fabricmanager"
                       : "it may be running on the host, whose processes are hidden here");
}

static void check_verbs(Doctor *doctor, const char *sysfs, const PortList *ports)
{
    AUTO_TEXT_LIST TextList lacking = {0};
    for (const PortFacts *port = ports->items; port < ports->items + ports->count; port++)
        if (port->role == PORT_DATA && !text_list_contains(&lacking, port->device) &&
            !has_line(sysfs, "class/infiniband_verbs/uverbs*", "ibdev", port->device))
            text_list_add(&lacking, port->device);
    AUTO_FREE char *names = text_list_join(&lacking, ", ");
    if (lacking.count)
        doctor_add(doctor, FINDING_NOTE, "rdma",
                   "jobs cannot use an adapter that has no uverbs device; load ib_uverbs for %s",
                   names);
}

/* NCCL looks for the first three, and for dma-buf, which needs NVIDIA's open kernel modules. */
static void check_gpudirect(Doctor *doctor, const char *sysfs, const char *procfs)
{
    static const char *const signs[] = {"module/nvidia_peermem/version",
                                        "kernel/mm/memory_peers/nv_mem/version",
                                        "kernel/mm/memory_peers/nv_mem_nc/version"};
    bool has_module = false;
    for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
        has_module |= *sysfs_text(sysfs, signs[i]).text != '\0';
    if (has_module)
        doctor_add(doctor, FINDING_OK, "gpudirect", "the peer memory module is loaded");
    else if (strstr(sysfs_text(procfs, "driver/nvidia/version").text, "Open Kernel Module"))
        doctor_add(doctor, FINDING_OK, "gpudirect",
                   "NVIDIA's open driver offers it by dma-buf, from Linux 5.12 on");
    else
        doctor_add(doctor, FINDING_NOTE, "gpudirect",
                   "adapters cannot reach the GPUs' memory, so data goes through the host's; run "
                   "modprobe nvidia-peermem, or install NVIDIA's open kernel modules");
}

/* `models` has, for each model and each of its versions, an array of names. */
static void add_version(json_t *models, const char *model, const char *version, const char *name)
{
    if (!*model || !*version)
        return;
    if (!json_object_get(models, model))
        json_put(models, model, json_object());
    json_t *versions = json_object_get(models, model);
    if (!json_object_get(versions, version))
        json_put(versions, version, json_array());
    json_array_append_new(json_object_get(versions, version), json_string(name));
}

static void check_versions(Doctor *doctor, json_t *models, const char *what)
{
    const char *model, *version;
    json_t *versions, *names;
    json_object_foreach (models, model, versions) {
        AUTO_STRBUF StrBuf text = {0};
        json_object_foreach (versions, version, names) {
            AUTO_FREE char *list = output_list(names);
            strbuf_printf(&text, "%s%s on %s", text.length ? "; " : "", version, list);
        }
        if (json_object_size(versions) > 1)
            doctor_add(doctor, FINDING_NOTE, "firmware",
                       "the %s differs among the %s cards, as after a repair; bring them to one "
                       "version: %s",
                       what, model, strbuf_text(&text));
    }
}

void doctor_check_fabric(Doctor *doctor, const DriverScan *scan, const char *sysfs,
                         const char *procfs)
{
    AUTO_PORT_LIST PortList ports = rdma_ports_find(sysfs);
    rdma_ports_mark_management(&ports, sysfs, procfs);
    AUTO_JSON json_t *boards = json_object();
    bool has_data_port = false;
    for (const PortFacts *port = ports.items; port < ports.items + ports.count; port++) {
        has_data_port |= port->role == PORT_DATA && port->pci.known;
        if (port->role != PORT_VIRTUAL)
            add_version(boards, port->board, port->firmware, port->id);
    }
    if (scan->has_nvidia && has_nvswitch(sysfs, &ports))
        check_fabric_manager(doctor, procfs);
    check_verbs(doctor, sysfs, &ports);
    if (scan->has_nvidia && has_data_port)
        check_gpudirect(doctor, sysfs, procfs);
    check_versions(doctor, boards, "adapter firmware");
}

void doctor_check_vbios(Doctor *doctor, const json_t *devices)
{
    AUTO_JSON json_t *models = json_object();
    JSON_EACH (device, devices) {
        const char *part = json_get_text(device, "part_number");
        if (!*json_get_text(device, "parent"))
            add_version(models, *part ? part : json_get_text(device, "name"),
                        json_get_text(device, "vbios"), json_get_text(device, "id"));
    }
    check_versions(doctor, models, "VBIOS");
}

void doctor_check_counters(Doctor *doctor, const json_t *ports)
{
    size_t count = 0;
    JSON_EACH (port, ports)
        count += json_array_size(json_object_get(port, "saturated"));
    if (count)
        doctor_add(doctor, FINDING_NOTE, "rdma",
                   "error counters that are at their maximum, and show no new errors: %zu; "
                   "gpuwatchctl ports lists them",
                   count);
}
