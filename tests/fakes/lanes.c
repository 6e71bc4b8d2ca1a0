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

cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void *param_value,
                      size_t *param_value_size_ret)
{
    if (param_name != CL_LAYER_API_VERSION ||
        (param_value && param_value_size < sizeof(cl_layer_api_version)))
        return CL_INVALID_VALUE;
    if (param_value)
        *(cl_layer_api_version *)param_value = CL_LAYER_API_VERSION_100;
    if (param_value_size_ret)
        *param_value_size_ret = sizeof(cl_layer_api_version);
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
                   cl_uint *num_entries_ret, const cl_icd_dispatch **layer_dispatch_ret)
{
    static const cl_icd_dispatch dispatch = {.clGetDeviceInfo = get_device_info};
    const cl_uint ours = sizeof dispatch / sizeof(void *);
    below = target_dispatch;
    *num_entries_ret = num_entries < ours ? num_entries : ours;
    *layer_dispatch_ret = &dispatch;
    return CL_SUCCESS;
}
