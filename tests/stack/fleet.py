"""Several nodes on one machine, and the servers that schedule work on them."""

import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from harness import FLIP, SLOW, Machine, gpu

NAMES = ["n1", "n2", "n3"]
SETTINGS = {**SLOW, "telemetry.interval": "off", "probe.throughput.size": 512,
            "probe.throughput.iterations": 1}
SLOW_MFLOPS = 400  # a fifth of the usual


def gpus(**second):
    """Their speed is fixed, so that a validation does not depend on the machine's load."""
    return gpu(0, mflops=2000), gpu(1, **{"mflops": 2000, **second})


class Servers:
    """Processes that share a temporary folder, and end with it."""

    def __init__(self):
        assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == [], (
            "run this through make check-stack, which gives it a network of its own")
        self.folder = Path(tempfile.mkdtemp(prefix="fleet-"))
        self.servers = []

    def serve(self, name, *command, **popen):
        with (self.folder / f"{name}.log").open("a") as log:
            self.servers.append(subprocess.Popen([str(word) for word in command], stdout=log, stderr=log,
                                                 cwd=self.folder, **popen))
        return self.servers[-1]

    def logs(self):
        return "\n".join(f"-- {path.name}\n{path.read_text()[-2500:]}" for path in self.folder.glob("*.log"))

    def stop(self):
        for server in reversed(self.servers):
            server.kill()
            server.wait()

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)


class Fleet(Servers):
    """Each node has a daemon and two GPUs."""

    def __init__(self):
        super().__init__()
        self.machines, self.daemons = {}, {}
        for name in NAMES:
            (self.folder / name).mkdir()
            self.machines[name] = Machine(self.folder / name, quick_gemm=True)
            self.machines[name].fake(*gpus())
            self.start_daemon(name)

    def start_daemon(self, name, **settings):
        self.daemons[name] = self.machines[name].start({**SETTINGS, **settings})
        return self.daemons[name]

    def inject_fault(self, name):
        """For the next probe to find."""
        self.machines[name].fake(*gpus(fault=FLIP))
        self.daemons[name].wait_idle()  # or a request could share a probe that lacks the fault

    def break_gpu(self, name):
        self.inject_fault(name)
        assert self.machines[name].ctl("check", "--devices", 1, "--max-age", 0, "--wait",
                                       "2m").returncode == 1

    def fix_gpu(self, name):
        self.machines[name].fake(*gpus())
        self.daemons[name].wait_idle()  # or a probe that still has the fault could find it again
        assert self.machines[name].ctl("clear", 1).returncode == 0
        self.daemons[name].wait_node("healthy")

    def stop(self):
        super().stop()
        for machine in self.machines.values():
            machine.close()
