"""gpuwatchd --once, and through it the two probes."""

import contextlib
import json
import os
import pty
import select
import subprocess
from pathlib import Path

import pytest

from harness import FAKE_NAME, FLIP, TINY_THROUGHPUT, codes, gpu, gpu_id, wait_until
from nodes import nvml


def values(report, probe, index=0):
    return report["devices"][index]["probes"][probe]["values"]


def test_a_healthy_cpu_passes_both_probes_and_leaves_nothing_behind(machine):
    before = set(machine.folder.rglob("*"))
    code, report = machine.once()
    assert (code, report["status"], report["probes"]) == (0, "healthy", {})
    assert "probing the CPU" in report["summary"]
    (device,) = report["devices"]
    assert (device["id"], device["type"], device["pci"], device["uuid"]) == ("pocl-0", "cpu", None, None)
    assert [result["outcome"] for result in device["probes"].values()] == ["pass", "pass"]

    exact, speed = values(report, "correctness"), values(report, "throughput")
    assert exact["mismatches"] == 0 and exact["kernel"].startswith("cpu-")
    assert exact["elements_checked"] == 4 * exact["size"] ** 2 + 512 ** 2
    assert exact["work_groups"] >= 4 * device["compute_units"]
    assert 1e-6 < exact["mean_abs_error"] < 2e-5 < exact["max_abs_error"] < 1e-3
    assert speed["gflops"] > 0 and speed["iterations"] >= 5 and speed["baseline_ratio"] is None
    assert speed["elements_checked"] > speed["iterations"] * speed["size"] ** 2
    assert set(machine.folder.rglob("*")) == before


def test_seeds_are_fresh_unless_given_and_a_seed_decides_the_inputs(machine):
    def run(*arguments):
        result = machine.once("CORRECTNESS", *arguments)[1]["devices"][0]["probes"]["correctness"]
        return result["seed"], result["values"]["mean_abs_error"]

    first, second = run(), run()
    assert first[0] != second[0] and first[1] != second[1]
    assert run("--seed", first[0]) == first
    assert run("--seed", 2 ** 64 - 1)[0] == str(2 ** 64 - 1)


@pytest.mark.parametrize("size", [1, 131])
def test_size_and_iterations_can_be_pinned(machine, size):
    code, report = machine.once("throughput", settings={"probe.throughput.size": size,
                                                        "probe.throughput.iterations": 50})
    assert code == 0 and list(report["devices"][0]["probes"]) == ["throughput"]
    assert (values(report, "throughput")["size"], values(report, "throughput")["iterations"]) == (size, 50)


@pytest.mark.parametrize("probe", ["correctness", "throughput"])
@pytest.mark.parametrize("fault", [
    FLIP,
    {"do": "set", "in": "c", "word": 0, "count": 1 << 30, "value": 0x7FC00000},
    {"do": "skip", "kernel": "gemm"},
], ids=["lowest bit", "NaN", "skipped launch"])
def test_a_wrong_result_says_do_not_use_and_exits_1(machine, probe, fault):
    machine.fake(gpu(fault=fault))
    done = machine.run("--once", probe, "--output", "record.json", settings=TINY_THROUGHPUT)
    assert done.returncode == 1
    assert FAKE_NAME in done.stdout and "do not use this device" in done.stdout
    record = json.loads((machine.folder / "record.json").read_text())
    assert record["status"] == "unhealthy"
    assert record["devices"][0]["probes"][probe]["outcome"] == "fail"
    assert values(record, probe)["mismatches"] > 0


def test_one_flip_in_a_late_timed_launch_fails_the_run_though_it_does_not_repeat(machine):
    machine.fake(gpu(mflops=40, fault=machine.one_time({**FLIP, "from": 9})))
    code, report = machine.once("throughput", settings={**TINY_THROUGHPUT, "probe.throughput.iterations": 10})
    result = report["devices"][0]["probes"]["throughput"]
    assert (code, result["outcome"], result["evidence"]["launch"]) == (1, "fail", 9)
    assert "gflops" not in result["values"] and codes(report["devices"][0]) == ["suspect_result"]


def test_one_bad_device_of_eight_is_named(machine):
    machine.fake(*[gpu(n, fault=FLIP) if n == 5 else gpu(n) for n in range(8)])
    code, report = machine.once("correctness")
    assert code == 1 and gpu_id(5) in report["summary"]
    assert [d["status"] for d in report["devices"]] == ["healthy"] * 5 + ["unhealthy"] + ["healthy"] * 2


@pytest.mark.parametrize("device, outcome, cause", [
    (gpu(fault={"do": "error", "at": "context", "code": -33}), "skipped", "exclusive mode"),
    (gpu(fault={"do": "error", "at": "buffer", "code": -4}), "error", "using the memory"),
    (gpu(fault={"do": "edit", "old": "#define DEPTH", "new": "#error oh no\n#"}), "error", "oh no"),
    (gpu(fp_config=8), "unsupported", "round to nearest"),
], ids=["exclusive", "no memory", "no build", "rounding"])
def test_a_device_that_cannot_be_tested_exits_2_with_the_cause(machine, device, outcome, cause):
    machine.fake(device)
    code, report = machine.once("correctness")
    result = report["devices"][0]["probes"]["correctness"]
    assert (code, report["status"], result["outcome"]) == (2, "unknown", outcome)
    assert cause in result["message"]


def test_a_crash_that_does_not_repeat_is_shown_and_is_no_go_ahead(machine):
    machine.fake(gpu(fault=machine.one_time({"do": "crash", "at": "launch"})))
    done = machine.run("--once", "correctness")
    assert done.returncode == 2 and "crashed" in done.stdout and "ready for use" not in done.stdout


def test_correctness_gives_every_compute_unit_four_work_groups(machine):
    machine.fake(gpu(compute_units=13))
    exact = values(machine.once("correctness")[1], "correctness")
    assert exact["work_groups"] == (exact["size"] // 128) ** 2 >= 4 * 13


def test_probes_fit_the_limits_that_a_device_advertises(machine):
    machine.fake(gpu(max_work_group=64, memory=8 << 20, max_alloc=2 << 20))
    code, report = machine.once()
    assert code == 0 and values(report, "throughput")["size"] == 256

    code, report = machine.once("throughput", settings={"probe.throughput.size": 1024})
    assert (code, report["devices"][0]["probes"]["throughput"]["outcome"]) == (2, "unsupported")


@pytest.mark.parametrize("size, expected", [("auto", 256), (512, 512)])
def test_a_very_slow_device_gets_only_short_launches(machine, size, expected):
    machine.fake(gpu(mflops=300, timestamps="dummy"))
    code, report = machine.once("throughput", settings={"probe.throughput.size": size,
                                                        "probe.throughput.iterations": 1})
    assert code == 0 and values(report, "throughput")["size"] == expected
    assert values(report, "throughput")["gflops"] < 0.3
    assert max(seconds for _, seconds in machine.layer_log("seconds")) < 0.3


def test_more_work_than_the_timeout_allows_is_not_called_a_hang(machine):
    machine.fake(gpu(mflops=300))
    assert machine.once("throughput", settings=TINY_THROUGHPUT)[0] == 0
    settings = {"probe.throughput.timeout": "4s", "probe.throughput.iterations": 100000}
    code, report = machine.once("throughput", settings={**settings, "probe.throughput.size": 128})
    assert code == 0 and "stopped early" in report["devices"][0]["probes"]["throughput"]["message"]

    code, report = machine.once("throughput", settings={**settings, "probe.throughput.size": 2048})
    assert (code, report["devices"][0]["probes"]["throughput"]["outcome"]) == (2, "skipped")


def test_dummy_timestamps_give_way_to_the_hosts_clock(machine):
    machine.fake(gpu(timestamps="dummy"))
    speed = values(machine.once("throughput", settings=TINY_THROUGHPUT)[1], "throughput")
    assert speed["timer"] == "host" and speed["gflops"] < 1000


def test_a_gpu_slower_than_its_peers_is_degraded_and_not_ready_for_use(machine):
    machine.fake(gpu(0, mflops=50), gpu(1, mflops=10), gpu(2, mflops=50))
    code, report = machine.once("throughput", settings=TINY_THROUGHPUT)
    assert (code, report["status"]) == (0, "degraded")
    assert [codes(d) for d in report["devices"]] == [[], ["slower_than_peers"], []]
    assert "ready for use" not in json.dumps(report)


def test_devices_narrows_the_run_and_a_selector_that_matches_nothing_is_no_go_ahead(machine):
    machine.fake(gpu(0, fault=FLIP), gpu(1))
    code, report = machine.once("correctness", "--devices", "00000000:11:00.0")
    assert code == 0 and [device["id"] for device in report["devices"]] == [gpu_id(1)]
    code, report = machine.once("correctness", "--devices", "1,7")
    assert code == 2 and '"7"' in report["reasons"][0]["message"]


def test_with_no_icd_it_exits_2_and_says_what_to_install(machine):
    (machine.vendors / "pocl.icd").unlink()
    done = machine.run("--once")
    assert done.returncode == 2 and "no OpenCL driver" in done.stdout and "install" in done.stdout


def test_output_records_the_versions(machine):
    machine.fake(gpu())
    machine.vendor(nvml=[nvml()])
    (machine.folder / "record.json").write_text("old")
    (machine.sysfs / "class/dmi/id").mkdir(parents=True)
    (machine.sysfs / "class/dmi/id/product_name").write_text("Rack 9000\n")
    done = machine.run("--once", "correctness", "--output", "record.json")
    assert done.returncode == 0 and "ready for use" in done.stdout and done.stderr == ""
    system = json.loads((machine.folder / "record.json").read_text())["system"]
    assert (system["driver_version"], system["cuda_version"]) == ("565.57.01", "12.7.33")
    assert (system["kernel"], system["machine"]) == (os.uname().release, "Rack 9000")


@pytest.mark.parametrize("path, code", [("no/such/folder", 64), (".", 64), ("", 64), ("/dev/full", 2)])
def test_an_output_that_cannot_be_written_is_an_error(machine, path, code):
    done = machine.run("--once", "correctness", "--output", path)
    assert done.returncode == code and "cannot write" in done.stderr
    assert Path("/dev/full").is_char_device()


def test_a_terminal_gets_a_progress_bar(machine):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(machine.command("--once", "--json"), env=machine.env,
                               stdout=subprocess.PIPE, stderr=theirs)
    os.close(theirs)
    shown = ""
    with contextlib.suppress(OSError):  # its end has closed
        # A terminal gives no more at once, and a slow run draws more.
        while select.select([ours], [], [], 120)[0] and (chunk := os.read(ours, 4096)):
            shown += chunk.decode()
    os.close(ours)
    assert json.loads(process.communicate(timeout=120)[0])["status"] == "healthy"
    assert "[......" in shown and "[######" in shown and "% throughput" in shown


def test_an_interrupted_run_cannot_tell(machine):
    machine.fake(gpu(fault={"do": "hang", "at": "wait"}))
    process = subprocess.Popen(machine.command("--once"), env=machine.env, text=True,
                               stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    wait_until(lambda: machine.layer_log("hang"), "the hang")
    process.terminate()
    assert "interrupted" in process.communicate(timeout=60)[1] and process.returncode == 2
