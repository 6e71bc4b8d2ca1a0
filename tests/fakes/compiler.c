/* For LD_PRELOAD: what the tests of vendors' kernels need from OpenCL besides the fake layer.
 *
 * $FAKE_SUB_GROUP is every device's smallest sub-group size, as Intel's extension gives it.
 *
 * With $FAKE_PROGRAMS, nothing is built and so nothing runs. Each program is saved in that folder
 * instead, as a file whose first line is "// OPTIONS". */
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEVICE_SUB_GROUP_SIZES_INTEL 0x4108

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static char stand_in; /* its address is every kernel that was not built */
#define UNBUILT ((cl_kernel)&stand_in)

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name, size_t param_value_size,
                       void *param_value, size_t *param_value_size_ret)
{
    const char *smallest = getenv("FAKE_SUB_GROUP");
    if (!smallest || param_name != DEVICE_SUB_GROUP_SIZES_INTEL)
        return REAL(clGetDeviceInfo)(device, param_name, param_value_size, param_value,
                                     param_value_size_ret);
    const size_t sizes[] = {32, strtoul(smallest, NULL, 10)};
    if (param_value_size < sizeof sizes)
        return CL_INVALID_VALUE;
    memcpy(param_value, sizes, sizeof sizes);
    return CL_SUCCESS;
}

cl_int clBuildProgram(cl_program program, cl_uint num_devices, const cl_device_id *device_list,
                      const char *options, void (*pfn_notify)(cl_program, void *), void *user_data)
{
    static char source[1 << 17];
    const char *folder = getenv("FAKE_PROGRAMS");
    if (!folder)
        return REAL(clBuildProgram)(program, num_devices, device_list, options, pfn_notify,
                                    user_data);
    char path[4096];
    snprintf(path, sizeof path, "%s/XXXXXX", folder);
    const int fd = mkstemp(path);
    if (fd < 0 || REAL(clGetProgramInfo)(program, CL_PROGRAM_SOURCE, sizeof source, source, NULL))
        abort();
    dprintf(fd, "// %s\n%s", options ? options : "", source);
    close(fd);
    return CL_SUCCESS;
}

cl_kernel clCreateKernel(cl_program program, const char *kernel_name, cl_int *errcode_ret)
{
    if (!getenv("FAKE_PROGRAMS"))
        return REAL(clCreateKernel)(program, kernel_name, errcode_ret);
    *errcode_ret = CL_SUCCESS;
    return UNBUILT;
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                cl_kernel_work_group_info param_name, size_t param_value_size,
                                void *param_value, size_t *param_value_size_ret)
{
    if (kernel != UNBUILT)
        return REAL(clGetKernelWorkGroupInfo)(kernel, device, param_name, param_value_size,
                                              param_value, param_value_size_ret);
    memset(param_value, 0, param_value_size);
    return param_name == CL_KERNEL_WORK_GROUP_SIZE
               ? clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, param_value_size,
                                 param_value, param_value_size_ret)
               : CL_SUCCESS;
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint arg_index, size_t arg_size, const void *arg_value)
{
    return kernel == UNBUILT ? CL_INVALID_KERNEL
                             : REAL(clSetKernelArg)(kernel, arg_index, arg_size, arg_value);
}

cl_int clReleaseKernel(cl_kernel kernel)
{
    return kernel == UNBUILT ? CL_SUCCESS : REAL(clReleaseKernel)(kernel);
}
