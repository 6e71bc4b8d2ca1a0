"""The gemm probe in each vendor's fastest formats, on emulated engines and the fake libraries."""

import pytest

from direct import native
from engines import edit, use_target
from probing import passing_values, run_probe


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


def test_a_wrong_lane_layout_is_not_taken_for_a_fault(machine):
    wrong = ("((lane) / 16 * RESULTS + (r))", "((lane) / 16 + (r) * (WAVE / 16))")
    use_target(machine, "gfx90a", fault=edit(wrong, emulated=True, only=["int8"]))
    code, result = run_probe(machine, "gemm", shapes="256x300x37", iterations=1)
    assert (code, result["outcome"]) == (2, "unsupported") and "same way everywhere" in result["message"]
