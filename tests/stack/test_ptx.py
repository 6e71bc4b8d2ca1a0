"""The PTX that the build embeds: it is all that the worker asks for, and NVIDIA's assembler accepts it."""

import re
import subprocess

import pytest

from catalog import PROBES, brief_settings
from cuda import ptx_programs, use_cuda
from engines import use_compiler_fake, use_target

ON_DEVICES = [name for name, probe in PROBES.items() if probe.scope == "device"]
OLDEST_TARGET = 75  # of the assembler in CUDA 13


def programs_built(machine, backend):
    """The (options, source) of each. Nothing runs."""
    folder = machine.folder / backend
    folder.mkdir()
    use_compiler_fake(machine, FAKE_PROGRAMS=str(folder))
    for unit_ids in ("on", "off"):
        machine.once(*ON_DEVICES, settings={
            **brief_settings(machine.folder, *ON_DEVICES), "devices.backend": backend,
            "probes.unit_ids": unit_ids, "probe.throughput.tuning": "1m", "probe.throughput.size": "auto"})
    return {(options.strip(), source) for path in folder.iterdir()
            for options, source in [path.read_text().split("\n", 1)]}


@pytest.mark.parametrize("target", ["sm_61", "sm_120"])
def test_there_is_ptx_for_every_program_that_opencl_would_build(machine, target):
    use_target(machine, target, unified=0, local_memory=48 << 10, max_work_group=1024, memory=256 << 20)
    use_cuda(machine, hide_opencl=False)
    through_opencl = programs_built(machine, "opencl")
    assert programs_built(machine, "cuda") == through_opencl and len(through_opencl) > 20


def test_ptxas_accepts_every_variant_with_no_spills():
    programs = ptx_programs()
    assert len(programs) > 30
    approximate = []
    for options, ptx in programs:
        target = max(int(re.search(r"^\.target sm_(\d+)$", ptx, re.M)[1]), OLDEST_TARGET)
        done = subprocess.run(["ptxas", "-v", f"-arch=sm_{target}", "-o", "/dev/null", "-"], input=ptx,
                              capture_output=True, text=True)
        assert done.returncode == 0, f"{options}\n{done.stderr}"
        spills = set(re.findall(r"(\d+) bytes spill", done.stderr)) != {"0"}
        assert not spills or "-DTALL=1 " in options, f"{options}\n{done.stderr}"  # that one is for simulators
        # A built-in function that libclc lacks would be left as a call, and a flushed denormal is inexact.
        assert ".extern" not in ptx, options
        approximate += [options] if re.search(r"\.ftz|\.approx", ptx) else []
        # m8n8k16 is the instruction test's, and no format's.
        assert bool(re.search(r"mma\.sync\.aligned\.(?!m8n8k16)", ptx)) == ("-DMMA" in options), options
        assert ("%smid" in ptx) == ("-DUNIT_SMID" in options), options
    # Only the three instruction tests that are voted on, each with and without unit ids.
    assert len(approximate) <= 6 and all("-DSHARED_WORDS" in options for options in approximate), approximate
