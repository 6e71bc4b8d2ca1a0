"""What the daemon makes of a probe's several formats: series, baselines, the doctor's notes, and crashes."""

import pytest

from engines import by_format, edit, use_target
from harness import SLOW, gpu
from silicon import gemm_edit


def test_each_format_has_a_series_and_a_baseline(machine):
    use_target(machine, "sm_70")
    daemon = machine.start({**SLOW, "probe.precision.size": 64, "probe.precision.iterations": 1,
                            "health.baseline_samples": 1})
    daemon.wait_node("healthy")
    daemon.control("POST", "/v1/runs?probes=precision&wait=5m")
    values = daemon.devices()[0]["probes"]["precision"]["values"]
    passed = [entry for entry in values["formats"] if entry["outcome"] == "pass"]
    series = {name.partition('probe="precision",')[2]: rate for name, rate in daemon.metrics().items()
              if name.startswith("gpuwatch_matmul_flops_per_second{")}
    assert passed and series == {
        f'precision="{entry["format"]}",engine="{entry["engine"]}"}}': pytest.approx(entry["gflops"] * 1e9)
        for entry in passed}
    assert {baseline["rate"]: baseline["value"] for baseline in values["baselines"]} == {
        f'{entry["format"]}_gflops': entry["gflops"] for entry in passed}


def test_doctor_gives_the_cause_of_each_unsupported_format(machine):
    use_target(machine, "sm_70", fault={"do": "error", "at": "build", "options": "-DINT8", "code": -11})
    daemon = machine.start({**SLOW, "probe.precision.size": 64, "probe.precision.iterations": 1})
    daemon.wait_node("healthy")
    daemon.control("POST", "/v1/runs?probes=precision&wait=5m")
    (device,) = daemon.devices()
    cause = by_format(device["probes"]["precision"]["values"], "message")["int8"]
    assert "CL_BUILD_PROGRAM_FAILURE" in cause and device["status"] == "healthy"
    assert f"precision: int8 is unsupported: {cause}" in machine.ctl("doctor").stdout


def results_until_a_pass(machine, probe, **settings):
    """Runs the probe again and again, and checks that the device stays usable meanwhile."""
    daemon = machine.start({**SLOW, **{f"probe.{probe}.{key}": value for key, value in settings.items()}})
    daemon.wait_node("healthy")
    results = []
    while len(results) < 5 and (not results or results[-1]["outcome"] != "pass"):
        daemon.control("POST", f"/v1/runs?probes={probe}&wait=5m")
        (device,) = daemon.devices()
        assert device["status"] == "healthy", device["reasons"]
        results.append(device["probes"][probe])
    assert results[0]["outcome"] == "error" and "never passed" in results[0]["message"]
    assert results[-1]["outcome"] == "pass"
    return results[-1]["values"]


CRASH = "*(volatile __global uint *)8 = 1;"


@pytest.mark.parametrize("where", ["compiler", "kernel"])
def test_a_format_that_crashes_is_left_out_and_the_others_are_tested(machine, where):
    start = "__local uint4 buffers"
    use_target(machine, "sm_70", fault={"do": "crash", "at": "build", "options": "-DFP64"}
               if where == "compiler" else edit((start, f"\n#ifdef FP64\n{CRASH}\n#endif\n{start}")))
    values = results_until_a_pass(machine, "precision", size=64, iterations=1)
    assert by_format(values, "outcome") == {"fp64": "unsupported", "fp16": "pass", "int8": "pass"}
    assert "left out until gpuwatchd restarts" in by_format(values, "message")["fp64"]


def test_gemm_goes_on_to_the_next_format_after_one_crashes_the_compiler(machine):
    use_target(machine, "sm_80", fault={"do": "crash", "at": "build", "options": "-DFP16"})
    entry, = results_until_a_pass(machine, "gemm", shapes=64, iterations=1)["shapes"]
    assert (entry["outcome"], entry["format"]) == ("pass", "fp32")
    assert "our fp16 kernel: it crashed" in entry["message"]


def test_a_tiling_that_crashes_leaves_the_race(machine):
    start = "unit_enter("
    machine.fake(gpu(max_work_group=128, mflops=500,
                     fault=gemm_edit(f"    {start}", f"    if (WIDE == 16) {CRASH} {start}")))
    values = results_until_a_pass(machine, "throughput", tuning="1m", iterations=1)
    outcomes = {entry["tiling"]: entry["outcome"] for entry in values["tilings"]}
    assert (outcomes["gpu-64x128"], outcomes["gpu-128x64"]) == ("unsupported", "pass")
