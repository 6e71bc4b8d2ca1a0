"""Usage: offline_compile.py TARGET OPTIONS SOURCE OUTPUT

Compiles OpenCL C with NVIDIA's or AMD's own library, with no GPU. The output is PTX or a code object.
It is a process of its own because those libraries need the C library that was fetched with them."""

import sys
from ctypes import (CDLL, addressof, byref, c_char_p, c_int, c_size_t, c_ssize_t, c_void_p,
                    create_string_buffer, sizeof)
from pathlib import Path

CONTEXT_PLATFORM, CONTEXT_OFFLINE_DEVICES_AMD, CONTEXT_DEVICES = 0x1084, 0x403F, 0x1081
DEVICE_TYPE_ALL, DEVICE_NAME = 0xFFFFFFFF, 0x102B
PROGRAM_BINARY_SIZES, PROGRAM_BINARIES, PROGRAM_BUILD_LOG = 0x1165, 0x1166, 0x1183


def for_nvidia(target: str, options: str, source: bytes) -> bytes:
    log, ptx = c_char_p(), c_char_p()
    if CDLL("libnvidia-nvvm.so.4").NvCliCompileProgram(
            byref(c_char_p(source)), 1, byref(c_size_t(len(source))),
            f"-cl-nv-cstd=CL1.2 -nv-m64 -cl-nv-arch {target} {options}".encode(), byref(log), byref(ptx)):
        sys.exit((log.value or b"no log").decode())
    return ptx.value


def query(function, *subject) -> bytes:
    size = c_size_t()
    function(*subject, c_size_t(0), None, byref(size))
    value = create_string_buffer(size.value)
    function(*subject, size, value, None)
    return value.raw


def for_amd(target: str, options: str, source: bytes) -> bytes:
    cl = CDLL("libamdocl64.so")
    cl.clCreateContextFromType.restype = cl.clCreateProgramWithSource.restype = c_void_p
    platform, error = c_void_p(), c_int()
    cl.clIcdGetPlatformIDsKHR(1, byref(platform), None)
    properties = (c_ssize_t * 5)(CONTEXT_PLATFORM, platform.value, CONTEXT_OFFLINE_DEVICES_AMD, 1, 0)
    context = c_void_p(cl.clCreateContextFromType(properties, c_size_t(DEVICE_TYPE_ALL), None, None,
                                                  byref(error)))
    devices = list(map(c_void_p, memoryview(query(cl.clGetContextInfo, context, CONTEXT_DEVICES)).cast("P")))
    names = [query(cl.clGetDeviceInfo, device, DEVICE_NAME).rstrip(b"\0").decode() for device in devices]
    place = next((i for i, name in enumerate(names) if name in (target, f"{target}:sramecc+:xnack-")), None)
    if place is None:
        sys.exit(f"AMD's runtime has no offline device {target}, only {names}")

    # Offline devices report no floating-point features, so this option has to go straight to the front end.
    options = options.replace("-cl-fp32-correctly", "-Wf,-cl-fp32-correctly")
    program = c_void_p(cl.clCreateProgramWithSource(context, 1, byref(c_char_p(source)), None, byref(error)))
    if cl.clBuildProgram(program, 1, byref(devices[place]), options.encode(), None, None):
        sys.exit(query(cl.clGetProgramBuildInfo, program, devices[place], PROGRAM_BUILD_LOG).decode())
    sizes = memoryview(query(cl.clGetProgramInfo, program, PROGRAM_BINARY_SIZES)).cast("N")
    binaries = [create_string_buffer(size) for size in sizes]
    pointers = (c_void_p * len(binaries))(*map(addressof, binaries))
    cl.clGetProgramInfo(program, PROGRAM_BINARIES, c_size_t(sizeof(pointers)), pointers, None)
    return max(binaries, key=len).raw


if __name__ == "__main__":
    target, options, source, output = sys.argv[1:]
    compiler = for_nvidia if target.startswith("sm_") else for_amd
    Path(output).write_bytes(compiler(target, options, Path(source).read_bytes()))
