"""Fixture nodes for runs across nodes, whose ranks all meet on loopback."""

import json
import socket
import subprocess

from direct import native
from harness import PATIENCE, SOURCE, Machine, gpu, strict_json, write_files
from ports import NDR, Adapter

SMALL = {"probe.correctness.size": 64, "probe.cluster.size": "16KiB", "probe.cluster.iterations": 1,
         "probe.cluster.min_percent": "off"}
TOKEN = "only this job knows it"


def add_adapter(machine, name, state="4: ACTIVE", layer="InfiniBand", **place):
    """Returns its port's folder."""
    return Adapter(machine, name, port={**NDR, "state": state, "link_layer": layer}, **place).port


def fake_perftest(machine, **config):
    """See tests/fakes/perftest.py. Returns the log of its command lines."""
    write_files(machine.folder, {"perftest.json": json.dumps(config)})
    if "FAKE_PERFTEST" not in machine.env:
        (machine.folder / "bin").mkdir(exist_ok=True)
        (machine.folder / "bin/ib_write_bw").symlink_to(SOURCE / "tests/fakes/perftest.py")
        machine.env.update(FAKE_PERFTEST=str(machine.folder / "perftest.json"),
                           PATH=f"{machine.folder}/bin:{machine.env['PATH']}")
    return machine.folder / "perftest.json.log"


def give_nccl(machine, n_gpus=1, **link):
    """See tests/fakes/network.h for the link. Machines in one folder are on one network."""
    machine.fake(*map(gpu, range(n_gpus)))
    native(machine, n_gpus, network=str(machine.folder.parent), link=link)


def outcomes(report):
    return [node["outcome"] for node in report["probes"]["cluster"]["values"]["nodes"]]


class Cluster:
    """Its machines are n0, n1 and so on."""

    def __init__(self, folder, count):
        self.machines, self.processes = [], []
        for number in range(count):
            (folder / f"n{number}").mkdir()
            self.machines.append(Machine(folder / f"n{number}", quick_gemm=True))
        self.reservation = None
        self.reserve("127.0.0.1")

    def reserve(self, address):
        """Bound but not listening, so that no other test gets the port and rank 0 still can."""
        if self.reservation:
            self.reservation.close()
        self.address = address
        self.reservation = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservation.bind((address, 0))
        self.port = self.reservation.getsockname()[1]

    def close(self):
        for process in self.processes:
            process.kill()
            process.communicate()
        self.reservation.close()

    def start(self, number, *flags, settings=None, stderr=subprocess.PIPE, **variables):
        """A variable of None is left out."""
        machine = self.machines[number]
        variables = {"RANK": number, "WORLD_SIZE": len(self.machines), "MASTER_ADDR": self.address,
                     "MASTER_PORT": self.port, "GPUWATCH_JOB_TOKEN": TOKEN, "NODE_NAME": f"n{number}",
                     **variables}
        env = {**machine.env, **{name: str(value) for name, value in variables.items() if value is not None}}
        command = machine.command("--once", "cluster", "--socket", "control.sock", *flags,
                                  settings={**SMALL, **(settings or {})})
        self.processes.append(subprocess.Popen(command, env=env, cwd=machine.folder, text=True,
                                               stdout=subprocess.PIPE, stderr=stderr))
        return self.processes[-1]

    def run(self, *flags, settings=None):
        """Every rank. Returns the exit code, which they all have, and the JSON report."""
        first, *others = [self.start(number, "--json", *flags, settings=settings)
                          for number in range(len(self.machines))]
        code, report = report_of(first)
        assert [finish(other)[:2] for other in others] == [(code, "")] * len(others)
        return code, report


def finish(process):
    """Its exit code, output and log."""
    out, log = process.communicate(timeout=PATIENCE)
    return process.returncode, out, log


def report_of(process):
    code, out, log = finish(process)
    assert out, log
    return code, strict_json(out)
