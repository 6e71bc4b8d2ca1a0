/* An OpenCL layer that dresses PoCL's devices as GPUs and makes them misbehave, with no hook in
 * the product. Each process reads the JSON file named by $FAKE_GPU when it starts:
 *
 *     {"platform": NAME, "version": TEXT, "log": PATH, "pin": "honoured" | "refused",
 *      "fault": FAULT, "devices": [{..., "fault": FAULT}, ...]}
 *
 * layer_identity.c lists a device's keys, and layer_faults.c a fault's. Devices are PoCL's, in
 * order. The top-level fault strikes every device that has none of its own. */
#pragma once

#undef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300 /* layers are an OpenCL 3.0 header */
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS

#include <CL/cl_icd.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The loader gives a layer's hooks no context, so this is one global. */
typedef struct Layer {
    const cl_icd_dispatch *next;
    json_t *config;
    json_t *device; /* the one that the context is on */
} Layer;

extern Layer layer;

void identity_install(cl_icd_dispatch *dispatch);
void faults_install(cl_icd_dispatch *dispatch);

/* The device's part of the configuration, or NULL. */
json_t *identity_of(cl_device_id device);

/* Carries out a fault that is set to strike at `place`. Returns the error for the call to return,
 * or CL_SUCCESS to go on. */
cl_int faults_strike(const char *place);

static inline const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline bool is(const json_t *object, const char *key, const char *value)
{
    return strcmp(text_of(object, key), value) == 0;
}

static inline int64_t number_of(const json_t *object, const char *key, int64_t fallback)
{
    const json_t *value = json_object_get(object, key);
    return value ? json_integer_value(value) : fallback;
}
