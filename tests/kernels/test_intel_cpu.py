"""The instruction tests on a third OpenCL implementation: Intel's, for CPUs."""

import pytest

from probing import passing_values
from vendor_compilers import CONDA


@pytest.fixture
def intel_cpu(machine):
    machine.add_icd("pocl", (CONDA / "etc/OpenCL/vendors/intel-ocl-cpu.icd").read_text())
    return machine


def test_the_instruction_tests_pass_on_intel_s_cpu_runtime(intel_cpu):
    assert "Intel(R) OpenCL" in intel_cpu.run("--once", "correctness", "--json").stdout
    tests = passing_values(intel_cpu, "instructions")["tests"]
    assert {test["name"]: test["outcome"] for test in tests if test["outcome"] != "pass"} == dict.fromkeys(
        ("special", "tanh", "norms", "bf16", "fp8", "mixed_matrix", "float_atomics"), "unsupported"), tests
