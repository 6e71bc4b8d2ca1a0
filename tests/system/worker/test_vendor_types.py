"""The worker keeps the vendors' types behind its device interface."""

import re

from harness import SOURCE

WORKER = SOURCE / "daemon/worker"

# Each hands the session's own handles to a library.
ADAPTERS = {"probes/gemm/clblast.c", "probes/gemm/clblast_abi.h", "probes/gemm/lt.c", "probes/gemm/lt_abi.h",
            "reduce/nccl.c", "reduce/nccl_abi.h"}

# All that the rest of the worker may include of the back ends.
INTERFACE = {"backend/session.h", "backend/enumeration.h", "backend/opencl/enumerate.h",
             "backend/cuda/enumerate.h"}

VENDOR_NAME = re.compile(r"<CL/|\b(?:_?cl_\w+|cl[A-Z]\w+|CL_\w+|cu[A-Z]\w+|CU[a-z_]\w+|[cC]uda[A-Z]\w+"
                         r"|[hH]ip[A-Z]\w+|[nN]ccl[A-Z]\w+)")
COMMENT_OR_STRING = re.compile(r'/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.S)


def sees_a_vendor(path):
    text = path.read_text()
    included = set(re.findall(r'#include "worker/(backend/.*|.*_abi\.h)"', text))
    others = included - INTERFACE - {"telemetry/nvml/abi.h"}
    return bool(others or VENDOR_NAME.search(COMMENT_OR_STRING.sub("", text)))


def test_only_the_back_ends_and_the_library_adapters_see_opencl_cuda_or_hip():
    seeing = {str(path.relative_to(WORKER)) for path in WORKER.rglob("*.[ch]") if sees_a_vendor(path)}
    assert {"backend/opencl/opencl.c", "backend/cuda/cuda.c", "backend/hip/hip.c"} <= seeing
    assert {name for name in seeing if not name.startswith("backend/")} <= ADAPTERS
    assert not seeing & INTERFACE


def test_no_probe_includes_another():
    for path in (WORKER / "probes").rglob("*.[ch]"):
        included = re.findall(r'#include "worker/probes/(\w+)/', path.read_text())
        assert set(included) <= {path.parent.name}, path


def test_libraries_are_loaded_in_one_place():
    loaders = [path.name for path in (SOURCE / "daemon").rglob("*.c") if "dlopen(" in path.read_text()]
    assert loaders == ["library.c"]
