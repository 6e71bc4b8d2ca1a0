"""Holds, pauses and runs on demand."""

import pytest

from harness import (FAST, FLIP, SLOW, TINY_THROUGHPUT, codes, gpu, gpu_id, is_alive, wait_until, write_files,
                     within)
from nodes import h100s, nvml

ENDLESS = {**SLOW, "probe.throughput.size": 128, "probe.throughput.iterations": 1000000}


@pytest.mark.parametrize("place", ["build", "launch"])
def test_a_hold_answers_within_a_second_and_only_once_the_probe_is_gone(machine, place):
    machine.fake(gpu(0, fault={"do": "hang", "at": place}), gpu(1))
    daemon = machine.start(FAST)
    pid = wait_until(lambda: machine.layer_log("hang"), "the hang")[0][0]
    with within(1):
        hold = daemon.control("PUT", "/v1/holds/job-1?devices=0").json
    assert not is_alive(pid)
    assert (hold["name"], hold["devices"], hold["durable"]) == ("job-1", [gpu_id(0)], True)

    daemon.wait_runs(gpu_id(1), 3)
    device = daemon.devices()[0]
    assert (device["activity"], codes(device), len(machine.layer_log("hang"))) == ("held", ["not_probed"], 1)
    assert daemon.metrics()[f'gpuwatch_device_activity{{device="{gpu_id(0)}",activity="held"}}'] == 1


def test_a_hold_survives_a_crash_with_its_verdict_and_its_release_triggers_a_probe(machine):
    h100s(machine, 2)
    daemon = machine.start(SLOW)
    daemon.wait_node("healthy")
    assert daemon.control("PUT", "/v1/holds/job?devices=0&reason=training").status == 200
    seed = daemon.devices()[0]["probes"]["correctness"]["seed"]
    daemon.kill()

    daemon = machine.start(SLOW)
    daemon.wait_status("healthy", 1)
    device = daemon.devices()[0]
    assert (device["activity"], device["status"]) == ("held", "healthy")
    assert device["probes"]["correctness"]["seed"] == seed and daemon.runs(gpu_id(0)) == 0
    assert daemon.get("/v1/preflight").json["ok"]
    renewed = daemon.control("PUT", "/v1/holds/job").json
    assert (renewed["devices"], renewed["reason"]) == ([gpu_id(0)], "training")

    assert daemon.control("DELETE", "/v1/holds/job").json == {"released": [gpu_id(0)], "durable": True}
    daemon.wait(lambda: daemon.runs(gpu_id(0)) == 1, "the probe")
    assert daemon.control("DELETE", "/v1/holds/job").json["error"]["code"] == "no_such_hold"
    assert [(e["code"], e["message"][:13]) for e in daemon.events() if e["source"] == "hold"] == [
        ("release", "job: device 0"), ("hold", "job: device 0")]


def test_a_hold_ends_at_its_ttl_or_a_new_boot(machine):
    machine.fake(gpu())
    daemon = machine.start(SLOW)
    assert daemon.control("PUT", "/v1/holds/early?ttl=300ms").json["whole_node"]
    daemon.wait(lambda: "hold_expired" in daemon.log and daemon.runs(gpu_id()), "the expiry")
    daemon.control("PUT", "/v1/holds/job")
    daemon.stop()
    write_files(machine.procfs, {"sys/kernel/random/boot_id": "2" * 32})
    daemon = machine.start(SLOW)
    assert daemon.holds() == {}
    daemon.wait(lambda: daemon.runs(gpu_id()), "a probe")


def test_a_pause_leaves_no_worker_hides_a_reset_and_ends_in_rediscovery(machine):
    (card,) = h100s(machine, 1)
    kmsg = machine.folder / "kmsg"
    kmsg.write_text("4,1,1,-;NVRM: Xid (PCI:0000:10:00): 48, An uncorrectable double bit error\n")
    settings = {**FAST, "telemetry.interval": "20ms", "devices.rescan": "20ms", "paths.kmsg": kmsg}
    daemon = machine.start(settings)
    daemon.wait_reason("reset_required")
    assert daemon.control("PUT", "/v1/pause?reason=reset").json["whole_node"]
    assert daemon.workers() == []

    target = card.resolve()
    card.unlink()  # as during a reset
    daemon.stop()
    daemon = machine.start(settings)
    daemon.wait_ready()
    assert daemon.get("/v1/pause").json["pauses"][0]["reason"] == "reset"
    device = daemon.devices()[0]
    assert (device["activity"], codes(device)) == ("paused", ["reset_required"])
    assert daemon.workers() == [] and daemon.workers_cost() == ("0", "0")
    assert daemon.control("DELETE", f"/v1/devices/{gpu_id()}").status == 409

    card.symlink_to(target)
    machine.fake(gpu(driver="570.1"))
    assert daemon.control("DELETE", "/v1/pause").json["resumed"] == [gpu_id()]
    daemon.wait_device(lambda device: device["driver"] == "570.1")
    assert machine.ctl("clear", 0).returncode == 0
    daemon.wait_status("healthy")
    assert "missing" not in [event["code"] for event in daemon.events()]


def test_pausing_one_device_leaves_the_others_probed_even_after_a_restart(machine):
    h100s(machine, 2)
    settings = {**SLOW, "probe.correctness.interval": "2s"}  # so that a stall makes neither stale
    daemon = machine.start(settings)
    daemon.wait_node("healthy")
    daemon.control("PUT", "/v1/pause?devices=0")
    assert daemon.get("/v1/preflight").json["code"] == "paused"
    daemon.stop()
    daemon = machine.start(settings)
    daemon.wait_runs(gpu_id(1), 2)
    assert [device["status"] for device in daemon.devices()] == ["healthy"] * 2
    assert daemon.runs(gpu_id(0)) == 0 and daemon.devices()[0]["telemetry"]["age_seconds"] is None
    assert {source["up"] for source in daemon.get("/v1/system").json["sources"]
            if "is paused" in (source["message"] or "")} == {None}
    assert all(up for name, up in daemon.metrics().items() if name.startswith("gpuwatch_source_up"))
    daemon.control("DELETE", "/v1/pause")
    assert daemon.control("POST", "/v1/preflight?wait=2m").json["ok"]


def test_a_pause_ends_a_hung_discovery(machine):
    machine.fake(gpu(), fault={"do": "hang", "at": "enumerate"})
    daemon = machine.start(SLOW)
    pid = wait_until(lambda: machine.layer_log("hang"), "the hang")[0][0]
    assert daemon.control("PUT", "/v1/holds/job?devices=0").json["error"]["code"] == "not_ready"
    assert daemon.control("PUT", "/v1/pause").status == 200 and not is_alive(pid)
    machine.fake(gpu())
    daemon.control("DELETE", "/v1/pause")
    daemon.wait_status("healthy")


def test_a_run_reports_each_result_and_replays_a_seed(machine):
    h100s(machine, 3)
    daemon = machine.start({**SLOW, **TINY_THROUGHPUT, "telemetry.interval": "off"})
    daemon.wait_node("healthy")
    daemon.control("PUT", "/v1/holds/job?devices=1")
    machine.vendor(nvml=[nvml(0, mode=3), nvml(1), nvml(2, processes=[4242])])
    reply = daemon.control("POST", "/v1/runs?seed=7&wait=2m")
    run = reply.json
    assert (reply.status, run["state"], run["progress"], run["verdict"]) == (200, "done", 1, "unknown")
    assert [(r["device"], r["probe"], r["outcome"]) for r in run["results"]] == [
        (gpu_id(n), probe, "skipped"
         if n else "pass") for n in range(3) for probe in ("correctness", "throughput")]
    assert run["results"][0]["seed"] == "7" and run["results"][2]["message"] == "the device is held"
    assert daemon.get(f"/v1/runs/{run['id']}").json["verdict"] == "unknown"

    assert daemon.control("POST", "/v1/runs?devices=0&probes=Correctness&wait=2m").json["verdict"] == "go"
    machine.fake(gpu(0, fault=FLIP), gpu(1), gpu(2))
    assert daemon.control("POST", "/v1/runs?devices=0&wait=2m").json["verdict"] == "no_go"
    daemon.wait_reason("wrong_result")
    for query, status in [("probes=x", 400), ("probes=", 400), ("seed=-1", 400), ("devices=9", 404)]:
        assert daemon.control("POST", f"/v1/runs?{query}").status == status
    assert daemon.get("/v1/runs/none").json["error"]["code"] == "no_such_run"


def test_runs_share_a_worker_show_progress_and_the_last_cancellation_stops_it(machine):
    machine.fake(gpu())
    daemon = machine.start({**ENDLESS, "probe.throughput.iterations": 20000})
    daemon.wait_status("healthy")
    machine.fake(gpu(mflops=1000))
    replies = [daemon.control("POST", "/v1/runs?probes=throughput") for _ in range(17)]
    assert [reply.status for reply in replies] == [202] * 16 + [429]
    paths = [f"/v1/runs/{reply.json['id']}" for reply in replies[:16]]
    daemon.wait(lambda: 0 < daemon.get(paths[-1]).json["progress"] < 1, "progress")
    (pid,) = daemon.workers()
    for path in paths[:-1]:
        assert daemon.control("DELETE", path).json["state"] == "cancelled"
    progress = daemon.get(paths[-1]).json["progress"]
    daemon.wait(lambda: daemon.get(paths[-1]).json["progress"] > progress, "more progress")
    assert daemon.control("DELETE", paths[-1]).json["verdict"] == "unknown"
    daemon.wait(lambda: not is_alive(pid), "the worker to go")
    daemon.wait_idle()
    assert daemon.devices()[0]["status"] == "healthy"


def test_an_inherited_pass_counts_only_once_the_device_is_found_again(machine):
    machine.fake(gpu())
    daemon = machine.start(SLOW)
    daemon.wait_node("healthy")
    daemon.control("PUT", "/v1/holds/job")
    daemon.stop()
    machine.fake(gpu(), fault={"do": "hang", "at": "enumerate"})
    daemon = machine.start(SLOW)
    assert daemon.get("/v1/preflight?devices=0").json["verdict"] == daemon.health()["status"] == "unknown"
    wait_until(lambda: machine.layer_log("hang"), "the hang")
    daemon.stop()
    machine.fake(gpu())
    machine.start(SLOW).wait_node("healthy")


def test_a_pause_of_one_device_hides_no_others_loss_and_outlasts_a_shorter_one(machine):
    cards = h100s(machine, 2)
    daemon = machine.start({**SLOW, "devices.rescan": "20ms"})
    daemon.wait_node("healthy")
    daemon.control("PUT", "/v1/pause?devices=0&ttl=7d")
    daemon.control("PUT", "/v1/pause?ttl=10ms")
    daemon.wait(lambda: "pause_expired" in daemon.log, "the expiry")
    assert daemon.control("PUT", "/v1/pause?devices=0").json["expires_in_seconds"] > 6 * 86400
    daemon.wait_status("healthy", 1)
    cards[1].unlink()
    daemon.wait_reason("missing", 1)
    assert [device["activity"] for device in daemon.devices()][0] == "paused"


def test_a_run_of_the_whole_node_is_no_go_while_the_node_is_unhealthy(machine):
    machine.fake(gpu())
    machine.start({**SLOW, "devices.expect": 2}).wait_ready()
    assert machine.ctl("run", "correctness").returncode == 1
    assert machine.ctl("run", "correctness", "--devices", "0").returncode == 0
