/* An OpenCL layer that gives every device $FAKE_LANES floats in a vector, so that the
 * CPU kernels run under Oclgrind, and at widths that this machine lacks. */
#include "layer.h"

#include <CL/cl_layer.h>
#include <stdlib.h>

static const cl_icd_dispatch *below;

static cl_int get_device_info(cl_device_id device, cl_device_info name, size_t size, void *out,
                              size_t *ret_size)
{
    const cl_int code = below->clGetDeviceInfo(device, name, size, out, ret_size);
    const char *lanes = getenv("FAKE_LANES");
    if (code == CL_SUCCESS && out && lanes && name == CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT)
        *(cl_uint *)out = (cl_uint)strtoul(lanes, NULL, 10);
    return code;
}

cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *out, size_t *ret_size)
{
    if (name != CL_LAYER_API_VERSION || (out && size < sizeof(cl_layer_api_version)))
        return CL_INVALID_VALUE;
    if (out)
        *(cl_layer_api_version *)out = CL_LAYER_API_VERSION_100;
    if (ret_size)
        *ret_size = sizeof(cl_layer_api_version);
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint n_entries, const cl_icd_dispatch *target, cl_uint *ret_n_entries,
                   const cl_icd_dispatch **ret_dispatch)
{
    static const cl_icd_dispatch dispatch = {.clGetDeviceInfo = get_device_info};
    below = target;
    *ret_n_entries = n_entries;
    *ret_dispatch = &dispatch;
    return CL_SUCCESS;
}
