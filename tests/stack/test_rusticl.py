"""The exact check on a second OpenCL implementation: Mesa's rusticl, on llvmpipe."""

from pathlib import Path

from probing import passing_values


def test_both_probes_pass_on_rusticl_beside_pocl(machine):
    machine.add_icd("rusticl", Path("/etc/OpenCL/vendors/rusticl.icd").read_text())
    machine.env["RUSTICL_ENABLE"] = "llvmpipe"
    code, report = machine.once("--seed", 5, settings={
        "probe.throughput.size": 128, "probe.correctness.size": 128, "probe.correctness.timeout": "2m"})
    pocl, rusticl = report["devices"]
    assert (code, pocl["id"], rusticl["id"]) == (0, "pocl-0", "rusticl-0")

    # Two runtimes and two kernels give the same bits.
    ours, theirs = (device["probes"]["correctness"]["values"] for device in (pocl, rusticl))
    assert ours["kernel"] != theirs["kernel"] and ours["mean_abs_error"] == theirs["mean_abs_error"]
    assert rusticl["probes"]["throughput"]["values"]["gflops"] < 1000


def test_the_instruction_tests_pass_on_rusticl(machine):
    machine.add_icd("pocl", Path("/etc/OpenCL/vendors/rusticl.icd").read_text())
    machine.env["RUSTICL_ENABLE"] = "llvmpipe"
    tests = passing_values(machine, "instructions", size=64, iterations=1)["tests"]
    assert {test["name"] for test in tests if test["outcome"] != "pass"} <= {
        "bands_fp64", "special", "norms", "shuffles", "tanh", "bf16", "fp8", "packed_half", "mixed_matrix",
        "float_atomics"}
