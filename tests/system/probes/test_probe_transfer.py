"""Copies between the host and a device, and between devices."""

import os
import signal

import pytest

from direct import amd_gpus, native, on_devices, start_on_devices
from harness import PATIENCE, gpu, gpu_id, write_files, within
from nodes import ROCM, h100s, nvml
from probing import use_oclgrind

SIZE = 1 << 17
SMALL = {"size": SIZE, "iterations": 3}
ENDLESS = {"size": SIZE, "iterations": 10**6}
FLIP = {"do": "xor", "word": 300, "mask": 4}
RATES = [f"{way}_gb_per_second" for way in ("host_to_device", "device_to_host", "bidirectional")]
JOB = 4242


def transfer(machine, **changes):
    return on_devices(machine, "transfer", **{**SMALL, **changes})


def paths(result):
    assert result["outcome"] == "pass", result
    return [(peer["device"], peer["path"]) for peer in result["values"]["peers"]]


def test_it_passes_with_every_value_at_an_odd_size(machine):
    machine.env["POCL_DEVICES"] = "pthread pthread pthread"
    result = transfer(machine, size=100003)
    values = result["values"]
    assert paths(result) == [("dev-1", "host"), ("dev-2", "host")]
    assert (values["size"], values["mismatches"], values["fallback"]) == (100000, 0, None)
    assert values["elements_checked"] >= 4 * (2 + 2) * 25000
    assert min(values[name] for name in [*RATES, "latency_seconds"]) > 0
    assert min(peer["gb_per_second"] for peer in values["peers"]) > 0


def test_it_runs_on_the_gpus_own_numa_node_if_it_may(machine):
    card, = h100s(machine, 1)
    cpu = max(os.sched_getaffinity(0))
    write_files(card, {"numa_node": 1, "local_cpulist": f"{cpu},1000-1003"})
    with start_on_devices(machine, "transfer", **ENDLESS) as worker:
        worker.wait_for("progress")
        assert os.sched_getaffinity(worker.process.pid) == {cpu}
    assert transfer(machine)["values"].items() >= {"numa_node": 1, "kernel": "pinned-local"}.items()
    write_files(card, {"local_cpulist": "1000-1003"})
    assert transfer(machine)["values"].items() >= {"numa_node": None, "kernel": "pinned"}.items()


def test_the_size_follows_the_limits_unless_it_is_given(machine):
    machine.fake(gpu(max_alloc=1 << 20))
    assert transfer(machine, size=0)["values"]["size"] == 1 << 19
    assert transfer(machine, size=1 << 20)["outcome"] == "unsupported"
    machine.fake(gpu())
    write_files(machine.procfs, {"meminfo": "MemAvailable: 30000 kB"})
    assert transfer(machine, size=0)["values"]["size"] == 1 << 20


@pytest.mark.parametrize("way, stays_wrong", [("write", True), ("read", False)])
def test_a_flipped_bit_fails_it_and_replays(machine, way, stays_wrong):
    machine.fake(gpu(fault={**FLIP, "on": way, "min_bytes": SIZE, "after": 5, "times": 1}))
    result = transfer(machine)
    evidence = result["evidence"]
    assert (result["outcome"], result["values"]["mismatches"], evidence["launch"]) == ("fail", 1, 2)
    assert (evidence["systematic"], evidence["second_read_was_clean"]) == (False, not stays_wrong)
    sample, = evidence["first"]
    assert (sample["offset"], int(sample["expected"], 16) ^ int(sample["actual"], 16)) == (1200, 4)
    assert "shared" not in evidence
    assert transfer(machine, size=evidence["size"], iterations=3)["evidence"] == evidence


def test_three_quarters_of_a_first_copy_are_not_everywhere(machine):
    words = 3 * SIZE // 16
    machine.fake(gpu(fault={"do": "set", "on": "read", "min_bytes": SIZE, "word": 0, "count": words,
                            "value": 0}))
    result = transfer(machine)
    assert (result["values"]["mismatches"], result["evidence"]["launch"]) == (words, 0)
    assert not result["evidence"]["systematic"]


@pytest.mark.parametrize("way", ["write", "read"])
@pytest.mark.parametrize("after, min_bytes", [(2, SIZE), (3, SIZE), (10, 0)])
def test_a_copy_that_does_nothing_fails_it(machine, way, after, min_bytes):
    machine.fake(gpu(fault={"do": "skip", "on": way, "min_bytes": min_bytes, "after": after, "times": 1}))
    result = transfer(machine)
    assert (result["outcome"], result["evidence"]["systematic"]) == ("fail", False)


@pytest.mark.parametrize("way, rate", [("write", RATES[0]), ("read", RATES[1])])
def test_a_delay_shows_in_the_rates(machine, way, rate):
    machine.fake(gpu(fault={"do": "delay", "on": way, "min_bytes": SIZE, "usec": 20000}))
    values = transfer(machine)["values"]
    assert max(values[rate], values[RATES[2]] / 2) <= SIZE / 0.02 / 1e9


def test_a_slow_device_ends_before_its_timeout(machine):
    machine.fake(gpu(fault={"do": "delay", "on": "write", "min_bytes": SIZE, "usec": 20000}))
    assert transfer(machine, iterations=10**6, timeout_usec=400000)["values"]["iterations"] < 10


def test_the_link_is_read_under_load(machine):
    card, = h100s(machine, 1)
    write_files(card, {"current_link_width": 8})
    with start_on_devices(machine, "transfer", **SMALL) as worker:
        assert worker.wait_for("result")["outcome"] == "pass"
    assert worker.seen("readings")[-1]["under_load"] and not worker.seen("readings")[0]["under_load"]


@pytest.mark.parametrize("fault", [{**FLIP, "on": "write"}, {"do": "skip", "on": "write", "after": 1},
                                   {"do": "skip", "on": "read", "after": 1}])
def test_a_mismatch_on_a_pair_is_shared(machine, fault):
    machine.fake(gpu(0), gpu(1), gpu(2, fault=fault))
    result = transfer(machine)
    evidence = result["evidence"]
    assert result["outcome"] == "fail" and [peer["device"] for peer in result["values"]["peers"]] == ["dev-1"]
    assert (evidence["devices"], evidence["shared"], evidence["path"]) == (["dev-0", "dev-2"], True, "host")


@pytest.mark.parametrize("path", ["host", "direct"])
def test_a_mismatch_on_a_pair_is_reported_before_its_own_link_is_measured(machine, path):
    machine.fake(gpu(0), gpu(1, fault={**FLIP, "on": "write"}))
    if path == "direct":
        native(machine, 2, fault={"in": "cuMemcpyPeerAsync", "do": "flip"})
    with start_on_devices(machine, "transfer", **ENDLESS) as worker:
        result = worker.wait_for("provisional")
        assert "run" not in worker.seen("stage")
    evidence = result["evidence"]
    assert (result["outcome"], evidence["path"], evidence["shared"]) == ("fail", path, True)


def test_a_fault_on_its_own_link_is_not_shared_with_a_peer(machine):
    machine.fake(gpu(0, fault={**FLIP, "on": "write"}), gpu(1))
    result = transfer(machine)
    assert result["outcome"] == "fail" and "shared" not in result["evidence"]


@pytest.mark.parametrize("faulty, blame", [(0, "execution"), (1, "setup")])
def test_only_its_own_errors_count_against_it(machine, faulty, blame):
    error = {"fault": {"do": "error", "on": "write", "code": -5}}
    machine.fake(*[gpu(n, **(error if n == faulty else {})) for n in range(2)])
    result = transfer(machine)
    assert (result["outcome"], result["blame"]) == ("error", blame)
    assert ("on dev-1" in result["message"]) == bool(faulty)


def test_a_peer_that_crashes_the_worker_does_so_during_start_up(machine):
    machine.fake(gpu(0), gpu(1, fault={"do": "crash", "at": "buffer"}))
    with start_on_devices(machine, "transfer", **SMALL) as worker:
        assert worker.process.wait(PATIENCE) == -signal.SIGSEGV
        assert '"run"' not in worker.channel.read()


@pytest.mark.parametrize("vendor", ["nvidia", "amd"])
def test_a_copy_is_direct_only_where_the_runtime_has_peer_access(machine, vendor):
    amd_gpus(machine, 4) if vendor == "amd" else machine.fake(*map(gpu, range(4)))
    native(machine, 4, isolated=[1])
    result = transfer(machine)
    assert paths(result) == [("dev-1", "direct"), ("dev-2", "host"), ("dev-3", "direct")]
    assert "no peer access from dev-0 to dev-2" in result["values"]["fallback"]


@pytest.mark.parametrize("config, why", [
    ({"fault": {"in": "cuCtxEnablePeerAccess", "after": 1, "code": 711}}, "enable peer access"),
    ({"fault": {"in": "cuMemAlloc_v2", "code": 2}}, "allocate"),
    ({"devices": ["0000:10:00.0", "0000:11:00.0", "0000:11:00.0"]},
     "on dev-1, CUDA cannot tell which of its devices"),
])
def test_otherwise_it_goes_through_the_host_and_says_why(machine, config, why):
    machine.fake(gpu(0), gpu(1))
    native(machine, 2, **config)
    result = transfer(machine)
    assert paths(result) == [("dev-1", "host")] and why in result["values"]["fallback"]


@pytest.mark.parametrize("action", ["flip", "skip", "delay", "error"])
def test_direct_copies_are_verified_and_timed(machine, action):
    machine.fake(gpu(0), gpu(1))
    details = {"delay": {"usec": 20000}, "error": {"code": 719}}.get(action, {})
    native(machine, 2, fault={"in": "cuMemcpyPeerAsync", "after": 1, "do": action, **details})
    result = transfer(machine)
    if action == "delay":
        assert result["values"]["peers"][0]["gb_per_second"] <= SIZE / 0.02 / 1e9
    elif action == "error":
        assert (result["outcome"], result["blame"]) == ("error", "setup")
    else:
        assert (result["outcome"], result["evidence"]["path"]) == ("fail", "direct")


def test_busy_and_exclusive_peers_are_neither_opened_nor_shown_to_the_runtime(machine):
    h100s(machine, 4)
    machine.vendor(nvml=[nvml(0), nvml(1, processes=[JOB]), nvml(2, mode=3), nvml(3)])
    assert paths(transfer(machine)) == [("dev-3", "host")]
    assert len(machine.layer_log("pinned") + machine.layer_log("context")) == 2
    assert paths(transfer(machine, skips_exclusive=False)) == [("dev-2", "host"), ("dev-3", "host")]
    native(machine, 4, visible=f"{gpu_id(0)},{gpu_id(3)}")
    assert paths(transfer(machine)) == [("dev-3", "direct")]


def test_peers_are_found_though_the_runtime_refuses_the_pin(machine):
    machine.fake(gpu(0), gpu(1), pin="refused")
    assert paths(transfer(machine)) == [("dev-1", "host")]


def test_look_alikes_are_told_apart_by_their_order_in_the_pin(machine):
    machine.fake(*[gpu(n, pci=[0, 0x10, 0, 0]) for n in range(3)])
    result = transfer(machine, facts=lambda n: {"position_is_guess": True, "runtime_uuid": None})
    assert paths(result) == [("dev-1", "host"), ("dev-2", "host")]


def test_a_peer_that_cannot_be_told_from_its_look_alikes_is_left_out(machine):
    machine.fake(gpu(0), gpu(1), gpu(2), platform=ROCM)
    result = transfer(machine, facts=lambda n: {"position_is_guess": n == 1, "uuid": None})
    assert paths(result) == [("dev-2", "host")]


@pytest.mark.parametrize("hangs", [False, True])
def test_it_gives_way_within_a_second_to_a_job_on_a_peer(machine, hangs):
    h100s(machine, 2)
    machine.fake(gpu(0), gpu(1, **({"fault": {"do": "hang", "at": "buffer"}} if hangs else {})))
    with start_on_devices(machine, "transfer", **ENDLESS) as worker:
        worker.wait_for("device")
        worker.wait_for("readings")
        machine.vendor(nvml=[nvml(0), nvml(1, processes=[JOB])])
        with within(1):
            result = worker.wait_for("provisional")
            worker.process.wait(PATIENCE)
    assert (result["outcome"], result["message"]) == ("skipped", f"its peer dev-1 is in use: process {JOB}")


def test_it_stops_between_copies_when_asked(machine):
    with start_on_devices(machine, "transfer", **ENDLESS) as worker:
        worker.wait_for("progress")
        with within(1):
            os.killpg(worker.process.pid, signal.SIGTERM)
            assert worker.process.wait(PATIENCE) == -signal.SIGTERM


@pytest.mark.oclgrind
def test_its_calls_are_clean_under_oclgrind(machine):
    log = use_oclgrind(machine)
    assert transfer(machine)["outcome"] == "pass" and log.read_text() == ""


def test_in_a_container_its_own_large_buffers_are_not_taken_for_a_job(machine):
    (machine.procfs / "self/ns/pid").unlink()
    h100s(machine, 1)
    with start_on_devices(machine, "transfer", size=16 << 20, iterations=10**6, yields=False) as worker:
        worker.wait_for("progress")
        for extra_mib, occupancy in ((40, "free"), (50, "in_use")):
            machine.vendor(nvml=[nvml(used=(3072 + extra_mib) << 20)])
            while f"{(3072 + extra_mib) << 20}" not in str(readings := worker.wait_for("readings")):
                pass
            assert readings["occupancy"] == occupancy
