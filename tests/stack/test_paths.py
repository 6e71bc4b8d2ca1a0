"""What the daemon makes of a probe's several formats: series, baselines, and the doctor's notes."""

import pytest

from engines import by_format, use_target
from harness import SLOW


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
