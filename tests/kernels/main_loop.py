"""Finds a kernel's main loop in each vendor's disassembly, and works out what it allows."""

import re
from typing import NamedTuple


class Syntax(NamedTuple):
    label: str
    instruction: str
    branch: str  # gives the label that it goes to


NVIDIA = Syntax(r"(\.L_x_\d+):", r"\s+/\*[0-9a-f]{4,}\*/\s+(.*?) ?;", r"BRA.*(\.L_x_\d+)")
AMD = Syntax(r"[0-9a-f]+ <(L\d+)>:", r"\t(.*?)\s*//", r"s_c?branch\w* (L\d+)")
INTEL = Syntax(r"(L\d+):", r"([ (].*)", r"(?:jmpi|goto).* (L\d+)\b")


def syntax_of(target: str) -> Syntax:
    return NVIDIA if target.startswith("sm_") else AMD if target.startswith("gfx") else INTEL


def count(instructions: list[str], pattern: str) -> int:
    return sum(bool(re.search(pattern, instruction)) for instruction in instructions)


def main_loop(target: str, machine_code: str, arithmetic: str) -> list[str]:
    """The loop with the most instructions that match `arithmetic`, with all its branches."""
    syntax, instructions, labels, loops = syntax_of(target), [], {}, []
    for line in machine_code.splitlines():
        if label := re.match(syntax.label, line):
            labels[label[1]] = len(instructions)
        elif instruction := re.match(syntax.instruction, line):
            instructions.append(instruction[1])
            if (branch := re.search(syntax.branch, instruction[1])) and branch[1] in labels:
                loops.append(instructions[labels[branch[1]]:])
    return max(loops, key=lambda loop: (count(loop, arithmetic), len(loop)))


def overlapped_share(loop: list[str], arithmetic: str, copy: str, wait: str) -> float:
    """The share of the arithmetic that lies between the last copy's start and the first wait for one."""
    start = max(i for i, instruction in enumerate(loop) if re.search(copy, instruction))
    after = loop[start + 1:] + loop[:start]
    end = next(i for i, instruction in enumerate(after) if re.search(wait, instruction))
    return count(after[:end], arithmetic) / count(loop, arithmetic)


class Bounds(NamedTuple):
    """The most of the tensor cores' peak that each resource allows."""
    issue: float
    shared_memory: float


# An SM's shared memory moves 128 bytes a cycle, so a warp's 16 bytes a lane take four.
SHARED_CYCLES = {r"LDSM\.16\.M88\.4": 4, r"LDGSTS\S*\.128": 4, r"@!PT LDS RZ": 0}
SCHEDULERS = 4  # in an SM; each issues one instruction a cycle
HMMA_FMAS = 16 * 8 * 16


def tensor_bounds(loop: list[str], fmas_per_sm_cycle: int) -> Bounds:
    """For a loop of m16n8k16 with no bank conflicts."""
    known = {pattern: count(loop, pattern) for pattern in SHARED_CYCLES}
    assert sum(known.values()) == count(loop, r"\b(LDS|STS|LDGSTS|ATOMS)"), "an access has no known cost"
    cycles_at_peak = count(loop, r"HMMA\.16816") * HMMA_FMAS / fmas_per_sm_cycle
    shared_cycles = sum(SHARED_CYCLES[pattern] * number for pattern, number in known.items())
    return Bounds(cycles_at_peak / (len(loop) / SCHEDULERS), cycles_at_peak / shared_cycles)
