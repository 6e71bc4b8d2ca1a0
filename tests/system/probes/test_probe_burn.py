"""The burn probe: its loads, its time, its windows, and a fault or a slow spell that comes late."""

import pytest

from engines import edit
from harness import FLIP, gpu
from instruction_faults import FAULTS, flip, inject
from nodes import h100s
from probing import failure, passing_values, run_probe

pytestmark = pytest.mark.slow

SENSORS = ("temperature_celsius", "power_watts", "clock_hertz", "throttle_reasons")
FP32 = {"load": "fp32", "size": 128}
BF16_ENGINE = edit(emulated=True, only=["fp8_ocp", "bf16"])  # as in test_probe_gemm.py, to compile it once
PRODUCT = 2 * 128 ** 3


def test_it_runs_for_its_duration_and_unknown_readings_are_null(machine):
    values = passing_values(machine, "burn", load="fp32", size=131, duration="1s")
    samples = values["samples"]
    assert values["size"] == 131 and values["elements_checked"] > values["iterations"] * 131 * 131
    assert 1 <= len(samples) <= 2 and samples[-1]["seconds"] >= 1
    assert 0 < values["min_gflops"] == min(sample["gflops"] for sample in samples) <= values["gflops"]
    assert {sample[key] for sample in samples for key in SENSORS} == {None}


def test_the_windows_hold_what_the_sensors_read(machine):
    h100s(machine, 1, temperature=88, throttle=0x20)
    code, result = run_probe(machine, "burn", **FP32, duration="1s")
    assert [result["values"]["samples"][-1][key] for key in SENSORS] == [88, 71.5, 1.98e9, ["thermal"]]
    assert result["values"]["max_temperature_celsius"] == 88
    assert "88 C" in result["message"] and "thermal" in result["message"]


def test_a_slow_spell_shows_in_the_slowest_window(machine):
    # The delay covers a whole window, and `mflops` keeps the warm-up to at most five launches.
    spell = {"do": "delay", "kernel": "gemm", "usec": 550000, "after": 8, "times": 2}
    machine.fake(gpu(mflops=100, fault=spell))
    values = passing_values(machine, "burn", **FP32, duration="2s")
    assert values["min_gflops"] <= PRODUCT / 0.55 / 1e9 and values["min_gflops"] < values["gflops"] <= 0.1


def test_a_late_mismatch_fails_it_keeps_the_windows_and_replays(machine):
    machine.fake(gpu(mflops=100, fault={**FLIP, "from": 9}))
    result = failure(machine, "burn", **FP32, duration="1h")
    assert (result["evidence"]["launch"], result["values"]["mismatches"]) == (9, 1)
    assert result["values"]["samples"] and "gflops" not in result["values"]


def test_a_skipped_launch_fails_it(machine):
    machine.fake(gpu(fault={"do": "skip", "kernel": "gemm", "after": 3}))
    assert failure(machine, "burn", **FP32, duration="1h")["evidence"]["launch"] == 3


def test_the_timeout_is_on_top_of_the_duration(machine):
    machine.fake(gpu())
    passing_values(machine, "burn", **FP32, duration="100ms")  # compiles
    values = passing_values(machine, "burn", **FP32, duration="5s", timeout="4s")
    assert values["samples"][-1]["seconds"] >= 5


def test_by_default_it_loads_the_matrix_engine_and_runs_the_instruction_tests(machine):
    machine.fake(gpu(fault=BF16_ENGINE))
    code, result = run_probe(machine, "burn", size=64, duration="200ms")
    values = result["values"]
    assert (code, values["load"]) == (0, "mixed") and "in bf16 on mma.sync" in result["message"]
    assert values["gflops"] > 0 and values["matrix_gflops"] == values["samples"][0]["matrix_gflops"] > 0
    assert values["tests_checked"] >= 12


def test_a_matrix_load_has_no_fp32_rate_and_needs_an_engine(machine):
    machine.fake(gpu(fault=BF16_ENGINE))
    values = passing_values(machine, "burn", load="matrix", size=64, duration="100ms")
    assert values["matrix_gflops"] > 0 and (values["gflops"], values["tests_checked"]) == (None, 0)
    machine.fake(gpu(sm=[7, 5]))
    code, result = run_probe(machine, "burn", load="matrix", size=64)
    assert (code, result["outcome"]) == (2, "unsupported") and "probe.burn.load" in result["message"]


# One program serves two tests. At size 200 one output is wrong, and at 256 a corner of every tile.
LEAVE = "    unit_leave(units, tile);"
SPOILED_ENGINE = edit((LEAVE, """
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (m == 256 || (m == 200 && tile + get_local_id(0) == 0))
        c[(tile_row + get_local_id(0) / 32) * n + tile_column + get_local_id(0) % 32] += 100;
""" + LEAVE), emulated=True, only=["bf16"])


def test_a_fault_in_the_matrix_engine_alone_fails_it_and_replays_on_that_engine(machine):
    machine.fake(gpu(fault=SPOILED_ENGINE))
    evidence = failure(machine, "burn", size=200, duration="1h")["evidence"]
    assert (evidence["format"], evidence["pattern"], evidence["size"]) == ("bf16", "full_mantissa", 200)
    assert "probe.burn.load=matrix" in evidence["replay"]


def test_a_matrix_kernel_that_is_wrong_in_every_tile_from_the_start_is_left_out(machine):
    machine.fake(gpu(fault=SPOILED_ENGINE))
    code, result = run_probe(machine, "burn", size=256, duration="50ms")
    assert (code, result["values"]["matrix_gflops"]) == (0, None) and "no matrix engine" in result["message"]


def test_an_instruction_test_that_is_put_down_to_the_compiler_is_named(machine):
    inject(machine, flip("as_uint(a / b)", "1"))
    code, result = run_probe(machine, "burn", size=64, duration="50ms")
    assert code == 0 and "left out divide: it is wrong in the same way everywhere" in result["message"]


def test_a_fault_in_one_instruction_fails_it_and_replays(machine):
    inject(machine, FAULTS["integer modulo, one lane"])
    evidence = failure(machine, "burn", size=64, duration="1h")["evidence"]
    assert (evidence["test"], evidence["operation"]["name"], evidence["size"]) == ("integer", "modulo", 64)


def test_new_operands_come_every_few_seconds_and_the_replay_has_their_seed(machine):
    # A launch takes at least 42 ms, so the first turn has fewer than 110.
    machine.fake(gpu(mflops=100, fault={**FLIP, "from": 110}))
    evidence = run_probe(machine, "burn", "--seed", 7, **FP32, duration="1h")[1]["evidence"]
    assert evidence["seed"] != "7" and evidence["launch"] < 110
    assert f"--seed {evidence['seed']} " in evidence["replay"]


def test_a_pulse_is_idle_for_half_of_each_second(machine):
    # Each launch takes 42 ms of the clock, so a steady load would fit 47 into two seconds.
    machine.fake(gpu(sm=[5, 0], mflops=100))
    values = passing_values(machine, "burn", load="pulse", size=128, duration="2s")
    assert values["iterations"] * PRODUCT / 100e6 <= 0.7 * values["samples"][-1]["seconds"]


@pytest.mark.parametrize("load", ["tensor", ""])
def test_an_unknown_load_is_refused_with_the_choices(machine, load):
    done = machine.run("--once", "burn", settings={"probe.burn.load": load})
    assert done.returncode == 64 and "mixed, fp32, matrix, pulse" in done.stderr
