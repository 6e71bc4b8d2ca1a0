"""RDMA ports, from sysfs and the kernel log to the node's status. tests/unit has the rules' edge cases."""

import json
import os

from fake_slurm import FakeSlurm
from harness import codes, gpu, write_files
from kmsg import Log
from ports import NDR, OFTEN, Adapter, boot_long_ago, h100_adapters, ports_of


def faults(daemon):
    return {name: codes(port) for name, port in ports_of(daemon).items() if port["reasons"]}


def wait_faults(daemon, expected):
    daemon.wait(lambda: faults(daemon) == expected, expected)


def wait_counter(daemon, adapter, name, value):
    daemon.wait(lambda: ports_of(daemon).get(adapter.id, {}).get("counters", {}).get(name) == value, name)


def start(machine, count, settings=()):
    machine.fake(gpu())
    daemon = machine.start({**OFTEN, **dict(settings)})
    daemon.wait(lambda: len(ports_of(daemon)) == count, "the ports")
    return daemon


def test_an_h100_host_is_healthy_and_each_fault_names_its_port(machine):
    adapters = h100_adapters(machine)
    daemon = start(machine, 9)
    daemon.wait_node("healthy")
    ports = ports_of(daemon)
    assert [(port["state"], port["expected"], port["status"], port["rate_gbps"])
            for port in ports.values()] == [("up", True, "healthy", rate) for rate in [400] * 8 + [200]]
    assert ports["mlx5_1/1"]["saturated"] == ["link_downed", "excessive_buffer_overrun_errors"]
    assert "  link_downed: mlx5_1/1\n" in machine.ctl("ports").stdout
    assert [device["id"] for device in daemon.devices() if "mlx5" in device["id"]] == []

    adapters["mlx5_5"].set(rate="200 Gb/sec (2X NDR)")
    adapters["mlx5_6"].count(symbol_error=121)
    adapters["mlx5_7"].count(link_downed=3)
    expected = {"mlx5_5/1": ["link_degraded"], "mlx5_6/1": ["link_errors"], "mlx5_7/1": ["link_flapping"]}
    wait_faults(daemon, expected)
    assert machine.ctl("check").returncode == 0 and machine.ctl("check", "--strict").returncode == 1

    adapters["mlx5_4"].go_down()
    adapters["mlx5_8"].set(state="2: INIT")
    adapters["mlx5_9"].remove()
    expected.update({f"mlx5_{n}/1": ["link_down"] for n in (4, 8, 9)})
    wait_faults(daemon, expected)
    health = daemon.wait_node("unhealthy", "link_down", "link_degraded", "link_flapping", "link_errors")
    assert health["summary"] == "1 of 1 device healthy; mlx5_4/1: link_down"
    messages = {reason["code"]: reason["message"] for reason in health["reasons"]}
    assert all(name in messages[code] for name, (code,) in expected.items())
    assert {(event["device"], event["code"]) for event in daemon.events()} >= {
        (name, code) for name, (code,) in expected.items()}

    metrics = daemon.metrics()
    assert metrics['gpuwatch_port_reason{port="mlx5_9/1",reason="link_down"}'] == 1
    assert [metrics[f'gpuwatch_port_up{{port="mlx5_{n}/1"}}'] for n in (4, 5)] == [0, 1]
    assert metrics['gpuwatch_port_rate_bytes_per_second{port="mlx5_5/1"}'] == 25e9
    assert metrics['gpuwatch_port_errors_total{port="mlx5_6/1",counter="symbol_error"}'] == 121
    assert metrics['gpuwatch_port_saturated{port="mlx5_1/1",counter="link_downed"}'] == 1

    rows = [line.split() for line in machine.ctl("ports").stdout.splitlines()]
    assert "mlx5_9/1 - InfiniBand data gone - yes unhealthy link_down".split() in rows
    assert json.loads(machine.ctl("--json", "ports").stdout)["ports"] == list(ports_of(daemon).values())
    assert "next: gpuwatchctl ports" in machine.ctl("status").stdout
    assert "== Port mlx5_6/1" in machine.ctl("report").stdout

    for n in (4, 8):
        adapters[f"mlx5_{n}"].come_up()
    assert machine.ctl("forget", "mlx5_0/1").returncode == 2
    for command in ("forget mlx5_9/1", "clear mlx5_5/1 --baseline", "clear mlx5_6/1", "clear"):
        assert machine.ctl(*command.split()).returncode == 0
    daemon.wait_node("healthy")
    assert "mlx5_9/1" not in ports_of(daemon)


def test_a_port_that_was_up_before_a_reboot_drains_the_node_until_it_is_back(machine):
    boot_long_ago(machine)
    adapter, slurm = Adapter(machine, "mlx5_0", "0000:40:00.0"), FakeSlurm(machine)
    start(machine, 1).stop()
    write_files(machine.procfs, {"sys/kernel/random/boot_id": "2" * 32})
    adapter.go_down()
    daemon = start(machine, 1)
    assert daemon.wait_node("unhealthy", "link_down")["reasons"][0]["action"] == "check_link"
    check = machine.ctl("check", "--count", "1")
    assert (check.returncode, check.stdout.strip()) == (1, "link_down: port mlx5_0/1 is down")
    slurm.hook("healthcheck")
    assert slurm.reason == "gpuwatchd: link_down: port mlx5_0/1 is down (next: check_link)"
    adapter.come_up()
    daemon.wait_node("healthy")
    assert slurm.hook("healthcheck", "--validate=none").stdout.startswith("resumed")


def test_uncabled_management_and_excluded_ports_raise_nothing(machine):
    Adapter(machine, "mlx5_0", "0000:40:00.0")
    Adapter(machine, "mlx5_1", "0000:40:00.1").go_down()
    virtual = Adapter(machine, "mlx5_9", "0000:40:00.2")
    (virtual.folder / "device/physfn").symlink_to("../0000:40:00.0")
    manager = Adapter(machine, "mlx5_2", "0000:05:00.0", files={"vpd": "SMDL=SW_MNG"})
    excluded = Adapter(machine, "mlx5_3", "0000:50:00.0")
    old = Adapter(machine, "qib0", card={}, port={**NDR, "counters/symbol_error": "N/A (no PMA)"})
    daemon = start(machine, 5, {"ports.exclude": "0000:50:00.0, mlx5_77/1"})
    for adapter in (virtual, manager, excluded):
        adapter.go_down()
    daemon.wait(lambda: [port["state"] for port in ports_of(daemon).values()].count("down") == 3, "a reading")
    health, ports = daemon.wait_node("healthy"), ports_of(daemon)
    assert [port["status"] for port in ports.values()] == ["healthy", *["unmonitored"] * 3, "healthy"]
    assert ports[manager.id]["role"] == "management"
    assert [ports[adapter.id]["counters"] for adapter in (manager, excluded, old)] == [{}] * 3
    assert 'no port matches "mlx5_77/1"' in health["warnings"][0]["message"]


def test_once_judges_ports_by_their_siblings_and_by_the_count(machine):
    boot_long_ago(machine)
    machine.fake(gpu())
    code, report = machine.once("correctness", settings={"ports.expect": 1})
    assert (code, codes(report)) == (1, ["link_down"]) and report["ports"] == []
    h100_adapters(machine)["mlx5_4"].go_down()
    code, report = machine.once("correctness")
    assert code == 1 and "mlx5_4/1 is down" in report["reasons"][0]["message"]
    assert [port["id"] for port in report["ports"] if port["status"] != "healthy"] == ["mlx5_4/1"]


def test_the_kernel_log_names_the_port_of_an_adapter_that_died_before_the_start(machine):
    Adapter(machine, "mlx5_0", "0000:40:00.0")
    Adapter(machine, "mlx5_1", "0000:50:00.0")
    log = Log(machine)
    log.write("mlx5_core 0000:50:00.0: poll_health:783:(pid 0): Fatal error 1 detected")
    daemon = start(machine, 2, log.settings)
    assert "mlx5_1/1" in daemon.wait_node("unhealthy", "reboot_required")["reasons"][0]["message"]
    assert daemon.metrics()[
        'gpuwatch_kernel_events_total{device="mlx5_1/1",source="mlx5",code="fatal-error"}'] == 1


def test_an_adapter_that_never_answers_hides_no_other_and_keeps_one_worker(machine):
    blocked, other = Adapter(machine, "mlx5_0"), Adapter(machine, "mlx5_1")
    switches = [machine.trouble(name) for name in ("blocked_exit", "unkillable")]
    switches[0].touch()
    daemon = start(machine, 2)
    daemon.wait_node("healthy")
    try:
        switches[1].touch()
        os.mkfifo(blocked.port / "new")
        (blocked.port / "new").rename(blocked.port / "state")
        health = daemon.wait_node("degraded", "sensors_silent")
        assert "state of port mlx5_0/1" in health["reasons"][0]["message"]
        assert ports_of(daemon)[blocked.id]["status"] == "unknown"
        for errors in range(15, 20):
            other.count(symbol_error=errors)
            wait_counter(daemon, other, "symbol_error", errors)
        daemon.wait(lambda: len(daemon.workers()) <= 2, "one blocked worker, beside one that is reading")
        blocked.come_up()
    finally:
        for switch in switches:
            switch.unlink()
    daemon.wait_node("healthy")
