"""The fault table in short form, and what follows each kind of verdict."""

import shlex

import pytest

from fault_table import FAULTS, UNFUSED, count_flips, detect, inject
from harness import FAST, FLIP, SLOW, TINY_THROUGHPUT, codes, gpu, gpu_id
from reloading import SOCKET, Running

STATUS = {"wrong_result": "unhealthy", "suspect_result": "degraded", "hung": "unhealthy",
          "device_error": "unhealthy", "missing": "unhealthy", "cannot_probe": "unknown"}


def detect_hang(machine, case):
    """The short timeout comes and goes with the fault, since a healthy probe on a busy host can miss it."""
    machine.fake(gpu())
    running = Running(machine, SOCKET, FAST)
    running.daemon.wait_status("healthy")
    running.reload(SOCKET + "[probe.correctness]\ntimeout = 3s\n")
    running.file.write_text(SOCKET)  # for the next reload
    machine.ctl("run", "correctness")  # outlasts a probe that began with the long timeout
    inject(machine, case)
    running.daemon.wait(lambda: machine.layer_log("hang"), "the hang")
    running.daemon.wait_reason("hung")
    return running.daemon


@pytest.mark.parametrize("case", FAULTS, ids=lambda case: case.name)
def test_fault_gets_its_verdict_and_only_wrong_answers_outlast_it(machine, case):
    daemon = detect_hang(machine, case) if case.verdict == "hung" else detect(machine, case)[0]
    device = daemon.wait_status(STATUS[case.verdict])  # a late probe makes it stale until the next pass
    assert codes(device)[0] == case.verdict
    assert device["reasons"][0]["message"] and device["reasons"][0]["action"] != "none"
    if case.verdict == "suspect_result":
        daemon.wait(lambda: daemon.get("/v1/health").status == 200, "a usable node")
    else:
        assert daemon.get("/v1/health").status == 503
    if case.verdict == "cannot_probe":
        assert "unhealthy" not in [event["class"] for event in daemon.events()]

    machine.fake(gpu(driver="mended") if case.fresh else gpu())
    if case.verdict == "hung":
        daemon.reload()
    if case.verdict.endswith("_result"):
        daemon.wait_runs(gpu_id(), 1)
        daemon.wait_device(lambda device: codes(device) == [case.verdict])
    elif case.verdict != "missing":  # that waits for a rescan: see test_discovery.py
        daemon.wait_status("healthy")


def test_flips_of_every_bit_are_caught_and_located(machine):
    for bit in range(32):
        counted = count_flips(machine, bit, 60)
        assert (counted["caught"], counted["located"]) == (60, 60), f"bit {bit}"


@pytest.mark.parametrize("kernel", ["cpu", "gpu"])
def test_healthy_launches_raise_no_alarm(machine, kernel):
    assert machine.tool("count", kernel, 300, 131, 77, 33)["caught"] == 0


def test_the_check_holds_across_a_reseed(machine):
    assert machine.tool("count", "cpu", 3 * (61 * 67 + 2), 3, 9, 2)["caught"] == 0


def test_a_tolerance_misses_what_the_exact_check_catches(machine):
    machine.fake(gpu(fault=FLIP))
    assert not machine.tool("tolerance", 0)["caught"]
    machine.fake(gpu(fault={**FLIP, "mask": 1 << 30}))
    assert machine.tool("tolerance", 0)["caught"]


@pytest.mark.parametrize("probe, fault", [("correctness", FLIP), ("throughput", {**FLIP, "from": 2})])
def test_evidence_names_the_bit_and_its_command_replays_it(machine, probe, fault):
    machine.fake(gpu(fault=fault))
    other = "throughput" if probe == "correctness" else "correctness"
    daemon = machine.start({**TINY_THROUGHPUT, f"probe.{other}.interval": "off"})
    evidence = daemon.wait_reason("wrong_result")["evidence"]
    rerun, first = daemon.history()
    assert first["evidence"] == rerun["evidence"] == evidence
    assert first["seed"] == rerun["seed"] == evidence["seed"]

    (wrong,) = evidence["first"]
    assert wrong["row"] * evidence["size"] + wrong["column"] == fault["word"]
    assert int(wrong["expected"], 16) ^ int(wrong["actual"], 16) == 1
    assert (evidence["pattern"], evidence["wrong_outputs"]) == ("full_mantissa", 1)
    assert evidence["launch"] == fault.get("from", 0) and evidence["kernel"].startswith("gpu-")

    program, once, *arguments = shlex.split(evidence["replay"])
    assert (program, once) == ("gpuwatchd", "--once")
    code, report = machine.once(*arguments)
    replayed = report["devices"][0]["probes"][probe]["evidence"]
    assert code == 1 and replayed == evidence


def test_a_second_mismatch_condemns_a_suspect(machine):
    machine.fake(gpu(fault=machine.one_time(FLIP)))
    daemon = machine.start()
    daemon.wait_reason("suspect_result")
    daemon.wait_runs(gpu_id(), 1)
    machine.one_time(FLIP)
    assert "second mismatch" in daemon.wait_reason("wrong_result")["message"]


def test_a_sibling_that_passes_takes_the_compilers_excuse_away(machine):
    machine.fake(gpu(0, fault=UNFUSED), gpu(1))
    daemon = machine.start(SLOW)
    daemon.wait_reason("wrong_result", 0)
    daemon.wait_status("healthy", 1)


def test_a_driver_upgrade_that_miscompiles_condemns_nothing(machine):
    machine.fake(gpu(0), gpu(1))
    daemon = machine.start()
    daemon.wait_node("healthy")
    machine.fake(gpu(0, driver="999.1"), gpu(1, driver="999.1"), fault=UNFUSED)
    for index in range(2):
        assert "compiler" in daemon.wait_reason("cannot_probe", index)["message"]
        daemon.wait_runs(gpu_id(index), 3, "fail")
        daemon.wait_device(lambda device: device["driver"] == "999.1", index)
    assert [codes(device)[0] for device in daemon.devices()] == ["cannot_probe"] * 2
    assert "wrong_result" not in daemon.log and "suspect_result" not in daemon.log


def test_wrong_result_stands_across_restarts_until_it_is_cleared(machine):
    machine.fake(gpu(fault=FLIP))
    daemon = machine.start()
    reason = daemon.wait_reason("wrong_result")
    daemon.kill()

    machine.fake(gpu())
    daemon = machine.start()
    assert daemon.devices()[0]["reasons"] == [reason]
    daemon.wait_runs(gpu_id(), 3)
    daemon.wait_device(lambda device: device["reasons"] == [reason])

    answer = daemon.control("POST", "/v1/devices/0/clear?reason=new+card").json
    assert answer == {"device": gpu_id(), "cleared": ["wrong_result"], "durable": True}
    daemon.wait_status("healthy")
    (action,) = [event for event in daemon.events() if event["source"] == "operator"]
    assert (action["device"], action["code"]) == (gpu_id(), "clear")
    assert action["message"].endswith(": new card")


def test_clearing_a_device_that_is_still_faulty_never_shows_it_healthy(machine):
    machine.fake(gpu(fault=FLIP))
    daemon = machine.start()
    daemon.wait_reason("wrong_result")
    daemon.control("POST", "/v1/devices/0/clear")
    daemon.wait_reason("wrong_result")
    assert "healthy" not in [event["code"] for event in daemon.events()]


def test_repeated_failures_are_logged_once(machine):
    machine.fake(gpu(fault={"do": "crash", "at": "launch"}))
    daemon = machine.start({**FAST, "probe.correctness.interval": "10ms"})
    daemon.wait_reason("device_error")
    lines = daemon.log
    daemon.wait_runs(gpu_id(), 4, "error")
    assert daemon.log == lines


def test_a_compiler_that_is_right_only_at_small_sizes_condemns_nothing(machine):
    machine.fake(gpu(fault={"do": "edit", "old": "(k - 1) / DEPTH + 1;",
                            "new": "min((k - 1) / DEPTH + 1, 32u);"}))
    daemon = machine.start({"probe.throughput.size": 512})
    daemon.wait(lambda: daemon.runs(gpu_id(), "fail", "throughput") >= 2, "the re-run")
    assert codes(daemon.devices()[0]) == ["cannot_probe"]


def test_one_wrong_output_with_no_copies_to_compare_is_still_the_hardwares(machine):
    machine.fake(gpu(fault={**FLIP, "from": 3}))
    assert machine.start(SLOW).wait_reason("wrong_result")["evidence"]["pattern"] == "normal"
