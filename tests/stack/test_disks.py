"""Real full and read-only file systems. Needs root, for a tmpfs."""

import errno
import os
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
    """SQLite removes its log when it closes, which would make room. A second name prevents that."""
    for path in disk.glob("state.db-*"):
        os.link(path, disk / f"held-{path.name}")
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


@pytest.mark.parametrize("damage", ["removed", "corrupt"])
def test_losing_the_file_on_a_full_disk_loses_no_fault(machine, disk, damage):
    machine.fake(gpu(fault=FLIP))
    daemon = machine.start(FAST)
    daemon.wait_reason("wrong_result")
    machine.fake(gpu())
    if damage == "corrupt":
        daemon.stop()
        with open(disk / "state.db", "r+b") as file:
            file.seek(4 * 4096)  # the history
            file.write(b"\xa5" * 4096)
        fill(disk)
        daemon = machine.start(FAST)
        daemon.wait_node("unhealthy", "state_lost", "store_error")
    else:
        fill(disk)
        daemon.wait_node("unhealthy", "store_error")
        for path in sorted(disk.glob("state.db*"), reverse=True):
            path.unlink(missing_ok=True)
        daemon.wait(lambda: "state_lost" in codes(daemon.health()), "the loss")
        (disk / "filler").unlink()
        daemon.wait_node("unhealthy", "state_lost")
    daemon.kill()
    (disk / "filler").unlink(missing_ok=True)
    daemon = machine.start(SLOW)
    daemon.wait_node("unhealthy", "state_lost")
    assert codes(daemon.devices()[0]) == ["wrong_result"]
