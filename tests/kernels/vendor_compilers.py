"""Runs the compilers that build-aux/fetch-compilers unpacks, and keeps what they say by the source's hash."""

import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from harness import BUILD

COMPILERS = Path(os.environ.get("GPUWATCH_COMPILERS", BUILD / "compilers"))
DEBIAN, CONDA, CACHE = COMPILERS / "debian", COMPILERS / "conda", COMPILERS / "cache"
LIBRARIES = DEBIAN / "usr/lib/x86_64-linux-gnu"
LOADER = (LIBRARIES / "ld-linux-x86-64.so.2", "--library-path", f"{LIBRARIES}:{LIBRARIES}/nvidia/current")
OFFLINE_COMPILE = Path(__file__).with_name("offline_compile.py")
NEWEST_FRONT_END_TARGET = 90  # of driver 550. Its PTX is assembled for later GPUs, as a driver would.

Program = tuple[str, str]  # options and source


class Usage(NamedTuple):
    registers: int
    spilled: int  # bytes of a work-item or a thread that are in memory, private arrays included


class Compiled(NamedTuple):
    machine_code: str  # disassembled
    kernels: dict[str, Usage]


def run(*command: object, folder: Path) -> str:
    done = subprocess.run([str(word) for word in command], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{(done.stdout + done.stderr)[-3000:]}"
    return done.stdout + done.stderr


def assemble(target: str, folder: Path) -> Compiled:
    report = run(CONDA / "bin/ptxas", "-v", f"-arch={target}", "-o", "cubin", "ptx", folder=folder)
    kernels = re.findall(r"entry function '(\w+)'.*?(\d+) bytes stack.*?Used (\d+) registers", report, re.S)
    return Compiled(run(CONDA / "bin/nvdisasm", "--print-code", "cubin", folder=folder),
                    {name: Usage(int(registers), int(stack)) for name, stack, registers in kernels})


def with_nvidia(target: str, options: str, folder: Path) -> Compiled:
    front_end_target = f"sm_{min(int(target[3:]), NEWEST_FRONT_END_TARGET)}"
    run(*LOADER, sys.executable, OFFLINE_COMPILE, front_end_target, options, "source", "ptx", folder=folder)
    return assemble(target, folder)


def with_ptxas(target: str, options: str, folder: Path) -> Compiled:
    (folder / "source").rename(folder / "ptx")
    return assemble(target, folder)


def with_amd(target: str, options: str, folder: Path) -> Compiled:
    tools = DEBIAN / "usr/lib/llvm-22/bin"
    run(*LOADER, sys.executable, OFFLINE_COMPILE, target, options, "source", "object", folder=folder)
    notes = run(*LOADER, tools / "llvm-readelf", "--notes", "object", folder=folder)
    kernels = re.findall(r"^    \.name: +(\w+).*?\.private_segment_fixed_size: +(\d+).*?"
                         r"\.vgpr_count: +(\d+)\s+\.vgpr_spill_count: +(\d+)", notes, re.S | re.M)
    return Compiled(run(*LOADER, tools / "llvm-objdump", "-d", "--symbolize-operands", "object",
                        folder=folder),
                    {name: Usage(int(registers), max(int(private), 4 * int(spills)))
                     for name, private, registers, spills in kernels})


def with_intel(target: str, options: str, folder: Path) -> Compiled:
    ocloc = (*LOADER, next((DEBIAN / "usr/bin").glob("ocloc*")))
    run(*ocloc, "compile", "-file", "source", "-device", target, "-options", options, "-output", "object",
        "-output_no_suffix", folder=folder)
    run(*ocloc, "disasm", "-file", "object.bin", "-device", target, "-dump", "dump", folder=folder)
    described = (folder / "dump/.ze_info").read_text().partition("\nkernels_misc_info:")[0]
    kernels = {}
    for name, text in re.findall(r"^  - name: +(\w+)\n((?:    .*\n?)*)", described, re.M):
        in_memory = re.findall(r"(?:spill_size|private_size|usage: +\w+_space\s+size): +(\d+)", text)
        kernels[name] = Usage(int(re.search(r"grf_count: +(\d+)", text)[1]),
                              max(map(int, in_memory), default=0))
    return Compiled("".join(path.read_text() for path in sorted(folder.glob("dump/.text.*.asm"))), kernels)


def compile_for(target: str, program: Program) -> Compiled:
    """The source is OpenCL C, or the PTX of the CUDA back end."""
    options, source = program
    tools = [path.stat().st_mtime for path in (DEBIAN / ".wanted", CONDA / "conda-meta")]
    scripts = Path(__file__).read_text() + OFFLINE_COMPILE.read_text()
    kept = CACHE / hashlib.sha256(json.dumps([target, program, tools, scripts]).encode()).hexdigest()
    if not kept.exists():
        compiler = (with_ptxas if source.startswith(".version") else with_nvidia if target.startswith("sm_")
                    else with_amd if target.startswith("gfx") else with_intel)
        CACHE.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as name:
            folder = Path(name)
            (folder / "source").write_text(source)
            (folder / "result").write_text(json.dumps(compiler(target, options, folder)))
            (folder / "result").rename(kept)
    machine_code, kernels = json.loads(kept.read_text())
    assert machine_code and kernels, f"nothing could be read from the code for {target} with {options}"
    return Compiled(machine_code, {name: Usage(*usage) for name, usage in kernels.items()})


def compile_all(target: str, programs: list[Program]) -> dict[Program, Compiled]:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return dict(zip(programs, pool.map(lambda program: compile_for(target, program), programs)))
