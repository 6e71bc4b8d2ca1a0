"""Which unit a wrong output came from, and that reading a unit's id can never cost the probe."""

import pytest

from harness import FAST, FLIP, codes, gpu, wait_until
from probing import failure, passing_values, run_probe
from silicon import FAULTY_SIZE, four_units, gemm_edit, spoil_all_if

pytestmark = pytest.mark.slow

PROBES = [("correctness", {}), ("throughput", {"iterations": 1}), ("burn", {"iterations": 1})]


@pytest.mark.parametrize("probe, settings", PROBES)
def test_a_pass_says_how_many_units_it_covered(machine, probe, settings):
    machine.fake(gpu(compute_units=6, fault=four_units(40)))
    code, result = run_probe(machine, probe, size=256, **settings)
    values = result["values"]
    assert (code, values["units_covered"], values["units"], values["no_unit_ids"]) == (0, 4, 6, None)
    assert "; 4 of 6 SMs took part" in result["message"]


@pytest.mark.parametrize("probe, settings", PROBES)
def test_a_fault_in_one_unit_is_attributed_to_it(machine, probe, settings):
    machine.fake(gpu(compute_units=6, fault=four_units(40)))
    result = failure(machine, probe, size=FAULTY_SIZE, **settings)
    evidence = result["evidence"]
    assert result["message"].endswith("; all 37 wrong outputs came from SM 41")
    assert evidence["units"] == [{"id": 41, "name": "SM 41", "wrong_outputs": 37}]
    assert evidence["work_groups"] == [{"id": 5, "wrong_outputs": 19}, {"id": 1, "wrong_outputs": 18}]
    assert (evidence["grid"], evidence["systematic"]) == ([3, 3], False)
    assert f"--set probe.{probe}.tiling=gpu-128x128" in evidence["replay"]


def test_more_ids_than_units_are_dropped_for_the_work_groups(machine):
    machine.fake(gpu(compute_units=3, fault=four_units(40)))
    values = passing_values(machine, "correctness", size=256)
    assert values["units_covered"] is None and "do not fit the device" in values["no_unit_ids"]
    evidence = failure(machine, "correctness", size=FAULTY_SIZE)["evidence"]
    assert (evidence["units"], evidence["wrong_units"]) == ([], None)
    assert evidence["attribution"].startswith(
        "all 37 wrong outputs came from 2 work-groups: 19 from work-group 5, 18 from work-group 1 "
        "(there are no unit ids")


@pytest.mark.parametrize("kind, cause", [("cpu", "we know of none"), ("gpu", "compiler cannot read them")])
def test_without_ids_it_says_so_and_gives_the_work_group(machine, kind, cause):
    machine.fake(gpu(type=kind, fault={**FLIP, "word": 256 * 256 - 1}))
    result = failure(machine, "correctness", size=256)
    down, across = result["evidence"]["grid"]
    last = down * across - 1
    assert f"the wrong output came from work-group {last} (there are no unit ids" in result["message"]
    assert cause in result["evidence"]["no_unit_ids"]


def test_ids_that_do_not_build_are_left_out(machine):
    machine.fake(gpu(fault={"do": "error", "at": "build", "options": "UNIT_", "code": -11}))
    values = passing_values(machine, "correctness")
    assert values["kernel"] == "gpu-128x128-v2" and "does not build with them" in values["no_unit_ids"]


def test_ids_that_are_miscompiled_are_left_out_unless_they_have_passed_before(machine):
    fault = gemm_edit("return UNIT_UNKNOWN;", "return 7;", **{"and": spoil_all_if("defined(UNIT_SMID)")})
    machine.fake(gpu(fault=fault))
    assert "suggests a compiler bug" in passing_values(machine, "correctness")["no_unit_ids"]

    machine.fake(gpu())
    daemon = machine.start(FAST)
    daemon.wait_node("healthy")
    machine.fake(gpu(fault=fault))
    daemon.wait_reason("wrong_result")
    assert set(codes(daemon.devices()[0])) - {"stale"} == {"wrong_result"}  # it never passes again


def test_tuning_does_not_bring_miscompiled_ids_back(machine):
    fault = gemm_edit("return UNIT_UNKNOWN;", "return 7;", **{"and": spoil_all_if("defined(UNIT_SMID)")})
    machine.fake(gpu(max_alloc=300_000, fault=fault))
    values = passing_values(machine, "throughput", tuning="10ms", iterations=1)
    assert "suggests a compiler bug" in values["no_unit_ids"] and values["tilings"]


def test_ids_that_crash_the_compiler_are_left_out_from_then_on(machine):
    machine.fake(gpu(fault={"do": "crash", "at": "build", "options": "UNIT_"}))
    assert machine.once("correctness", settings={"probes.unit_ids": "off"})[0] == 0
    daemon = machine.start(FAST)
    wait_until(daemon.devices, "the device")
    wait_until(lambda: len(daemon.history()) >= 6, "six results")
    outcomes = [result["outcome"] for result in daemon.history()[::-1]]
    assert outcomes[:6] == ["error", "pass"] * 2 + ["pass"] * 2
    daemon.wait_status("healthy")
