"""The probes together: --once all, its files, and the daemon's side of multi-device jobs and commands."""

import contextlib
import csv
import json
import signal
import subprocess

import pytest

from cluster import add_adapter, fake_perftest
from harness import PATIENCE, SLOW, children_of, codes, gpu, gpu_id, is_alive, strict_json, wait_until, within
from nodes import h100s, nvml

SMALL = {
    "probe.throughput.size": 128, "probe.bandwidth.size": "1MB", "probe.transfer.size": "256KiB",
    "probe.memory.size": "1MiB", "probe.attention.size": 64, "probe.llm.size": "tiny", "probe.burn.size": 128,
    "probe.burn.duration": "200ms", "probe.allreduce.size": "64KiB", "probe.storage.size": "1MiB",
    "probe.storage.duration": "100ms", "probe.precision.size": 64, "probe.gemm.shapes": 64,
    "probe.instructions.size": 1, "probe.instructions.iterations": 1,
    **{f"probe.{name}.iterations": 2 for name in ("throughput", "bandwidth", "transfer", "attention", "llm",
                                                  "allreduce", "precision", "gemm")},
}
OF_DEVICES = ["correctness", "throughput", "precision", "instructions", "bandwidth", "transfer", "memory",
              "gemm",
              "attention", "llm"]
QUIET = {**SLOW, **SMALL, "telemetry.interval": "off"}


def script(machine, text):
    path = machine.folder / "my tool"
    path.with_name("new").write_text(f"#!/bin/sh\n{text}\n")
    path.with_name("new").chmod(0o755)
    path.with_name("new").rename(path)
    return f'"{path}"'


def run(daemon, probes):
    return daemon.control("POST", f"/v1/runs?probes={probes}&wait=5m").json


@pytest.mark.slow
def test_once_all_on_two_devices_ends_with_one_table_and_writes_csv(machine):
    machine.env["POCL_DEVICES"] = "pthread pthread"
    add_adapter(machine, "mlx5_0")
    fake_perftest(machine)
    settings = {**SMALL, "probe.storage.directory": machine.folder,
                "command.mine.run": script(machine, 'echo "{\\"score\\": 7}"')}
    done = machine.run("--once", "all", "--output", "out.CSV", settings=settings)
    assert done.returncode == 0, done.stdout
    table = [line.split()[:3] for line in done.stdout.partition("FIGURES\n")[2].splitlines()]
    asked = {"pocl-0": OF_DEVICES, "pocl-1": OF_DEVICES, "node": ["allreduce", "rdma", "storage", "mine"]}
    assert table[:table.index([])] == [[owner, probe, "pass"] for owner in asked for probe in asked[owner]]
    rows = {(row["device"], row["probe"], row["figure"], row["item"]): row["value"]
            for row in csv.DictReader((machine.folder / "out.CSV").open(newline=""))}
    assert rows["node", "mine", "score", ""] == "7"
    for device, peer in [("pocl-0", "pocl-1"), ("pocl-1", "pocl-0")]:
        assert float(rows[device, "transfer", "peers_gb_per_second", peer]) > 0


def test_unsupported_counts_only_when_asked_for_by_name(machine):
    code, report = machine.once("FIO", "HBM", settings=SMALL)
    assert (code, report["probes"]["storage"]["outcome"]) == (2, "unsupported")
    assert list(report["devices"][0]["probes"]) == ["bandwidth"]
    code, report = machine.once("all", settings=SMALL)
    assert (code, [result["outcome"] for result in report["probes"].values()]) == (0, ["unsupported"] * 3)
    assert machine.once("storage", settings={**SMALL, "probe.storage.directory": machine.folder})[0] == 0
    done = machine.run("--once", "hbm2")
    assert done.returncode == 64 and "bandwidth, transfer" in done.stderr


def test_a_drivers_text_stays_text_in_csv_and_markdown(machine):
    machine.fake(gpu(name='=cmd("x") | <b>*a*</b> http://b'))
    for name in ("out.csv", "out.md"):
        assert machine.run("--once", "correctness", "--output", name).returncode == 0
    row = next(csv.DictReader((machine.folder / "out.csv").open()))
    assert row["name"] == '\'=cmd("x") | <b>*a*</b> http://b'
    markdown = (machine.folder / "out.md").read_text()
    assert r'| =cmd("x") \| \<b\>\*a\*\</b\> http\://b | correctness | pass |' in markdown


def test_ctrl_c_keeps_what_had_finished(machine):
    settings = {"command.a.run": script(machine, "touch started; sleep 100"), "command.b.run": "true"}
    command = machine.command("--once", "correctness", "a", "b", "--output", "out.json", settings=settings)
    process = subprocess.Popen(command, env=machine.env, cwd=machine.folder, stdout=subprocess.PIPE,
                               text=True)
    wait_until((machine.folder / "started").exists, "the command")
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=PATIENCE)[0].count("not run") == 2 and process.returncode == 2
    saved = strict_json((machine.folder / "out.json").read_text())
    assert saved["devices"][0]["probes"]["correctness"]["outcome"] == "pass"


def numbers(values):
    for name, value in values.items():
        if isinstance(value, list) and name != "samples":
            for entry in filter(lambda entry: isinstance(entry, dict), value):
                yield from (f"{name}_{key}" for key in numbers(entry)
                            if (name, key) not in [("sizes", "bytes"), ("cases", "head_size")])
        elif isinstance(value, (int, float)) and not isinstance(value, bool):
            yield name


@pytest.mark.slow
def test_every_value_is_in_json_metrics_and_history_and_every_rate_has_a_baseline(machine):
    machine.env["POCL_DEVICES"] = "pthread pthread"
    add_adapter(machine, "mlx5_0")
    fake_perftest(machine)
    daemon = machine.start({**QUIET, "probe.storage.directory": machine.folder, "health.baseline_samples": 1,
                            "command.mine.run": "echo 42"})
    daemon.wait_node("healthy")
    assert run(daemon, "all,burn")["verdict"] == "go"
    listing, metrics = daemon.get("/v1/devices").json, daemon.metrics()
    owned = {"pocl-0": listing["devices"][0]["probes"], "node": listing["probes"]}
    assert [list(each) for each in owned.values()] == [
        [*OF_DEVICES, "burn"], ["allreduce", "rdma", "storage", "mine"]]
    for owner, probes in owned.items():
        for probe, result in probes.items():
            values = result["values"]
            assert daemon.history(owner, f"probe={probe}")[0]["values"] == values
            for name in numbers(values):
                labels = f'{{device="{owner}",probe="{probe}",name="{name}"'
                assert any(labels in series for series in metrics), labels
            if probe not in ("correctness", "instructions", "memory", "mine"):
                assert values["baseline_ratio"] == 1
                assert all(values[each["rate"]] == each["value"] for each in values["baselines"])
    triad = 'gpuwatch_probe_bytes_per_second{device="pocl-0",probe="bandwidth",name="triad_gb_per_second"}'
    rate = owned["pocl-0"]["bandwidth"]["values"]["triad_gb_per_second"]
    assert metrics[triad] == pytest.approx(rate * 1e9)
    assert "GB/s" in machine.ctl("history").stdout and "storage" in daemon.get("/").text


@pytest.mark.parametrize("probe", [*OF_DEVICES[2:], "burn", "allreduce", "storage", "mine"])
@pytest.mark.slow
def test_each_probe_gives_way_to_a_hold_within_a_second(machine, probe):
    machine.fake(gpu(0, sm=[5, 0]), gpu(1, sm=[5, 0]))  # no matrix engine, so PoCL can run `precision`
    endless = {f"probe.{name}.iterations": 1000000
               for name in ("precision", "bandwidth", "transfer", "gemm", "attention", "llm", "allreduce")}
    daemon = machine.start({**QUIET, **endless, "probe.burn.duration": "1h", "probe.memory.size": "2GiB",
                            "probe.storage.directory": machine.folder, "probe.storage.size": "256MiB",
                            "probe.storage.duration": "1h", "command.mine.run": "sleep 1000"})
    daemon.wait_node("healthy")
    daemon.wait_idle()
    devices = "0,1" if probe in ("transfer", "allreduce", "storage", "mine") else "0"
    path = "/v1/runs/" + daemon.control("POST", f"/v1/runs?probes={probe}&devices={devices}").json["id"]
    (pid,) = daemon.wait(lambda: list(filter(is_probing, daemon.workers())), "the worker")
    daemon.wait(lambda: probe == "transfer" or busy_seconds(pid) > 0.5 or children_of(pid)
                or daemon.get(path).json["progress"], "some work")
    with within(1):
        assert daemon.control("PUT", f"/v1/holds/job?devices={devices[-1]}").status == 200
    assert not is_alive(pid)
    daemon.control("DELETE", path)
    assert daemon.health()["status"] == "healthy"
    assert not list(machine.folder.glob("*fio*"))


def is_probing(pid):
    """Rather than taking a look at the sensors first."""
    with contextlib.suppress(OSError):
        return open(f"/proc/{pid}/cmdline").read().split("\0")[3:4] in (["probe"], ["host"])


def busy_seconds(pid):
    fields = open(f"/proc/{pid}/stat").read().rpartition(") ")[2].split()
    return sum(map(int, fields[11:15])) / 100


def test_a_command_waits_for_its_devices_and_its_failure_stands_until_it_passes(machine):
    h100s(machine, 2)
    tool = script(machine, 'echo "$GPUWATCH_DEVICES $1" >seen; echo broken; exit 3')
    (machine.folder / "conf").write_text(
        f"[command.Site-1]\nrun = {tool} 'a  b;$x'\ndevices = 1\non_failure = unhealthy\n"
        "[command.soft]\nrun = false\ndevices = none\n")

    def start():
        daemon = machine.start_command(machine.command(
            "--config", "conf", "--listen", "127.0.0.1:0", "--state-dir", "state", "--socket", "control.sock",
            settings={**SLOW, "telemetry.interval": "off"}))
        daemon.wait_status("healthy", 0), daemon.wait_status("healthy", 1)
        return daemon
    daemon = start()
    machine.vendor(nvml=[nvml(0), nvml(1, processes=[4242])])  # which only a fresh look can show
    assert [result["outcome"] for result in run(daemon, "site-1,soft")["results"]] == ["skipped", "fail"]
    assert not (machine.folder / "seen").exists()
    daemon.wait_node("degraded", "probe_failed")

    machine.vendor(nvml=[nvml(0), nvml(1)])
    assert run(daemon, "correctness,site-1")["verdict"] == "no_go"
    assert (machine.folder / "seen").read_text() == f"{gpu_id(1)} a  b;$x\n"
    daemon.stop()
    daemon = start()
    assert "broken" in json.dumps(daemon.wait_node("unhealthy", "probe_failed")["reasons"][0]["evidence"])
    script(machine, "true")
    run(daemon, "site-1")
    assert daemon.wait_node("degraded", "probe_failed")["reasons"][0]["message"].startswith("soft: ")
    daemon.stop()
    assert codes(machine.start(SLOW).wait_node("healthy")) == []  # it is no longer in the settings


def test_a_command_past_its_timeout_fails_the_node_and_no_device(machine):
    daemon = machine.start({**QUIET, "command.slow.run": "sleep 1000", "command.slow.timeout": "200ms",
                            "command.slow.interval": "1h"})
    assert "timed out" in daemon.wait_node("degraded", "probe_failed")["reasons"][0]["message"]
    assert daemon.devices()[0]["status"] == "healthy"
    assert machine.once("slow",
                        settings={"command.slow.run": "sleep 1000", "command.slow.timeout": "50ms"})[0] == 1


def test_an_allreduce_that_left_a_device_out_is_no_go_ahead(machine):
    h100s(machine, 3)
    machine.vendor(nvml=[nvml(0), nvml(1), nvml(2, processes=[4242])])
    code, report = machine.once("allreduce", settings=SMALL)
    assert (code, report["probes"]["allreduce"]["values"]["devices"]) == (2, [gpu_id(0), gpu_id(1)])
    assert machine.once("allreduce", "--devices", "0,1", settings=SMALL)[0] == 0


def test_a_command_whose_program_is_missing_is_a_warning(machine):
    daemon = machine.start({**QUIET, "command.ib.run": "no-such-tool", "command.ib.interval": "1h"})
    warning, = daemon.wait(lambda: daemon.health().get("warnings"), "a warning")
    assert warning["code"] == "check_not_running" and warning["message"].startswith("ib: ")
    assert all("no-such-tool" in machine.ctl(command).stdout for command in ("status", "doctor"))
