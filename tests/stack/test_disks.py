"""Real full and read-only file systems. Needs root, for a tmpfs."""

import errno
import subprocess

import pytest

from harness import FAST, FLIP, SLOW, codes, gpu, gpu_id


@pytest.fixture
def disk(machine):
    machine.state.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", machine.state], check=True)
    yield machine.state
    subprocess.run(["umount", "--lazy", machine.state], check=True)


def fill(disk):
    with open(disk / "filler", "wb", buffering=0) as filler, pytest.raises(OSError) as full:
        while True:
            filler.write(bytes(4096))
    assert full.value.errno == errno.ENOSPC


def remount(disk, mode):
    subprocess.run(["mount", "-o", f"remount,{mode}", disk], check=True)


def test_a_disk_that_fills_is_reported_and_loses_nothing_once_there_is_room(machine, disk):
    machine.fake(gpu())
    daemon = machine.start(FAST)
    daemon.wait_node("healthy")
    fill(disk)
    assert "state folder" in daemon.wait_node("degraded", "store_error")["reasons"][0]["message"]
    assert daemon.control("POST", "/v1/clear?reason=while+full").json["durable"] is False
    machine.fake(gpu(fault=FLIP))
    daemon.wait_reason("wrong_result")

    machine.fake(gpu())
    (disk / "filler").unlink()
    daemon.wait_node("unhealthy")
    daemon.kill()
    daemon = machine.start(SLOW)
    assert codes(daemon.devices()[0]) == ["wrong_result"]
    assert [event for event in daemon.events() if event["message"].endswith("while full")]


@pytest.mark.parametrize("end", ["stop", "kill"])
@pytest.mark.parametrize("trouble", ["full", "read-only"])
def test_starting_on_a_bad_disk_still_loads_faults_and_takes_actions(machine, disk, trouble, end):
    machine.fake(gpu(fault=FLIP))
    daemon = machine.start(SLOW)
    daemon.wait_reason("wrong_result")
    getattr(daemon, end)()
    fill(disk) if trouble == "full" else remount(disk, "ro")

    machine.fake(gpu())
    daemon = machine.start(FAST)
    daemon.wait_node("unhealthy", "store_error")
    assert daemon.control("POST", "/v1/devices/0/clear").json == {
        "device": gpu_id(), "cleared": ["wrong_result"], "durable": False}
    daemon.wait_node("degraded", "store_error")
    assert daemon.get("/metrics").status == 200

    (disk / "filler").unlink() if trouble == "full" else remount(disk, "rw")
    daemon.wait_node("healthy")
    daemon.kill()
    machine.start(SLOW).wait_node("healthy")
