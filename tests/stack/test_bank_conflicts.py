"""The matrix kernel's own address formulas, against each vendor's banks of local memory."""

import subprocess
from itertools import product

import pytest

from programs import programs_of


def lanes(*runs):
    return [lane for first, last in runs for lane in range(first, last + 1)]


# How many banks of four bytes there are, and which of 32 lanes are served together when each moves 16
# bytes. The second half of a wave of 64 is alike. Intel documents neither.
IN_ORDER = 32, [lanes((first, first + 7)) for first in range(0, 32, 8)]
CDNA3_READ = 32, [lanes((0, 3), (20, 23)), lanes((4, 7), (16, 19)), lanes((8, 11), (28, 31)),
                  lanes((12, 15), (24, 27))]
CDNA4_READ = 64, [lanes((0, 3), (12, 15), (20, 27)), lanes((4, 11), (16, 19), (28, 31))]
# Where the grouping is not published, both known ones must do.
READS = {"sm_89": [IN_ORDER], "sm_90": [IN_ORDER], "gfx90a": [IN_ORDER, CDNA3_READ], "gfx942": [CDNA3_READ],
         "gfx950": [CDNA4_READ], "gfx1100": [IN_ORDER, CDNA3_READ], "gfx1201": [IN_ORDER, CDNA3_READ]}

FORMULAS = """
FORMULAS dict(wave=WAVE, group=GROUP, turns=TURNS, parts=PARTS, reads=READS, pieces=BUFFER,
              copy=lambda item, turn: COPY_AT(0, item, turn),
              operands=[(DOWN, lambda lane, i, part, read: A_AT(0, lane, i, part, read)),
                        (ACROSS / B_BLOCKS, lambda lane, j, part, read: B_AT(0, lane, j, part, read))])
"""


def formulas_of(options, source):
    """They give the index of 16 bytes. Python's operators bind as C's do."""
    text = subprocess.run(["cpp", "-P", "-D__NVPTX__", "-D__AMDGCN__", *options.split()], check=True,
                          input=source + FORMULAS, capture_output=True, text=True).stdout
    return eval(text.partition("FORMULAS ")[2].replace("/", "//"))


def ways(places, banks):
    """The most different addresses that one bank has to serve at once. `places` has one for each lane."""
    count, groups = banks
    served = [{places[half + lane] for lane in group}
              for half in range(0, len(places), 32) for group in groups]
    return max(sum(4 * place % count == bank for place in together)
               for together in served for bank in range(count))


def worst_conflicts(target, options, source):
    """Of the copies into local memory, and of the reads."""
    f = formulas_of(options, source)
    copies = [[f["copy"](item, turn) for item in range(f["group"])] for turn in range(f["turns"])]
    assert sorted(sum(copies, [])) == list(range(f["pieces"]))
    reads = [[place(lane, *rest) for lane in range(f["wave"])] for count, place in f["operands"]
             for rest in product(range(count), range(f["parts"]), range(f["reads"]))]
    return (max(ways(places, IN_ORDER) for places in copies),
            max(ways(places, banks) for places in reads for banks in READS[target]))


@pytest.mark.parametrize("target", READS)
def test_no_engine_s_copies_or_reads_conflict_in_a_bank(machine, target):
    programs = [(options, source) for options, source in programs_of(machine, target, ["precision"])
                if "matrix_product" in source and "-DORDINARY" not in options]
    assert len(programs) >= 3
    for options, source in programs:
        assert worst_conflicts(target, options, source) == (1, 1), options

    options, source = next(program for program in programs if "-DBF16" in program[0])
    unswizzled = source.replace("(piece) ^ (line) / 2 % PIECES", "piece")
    assert worst_conflicts(target, options, unswizzled)[1] > 1
