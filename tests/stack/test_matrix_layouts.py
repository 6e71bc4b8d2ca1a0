"""The precision probe on an emulation of every matrix instruction in the product's table."""

import pytest

from engines import SMALL, by_format, edit, use_target
from probing import passing_values, use_oclgrind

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


@pytest.mark.parametrize("target", ENGINES)
def test_every_format_matches_the_host_with_edge_tiles(machine, target):
    use_target(machine, target, fault=edit(emulated=True))
    values = passing_values(machine, "precision", **SMALL)
    assert set(by_format(values, "outcome").values()) == {"pass"}, by_format(values, "message")
    assert by_format(values, "engine") == ENGINES[target]


@pytest.mark.parametrize("target, only", [("sm_90", "FP8_OCP"), ("gfx1100", "FP16")])
def test_a_flawed_adder_stays_exact_over_the_longest_sums(machine, target, only):
    """The emulation keeps 14 bits of an FP8 sum, and loses a place at each of gfx11's negative terms.
    One work-group repeats its 128 values of k, and so drifts further than 4096 fresh ones would."""
    use_target(machine, target, fault=edit(emulated=True, only=f"defined({only})"))
    values = passing_values(machine, "precision", size=520, iterations=1)
    assert by_format(values, "outcome")[only.lower()] == "pass"


def test_an_engine_s_staging_is_clean_under_oclgrind(machine):
    use_target(machine, "sm_80", max_work_group=32, fault=edit(emulated=True, only="defined(FP64)"))
    log = use_oclgrind(machine)
    assert by_format(passing_values(machine, "precision", size=9, iterations=1), "outcome")["fp64"] == "pass"
    assert log.read_text() == ""
