/* Where the GPUs and RDMA adapters are on PCIe, and what joins each pair. Like bus.h, it reads only
 * what the kernel has cached. */
#pragma once

#include "base/json.h"
#include "model/card.h"
#include "model/telemetry/port.h"

typedef struct PciEndpoint {
    bool is_gpu;
    char name[RDMA_DEVICE_SIZE]; /* an adapter's */
    PciAddress pci;
    uint32_t vendor_id;
    bool passed_through;
    char host_bridge[24]; /* such as "pci0000:15"; empty if it is not known */
    /* Its root port, and then each switch's upstream and downstream port in turn. */
    PciAddress bridges[CARD_MAX_BRIDGES];
    size_t depth;
    int32_t numa_node; /* -1 if it is not known */
} PciEndpoint;

typedef struct Topology {
    PciEndpoint *items; /* the GPUs in bus order, and then the adapters by name */
    size_t count;
} Topology;

/* From the nearest to the farthest. */
typedef enum PciePath {
    PATH_CARD,
    PATH_SWITCH,
    PATH_SWITCHES,
    PATH_HOST_BRIDGE,
    PATH_NUMA_NODE,
    PATH_SYSTEM,
    PATH_UNKNOWN,
    N_PCIE_PATHS,
} PciePath;

extern const char *const pcie_path_names[N_PCIE_PATHS];

/* Leaves out software devices and the virtual functions of a listed adapter. The caller frees
 * `items`. */
Topology topology_take(const char *sysfs);

/* How many bridges the two have in common, counting from the root port. */
size_t topology_shared_depth(const PciEndpoint *a, const PciEndpoint *b);
PciePath topology_path(const PciEndpoint *a, const PciEndpoint *b);

/* The folder of a PCI function. The caller frees it. */
char *topology_folder(const char *sysfs, PciAddress pci);

/* The document of /v1/topology. `known` has, by PCI address, the "id" and "index" of each GPU that
 * a daemon lists, "has_nvswitch" if it has a link up to one, and the addresses of the "peers" that
 * its NVLinks lead straight to. With NULL, GPUs count in bus order. */
json_t *topology_describe(const char *sysfs, const json_t *known);
