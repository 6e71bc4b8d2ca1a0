/* A GPU's direct links to other GPUs or to a switch, as its driver reports them. */
#pragma once

#include "base/json.h"
#include "model/pci.h"

#define MAX_LINKS 36
#define MAX_LINK_PEERS 8

typedef enum LinkKind {
    LINK_NVLINK,
    LINK_XGMI,
    N_LINK_KINDS,
} LinkKind;

typedef enum LinkState {
    LINK_UNKNOWN,
    LINK_UP,       /* or asleep, to save power */
    LINK_INACTIVE, /* broken, or never connected: the driver does not say which */
    LINK_DOWN,     /* the driver says that it should be up */
    LINK_DISABLED, /* on purpose */
    N_LINK_STATES,
} LinkState;

typedef enum LinkCounter {
    LINK_REPLAYS,
    LINK_RECOVERIES,
    LINK_CRC_ERRORS,
    LINK_PACKET_ERRORS,
    N_LINK_COUNTERS,
} LinkCounter;

extern const char *const link_kind_names[N_LINK_KINDS];
extern const char *const link_counter_names[N_LINK_COUNTERS];

typedef struct Link {
    LinkState state;
    uint32_t known; /* a bit for each counter */
    uint64_t counters[N_LINK_COUNTERS];
    float gb_per_second;  /* one way; 0 if it is not known */
    float bit_error_rate; /* after correction; 0 if there are no errors, or it is not known */
} Link;

typedef struct Links {
    LinkKind kind;
    uint32_t count;      /* 0 if it has none, or they cannot be read */
    bool lead_to_switch; /* rather than straight to other GPUs */
    Link items[MAX_LINKS];
    PciAddress peers[MAX_LINK_PEERS]; /* those other GPUs, for the NVLinks that are up */
    uint32_t n_peers;
} Links;

/* Leaves out text that is no PCI address, and a peer that it has already. */
void links_add_peer(Links *links, const char *address);
json_t *links_peers_to_json(const Links *links);

/* Leaves out a value that is NaN or absurd. */
void link_set_counter(Link *link, LinkCounter counter, double value);

/* NaN if it is not known. */
double link_counter(const Link *link, LinkCounter counter);

/* The sum over the links that have this counter. NaN if none has. */
double links_total(const Links *links, LinkCounter counter);

/* A bit for each link that is in this state. */
uint64_t links_in_state(const Links *links, LinkState state);

/* The form on the worker channel. NULL for no links. */
json_t *links_to_message(const Links *links);
Links links_from_message(const json_t *json);
