#include "sysinfo/rdma_ports.h"

#include "base/file.h"
#include "base/sysfs.h"
#include "sysinfo/numa.h"

#include <arpa/inet.h>
#include <math.h>
#include <string.h>

#define MAX_PORT_NUMBER 255
#define VPD_BYTES 32768
#define ROUTE_FILE_BYTES (64 * KIB)

/* HGX B200 and B300 boards manage their NVSwitches through a ConnectX-7 with this mark in its vital
 * product data. It has four InfiniBand functions, where a network adapter has two at most. */
#define SWITCH_MANAGER_MARK "SMDL=SW_MNG"
#define SWITCH_MANAGER_FUNCTIONS 4

static char *device_folder(const char *sysfs, const char *device)
{
    return xasprintf("%s/class/infiniband/%s", sysfs, device);
}

char *rdma_port_folder(const char *sysfs, const PortFacts *port)
{
    return xasprintf("%s/class/infiniband/%s/ports/%u", sysfs, port->device, port->number);
}

/* The file reads "4: ACTIVE". ARMED is the last step of a subnet manager's work, and ACTIVE_DEFER a
 * link that retrains. */
static PortState read_state(const char *folder)
{
    static const PortState states[] = {PORT_UNKNOWN, PORT_DOWN, PORT_INIT,
                                       PORT_INIT,    PORT_UP,   PORT_UP};
    const double number = sysfs_number(folder, "state");
    return number >= 0 && number <= 5 ? states[(size_t)number] : PORT_UNKNOWN;
}

static LinkLayer read_link_layer(const char *sysfs, const PortFacts *port)
{
    AUTO_FREE char *folder = rdma_port_folder(sysfs, port);
    const int layer = NAME_LOOKUP(link_layer_names, sysfs_text(folder, "link_layer").text);
    return layer < 0 ? LINK_LAYER_UNKNOWN : (LinkLayer)layer;
}

void rdma_port_read_link(const char *sysfs, PortFacts *port)
{
    AUTO_FREE char *folder = rdma_port_folder(sysfs, port);
    port->state = read_state(folder);
    const Attribute physical = sysfs_text(folder, "phys_state");
    TEXT_COPY(port->physical_state, physical.text + strspn(physical.text, "0123456789: "));
    const double rate = port->state == PORT_UP ? sysfs_number(folder, "rate") : NAN;
    port->rate_gbps = rate > 0 && rate <= MAX_RATE_GBPS ? rate : 0;
}

static void add_device(PortList *list, const char *sysfs, const char *device)
{
    AUTO_FREE char *folder = device_folder(sysfs, device), *ports = xasprintf("%s/ports", folder);
    AUTO_FREE char *function = xasprintf("%s/device", folder);
    PortFacts port = {.numa_node = numa_node_of(function)};
    TEXT_COPY(port.device, device);
    TEXT_COPY(port.board, sysfs_text(folder, "board_id").text);
    TEXT_COPY(port.firmware, sysfs_text(folder, "fw_ver").text);
    pci_parse(sysfs_link_name(folder, "device").text, &port.pci);
    /* In a guest, a virtual function has no such link, and is the adapter. */
    if (*sysfs_link_name(function, "physfn").text)
        port.role = PORT_VIRTUAL;

    AUTO_TEXT_LIST TextList names = {0};
    folder_list(ports, &names);
    for (size_t i = 0; i < names.count; i++) {
        uint64_t number;
        if (!parse_u64(names.items[i], &number) || number > MAX_PORT_NUMBER)
            continue;
        port.number = (uint32_t)number;
        TEXT_FORMAT(port.id, "%s/%u", port.device, port.number);
        port.link_layer = read_link_layer(sysfs, &port);
        list->items = xreallocarray(list->items, list->count + 1, sizeof port);
        list->items[list->count++] = port;
    }
}

static uint32_t count_infiniband_functions(const PortList *list, const PortFacts *port)
{
    uint32_t functions = 0;
    for (const PortFacts *other = list->items; other < list->items + list->count; other++)
        if (ports_share_card(port, other) && other->role != PORT_VIRTUAL &&
            other->link_layer == LINK_LAYER_INFINIBAND)
            functions |= 1U << other->pci.function;
    return (uint32_t)__builtin_popcount(functions);
}

/* Only root can read the vital product data. */
static bool manages_switches(const PortList *list, const char *sysfs, const PortFacts *port)
{
    AUTO_FREE char *path = xasprintf("%s/class/infiniband/%s/device/vpd", sysfs, port->device);
    AUTO_STRBUF StrBuf data = {0};
    file_read(path, VPD_BYTES, &data);
    if (!data.length)
        return count_infiniband_functions(list, port) >= SWITCH_MANAGER_FUNCTIONS;
    return memmem(data.data, data.length, SWITCH_MANAGER_MARK, strlen(SWITCH_MANAGER_MARK)) != NULL;
}

/* Not every function of the card has the mark. */
static void mark_switch_managers(PortList *list, const char *sysfs)
{
    for (const PortFacts *port = list->items; port < list->items + list->count; port++) {
        if (port->role != PORT_DATA || port->link_layer != LINK_LAYER_INFINIBAND ||
            !manages_switches(list, sysfs, port))
            continue;
        for (PortFacts *other = list->items; other < list->items + list->count; other++)
            if (other->role == PORT_DATA && ports_share_card(port, other))
                other->role = PORT_MANAGEMENT;
    }
}

/* Of several default routes, the kernel lists the one with the lowest metric first. */
static Attribute default_interface(const char *procfs)
{
    enum {
        INTERFACE,
        MASK = 7
    };
    AUTO_FREE char *path = xasprintf("%s/net/route", procfs);
    AUTO_STRBUF StrBuf table = {0};
    file_read(path, ROUTE_FILE_BYTES, &table);
    Attribute name = {""};
    for (char *rest = table.data; rest && !*name.text;) {
        AUTO_TEXT_LIST TextList fields = {0};
        text_list_split(&fields, strsep(&rest, "\n"), "\t");
        if (fields.count > MASK && text_equal(fields.items[MASK], "00000000"))
            TEXT_COPY(name.text, fields.items[INTERFACE]);
    }
    return name;
}

/* The interface of the default route, and those that it is stacked on. */
static TextList front_end_interfaces(const char *sysfs, const char *procfs)
{
    TextList names = {0};
    const Attribute top = default_interface(procfs);
    if (*top.text)
        text_list_add(&names, top.text);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *folder = xasprintf("%s/class/net/%s", sysfs, names.items[i]);
        AUTO_TEXT_LIST TextList lower = sysfs_glob(folder, "lower_*");
        for (size_t j = 0; j < lower.count; j++) {
            const char *name = strrchr(lower.items[j], '/') + strlen("/lower_");
            if (!text_list_contains(&names, name))
                text_list_add(&names, name);
        }
    }
    return names;
}

static bool is_front_end(const char *sysfs, const PortFacts *port, const TextList *interfaces)
{
    AUTO_FREE char *folder = rdma_port_folder(sysfs, port);
    return port->link_layer == LINK_LAYER_ETHERNET &&
           text_list_contains(interfaces, sysfs_text(folder, "gid_attrs/ndevs/0").text);
}

/* A node with no other port sends its jobs' data by the default route too. */
static void mark_front_end(PortList *list, const char *sysfs, const char *procfs)
{
    AUTO_TEXT_LIST TextList interfaces = front_end_interfaces(sysfs, procfs);
    bool has_other = false;
    for (const PortFacts *port = list->items; port < list->items + list->count; port++)
        has_other |= port->role == PORT_DATA && !is_front_end(sysfs, port, &interfaces);
    for (PortFacts *port = list->items; has_other && port < list->items + list->count; port++)
        if (port->role == PORT_DATA && is_front_end(sysfs, port, &interfaces))
            port->role = PORT_MANAGEMENT;
}

static int compare_ids(const void *a, const void *b)
{
    return strverscmp(((const PortFacts *)a)->id, ((const PortFacts *)b)->id);
}

PortList rdma_ports_find(const char *sysfs)
{
    AUTO_FREE char *folder = device_folder(sysfs, "");
    AUTO_TEXT_LIST TextList devices = {0};
    folder_list(folder, &devices);
    PortList list = {0};
    for (size_t i = 0; i < devices.count; i++)
        add_device(&list, sysfs, devices.items[i]);
    if (list.count)
        qsort(list.items, list.count, sizeof *list.items, compare_ids);
    return list;
}

void rdma_ports_mark_management(PortList *list, const char *sysfs, const char *procfs)
{
    if (!list->count)
        return;
    mark_switch_managers(list, sysfs);
    mark_front_end(list, sysfs, procfs);
}

PortList rdma_ports_list(const char *sysfs, const char *procfs)
{
    PortList list = rdma_ports_find(sysfs);
    rdma_ports_mark_management(&list, sysfs, procfs);
    for (size_t i = 0; i < list.count; i++)
        rdma_port_read_link(sysfs, &list.items[i]);
    return list;
}

/* From worst to best. */
typedef enum GidKind {
    GID_UNUSABLE,
    GID_IPV6,
    GID_IPV4,
} GidKind;

static GidKind gid_kind(const char *folder, int32_t index, const char *gid)
{
    AUTO_FREE char *type = xasprintf("gid_attrs/types/%d", index);
    struct in6_addr address;
    if (inet_pton(AF_INET6, gid, &address) != 1 || IN6_IS_ADDR_UNSPECIFIED(&address) ||
        !text_equal(sysfs_text(folder, type).text, "RoCE v2"))
        return GID_UNUSABLE;
    if (IN6_IS_ADDR_V4MAPPED(&address))
        return GID_IPV4;
    /* Every port has a link-local one, in use or not, and no router passes it. */
    return IN6_IS_ADDR_LINKLOCAL(&address) ? GID_UNUSABLE : GID_IPV6;
}

int32_t rdma_port_gid_index(const char *sysfs, const PortFacts *port)
{
    if (port->link_layer != LINK_LAYER_ETHERNET)
        return -1;
    AUTO_FREE char *folder = rdma_port_folder(sysfs, port);
    GidKind best_kind = GID_UNUSABLE;
    int32_t best = -1;
    for (int32_t index = 0; best_kind != GID_IPV4; index++) {
        AUTO_FREE char *path = xasprintf("%s/gids/%d", folder, index);
        Attribute gid;
        if (file_read_line(path, gid.text, sizeof gid.text) < 0)
            break;
        const GidKind kind = gid_kind(folder, index, gid.text);
        if (kind > best_kind) {
            best_kind = kind;
            best = index;
        }
    }
    return best;
}
