"""Boots the root that `make test-root` made, with real systemd as PID 1. Its changes go to memory.

It has no /dev/kmsg, so nothing in it can write to the kernel's log."""

import json
import signal
import subprocess
import tempfile
from pathlib import Path

from harness import BUILD, PATIENCE, children_of, wait_until, write_files

# Takes a cgroup, and then nspawn's flags. nspawn wants /run and the cgroup tree to itself.
BOOT = """
echo $$ >"$1/cgroup.procs" && shift &&
exec unshare --mount --cgroup --pid --fork --mount-proc --kill-child sh -c '
    mount -t tmpfs none /run && mount -t tmpfs none /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup &&
    exec systemd-nspawn --quiet --register=no --keep-unit --private-network --link-journal=no \
        --resolv-conf=off --timezone=off --console=pipe --volatile=overlay --boot "$@"' sh "$@"
"""
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "DEBIAN_FRONTEND": "noninteractive"}
HARDWARE = [Path("/sys/bus/pci/devices"), Path("/sys/class/infiniband")]  # the host's, which is hidden


def own_cgroup():
    mounts = subprocess.check_output(["findmnt", "-n", "-t", "cgroup2", "-o", "TARGET"], text=True)
    return Path(mounts.split()[0] + Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip())


class Container:
    def __init__(self, log_path, *flags):
        root = BUILD / "test-root"
        assert (root / ".wanted").exists(), "run make test-root first"
        self.cgroup = Path(tempfile.mkdtemp(prefix="gpuwatch-test-", dir=own_cgroup()))
        self.log_path = log_path
        self.pid = None
        hidden = [f"--tmpfs={folder}" for folder in HARDWARE if folder.exists()]
        with log_path.open("w") as log:
            self.process = subprocess.Popen(
                ["sh", "-c", BOOT, "sh", self.cgroup, f"--directory={root}", *hidden, *flags, "--",
                 "systemd.unit=multi-user.target", "systemd.mask=console-getty.service"],
                env={**ENVIRONMENT, "SYSTEMD_NSPAWN_UNIFIED_HIERARCHY": "1"},
                stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def find_init(self):
        assert self.process.poll() is None, self.log_path.read_text()
        try:
            return next((pid for nspawn in children_of(self.process.pid) for pid in children_of(nspawn)
                         if Path(f"/proc/{pid}/comm").read_text() == "systemd\n"), None)
        except OSError:  # one of nspawn's helpers has just ended
            return None

    def wait_for_boot(self):
        self.pid = wait_until(self.find_init, self.log_path.read_text)
        wait_until(lambda: self.attempt("systemctl is-active multi-user.target").returncode == 0,
                   self.log_path.read_text)
        assert not self.path("/dev/kmsg").exists()

    def close(self):
        self.process.send_signal(signal.SIGKILL)
        self.process.wait(PATIENCE)
        wait_until(lambda: "populated 0" in (self.cgroup / "cgroup.events").read_text(), "its end")
        for folder in sorted((path for path in self.cgroup.rglob("*") if path.is_dir()), reverse=True):
            folder.rmdir()
        self.cgroup.rmdir()

    def path(self, name):
        """As seen from outside."""
        return Path(f"/proc/{self.pid}/root{name}")

    def write(self, name, text):
        write_files(self.path("/"), {name.lstrip("/"): text})

    def command(self, script):
        return ["nsenter", f"--target={self.pid}", "--all", "sh", "-ec", script]

    def attempt(self, script):
        return subprocess.run(self.command(script), env=ENVIRONMENT, stdin=subprocess.DEVNULL,
                              capture_output=True, text=True, timeout=PATIENCE)

    def run(self, script):
        done = self.attempt(script)
        assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}{self.log()}"
        return done.stdout.strip()

    def log(self):
        return self.attempt("journalctl --unit 'gpuwatchd*' --output cat --lines 40").stdout

    def entries(self, matches):
        return [json.loads(line) for line in self.run(f"journalctl -q --output json {matches}").splitlines()]

    def show(self, key, unit="gpuwatchd.service"):
        return self.run(f"systemctl show --value --property {key} {unit}")

    def wait(self, condition, what):
        return wait_until(condition, lambda: f"{what}\n{self.log()}")
