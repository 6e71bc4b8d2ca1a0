/* What a device's hardware can compute. This is the one table that says so. */
#pragma once

#include <stdint.h>

/* Stored records hold these by number, so new ones go at the end. */
typedef enum Capability {
    CAPABILITY_FP64,
    CAPABILITY_FP16,
    CAPABILITY_BF16,
    CAPABILITY_TF32,
    CAPABILITY_INT8,
    CAPABILITY_FP8, /* scaled matmul in the standard encoding is usable, as frameworks mean it */
    CAPABILITY_FP8_OCP,
    CAPABILITY_FP8_FNUZ,
    CAPABILITY_FP4,
    CAPABILITY_MATRIX_ENGINE,
    N_CAPABILITIES,
} Capability;

extern const char *const capability_names[N_CAPABILITIES];

/* Both return a bit for each capability. An architecture that we do not know has none. */
uint32_t capabilities_of_arch(const char *arch);
uint32_t capabilities_of_extensions(const char *opencl_extensions);
