"""The instructions probe. `make fault-table` runs all of its faults."""

import pytest

from engines import use_target
from harness import FULL, gpu
from instruction_faults import (FAULTS, FOUR_UNITS, edit, emulated, flip, inject, packed_half,
                                run_after_a_pass)
from probing import failure, passing_values, run_probe, use_oclgrind

pytestmark = pytest.mark.slow

BRIEF = {"size": 64, "iterations": 2}
OF_VENDORS = {"tanh", "bf16", "fp8", "mixed_matrix", "shuffles", "float_atomics"}
NEED_A_GPU = {"special", "norms", "packed_half"} | OF_VENDORS


def outcomes(values):
    return {test["name"]: test["outcome"] for test in values["tests"]}


def not_passed(values):
    return {name for name, outcome in outcomes(values).items() if outcome != "pass"}


def test_every_exact_test_passes_and_a_vote_needs_three_units(machine):
    values = passing_values(machine, "instructions", **BRIEF)
    assert len(values["tests"]) == 23 and not_passed(values) == NEED_A_GPU
    for test in values["tests"]:
        assert (test["outcome"] == "unsupported") == (test["name"] in NEED_A_GPU) == (not test["operations"])
    assert values["elements_checked"] == sum(test["operations"] for test in values["tests"])


def test_the_evidence_names_the_test_unit_lane_and_operands_and_replays(machine):
    inject(machine, FAULTS["integer modulo, one lane"])
    result = failure(machine, "instructions", **BRIEF)
    evidence = result["evidence"]
    operation = evidence["operation"]
    dividend, divisor = (int(bits, 16) for bits in operation["operands"])
    assert (evidence["test"], evidence["lane"], operation["name"]) == ("integer", 5, "modulo")
    assert int(operation["expected"], 16) == dividend % divisor == int(operation["actual"], 16) ^ 1
    assert [unit["name"] for unit in evidence["units"]] == ["SM 41"] and "SM 41" in result["message"]


def test_three_units_outvote_a_fourth_on_the_last_bit(machine):
    inject(machine, FAULTS["exp2, last bit"])
    result = failure(machine, "instructions", **BRIEF)
    operation = result["evidence"]["operation"]
    assert operation["name"] == "exp2" and int(operation["expected"], 16) ^ int(operation["actual"], 16) == 1
    assert [unit["name"] for unit in result["evidence"]["units"]] == ["SM 41"]


@pytest.mark.parametrize("fault, name, outcome, cause", [
    (packed_half(), "packed_half", "pass", None),
    ({"do": "edit", "source": "RMSNorm", **FOUR_UNITS}, "norms", "pass", None),
    (edit("y = native(x);", "y = native(x) + 1e-4f * (get_group_id(0) & 1);"), "special", "unsupported",
     "no majority"),
    (edit("y = native(x);", "y = native(x) + 0.5f;"), "special", "unsupported", "suspect the software"),
    (flip("as_uint(a / b)", "1"), "divide", "unsupported", "suspect the software")],
    ids=["packed halves", "a vote", "a split vote", "all out of bounds", "a compiler's bug"])
def test_what_no_one_unit_gets_wrong_condemns_nothing(machine, fault, name, outcome, cause):
    inject(machine, fault)
    tests = passing_values(machine, "instructions", **BRIEF)["tests"]
    (test,) = [test for test in tests if test["name"] == name]
    assert test["outcome"] == outcome and (cause is None or cause in test["message"]), test


def test_the_vendors_instructions_pass_as_their_manuals_describe_them(machine):
    inject(machine, emulated())
    assert not not_passed(passing_values(machine, "instructions", **BRIEF)) & OF_VENDORS
    use_target(machine, "gfx942", fault=emulated("mixed_matrix", defines="#define AMD\n"))
    assert outcomes(passing_values(machine, "instructions", **BRIEF))["mixed_matrix"] == "pass"


def test_a_compilers_bug_that_shows_only_after_a_pass_condemns_nothing_either():
    result = run_after_a_pass("instructions", flip("as_uint(a / b)", "1"), BRIEF)
    assert (result["outcome"], outcomes(result["values"])["divide"]) == ("pass", "unsupported"), result


def test_short_healthy_runs_raise_no_alarm(machine):
    machine.fake(gpu(sm=[5, 0]))  # so that its programs are cached
    for seed in range(1000 if FULL else 2):
        code, result = run_probe(machine, "instructions", "--seed", seed, size=16, iterations=1)
        assert (code, not_passed(result["values"])) == (0, NEED_A_GPU), result


@pytest.mark.oclgrind
def test_the_kernels_are_clean_under_oclgrind(machine):
    log = use_oclgrind(machine)
    values = passing_values(machine, "instructions", size=8, iterations=1, timeout="10m")
    assert not_passed(values) == NEED_A_GPU
    assert not log.exists() or log.read_text() == ""
