"""Real perftest over Soft-RoCE, in a VM where real systemd runs the daemon from its shipped unit."""

import json
import re
import shutil
from pathlib import Path

import pytest

from harness import BUILD, SOURCE, codes
from virtual_machine import VirtualMachine

SETTINGS = "[probe.rdma]\nsize = 4KiB\nduration = 1s\n[telemetry]\ninterval = 1s\n"

# The modes are those of rdma-core's udev rules.
INIT = """
ip link set lo up
ip link add d0 type dummy
ip addr add 192.0.2.1/24 dev d0
ip link set d0 up
rdma link add rxe0 type rxe netdev d0
chmod 666 /dev/infiniband/*
exec /usr/lib/systemd/systemd --unit=test.service --log-target=console --show-status=no
"""

# It comes first on the service's PATH, and keeps what the real one prints.
RECORDER = """#!/bin/sh
/usr/bin/ib_write_bw "$@" >"$HOME/printed.$$"
status=$?
grep -E '^(Uid|NoNewPrivs|Seccomp):' /proc/self/status >"$HOME/status"
cat "$HOME/printed.$$"
exit $status
"""

TEST = """#!/bin/sh
show() { (echo "<$1>"; shift; "$@"; echo "</>") 2>/dev/null | cat >/dev/ttyS1; }
await() { for _ in $(seq 60); do gpuwatchctl --json "$1" | grep -q "$2" && break; sleep 1; done; }
show run gpuwatchctl --json run rdma
show printed cat /var/cache/gpuwatchd/printed.*
show sandbox cat /var/cache/gpuwatchd/status
task() {
    gpuwatch-worker /sys /proc host '{"probe": "cluster", "task": {"kind": "rdma", "port": "rxe0/1",
        "leader_ip": "192.0.2.1", "message_bytes": 4096, "duration_usec": 1000000, "address": "'"$1"'"}}'
}
export HOME=/tmp
task "" 3>/tmp/server &
until grep -qs address /tmp/server; do sleep 1; done
task "$(sed -n 's/{"address":"\\(.*\\)"}/\\1/p' /tmp/server)" 3>/tmp/client
wait
show ranks grep -h result /tmp/server /tmp/client
await ports '"up"'
show up gpuwatchctl --json ports
/usr/bin/ip link set d0 down
await ports '"link_down"'
show down gpuwatchctl --json ports
show status gpuwatchctl --json status
poweroff -f
"""


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    """What the guest's script showed, by name."""
    machine = VirtualMachine(tmp_path_factory.mktemp("vm"))
    for name in ("crc32_generic", "rdma_rxe", "dummy"):
        machine.add_module(name)
    for name in ("gpuwatchd", "gpuwatchctl", "gpuwatch-worker"):
        machine.add_program(BUILD / name, f"/usr/bin/{name}")
    for name in ("ib_write_bw", "ip", "rdma"):
        machine.add_program(shutil.which(name), f"/usr/bin/{name}")
    machine.add_program("/usr/lib/systemd/systemd")
    machine.add_program(next(Path("/usr/lib").glob("*/libibverbs/librxe-*.so")))
    machine.copy("/etc/libibverbs.d/rxe.driver")
    unit = (SOURCE / "systemd/gpuwatchd.service.in").read_text().replace("@bindir@", "/usr/bin")
    for path, text in {
        "/etc/passwd": "root:x:0:0::/:/bin/sh\ngpuwatchd:x:999:999::/var/cache/gpuwatchd:/bin/false\n",
        "/etc/group": "root:x:0:\ngpuwatchd:x:999:\n", "/etc/os-release": "ID=debian\n",
        "/etc/machine-id": "1" * 32 + "\n", "/etc/test.conf": SETTINGS,
        "/etc/systemd/system/gpuwatchd.service": unit.replace("ExecStart=/usr/bin/gpuwatchd", (
            "StandardOutput=tty\nExecStart=/usr/bin/gpuwatchd --config /etc/test.conf")),
        "/etc/systemd/system/sysinit.target": "[Unit]\nDefaultDependencies=no\n",
        "/etc/systemd/system/test.service": "[Unit]\nWants=gpuwatchd.service\nAfter=gpuwatchd.service\n"
                                            "[Service]\nStandardOutput=tty\nExecStart=/test\n",
        "/usr/local/bin/ib_write_bw": RECORDER, "/test": TEST,
    }.items():
        machine.write(path, text)
    return dict(re.findall(r"<(\w+)>\n(.*?)</>", machine.boot(INIT), re.S))


def test_rdma_reports_the_figure_that_perftest_printed_in_the_sandbox(shown):
    (result,) = json.loads(shown["run"])["results"]
    assert result["outcome"] == "pass", result
    (port,) = result["values"]["ports"]
    assert (port["port"], port["peer"], port["memory"]) == ("rxe0/1", "rxe0/1", "host")
    ((writes, mib_per_second),) = set(re.findall(r"^ 4096 +(\d+) +[\d.]+ +([\d.]+)", shown["printed"], re.M))
    assert port["gb_per_second"] == pytest.approx(float(mib_per_second) * 2**20 / 1e9)
    assert port["gb_per_second"] > 0 and result["values"]["elements_checked"] == int(writes)
    assert shown["sandbox"].split() == ["Uid:", *["999"] * 4, "NoNewPrivs:", "1", "Seccomp:", "2"]


def test_both_ends_of_a_cluster_s_pair_pass_with_one_figure(shown):
    """The guest has no GPU to check, so it runs only the two ranks' workers."""
    server, client = (json.loads(line)["result"] for line in shown["ranks"].splitlines())
    assert (server["outcome"], client["outcome"]) == ("pass", "pass"), (server, client)
    assert server["values"]["gb_per_second"] == client["values"]["gb_per_second"] > 0


def test_taking_the_link_down_raises_link_down(shown):
    (up,), (down,) = (json.loads(shown[name])["ports"] for name in ("up", "down"))
    assert (up["id"], up["state"], up["status"], codes(up)) == ("rxe0/1", "up", "healthy", [])
    assert (down["state"], down["status"]) == ("down", "unhealthy") and "link_down" in codes(down)
    node = json.loads(shown["status"])
    assert node["status"] == "unhealthy"
    assert "rxe0/1" in node["reasons"][codes(node).index("link_down")]["message"]
