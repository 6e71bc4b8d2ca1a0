"""The gemm probe in each vendor's fastest formats, on emulated engines and the fake libraries."""

import pytest

from direct import native
from engines import edit, use_target
from probing import passing_values


@pytest.mark.parametrize("target, name, library, address", [
    ("sm_80", "int8", "cuBLASLt", {}),
    ("sm_80", "fp16", "cuBLASLt", {}),
    ("gfx942", "fp8_fnuz", "hipBLASLt", {"amd_pci": [0, 0x10, 0, 0]}),
    ("gfx1100", "int8", "hipBLASLt", {"amd_pci": [0, 0x10, 0, 0]}),
])
def test_both_sides_are_exact(machine, target, name, library, address):
    use_target(machine, target, fault=edit(emulated=True, only=[name]), **address)
    if address:  # AMD gives no domain, so the bus has to
        machine.add_pci("0000:10:00.0", vendor=0x1002, driver="amdgpu")
    native(machine, 1)
    entry, = passing_values(machine, "gemm", shapes="131x140x37", iterations=2)["shapes"]
    assert (entry["outcome"], entry["format"]) == ("pass", name), entry
    assert (entry["library"] or "").startswith(library) and entry["max_abs_error"] < 1e-4, entry["message"]
