#include "ctl/doctor/peer_paths.h"

#include "base/file.h"
#include "base/sysfs.h"
#include "sysinfo/topology.h"

#include <string.h>

#define CPUINFO_BYTES 16384 /* the first processor's */

/* From the PCI Express specification, as in Linux's pci_regs.h. */
#define CONFIG_BYTES 4096
#define FIRST_EXTENDED_CAPABILITY 0x100
#define CAPABILITY_ACS 0x000d
#define ACS_CONTROL 6
#define ACS_REDIRECTS 0x000c /* requests, and completions */

typedef enum Acs {
    ACS_OFF,
    ACS_ON,
    ACS_UNKNOWN, /* only root reads past the first 64 bytes */
} Acs;

static uint32_t read_u16(const StrBuf *config, size_t at)
{
    const uint8_t *bytes = (const uint8_t *)config->data;
    return bytes[at] | (uint32_t)bytes[at + 1] << 8;
}

static Acs read_acs(const char *sysfs, PciAddress port)
{
    AUTO_FREE char *folder = topology_folder(sysfs, port), *path = xasprintf("%s/config", folder);
    AUTO_STRBUF StrBuf config = {0};
    file_read(path, CONFIG_BYTES, &config);
    if (config.length <= FIRST_EXTENDED_CAPABILITY)
        return ACS_UNKNOWN;
    size_t at = FIRST_EXTENDED_CAPABILITY;
    /* The count ends a list that loops. */
    for (size_t count = 0; count < CONFIG_BYTES / 8 && at >= FIRST_EXTENDED_CAPABILITY &&
                           at + ACS_CONTROL + 2 <= config.length;
         count++) {
        if (read_u16(&config, at) == CAPABILITY_ACS)
            return read_u16(&config, at + ACS_CONTROL) & ACS_REDIRECTS ? ACS_ON : ACS_OFF;
        at = read_u16(&config, at + 2) >> 4 & ~3U;
    }
    return ACS_OFF;
}

/* The downstream ports that a copy between a GPU and its neighbour under one switch goes through.
 */
static TextList list_peer_ports(const Topology *topology)
{
    TextList ports = {0};
    const PciEndpoint *const end = topology->items + topology->count;
    for (const PciEndpoint *a = topology->items; a < end; a++)
        for (const PciEndpoint *b = topology->items; b < end; b++) {
            const PciePath path = topology_path(a, b);
            if (!(a->is_gpu || b->is_gpu) || a->passed_through || b->passed_through ||
                (path != PATH_SWITCH && path != PATH_SWITCHES))
                continue;
            for (size_t i = topology_shared_depth(a, b); i < a->depth; i++)
                if (i % 2 == 0 && !text_list_contains(&ports, pci_format(a->bridges[i]).text))
                    text_list_add(&ports, pci_format(a->bridges[i]).text);
        }
    return ports;
}

static void check_acs(Doctor *doctor, const char *sysfs, const Topology *topology)
{
    AUTO_TEXT_LIST TextList ports = list_peer_ports(topology), redirecting = {0};
    size_t unknown = 0;
    for (size_t i = 0; i < ports.count; i++) {
        PciAddress port = {0};
        pci_parse(ports.items[i], &port);
        const Acs acs = read_acs(sysfs, port);
        unknown += acs == ACS_UNKNOWN;
        if (acs == ACS_ON)
            text_list_add(&redirecting, ports.items[i]);
    }
    AUTO_FREE char *names = text_list_join(&redirecting, ", ");
    if (redirecting.count)
        doctor_add(
            doctor, FINDING_NOTE, "acs",
            "ACS sends peer traffic through the CPU, which slows or stalls GPUDirect. Unless "
            "this host runs virtual machines, turn it off in the firmware, or with setpci -s "
            "ADDRESS ECAP_ACS+6.w=0 on %s",
            names);
    else if (unknown)
        doctor_add(doctor, FINDING_NOTE, "acs",
                   "whether ACS is on at %zu switch ports is unknown; run this as root", unknown);
    else if (ports.count)
        doctor_add(doctor, FINDING_OK, "acs", "ACS redirects no peer traffic at %zu switch ports",
                   ports.count);
}

static void check_iommu(Doctor *doctor, const char *sysfs, const Topology *topology)
{
    AUTO_TEXT_LIST TextList translated = {0};
    size_t gpus = 0, unknown = 0;
    for (const PciEndpoint *each = topology->items; each < topology->items + topology->count;
         each++) {
        if (each->passed_through)
            continue;
        AUTO_FREE char *folder = topology_folder(sysfs, each->pci);
        const Attribute type = sysfs_text(folder, "iommu_group/type");
        gpus += each->is_gpu;
        unknown += !*type.text && *sysfs_link_name(folder, "iommu_group").text;
        if (text_starts_with(type.text, "DMA"))
            text_list_add(&translated, pci_format(each->pci).text);
    }
    if (!gpus || topology->count < 2)
        return;
    AUTO_FREE char *names = text_list_join(&translated, ", ");
    if (translated.count)
        doctor_add(
            doctor, FINDING_NOTE, "iommu",
            "the IOMMU translates addresses, which slows or stalls peer copies and "
            "GPUDirect; unless the vendor asks for that, boot with iommu=pt. It does so for %s",
            names);
    else if (unknown)
        doctor_add(doctor, FINDING_NOTE, "iommu",
                   "the IOMMU is on, and this kernel does not say whether it translates addresses");
    else
        doctor_add(doctor, FINDING_OK, "iommu", "the IOMMU is off, or passes addresses through");
}

static bool is_guest(const char *procfs)
{
    AUTO_FREE char *path = xasprintf("%s/cpuinfo", procfs);
    AUTO_STRBUF StrBuf cpuinfo = {0};
    file_read(path, CPUINFO_BYTES, &cpuinfo);
    return strstr(strbuf_text(&cpuinfo), " hypervisor") != NULL;
}

/* A guest needs both, and its host decides them. */
void doctor_check_peer_paths(Doctor *doctor, const char *sysfs, const char *procfs)
{
    if (is_guest(procfs))
        return;
    const Topology topology = topology_take(sysfs);
    check_acs(doctor, sysfs, &topology);
    check_iommu(doctor, sysfs, &topology);
    free(topology.items);
}
