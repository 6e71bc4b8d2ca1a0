/* An RDMA port, as sysfs describes it: InfiniBand, RoCE or EFA. */
#pragma once

#include "base/json.h"
#include "model/pci.h"

#define RDMA_DEVICE_SIZE 64 /* the kernel's IB_DEVICE_NAME_MAX */
#define PORT_ID_SIZE (RDMA_DEVICE_SIZE + 8)
#define MAX_RATE_GBPS 1e5

typedef enum LinkLayer {
    LINK_LAYER_UNKNOWN, /* as EFA says */
    LINK_LAYER_INFINIBAND,
    LINK_LAYER_ETHERNET, /* RoCE */
    N_LINK_LAYERS,
} LinkLayer;

typedef enum PortState {
    PORT_UNKNOWN, /* it could not be read */
    PORT_DOWN,
    PORT_INIT, /* it has a link, and waits for a subnet manager */
    PORT_UP,
    N_PORT_STATES,
} PortState;

/* Only a data port is watched and tested. */
typedef enum PortRole {
    PORT_DATA,
    PORT_MANAGEMENT, /* of the NVSwitches, or the host's front-end network beside other ports */
    PORT_VIRTUAL,    /* an SR-IOV function of an adapter that is listed itself */
    N_PORT_ROLES,
} PortRole;

extern const char *const link_layer_names[N_LINK_LAYERS]; /* as the kernel spells them */
extern const char *const port_state_names[N_PORT_STATES];
extern const char *const port_role_names[N_PORT_ROLES];

typedef struct PortFacts {
    char id[PORT_ID_SIZE]; /* "mlx5_0/1" */
    char device[RDMA_DEVICE_SIZE];
    uint32_t number; /* from 1 */
    PciAddress pci;  /* not known for a software device */
    LinkLayer link_layer;
    PortRole role;
    PortState state;
    char physical_state[32]; /* "LinkUp", "Polling", "Disabled" */
    double rate_gbps;        /* 0 unless it is up: a port that is down shows a default */
    int32_t numa_node;       /* -1 if it is not known */
    char board[32];          /* the same for adapters of one part number; may be empty */
    char firmware[32];
} PortFacts;

typedef struct PortList {
    PortFacts *items;
    size_t count;
} PortList;

#define AUTO_PORT_LIST __attribute__((cleanup(port_list_clear)))

void port_list_clear(PortList *list);

/* Whether they are of one adapter: the same device, or functions of one PCI slot. */
bool ports_share_card(const PortFacts *a, const PortFacts *b);

/* Whether it has the form NAME/NUMBER, which no selector of a GPU has. */
bool port_id_is_valid(const char *text);

/* Whether `name` is the port's id, its device's name or its PCI address. */
bool port_has_name(const PortFacts *port, const char *name);
bool port_is_among(const PortFacts *port, const TextList *names);

/* Reading leaves out what makes no sense, and fails if there is no id. */
json_t *port_facts_to_json(const PortFacts *port);
bool port_facts_from_json(const json_t *json, PortFacts *ret);
