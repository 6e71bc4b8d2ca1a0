#include "sysinfo/topology.h"

#include "base/file.h"
#include "base/sysfs.h"
#include "sysinfo/bus.h"
#include "sysinfo/numa.h"

#include <string.h>

const char *const pcie_path_names[N_PCIE_PATHS] = {"card",      "switch", "switches", "host_bridge",
                                                   "numa_node", "system", "unknown"};

char *topology_folder(const char *sysfs, PciAddress pci)
{
    return xasprintf("%s/bus/pci/devices/%s", sysfs, pci_format(pci).text);
}

/* Its real path reads .../pci0000:15/0000:15:01.0/0000:16:00.0/0000:17:00.0/0000:18:00.0. */
static void add_endpoint(Topology *topology, PciEndpoint endpoint, const char *folder)
{
    AUTO_FREE char *path = realpath(folder, NULL);
    for (char *rest = path; rest;) {
        const char *name = strsep(&rest, "/");
        PciAddress bridge;
        if (text_starts_with(name, "pci") && strchr(name, ':')) {
            TEXT_COPY(endpoint.host_bridge, name);
            endpoint.depth = 0;
        } else if (rest && endpoint.depth < CARD_MAX_BRIDGES && pci_parse(name, &bridge))
            endpoint.bridges[endpoint.depth++] = bridge;
    }
    endpoint.numa_node = numa_node_of(folder);
    topology->items = xreallocarray(topology->items, topology->count + 1, sizeof endpoint);
    topology->items[topology->count++] = endpoint;
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static void add_adapters(Topology *topology, const char *sysfs)
{
    AUTO_FREE char *class = xasprintf("%s/class/infiniband", sysfs);
    AUTO_TEXT_LIST TextList names = {0};
    folder_list(class, &names);
    if (names.count)
        qsort(names.items, names.count, sizeof *names.items, compare_names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *device = xasprintf("%s/%s", class, names.items[i]);
        AUTO_FREE char *folder = xasprintf("%s/device", device);
        PciEndpoint adapter = {0};
        TEXT_COPY(adapter.name, names.items[i]);
        if (pci_parse(sysfs_link_name(device, "device").text, &adapter.pci) &&
            !*sysfs_link_name(folder, "physfn").text)
            add_endpoint(topology, adapter, folder);
    }
}

Topology topology_take(const char *sysfs)
{
    Topology topology = {0};
    Bus bus = bus_scan(sysfs);
    for (const Card *card = bus.cards; card < bus.cards + bus.count; card++) {
        AUTO_FREE char *folder = topology_folder(sysfs, card->pci);
        const PciEndpoint gpu = {true, .pci = card->pci, .vendor_id = card->vendor_id,
                                 .passed_through = card->passed_through};
        add_endpoint(&topology, gpu, folder);
    }
    bus_clear(&bus);
    add_adapters(&topology, sysfs);
    return topology;
}

size_t topology_shared_depth(const PciEndpoint *a, const PciEndpoint *b)
{
    size_t depth = 0;
    while (depth < MIN(a->depth, b->depth) && pci_equal(a->bridges[depth], b->bridges[depth]))
        depth++;
    return depth;
}

PciePath topology_path(const PciEndpoint *a, const PciEndpoint *b)
{
    const size_t shared = topology_shared_depth(a, b);
    if (pci_same_slot(a->pci, b->pci))
        return PATH_CARD;
    if (shared >= 2)
        return MAX(a->depth, b->depth) <= shared + 1 ? PATH_SWITCH : PATH_SWITCHES;
    const bool knows_nodes = a->numa_node >= 0 && b->numa_node >= 0;
    if (knows_nodes && a->numa_node != b->numa_node) /* a guest may have one host bridge for both */
        return PATH_SYSTEM;
    if (*a->host_bridge && text_equal(a->host_bridge, b->host_bridge))
        return PATH_HOST_BRIDGE;
    return knows_nodes ? PATH_NUMA_NODE : PATH_UNKNOWN;
}

static const json_t *find_known(const json_t *known, const PciEndpoint *endpoint)
{
    return json_get_object(known, pci_format(endpoint->pci).text);
}

static json_t *describe_endpoint(const char *sysfs, const PciEndpoint *endpoint, size_t position,
                                 const json_t *known)
{
    const json_t *device = find_known(known, endpoint);
    const ShortText pci = pci_format(endpoint->pci);
    AUTO_FREE char *number = xasprintf("GPU%zu", known ? json_get_u32(device, "index") : position);
    AUTO_FREE char *folder = topology_folder(sysfs, endpoint->pci);
    json_t *json = json_object(), *switches = json_array();
    for (size_t i = 1; i + 1 < endpoint->depth; i += 2)
        json_array_append_new(switches, json_string(pci_format(endpoint->bridges[i]).text));
    json_put_text(json, "name",
                  !endpoint->is_gpu  ? endpoint->name
                  : known && !device ? pci.text
                                     : number);
    json_put_text(json, "kind", endpoint->is_gpu ? "gpu" : "adapter");
    json_put_text(json, "id", json_get_text(device, "id"));
    json_put_text(json, "pci", pci.text);
    json_put(json, "numa_node",
             endpoint->numa_node >= 0 ? json_integer(endpoint->numa_node) : NULL);
    json_put_text(json, "cpus", sysfs_text(folder, "local_cpulist").text);
    json_put_text(json, "root_port", pci_format(endpoint->bridges[0]).text);
    json_put(json, "switches", switches);
    return json;
}

static Attribute find_hive(const char *sysfs, const PciEndpoint *endpoint)
{
    AUTO_FREE char *folder = topology_folder(sysfs, endpoint->pci);
    return endpoint->vendor_id == PCI_VENDOR_AMD ? sysfs_text(folder, "xgmi_hive_info/xgmi_hive_id")
                                                 : (Attribute){""};
}

static bool has_link_to(const json_t *known, const PciEndpoint *from, const PciEndpoint *to)
{
    AUTO_TEXT_LIST TextList peers =
        json_to_texts(json_object_get(find_known(known, from), "peers"));
    return text_list_contains(&peers, pci_format(to->pci).text);
}

static json_t *describe_pairs(const char *sysfs, const Topology *topology, const json_t *endpoints,
                              const json_t *known)
{
    AUTO_FREE Attribute *hives = xcalloc(topology->count, sizeof *hives);
    for (size_t i = 0; i < topology->count; i++)
        hives[i] = find_hive(sysfs, &topology->items[i]);
    json_t *pairs = json_array();
    for (size_t i = 0; i < topology->count; i++)
        for (size_t j = i + 1; j < topology->count; j++) {
            const PciEndpoint *a = &topology->items[i], *b = &topology->items[j];
            const bool has_nvlink = (json_get_bool(find_known(known, a), "has_nvswitch") &&
                                     json_get_bool(find_known(known, b), "has_nvswitch")) ||
                                    has_link_to(known, a, b) || has_link_to(known, b, a);
            const bool has_xgmi = *hives[i].text && text_equal(hives[i].text, hives[j].text);
            json_t *pair = json_object();
            json_put_text(pair, "a", json_get_text(json_array_get(endpoints, i), "name"));
            json_put_text(pair, "b", json_get_text(json_array_get(endpoints, j), "name"));
            json_put_text(pair, "pcie", pcie_path_names[topology_path(a, b)]);
            json_put_text(pair, "link", has_nvlink ? "nvlink" : has_xgmi ? "xgmi" : "");
            json_array_append_new(pairs, pair);
        }
    return pairs;
}

json_t *topology_describe(const char *sysfs, const json_t *known)
{
    const Topology topology = topology_take(sysfs);
    json_t *endpoints = json_array();
    for (size_t i = 0; i < topology.count; i++)
        json_array_append_new(endpoints, describe_endpoint(sysfs, &topology.items[i], i, known));
    json_t *pairs = describe_pairs(sysfs, &topology, endpoints, known);
    free(topology.items);
    return json_pack("{s:o, s:o}", "endpoints", endpoints, "pairs", pairs);
}
