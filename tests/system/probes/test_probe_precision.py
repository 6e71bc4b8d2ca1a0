"""The precision probe: its figures, whom it blames for a wrong answer, and whom it does not.

tests/stack/test_matrix_layouts.py runs it on every vendor's layout."""

import pytest

from engines import by_format, edit, use_target
from harness import FLIP, SLOW, gpu
from probing import failure, host_has, passing_values, run_probe, use_oclgrind

pytestmark = pytest.mark.slow

SMALL = {"size": 70, "iterations": 2}
PRODUCT = {"kernel": "matrix_product"}
FLIP_OUTPUT = {"do": "xor", **PRODUCT, "argument": 7, "mask": 1}

# One program serves several tests, since each costs three compilations. Work-groups go round SMs 40
# to 43, and the size chooses what goes wrong in fp16.
ONE_SM_WHEN_TIMED, ONE_SM_IN_MANTISSAS, EVERYWHERE = 200, 20, 50
SPOIL = f"""
#if defined(FP16)
    if (unit_id() == 41 && get_local_id(0) == 0 && (m == {ONE_SM_WHEN_TIMED} || (slabs == 1 && !is_whole)))
        ((__global uint *)c)[tile_row * n + tile_column] ^= 1;
    if (slabs == 2 && get_local_id(0) == 0)
        c[tile_row * n + tile_column] += 1;
#endif
    unit_leave(units, tile);"""
TURING = gpu(sm=[7, 5], compute_units=4, fault=edit(
    ("return UNIT_UNKNOWN;", "return 40 + (get_group_id(1) * get_num_groups(0) + get_group_id(0)) % 4;"),
    ("    unit_leave(units, tile);", SPOIL)))


def fp64_only(**changes):
    return gpu(sm=[5, 0], **changes)


def test_a_device_without_an_engine_passes_with_every_value(machine):
    machine.fake(TURING)
    code, result = run_probe(machine, "precision", **SMALL)
    values = result["values"]
    assert by_format(values, "engine") == {
        "fp64": "vector-fp64", "fp16": "vector-fp32", "int8": "vector-int32"}
    assert all((entry["outcome"], entry["iterations"], entry["units_covered"]) == ("pass", 2, 4)
               and entry["gflops"] > 0 for entry in values["formats"])
    assert (code, values["size"], values["mismatches"], values["kernel"]) == (0, 70, 0, "matrix-v2")
    assert values["elements_checked"] == 3 * (3 * 384 * 384 + 2 * 2 * 70 * 70)
    assert "4 of 4 SMs took part" in result["message"]


@pytest.mark.parametrize("size, launch, count, pattern", [
    (ONE_SM_WHEN_TIMED, 2, 4, "small_integers"), (ONE_SM_IN_MANTISSAS, 1, 9, "same_tile_full_mantissa")])
def test_a_fault_is_put_down_to_its_precision_and_its_unit(machine, size, launch, count, pattern):
    machine.fake(TURING)
    result = failure(machine, "precision", size=size, iterations=1)
    evidence = result["evidence"]
    assert by_format(result["values"], "outcome") == {"fp64": "pass", "fp16": "fail", "int8": "pass"}
    assert [evidence[key] for key in ("format", "engine", "launch", "pattern", "systematic")] == [
        "fp16", "vector-fp32", launch, pattern, False]
    assert all(int(wrong["expected"], 16) ^ int(wrong["actual"], 16) == 1 for wrong in evidence["first"])
    assert result["message"].endswith(
        f"all {count} wrong outputs came from SM 41; failed: fp16; passed: fp64, int8")


def test_a_new_kernel_that_is_wrong_everywhere_costs_only_its_format(machine):
    machine.fake(TURING)
    values = passing_values(machine, "precision", size=EVERYWHERE, iterations=1)
    assert by_format(values, "outcome") == {"fp64": "pass", "fp16": "unsupported", "int8": "pass"}
    assert "wrong in the same way everywhere" in by_format(values, "message")["fp16"]
    assert by_format(values, "gflops")["fp16"] is None


def test_a_new_kernel_whose_tiles_are_all_wrong_in_different_ways_fails(machine):
    machine.fake(fp64_only(fault=edit(("    unit_leave(units, tile);", """
    barrier(CLK_GLOBAL_MEM_FENCE);
    for (uint i = 0; i < 16 * 16 && get_local_id(0) == 0; i++)
        c[(tile_row + i / 16) * n + tile_column + i % 16] += 1 + tile_row * n + tile_column;
    unit_leave(units, tile);"""))))
    code, result = run_probe(machine, "precision", size=256, iterations=1)
    assert (code, result["outcome"]) == (1, "fail"), result
    evidence = result["evidence"]
    down, across = evidence["grid"]
    assert (evidence["launch"], evidence["wrong_work_groups"]) == (0, down * across)


def start(machine):
    daemon = machine.start({**SLOW, **{f"probe.precision.{key}": value for key, value in SMALL.items()}})
    daemon.wait_status("healthy")
    return daemon


def run_now(daemon):
    assert daemon.control("POST", "/v1/runs?probes=precision&wait=2m").status == 200
    return daemon.devices()[0]["probes"]["precision"]


def test_a_vendor_s_kernel_that_does_not_build_leaves_the_device_healthy(machine):
    use_target(machine, "sm_90")
    daemon = start(machine)
    result = run_now(daemon)
    assert result["outcome"] == "unsupported" and "a compiler that takes inline PTX" in result["message"]
    assert by_format(result["values"], "engine")["fp8_ocp"] == "mma.sync-fp16"
    assert daemon.devices()[0]["status"] == "healthy"


def test_what_is_excused_at_first_condemns_once_the_kernel_has_passed(machine):
    idle, refused = {"do": "skip", **PRODUCT}, {"do": "error", "code": -5, **PRODUCT}
    machine.fake(fp64_only())
    daemon = start(machine)
    for fault, outcome in [(idle, "unsupported"), (refused, "unsupported"), ({}, "pass")]:
        machine.fake(fp64_only(fault=fault))
        assert (run_now(daemon)["outcome"], daemon.devices()[0]["status"]) == (outcome, "healthy")
    machine.fake(fp64_only(fault=refused))
    assert run_now(daemon)["outcome"] == "error"
    machine.fake(fp64_only(fault=idle))
    assert run_now(daemon)["outcome"] == "fail"
    daemon.wait_reason("wrong_result")


@pytest.mark.parametrize("after, pattern, launch", [
    (0, "same_tile_integers", 0), (1, "same_tile_full_mantissa", 1), (2, "same_tile_exponent_bands", 0),
    (3, "small_integers", 2), (4, "small_integers", 3), (5, "full_mantissa", 0), (6, "full_mantissa", 1)])
def test_one_wrong_bit_in_any_launch_is_found_and_replays(machine, after, pattern, launch):
    machine.fake(fp64_only(fault={**FLIP, "word": 131, "from": after}))
    # A replay makes other numbers of exact launches, and this fault goes by counting them.
    run = failure if after < 5 else lambda *arguments, **settings: run_probe(*arguments, **settings)[1]
    result = run(machine, "precision", size=210, iterations=2)
    evidence = result["evidence"]
    (first,) = evidence["first"]
    assert (evidence["pattern"], evidence["launch"]) == (pattern, launch)
    assert (first["row"], first["column"]) == (0, 65)
    assert int(first["expected"], 16) ^ int(first["actual"], 16) == 1 << 32
    assert "came from work-group 1 (there are no unit ids" in result["message"]


def test_a_failure_before_the_size_is_chosen_replays(machine):
    machine.fake(fp64_only(fault={**FLIP_OUTPUT, "word": 0, "after": 1}))
    assert failure(machine, "precision")["evidence"]["launch"] == 1


@pytest.mark.parametrize("kernel, after", [("matrix_product", 4), ("fill_a", 8), ("digest", 4)])
def test_a_launch_that_does_nothing_fails_though_the_last_was_right(machine, kernel, after):
    machine.fake(fp64_only(fault={"do": "skip", "kernel": kernel, "after": after}))
    assert failure(machine, "precision", **SMALL)["evidence"]["launch"] == 3


def test_a_slow_device_shows_it_works_in_bands_and_never_times_out(machine):
    machine.fake(fp64_only(fault={"do": "delay", **PRODUCT, "usec": 100000}))
    values = passing_values(machine, "precision", size=340, iterations=1)
    assert values["fp64_gflops"] <= 2 * 340**3 / (2 * 0.1) / 1e9  # each of two bands or more is delayed
    code, result = run_probe(machine, "precision", size=70, iterations=1000, timeout="4s")
    assert code == 0 and "stopped early" in result["message"]
    assert result["values"]["formats"][0]["iterations"] < 40
    code, result = run_probe(machine, "precision", size=2048, timeout="10s")
    assert (code, result["outcome"]) == (2, "skipped") and "probe.precision.timeout" in result["message"]


def test_the_size_keeps_within_the_memory(machine):
    machine.fake(fp64_only())
    host_has(machine, 20)
    assert passing_values(machine, "precision", iterations=1)["size"] == 256
    code, result = run_probe(machine, "precision", size=1024)
    assert (code, result["outcome"]) == (2, "unsupported") and "probe.precision.size" in result["message"]


@pytest.mark.parametrize("device, cause", [
    (fp64_only(max_work_group=8), "limits"), (gpu(extensions=""), "any format but fp32")])
def test_what_cannot_run_is_unsupported(machine, device, cause):
    machine.fake(device)
    code, result = run_probe(machine, "precision")
    assert (code, result["outcome"]) == (2, "unsupported") and cause in result["message"]


@pytest.mark.oclgrind
def test_the_kernel_is_clean_under_oclgrind_within_small_limits(machine):
    machine.fake(gpu(sm=[7, 5], max_work_group=32))
    log = use_oclgrind(machine)
    values = passing_values(machine, "precision", size=17, iterations=1)
    assert by_format(values, "tile") == dict.fromkeys(("fp64", "fp16", "int8"), "32x16")
    assert set(by_format(values, "outcome").values()) == {"pass"} and log.read_text() == ""
