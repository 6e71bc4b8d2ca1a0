"""The precision probe on an emulation of every matrix instruction in the product's table."""

import pytest

from engines import by_format, edit, use_target
from harness import FULL
from probing import passing_values, run_probe, use_oclgrind

HALVES_AND_INT8 = ("fp16", "bf16", "int8")


def on(engine, *formats, **others):
    return {**dict.fromkeys(formats, engine), **others}


ENGINES = {
    "sm_90": on("mma.sync", "fp64", "tf32", *HALVES_AND_INT8, fp8_ocp="mma.sync-fp16"),
    "gfx90a": on("mfma", "fp64", *HALVES_AND_INT8),
    "gfx942": on("mfma", "fp64", "tf32", *HALVES_AND_INT8, "fp8_fnuz"),
    "gfx950": on("mfma", "fp64", *HALVES_AND_INT8, "fp8_ocp"),
    "gfx1100": on("wmma", *HALVES_AND_INT8, fp64="vector-fp64"),
    "gfx1201": on("wmma", *HALVES_AND_INT8, "fp8_ocp", fp64="vector-fp64"),
    "intel8": on("dpas", *HALVES_AND_INT8),
    "intel16": on("dpas", "tf32", *HALVES_AND_INT8),
    "gfx908": on("vector-fp32", "fp16", "bf16", fp64="vector-fp64", int8="vector-int32"),
}

# Each costs PoCL a compilation. These differ from all before them in layout, step or element size.
DISTINCT = {
    "sm_90": ("fp64", "tf32", "bf16", "int8", "fp8_ocp"), "gfx90a": ("fp64", "fp16", "int8"),
    "gfx942": ("tf32", "fp8_fnuz"), "gfx950": ("bf16", "int8"), "gfx1100": ("fp16", "int8"),
    "gfx1201": ("bf16", "fp8_ocp"), "intel8": ("fp16", "int8"), "intel16": ("tf32", "bf16", "int8"),
    "gfx908": ("bf16",),
}


@pytest.mark.parametrize("target", ENGINES)
def test_each_layout_matches_the_host_with_edge_tiles(machine, target):
    formats = ENGINES[target] if FULL else DISTINCT[target]
    use_target(machine, target, fault=edit(emulated=True, only=formats))
    values = passing_values(machine, "precision", size=131, iterations=1)
    assert {by_format(values, "outcome")[name] for name in formats} == {"pass"}, by_format(values, "message")
    assert by_format(values, "engine") == ENGINES[target]


@pytest.mark.parametrize("target, name", [("sm_90", "fp8_ocp"), ("gfx1100", "fp16")])
def test_a_flawed_adder_stays_exact_over_long_sums(machine, target, name):
    """The emulation keeps 14 bits of an FP8 sum, and loses a place at each of gfx11's negative terms."""
    use_target(machine, target, fault=edit(emulated=True, only=[name]))
    values = passing_values(machine, "precision", size=1023 if FULL else 380, iterations=1)
    assert by_format(values, "outcome")[name] == "pass"


def test_a_wrong_lane_layout_is_not_taken_for_a_fault(machine):
    wrong = ("((lane) / 16 + (r) * (WAVE / 16))", "((lane) / 16 * RESULTS + (r))")
    use_target(machine, "gfx90a", fault=edit(wrong, emulated=True, only=["fp64"]))
    code, result = run_probe(machine, "precision", size=70)
    assert (code, result["outcome"]) == (2, "unsupported") and "same way everywhere" in result["message"]


def test_the_emulation_notices_a_copy_that_is_not_awaited(machine):
    use_target(machine, "sm_80", fault=edit(("AWAIT_COPIES();", ""), emulated=True, only=["fp64"]))
    result = run_probe(machine, "precision", size=70)[1]
    assert result["outcome"] != "pass" and "wrong" in by_format(result["values"], "message")["fp64"]


def test_an_engine_s_staging_is_clean_under_oclgrind(machine):
    use_target(machine, "sm_80", max_work_group=32, fault=edit(emulated=True, only=["fp64"]))
    log = use_oclgrind(machine)
    assert by_format(passing_values(machine, "precision", size=9, iterations=1), "outcome")["fp64"] == "pass"
    assert log.read_text() == ""
