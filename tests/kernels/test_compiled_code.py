"""What the vendors' own compilers make of the very programs, with the very options, that the worker builds.

It prints the bounds of docs/figures.md."""

import re

import pytest

from cuda import ptx_programs
from engines import INTEL, kernel_text
from harness import SOURCE
from main_loop import count, main_loop, overlapped_share, tensor_bounds
from programs import EXERCISED, PROBES, exercised_on, programs_of
from vendor_compilers import compile_all, compile_for

NVIDIA = ["sm_80", "sm_86", "sm_89", "sm_90", "sm_100"]
AMD = ["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"]
ARC = f"cl_khr_fp16 {INTEL}"
INTEL_GPUS = {"pvc": ("intel16", f"{ARC} {INTEL}_tf32 cl_khr_fp64"),  # Max
              "dg2": ("intel8", ARC),  # Arc A-series
              "bmg": ("intel16", f"{ARC} {INTEL}_tf32 cl_khr_fp64")}  # Arc B-series
TARGETS = [*NVIDIA, *AMD, *INTEL_GPUS]


def programs_for(machine, target, probes, unit_ids="on"):
    if target not in INTEL_GPUS:
        return programs_of(machine, target, probes, unit_ids, compute_units=4)
    name, extensions = INTEL_GPUS[target]
    return programs_of(machine, name, probes, unit_ids, compute_units=4, extensions=extensions)


def program_with(machine, target, probe, option, unit_ids="on"):
    return next(program for program in programs_for(machine, target, [probe], unit_ids)
                if option in program[0])


def files_of(source):
    return {path.stem for path in (SOURCE / "kernels").rglob("*.cl") if path.read_text() in source}


def spills(compiled):
    return [f"{name} of {'+'.join(sorted(files_of(source)))} with {options}: {usage.spilled} bytes"
            for (options, source), code in compiled.items() for name, usage in code.kernels.items()
            if usage.spilled]


@pytest.mark.parametrize("target, unit_ids", [*((target, "on") for target in TARGETS),
                                              *((target, "off") for target in NVIDIA + AMD)])
def test_every_program_builds_and_spills_nothing(machine, target, unit_ids):
    programs = programs_for(machine, target, [*PROBES, "instructions"], unit_ids)
    programs.append(("", kernel_text("allreduce")))
    built = set().union(*(files_of(source) for _, source in programs))
    assert {path.stem for path in (SOURCE / "kernels").glob("*.cl")} - built == {"gemm_cpu", "attention_cpu"}
    assert spills(compile_all(target, programs)) == []


@pytest.mark.parametrize("target", ["sm_80", "sm_89", "sm_90", "sm_100"])
def test_the_cuda_back_end_s_ptx_spills_nothing(machine, target):
    wanted = {options.strip() for options, _ in programs_for(machine, target, [*PROBES, "instructions"])}
    programs = [program for program in ptx_programs() if program[0] in wanted
                and int(re.search(r"\.target sm_(\d+)", program[1])[1]) <= int(target[3:])]
    assert {options for options, _ in programs} == wanted
    assert spills(compile_all(target, programs)) == []


@pytest.mark.parametrize("target", TARGETS)
def test_each_instruction_test_holds_its_instructions(machine, target):
    vendor = "sass" if target in NVIDIA else "amd" if target in AMD else "intel"
    wanted = {name: getattr(each, vendor) for name, each in exercised_on(target).items()}
    compiled = compile_all(target, programs_for(machine, target, ["instructions"]))
    codes = {name: code.machine_code for (_, source), code in compiled.items()
             for name in files_of(source) & set(EXERCISED)}
    assert set(codes) == set(wanted) and all(wanted.values())
    assert [f"{name}: no {pattern}" for name, patterns in wanted.items() for pattern in patterns.split()
            if not re.search(rf"\b{pattern}", codes[name])] == []


def through(backend, program):
    options = program[0].strip()
    return program if backend == "opencl" else next(each for each in ptx_programs() if each[0] == options)


@pytest.mark.parametrize("unit_ids, option", [("on", " -DUNIT_SMID"), ("off", "")])
@pytest.mark.parametrize("backend", ["opencl", "cuda"])
@pytest.mark.parametrize("target", ["sm_80", "sm_90"])
def test_the_fp32_loop_is_fma_within_128_registers(machine, target, backend, unit_ids, option):
    program = program_with(machine, target, "throughput", f"-DTALL=16 -DWIDE=16 -DDEEP=1{option}", unit_ids)
    code = compile_for(target, through(backend, program))
    loop, registers = main_loop(target, code.machine_code, "FFMA"), code.kernels["gemm_gpu"].registers
    fmas = count(loop, "FFMA")
    print(f"\nfp32, {target}, {backend}, unit ids {unit_ids}: {fmas} FFMA of {len(loop)} instructions "
          f"({fmas / len(loop):.1%}), {registers} registers")
    assert fmas == 512 and fmas / len(loop) >= 0.88 and registers <= 128


# A dense bf16 SM's multiply-adds in a cycle, and the share of that which mma.sync can reach.
TENSOR_CORES = {"sm_80": (1024, 1.0), "sm_90": (2048, 0.63)}


@pytest.mark.parametrize("backend", ["opencl", "cuda"])
@pytest.mark.parametrize("target", TENSOR_CORES)
def test_the_bf16_loop_allows_80_percent_of_what_mma_sync_reaches(machine, target, backend):
    """tests/stack/test_bank_conflicts.py shows that no access takes longer than is counted here."""
    code = compile_for(target, through(backend, program_with(machine, target, "precision", "-DBF16")))
    loop = main_loop(target, code.machine_code, "HMMA")
    fmas_per_cycle, reach = TENSOR_CORES[target]
    bounds = tensor_bounds(loop, fmas_per_cycle)
    print(f"\nbf16, {target}, {backend}: {count(loop, 'HMMA')} HMMA, {count(loop, 'LDSM')} LDSM and "
          f"{count(loop, 'LDGSTS')} LDGSTS of {len(loop)} instructions, "
          f"{code.kernels['matrix_product'].registers} registers; of the peak, issue allows "
          f"{bounds.issue:.0%} and shared memory {bounds.shared_memory:.0%}")
    assert min(bounds) >= 0.8 * reach


@pytest.mark.parametrize("target", TARGETS)
def test_the_bf16_loop_reads_whole_fragments_and_copies_while_it_multiplies(machine, target):
    arithmetic, any_read, wide_read, copy, wait = (
        ("HMMA", r"LDSM|LDS\S* R\d", r"LDSM\.16\.M88\.4", "LDGSTS", r"DEPBAR\.LE") if target in NVIDIA else
        ("v_mfma|v_wmma", "ds_read|ds_load", r"ds_(read|load)_b128", "global_load", "vmcnt|wait_loadcnt")
        if target in AMD else ("dpas", r"load\.slm", r"load\.slm\.d\d+x", r"load\.ugm", r"store\.slm"))
    code = compile_for(target, program_with(machine, target, "precision", "-DBF16"))
    loop = main_loop(target, code.machine_code, arithmetic)
    assert count(loop, any_read) == count(loop, wide_read) > 0
    assert overlapped_share(loop, arithmetic, copy, wait) >= 0.75
