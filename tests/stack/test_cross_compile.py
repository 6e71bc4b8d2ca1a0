"""Compiles for real GPUs the very programs, with the very options, that the worker builds on them.

clang is not NVIDIA's front end, so a pass shows that the PTX is valid, not that a driver takes the source."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import SOURCE
from programs import EXERCISED, INSTRUCTIONS, PROBES, exercised_on, programs_of

CLANG = "clang-22"  # the first in Debian that knows gfx950
LIBCLC = Path("/usr/lib/clc")


def run(*command, text):
    done = subprocess.run([str(word) for word in command], input=text, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stderr[-3000:]}"
    return done


def assembly(target, options, source):
    if target.startswith("sm_"):
        flags = ("-target", "nvptx64-nvidia-nvcl", f"-march={target}", "--cuda-feature=+ptx84")
        library = LIBCLC / "nvptx64--nvidiacl.bc"
    else:
        flags = ("-target", "amdgcn-amd-amdhsa", f"-mcpu={target}", "-nogpulib", "-mcode-object-version=5")
        library = LIBCLC / "amdgcn--amdhsa.bc"
    return run(CLANG, "-x", "cl", "-cl-std=CL1.2", "-O3", "-w", *flags, "-Xclang", "-mlink-builtin-bitcode",
               "-Xclang", library, *options.split(), "-S", "-o", "-", "-", text=source).stdout


def check_ptx(target, ptx):
    assert re.search(r"ld\.global(\.nc)?\.(v4\.\w32|v2\.\w64)|cp\.async.*, 16;", ptx), "no 128-bit load"
    assert ".local" not in ptx, "an array is in memory"
    report = run("ptxas", "-v", f"-arch={target}", "-o", "/dev/null", "-", text=ptx).stderr
    assert set(re.findall(r"(\d+) bytes (?:spill|stack)", report)) == {"0"}, report


def check_amd(text):
    assert re.search(r"global_load_(dwordx4|b128)", text), "no 128-bit load"
    assert "s_swappc" not in text, "a call hides the registers' true count"
    assert set(re.findall(r"\.(?:vgpr_spill_count|private_segment_fixed_size): +(\d+)", text)) == {"0"}


def check_program(target, options, source):
    """Returns the format of a matrix kernel, "FP32" for the plain GEMM, and else None."""
    text = assembly(target, options, source)
    is_nvidia = target.startswith("sm_")
    if "matrix_product" in source:
        name = options.split()[0].removeprefix("-D")
        wanted = re.escape(INSTRUCTIONS[target][name])
    elif "gemm_gpu" in source:
        name, wanted = "FP32", r"fma\.rn\.f32" if is_nvidia else r"v_(pk_|dual_)?fmac?_f32"
    else:
        return None
    try:
        assert re.search(rf"\b{wanted}", text), f"no {wanted}"
        assert "-DUNIT" not in options or ("%smid" if is_nvidia else "s_getreg_b32") in text, "no unit id"
        check_ptx(target, text) if is_nvidia else check_amd(text)
    except AssertionError as error:
        raise AssertionError(f"{name} with {options}: {error}") from None
    return name


@pytest.mark.parametrize("target", INSTRUCTIONS)
def test_all_compile_and_the_products_have_their_instruction_wide_loads_and_no_spills(machine, target):
    programs = programs_of(machine, target, PROBES) + [("", (SOURCE / "kernels/allreduce.cl").read_text())]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        checked = set(pool.map(lambda program: check_program(target, *program), programs))
    assert checked == {None, "FP32", *INSTRUCTIONS[target]}
    candidates = (SOURCE / "daemon/model/tiling.c").read_text().count("true}")
    assert sum("gemm_gpu" in source for _, source in programs) >= candidates > 1

    unbuilt = {path.stem for path in (SOURCE / "kernels").glob("*.cl")
               if not any(path.read_text() in source for _, source in programs)}
    assert unbuilt == {"gemm_cpu", "attention_cpu"}


@pytest.mark.parametrize("target", ["sm_90", "gfx942"])
def test_each_instruction_test_holds_its_instructions_and_spills_nothing(machine, target):
    programs = programs_of(machine, target, ["instructions"], compute_units=4)
    assert set(EXERCISED) | {"trace", "vendor"} == {
        path.stem for path in (SOURCE / "kernels/instructions").iterdir()}
    faults = []
    for name, exercised in exercised_on(target).items():
        kernel = (SOURCE / f"kernels/instructions/{name}.cl").read_text()
        text = assembly(target, *next(program for program in programs if kernel in program[1]))
        if target.startswith("sm_"):
            report = run("ptxas", "-v", f"-arch={target}", "-o", "/dev/null", "-", text=text).stderr
            wanted, spills = exercised.ptx, re.findall(r"(\d+) bytes (?:spill|stack)", report)
        else:
            wanted = exercised.amd
            spills = re.findall(r"\.(?:vgpr_spill_count|private_segment_fixed_size): +(\d+)", text)
        faults += [f"{name}: no {each}" for each in wanted.split() if not re.search(rf"\b{each}", text)]
        faults += [f"{name} spills"] if set(spills) != {"0"} else []
    assert faults == []


@pytest.mark.parametrize("target, operand, formats", [("intel8", "int8", 3), ("intel16", "short8", 4)])
def test_intel_s_calls_have_the_extension_s_types(machine, target, operand, formats):
    """Against prototypes from the specification. make check-kernels uses Intel's own compiler."""
    prototypes = f"""
        #define cl_intel_subgroup_matrix_multiply_accumulate 1
        float8 intel_sub_group_f16_f16_matrix_mad_k16({operand}, int8, float8);
        float8 intel_sub_group_bf16_bf16_matrix_mad_k16({operand}, int8, float8);
        int8 intel_sub_group_i8_i8_matrix_mad_k32({operand}, int8, int8);
        float8 intel_sub_group_tf32_tf32_matrix_mad_k8(float4, float8, float8);
        uint get_sub_group_id(void);
        uint4 intel_sub_group_block_read4(const __local uint *);
        uint8 intel_sub_group_block_read8(const __local uint *);
        ushort8 intel_sub_group_block_read_us8(const __local ushort *);
    """
    programs = [program for program in programs_of(machine, target, ["precision"]) if "-DDPAS" in program[0]]
    assert len(programs) == formats
    for options, source in programs:
        code = run(CLANG, "-x", "cl", "-cl-std=CL1.2", "-target", "spir64", "-O0", "-emit-llvm", "-S",
                   "-o", "-", *options.split(), "-", text=prototypes + source).stdout
        assert re.search(r"call .*_matrix_mad_k", code) and "intel_reqd_sub_group_size" in code
