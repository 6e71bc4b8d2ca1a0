/* What the runtimes and drivers say about a device. Empty text and 0 mean "not known". */
#pragma once

#include "base/json.h"
#include "model/pci.h"

#define DEVICE_ID_SIZE 64
#define ICD_NAME_SIZE 128
#define CUDA_PLATFORM "NVIDIA CUDA driver API" /* "NVIDIA CUDA" is the name of NVIDIA's OpenCL */

typedef enum DeviceType {
    DEVICE_GPU,
    DEVICE_ACCELERATOR,
    DEVICE_CPU,
    N_DEVICE_TYPES,
} DeviceType;

extern const char *const device_type_names[N_DEVICE_TYPES];

/* What runs our kernels on a device. */
typedef enum Backend {
    BACKEND_OPENCL,
    BACKEND_CUDA,
    N_BACKENDS,
} Backend;

extern const char *const backend_names[N_BACKENDS];

/* Whether its kernels come from a compiler that the vendor does not test. Until such code has
 * qualified, whatever goes wrong in it is blamed on the software, however the failure looks. */
static inline bool backend_is_untried(Backend backend)
{
    return backend == BACKEND_CUDA;
}

typedef struct DeviceFacts {
    /* How to find it in its runtime. */
    Backend backend;
    char icd[ICD_NAME_SIZE]; /* the ICD that offers it, such as "nvidia.icd", or SOURCE_CUDA */
    uint32_t ordinal;        /* its position among that ICD's devices */
    bool position_is_guess;  /* only its UUID tells it from its look-alikes there */
    char runtime_uuid[48];
    char platform[96];
    char opencl_version[160];

    DeviceType type;
    char name[128];
    char vendor[64];
    uint32_t vendor_id;
    PciAddress pci;
    bool pci_lacks_domain; /* AMD's query has none */
    bool pci_is_guess;     /* OpenCL's device was matched to this address by its position alone */
    uint32_t partition;    /* of the card at that address, from 1; 0 for a whole card */
    uint32_t slice_units;  /* KFD's count of its compute units, which repartitioning changes */
    uint32_t kfd_id;
    bool mig;            /* a card in MIG mode */
    uint32_t mig_layout; /* a hash of its instances' UUIDs */
    char parent[48];     /* of a MIG instance: its card's UUID. It has that card's address */
    bool is_vgpu_host;   /* it is shared among virtual machines, and runs nothing for the host */
    char uuid[48];       /* "GPU-...", or "MIG-..." */
    char serial[32];
    char vbios[48];
    char part_number[48];
    char arch[24];
    char driver[64];
    uint32_t compute_units;
    uint64_t memory_bytes;
    uint32_t extension_capabilities;
} DeviceFacts;

static inline bool facts_are_of_instance(const DeviceFacts *facts)
{
    return *facts->parent != '\0';
}

/* The form on the worker channel and in the store. Reading cleans every string. */
json_t *facts_to_json(const DeviceFacts *facts);
bool facts_from_json(const json_t *json, DeviceFacts *ret);

/* Whether two devices should behave alike. A partition is not the model of the whole card. */
bool facts_same_model(const DeviceFacts *a, const DeviceFacts *b);

/* A bit for each Capability. */
uint32_t facts_capabilities(const DeviceFacts *facts);

bool facts_have_matrix_engine(const DeviceFacts *facts);
bool facts_have_sensors(const DeviceFacts *facts);

/* Whether ROCm's runtime offers it. */
bool facts_are_of_rocm(const DeviceFacts *facts);
