/* What the vendors' sensor files share. Each adds what it can learn to a Readings. */
#pragma once

#include "model/message.h"
#include "model/telemetry/readings.h"

typedef struct Roots {
    const char *sysfs, *procfs;
} Roots;

typedef struct Attempt Attempt; /* see query_guard.h */

typedef struct SensorQuery {
    Roots roots;
    const DeviceFacts *device;
    const char *folder; /* the card's, in sysfs */
    bool thorough;      /* also what is slow to read, or queries the hardware */
    bool reads_flash;   /* also the InfoROM, which is slower still */
    bool profiles;      /* also the activity over a window of time, which has to be waited for */
    bool context_open;  /* this process is on the device by now */
    bool under_load;    /* our own, at full speed */
    bool discount_load; /* utilisation may still show our last probe */
    bool looks_again;   /* if only its load shows it to be in use */
    uint64_t our_bytes; /* that a probe has said it takes, beyond what any may */
    Attempt *attempt;   /* NULL if no query is timed */
} SensorQuery;

/* Devices as a vendor's own interface lists them. The caller frees `items`. */
typedef struct DeviceList {
    Listing listing;
    DeviceFacts *items;
    size_t count;
} DeviceList;

/* Returns the new entry, with its position and vendor set. */
DeviceFacts *device_list_add(DeviceList *list, uint32_t vendor_id);

DeviceList hsa_list(void);
DeviceList nvidia_minors_list(const char *procfs);
DeviceList kfd_list(const char *sysfs);

void amdgpu_read(const SensorQuery *query, Readings *readings);
void intel_read(const SensorQuery *query, Readings *readings);
void pcie_read_link(const SensorQuery *query, Readings *readings);
void pcie_read_errors(const SensorQuery *query, Readings *readings);

/* Whether its configuration space reads as all ones. Asking wakes a sleeping card. */
bool pcie_is_off_bus(const SensorQuery *query);

/* These two set `occupancy` if they can tell, and never take back "in use". */
void kfd_find_users(const SensorQuery *query, Readings *readings);
void fdinfo_find_users(const SensorQuery *query, Readings *readings);

/* A process that only asks questions holds less of a card's memory. */
#define MONITOR_VRAM_BYTES (16 * MIB)

/* The card's memory, by the compute processes that KFD lists. */
typedef struct KfdMemory {
    bool has_owner;      /* one of them uses the card, and may be alive */
    double exited_bytes; /* held for those that no longer exist */
} KfdMemory;

KfdMemory kfd_count_memory(const SensorQuery *query);

/* Whether any process holds the card's memory through DRM, a display server too. */
Occupancy fdinfo_find_memory_owners(const SensorQuery *query);
