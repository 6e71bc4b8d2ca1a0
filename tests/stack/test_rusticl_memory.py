"""The bandwidth and memory kernels under a second compiler: Mesa's rusticl, on llvmpipe."""

from pathlib import Path

import pytest

from probing import passing_values


@pytest.mark.parametrize("probe", ["bandwidth", "memory"])
def test_the_gpu_layout_of_a_memory_probe_is_exact_on_rusticl(machine, probe):
    machine.add_icd("pocl", Path("/etc/OpenCL/vendors/rusticl.icd").read_text())
    machine.env["RUSTICL_ENABLE"] = "llvmpipe"
    assert passing_values(machine, probe, size="2MiB")["kernel"].startswith("gpu")
