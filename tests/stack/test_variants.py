"""Unit ids and tilings, where each case has PoCL compile kernels of its own."""

import shlex

import pytest

from harness import gpu, wait_until
from probing import failure, passing_values, run_probe
from silicon import FAULTY_SIZE, four_units, gemm_edit, spoil_all_if, spoil_where

SMALL = {"max_work_group": 128, "timestamps": "dummy", "mflops": 500,
         "mflops_of_tile": {"64x128": 10**6}}  # three tilings fit
TUNED = {"probe.throughput.tuning": "1m", "probe.throughput.iterations": 1,
         "probe.throughput.interval": "100ms"}


def last_throughput(daemon):
    return next((device["probes"].get("throughput", {}) for device in daemon.devices()), {})


@pytest.mark.parametrize("arch, first, step, name", [
    ("gfx90a", 5 << 13 | 3 << 8, 1 << 8, "SE 5 SH 0 CU 4"),
    ("gfx942", 6 << 24 | 2 << 13 | 3 << 8, 1 << 24, "XCC 7 SE 2 SH 0 CU 3"),
    ("gfx1100", 4 << 18 | 1 << 16, 1 << 10, "SE 4 SA 1 WGP 1"),
])
def test_amd_units_are_named_by_their_fields(machine, arch, first, step, name):
    card = {"name": arch, "vendor_id": 0x1002, "compute_units": 4, "amd_pci": [0, 5, 0, 0],
            "extensions": "cl_amd_device_attribute_query", "fault": four_units(first, step)}
    machine.fake(card, platform="AMD Accelerated Parallel Processing")
    message = failure(machine, "correctness", size=FAULTY_SIZE)["message"]
    assert message.endswith(f"37 wrong outputs came from {name}")


@pytest.mark.parametrize("unit, cause", [("3", "the same one"), ("0xdead0000", "do not fit")])
def test_nonsense_ids_are_dropped(machine, unit, cause):
    machine.fake(gpu(compute_units=2, fault=gemm_edit("return UNIT_UNKNOWN;", f"return {unit};")))
    values = passing_values(machine, "correctness")
    assert values["units_covered"] is None and cause in values["no_unit_ids"]


def test_a_miscompiled_tiling_leaves_the_race_and_doctor_shows_it(machine):
    machine.fake(gpu(**SMALL, fault=spoil_all_if("WIDE == 16")))
    daemon = machine.start({**TUNED, "probe.throughput.interval": "1h"})
    values = wait_until(lambda: last_throughput(daemon), "a measurement")["values"]
    assert {entry["tiling"]: entry["outcome"] for entry in values["tilings"]} == {
        "gpu-64x64": "pass", "gpu-128x128x16": "unsupported", "gpu-128x128": "unsupported",
        "gpu-128x64": "pass", "gpu-64x128": "unsupported"}
    assert values["kernel"] != "gpu-64x128-v2" and daemon.devices()[0]["status"] == "healthy"
    assert "gpu-64x128 is unsupported: it is wrong in the same way everywhere" in machine.ctl("doctor").stdout


def test_a_stored_tiling_that_a_new_driver_gets_wrong_gives_way_to_the_default(machine):
    def kernel():
        return last_throughput(daemon).get("values", {}).get("kernel")

    machine.fake(gpu(**SMALL))
    daemon = machine.start(TUNED)
    wait_until(lambda: kernel() == "gpu-64x128-v2", "the tuner")
    daemon.stop()
    machine.fake(gpu(**SMALL, driver="570.1", fault=spoil_all_if("WIDE == 16")))
    daemon = machine.start(TUNED)
    wait_until(lambda: kernel() == "gpu-64x64-v2", "the default")
    assert {result["outcome"] for result in daemon.history()} == {"pass"}


def test_a_local_fault_met_while_tuning_fails_and_replays_in_that_tiling(machine):
    machine.fake(gpu(**SMALL, fault=spoil_where("WIDE == 16 && top == 0 && left == 0 && x + y == 0")))
    code, result = run_probe(machine, "throughput", tuning="1m")
    evidence = result["evidence"]
    assert (code, evidence["kernel"], evidence["systematic"]) == (1, "gpu-64x128-v2", False)
    again = run_probe(machine, "throughput", *shlex.split(evidence["replay"])[3:])[1]["evidence"]
    assert again["signature"] == evidence["signature"]
