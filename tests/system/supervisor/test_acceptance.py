"""Accepting a node: floors, --strict, what was left untested, and the reports."""

import csv
import json
import os
import subprocess

from harness import PATIENCE, SLOW, SOURCE, TINY_THROUGHPUT, codes, gpu, gpu_id, wait_until, write_files
from kmsg import Log, xid
from nodes import h100s, nvml

HOST = os.uname().nodename
BURN = {"probe.burn.size": 128, "probe.burn.load": "fp32"}


def floors(machine, text):
    (machine.folder / "floors.conf").write_text(text)
    return {**TINY_THROUGHPUT, "health.minimums": machine.folder / "floors.conf"}


def remarks(report, kind, key):
    return [(remark["device"], remark[key]) for remark in report["acceptance"][kind]]


def test_a_node_far_below_min_gflops_is_no_go_and_its_csv_stands_alone(machine):
    h100s(machine, 1)
    machine.fake(gpu(mflops=50))
    settings = {**TINY_THROUGHPUT, "health.min_gflops": 1.5}
    done = machine.run("--once", "throughput", "--output", "%h.csv", settings=settings)
    assert done.returncode == 1 and "ready for use" not in done.stdout
    assert "below_minimum" in done.stdout and done.stdout.splitlines()[-1].startswith("no-go")

    rows = list(csv.DictReader((machine.folder / f"{HOST}.csv").open(newline="")))
    assert {(row["host"], row["verdict"]) for row in rows} == {(HOST, "no_go")}
    (speed,) = [row for row in rows if row["figure"] == "gflops"]
    assert (speed["serial"], speed["minimum"]) == ("1650000", "1.5") and float(speed["value"]) < 0.06
    notes = {(row["outcome"], row["figure"]): row["message"] for row in rows}
    assert "below health.min_gflops" in notes["finding", "below_minimum"]
    assert (notes["fact", "driver"], notes["setting", "health.min_gflops"]) == ("565.57.01", "1.5")


def test_floors_go_by_model_and_a_gpu_below_its_own_is_not_picked(machine):
    machine.fake(gpu(0), gpu(1, name="Fake L4"))
    settings = floors(machine, "[h100]\nthroughput.gflops = 9000\n[L4]\nthroughput.gflops = 0.001\n"
                               "[L5]\nthroughput.gflops = 1\n")
    done = machine.run("--once", "throughput", "--count", 1, "--ids", "--output", "r.json", settings=settings)
    assert (done.returncode, done.stdout) == (0, f"{gpu_id(1)}\n")
    assert "floor of 9000 for [h100]" in done.stderr and "no device here matches [L5]" in done.stderr
    report = json.loads((machine.folder / "r.json").read_text())
    assert [rate["minimum"] for rate in report["rates"]] == [9000, 0.001]
    assert [each["verdict"] for each in report["acceptance"]["devices"]] == ["no_go", "go"]


def test_a_floor_for_the_whole_node_counts_only_in_such_a_run(machine):
    machine.fake(gpu(0), gpu(1))
    small = {"probe.allreduce.size": "64KiB", "probe.allreduce.iterations": 2}
    line = "[H100]\nallreduce.bus_gb_per_second = 9000 if devices >= "
    done = machine.run("--once", "allreduce", settings={**floors(machine, line + "8"), **small})
    assert done.returncode == 0 and "this run: 9000 if devices >= 8" in done.stdout
    code, report = machine.once("allreduce", settings={**floors(machine, line + "2"), **small})
    assert (code, codes(report)) == (1, ["below_minimum"])


def test_a_gpu_so_slow_that_it_picks_a_small_size_does_not_escape_its_floor(machine):
    machine.fake(gpu(mflops=300))
    settings = floors(machine, "[H100]\nthroughput.gflops = 36900 if size >= 4096")
    assert machine.once("throughput", settings=settings)[0] == 0
    code, report = machine.once("throughput", settings={**settings, "probe.throughput.size": "auto"})
    assert (code, codes(report["devices"][0])) == (1, ["below_minimum"])
    assert report["rates"][0]["conditions"]["size"] == 256


def test_sensors_that_do_not_answer_and_a_card_with_no_instance_are_not_tested(machine):
    h100s(machine, 2)
    machine.vendor(nvml=[])
    code, report = machine.once("correctness", "--strict")
    assert code == 2 and "its sensors and error counters: " in report["acceptance"]["untested"][0]["message"]
    machine.fake(gpu(0))
    machine.vendor(nvml=[nvml(0), nvml(1, mig=1)])
    code, report = machine.once("correctness", "--strict")
    (gap,) = report["acceptance"]["untested"]
    assert code == 2 and gap["message"] == f"{gpu_id(1)}: it is in MIG mode, with no instance to test"


def test_a_bad_floors_file_is_refused_and_one_for_other_models_is_no_strict_pass(machine):
    done = machine.run("--check-config", settings=floors(machine, "[H100]\n\nthroughput.gflop = 1\n"))
    assert done.returncode == 64 and "floors.conf:3: " in done.stderr and "throughput.gflops?" in done.stderr
    machine.fake(gpu())
    settings = {**TINY_THROUGHPUT, "health.minimums": SOURCE / "etc/minimums.conf"}
    done = machine.run("--once", "--strict", "throughput", settings=settings)
    assert done.returncode == 2 and 'no section of health.minimums matches "Fake H100"' in done.stdout
    assert "[H100 80GB HBM3]" in done.stdout


def test_untested_tensor_cores_and_a_fallback_for_nccl_are_named_and_strict_cannot_tell(machine):
    """We have no kernel for Volta's tensor cores, and there is no CUDA."""
    h100s(machine, 2)
    small = {"probe.allreduce.size": "64KiB", "probe.allreduce.iterations": 2, "probe.precision.size": 64,
             "probe.precision.iterations": 1}
    machine.fake(*[gpu(n, extensions=gpu()["extensions"] + " cl_khr_fp64", sm=[7, 0]) for n in range(2)])
    machine.vendor(nvml=[nvml(n, sm=[7, 0]) for n in range(2)])
    done = machine.run("--once", "precision", "allreduce", settings=small)
    assert done.returncode == 0 and "ready for use" not in done.stdout
    untested = done.stdout.partition("Not tested:")[2]
    assert "every device  precision  the matrix engine" in untested and "only by a fallback" in untested
    code, report = machine.once("--strict", "allreduce", settings=small)
    assert (code, remarks(report, "untested", "probe")) == (2, [("node", "allreduce")])


def test_an_xid_during_the_burn_is_no_go_and_an_older_one_only_under_strict(machine):
    h100s(machine, 2)
    machine.fake(gpu(0, mflops=400), gpu(1, mflops=400))
    log = Log(machine)
    log.write(xid(48, 0))
    settings = {**log.settings, **BURN}
    command = machine.command("--once", "burn", "--duration", "1s", settings=settings)
    process = subprocess.Popen(command, env=machine.env, stdout=subprocess.PIPE, text=True)
    wait_until(lambda: machine.layer_log("seconds"), "the burn")
    log.write(xid(48, 1))
    text = process.communicate(timeout=PATIENCE)[0]
    findings = text.partition("Findings:")[2]
    assert process.returncode == 1 and "ready for use" not in text
    assert gpu_id(1) in findings and ": 48," in findings and gpu_id(0) not in findings

    machine.fake(gpu(0), gpu(1))
    assert machine.once("correctness", settings=settings)[0] == 0
    code, report = machine.once("correctness", "--strict", settings=settings)
    assert (code, [codes(device) for device in report["devices"]]) == (1, [["reset_required"]] * 2)

    log.path.unlink()
    for flags, expected in [((), 0), (("--strict",), 2)]:
        code, report = machine.once("correctness", *flags, settings=settings)
        (gap,) = report["acceptance"]["untested"]
        assert code == expected and gap["message"].startswith("the kernel log: cannot read")


def test_a_card_at_x1_and_capped_to_200_w_is_shown_and_strict_refuses_it(machine):
    (card,) = h100s(machine, 1, limit=200000)
    write_files(card, {"current_link_width": 1})
    done = machine.run("--once", "throughput", settings=TINY_THROUGHPUT)
    assert done.returncode == 0 and "ready for use" not in done.stdout
    assert "PCIe link is x1," in done.stdout and "power limit is 200 W, and its default 700" in done.stdout
    code, report = machine.once("throughput", "--strict", settings=TINY_THROUGHPUT)
    assert (code, codes(report["devices"][0])) == (1, ["throttled", "link_degraded"])


def test_a_healthy_node_is_ready_for_use_under_strict(machine):
    h100s(machine, 1)
    settings = {**Log(machine).settings, **floors(machine, "[*]\nthroughput.gflops = 0.0001\n")}
    machine.env["SLURMD_NODENAME"] = "../n7"
    done = machine.run("--once", "--strict", "--output", "r.md", "--output", "%h.json", settings=settings)
    assert json.loads((machine.folder / "_._n7.json").read_text())["system"]["node_name"] == "../n7"
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "go: ready for use (strict)")
    markdown = (machine.folder / "r.md").read_text()
    for expected in (HOST, "**go: ready for use", "| 1650000 |", "| throughput.gflops | 0.0001 |",
                     "| 565.57.01 |", "| probe.throughput.size | 128 |"):
        assert expected in markdown


def test_a_run_in_the_daemon_is_judged_and_saved_alike(machine):
    h100s(machine, 1, limit=200000)
    daemon = machine.start({**SLOW, **BURN, **floors(machine, "[H100]\nthroughput.gflops = 9000\n")})
    daemon.wait_node("healthy")
    assert machine.ctl("run", "correctness").returncode == 0
    done = machine.ctl("run", "correctness", "--strict")
    assert done.returncode == 1 and "power limit is 200 W" in done.stdout

    done = machine.ctl("run", "throughput", "burn", "--duration", "50ms", "--json", "--output",
                       machine.folder / "%h.json")
    report = json.loads((machine.folder / f"{HOST}.json").read_text())
    assert (done.returncode, report["acceptance"]["verdict"]) == (1, "no_go")
    assert remarks(report, "findings", "code")[0] == (gpu_id(), "below_minimum")
    assert list(report["devices"][0]["probes"]) == ["throughput", "burn"]
    assert report["settings"]["probe.burn.size"] == "128"
    public = daemon.get(f"/v1/runs/{json.loads(done.stdout)['id']}?report=true").json
    assert public["report"]["settings"] is None

    assert machine.ctl("run", "--duration", "5m").returncode == 64
    assert machine.ctl("run", "--output", machine.folder / "no/such.json").returncode == 64
