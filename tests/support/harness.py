"""Runs the real programs on PoCL, in a folder of their own, as a user would."""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUWATCH_BUILD", SOURCE / "build")).resolve()
FULL = os.environ.get("GPUWATCH_FULL") == "1"  # the long form of the tests that have one
POCL_ICD = Path("/etc/OpenCL/vendors/pocl.icd")
PATIENCE = int(os.environ.get("GPUWATCH_PATIENCE", 120))  # seconds; only a failing test waits this long

# tests/fakes/native.c stands in for all of these.
NATIVE_LIBRARIES = ("libcuda.so.1", "libnccl.so.2", "libamdhip64.so.7", "libamdhip64.so.6",
                    "libamdhip64.so.5", "librccl.so.1", "libcublasLt.so.13", "libcublasLt.so.12",
                    "libcublasLt.so.11", "libhipblaslt.so.1", "libhipblaslt.so.0", "libclblast.so.1")
NATIVE_RUNTIMES = [name for name in NATIVE_LIBRARIES if name.startswith(("libcuda.", "libamdhip"))]
FAKE_NAME = "Fake H100"
# For $FAKE_GEMM: a quicker stand-in for the GPU's fp32 kernel.
QUICK_GEMM = "".join((SOURCE / name).read_text() for name in ("kernels/unit.cl", "tests/fakes/quick_gemm.cl"))
FAST = {"probe.correctness.interval": "100ms", "probe.throughput.interval": "off"}
HOURLY_OFF = {"probe.precision.interval": "off", "probe.bandwidth.interval": "off",
              "probe.transfer.interval": "off", "probe.instructions.interval": "off"}
SLOW = {"probe.throughput.interval": "off"}
TINY_THROUGHPUT = {"probe.throughput.size": 128, "probe.throughput.iterations": 3}
FLIP = {"do": "xor", "in": "c", "word": 300, "mask": 1}
HANG = {"do": "hang", "at": "launch"}


def wait_until(condition, what):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what() if callable(what) else what}"
        time.sleep(0.02)
    return value


@contextlib.contextmanager
def within(seconds):
    """Counts short sleeps rather than reading a clock, so that a stall of the machine costs only one."""
    tick, done = 0.02, threading.Event()
    with ThreadPoolExecutor(1) as pool:
        ticks = pool.submit(list, iter(lambda: done.wait(tick), True))
        try:
            yield
        finally:
            done.set()
    assert len(ticks.result()) * tick < seconds


def gpu(number=0, **changes):
    """A device for the fake layer, as NVIDIA's runtime describes one."""
    return {
        "name": FAKE_NAME, "vendor_id": 0x10DE, "driver": "565.57.01", "sm": [9, 0],
        "compute_units": 1, "uuid": f"{number + 10:02x}" * 16, "pci": [0, number + 0x10, 0, 0],
        "extensions": "cl_khr_device_uuid cl_khr_pci_bus_info cl_nv_device_attribute_query",
        **changes,
    }


def gpu_id(number=0):
    return "GPU-" + "-".join(f"{number + 10:02x}" * n for n in (4, 2, 2, 2, 6))


def codes(owner):
    return [reason["code"] for reason in owner["reasons"]]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def children_of(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children")
    if children.exists():
        return [int(child) for child in children.read_text().split()]
    return [int(child)
            for child in subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout.split()]


def strict_json(text):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")
    return json.loads(text, parse_constant=refuse)


def set_flags(settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


def write_files(folder, files):
    """Each is replaced whole, since a worker may be reading."""
    for name, value in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_name(".new").write_text(f"{value}\n")
        path.with_name(".new").rename(path)


def write_secret(path, text):
    path.touch(0o600)
    path.write_text(text)


class Machine:
    """One PoCL CPU device, an empty PCI bus, no kernel log and no settings, until a test says otherwise."""

    def __init__(self, folder, quick_gemm=False):
        self.folder = Path(folder)
        self.vendors, self.sysfs, self.state = (self.folder / n for n in ("icd", "sys", "state"))
        self.vendors.mkdir()
        self.add_icd("pocl", POCL_ICD.read_text())
        self.procfs, self.libraries = self.folder / "proc", self.folder / "lib"
        write_files(self.procfs, {"sys/kernel/random/boot_id": "1" * 32, "meminfo": "MemTotal: 1024 kB"})
        (self.procfs / "self/ns").mkdir(parents=True)
        (self.procfs / "self/ns/pid").symlink_to("pid:[4026531836]")
        (self.procfs / "self/root").symlink_to(self.folder)  # so /dev and /opt are this folder's too
        self.libraries.mkdir()  # so that a real driver on this machine is never loaded
        for name in ("libnvidia-ml.so.1", "libhsa-runtime64.so.1", "libnvidia-opencl.so.1"):
            (self.libraries / name).symlink_to(BUILD / "tests/fakes/vendor.so")
        for name in NATIVE_LIBRARIES:
            self.install(name, None if name in NATIVE_RUNTIMES else "native.so")
        self.program = BUILD / "gpuwatchd"
        self.daemons = []
        self.env = {
            **{k: v for k, v in os.environ.items() if k.endswith("SAN_OPTIONS") or k == "PATH"},
            "HOME": str(self.folder),
            "LD_LIBRARY_PATH": str(self.libraries),
            "FAKE_VENDOR": str(self.folder / "vendor.json"),
            "OCL_ICD_VENDORS": str(self.vendors),
            "POCL_CACHE_DIR": os.environ.get("GPUWATCH_KERNEL_CACHE", str(BUILD / "kernel-cache")),
            "POCL_DEVICES": "pthread",
            "POCL_MAX_PTHREAD_COUNT": "2",
            **({"FAKE_GEMM": QUICK_GEMM} if quick_gemm else {}),
        }

    def close(self):
        for daemon in self.daemons:
            daemon.close()

    def install(self, name, fake):
        """A library of tests/fakes under that name. With None it is empty, which hides any real one."""
        (self.libraries / name).unlink(missing_ok=True)
        if fake:
            (self.libraries / name).symlink_to(BUILD / "tests/fakes" / fake)
        else:
            (self.libraries / name).touch()

    def add_icd(self, name, library):
        """Written whole, since a daemon may be looking."""
        (self.folder / "new.icd").write_text(f"{str(library).strip()}\n")
        (self.folder / "new.icd").rename(self.vendors / f"{name}.icd")

    def add_pci(self, address, vendor=0x10DE, kind=0x030200, driver=None, bridge=".", files=()):
        """Returns its link in bus/pci/devices."""
        device = self.sysfs / "devices/pci0000:00" / bridge / address
        write_files(device, {"class": f"{kind:#08x}", "vendor": f"{vendor:#06x}", **dict(files)})
        if driver:
            (device / "driver").symlink_to(f"../drivers/{driver}")
        link = self.sysfs / "bus/pci/devices" / address
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(device)
        return link

    def add_drm_client(self, pid, name, address, statistics):
        write_files(self.procfs / str(pid), {"comm": name, "fdinfo/5": f"drm-pdev:\t{address}\n{statistics}"})
        (self.procfs / f"{pid}/fd").mkdir()
        (self.procfs / f"{pid}/fd/5").symlink_to("/dev/dri/renderD128")

    def vendor(self, **config):
        """What NVML and HSA say from now on. See tests/fakes/vendor.c."""
        write_files(self.folder, {"vendor.json": json.dumps(config)})

    def fake(self, *devices, **config):
        """Workers that start from now on see these devices. See tests/fakes/layer.h."""
        config = {"platform": "NVIDIA CUDA", "version": "OpenCL 3.0 CUDA 12.7.33", **config,
                  "devices": devices, "log": str(self.folder / "layer.log")}
        (self.folder / "fake.new").write_text(json.dumps(config))
        (self.folder / "fake.new").rename(self.folder / "fake.json")
        self.env.update(OPENCL_LAYERS=str(BUILD / "tests/fakes/layer.so"),
                        FAKE_GPU=str(self.folder / "fake.json"),
                        POCL_DEVICES=" ".join(["pthread"] * len(devices)))

    def one_time(self, fault):
        """The fault, for one worker only."""
        (self.folder / "token").touch()
        return {**fault, "token": str(self.folder / "token")}

    def layer_log(self, what):
        """The (pid, number) of each line of that kind."""
        log = self.folder / "layer.log"
        lines = [line.split() for line in log.read_text().splitlines()] if log.exists() else []
        return [(int(pid), float(number)) for pid, kind, number in lines if kind == what]

    def trouble(self, name):
        """A switch of tests/fakes/preload.c: touch it to turn it on. Ask before the start."""
        self.env.update(LD_PRELOAD=str(BUILD / "tests/fakes/preload.so"),
                        FAKE_SYSTEM=str(self.folder))
        return self.folder / name

    def command(self, *arguments, settings=None):
        flags = set_flags({"paths.sysfs": self.sysfs, "paths.procfs": self.procfs, "paths.kmsg": "off",
                           "probe.throughput.tuning": "off", **HOURLY_OFF, **(settings or {})})
        return [str(word) for word in (self.program, "--config", "/dev/null", *flags, *arguments)]

    def run(self, *arguments, settings=None):
        return subprocess.run(self.command(*arguments, settings=settings), env=self.env,
                              capture_output=True, text=True, timeout=PATIENCE, cwd=self.folder)

    def once(self, *arguments, settings=None):
        """The exit code and the JSON report."""
        done = self.run("--once", "--json", "--socket", "control.sock", *arguments, settings=settings)
        assert done.stdout, done.stderr
        return done.returncode, strict_json(done.stdout)

    def ctl_command(self, *arguments):
        return [str(word) for word in (BUILD / "gpuwatchctl", "--socket", self.folder / "control.sock",
                                       *arguments)]

    def ctl(self, *arguments, **env):
        return subprocess.run(self.ctl_command(*arguments), env={**self.env, **env},
                              capture_output=True, text=True, timeout=PATIENCE)

    def tool(self, *arguments, prefix=()):
        command = [str(word) for word in (*prefix, BUILD / "tests/tools/exact_tool", *arguments)]
        # The runtime's leaks are not ours.
        env = {**self.env, "ASAN_OPTIONS": self.env.get("ASAN_OPTIONS", "") + ":detect_leaks=0"}
        env.pop("FAKE_GEMM", None)
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=1200)
        assert done.returncode == 0, done.stderr
        return {**json.loads(done.stdout), "stderr": done.stderr}

    def hook(self, step, job, *flags, gpus="0,1"):
        """Slurm's prolog or epilog, on a machine with no Slurm commands."""
        return self.ctl("slurm", step, "--slurm-bin", self.folder, *flags, SLURM_JOB_ID=str(job),
                        SLURM_JOB_GPUS=gpus)

    def start(self, settings=FAST, **popen):
        flags = ("--listen", "127.0.0.1:0", "--state-dir", self.state, "--socket", "control.sock")
        return self.start_command(self.command(*flags, settings=settings), **popen)

    def start_command(self, command, **popen):
        daemon = Daemon(self, command, **popen)
        self.daemons.append(daemon)
        daemon.wait_for_port()
        return daemon


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path):
        super().__init__("localhost")
        self.path = path

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(PATIENCE)
        self.sock.connect(str(self.path))


class Reply:
    def __init__(self, response):
        self.status, self.headers = response.status, response.headers
        self.body = response.read()

    @property
    def text(self):
        return self.body.decode()

    @property
    def json(self):
        assert self.headers["Content-Type"] == "application/json"
        return strict_json(self.text)


class Daemon:
    def __init__(self, machine, command, **popen):
        self.socket = machine.folder / "control.sock"
        self.log_path = machine.folder / f"daemon-{len(machine.daemons)}.log"
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(command, env=machine.env, cwd=machine.folder,
                                            stdout=log, stderr=log, **popen)
        self.pid = self.process.pid
        self.port = None

    @property
    def log(self):
        return self.log_path.read_text()

    def wait_for_port(self):
        wait_until(lambda: "is running" in self.log or self.process.poll() is not None, "the start")
        assert self.process.poll() is None, self.log
        self.port = int(re.search(r"listening on https?://127.0.0.1:(\d+)", self.log)[1])

    def reload(self):
        """Returns what it logged about that."""
        before = len(self.log)
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: re.search("reloaded the|keeping the old", self.log[before:]), "the reload")
        return self.log[before:]

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(PATIENCE) == 0, self.log

    def kill(self):
        self.process.kill()
        self.process.wait(PATIENCE)

    def close(self):
        """A daemon that died by itself, or dies badly now, fails the test."""
        try:
            if self.process.returncode is None:
                self.stop()
        finally:
            self.kill()

    def request(self, method, path, body=None, headers=None, control=False):
        connection = (UnixConnection(self.socket) if control else
                      http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE))
        try:
            connection.request(method, path, body, headers or {})
            return Reply(connection.getresponse())
        finally:
            connection.close()

    def get(self, path):
        return self.request("GET", path)

    def control(self, method, path, body=None, headers=None):
        return self.request(method, path, body, headers, control=True)

    def health(self):
        return self.get("/v1/health").json

    def devices(self):
        return self.get("/v1/devices").json["devices"]

    def holds(self):
        """The devices of each, by name."""
        return {hold["name"]: hold["devices"] for hold in self.get("/v1/holds").json["holds"]}

    def history(self, device=0, query=""):
        return self.get(f"/v1/devices/{device}/history?{query}").json["results"]

    def events(self, query=""):
        return self.get(f"/v1/events?{query}").json["events"]

    def metrics(self):
        """By series. Refuses a repeated series or family, which promtool lets pass."""
        lines = self.get("/metrics").text.split("\n")
        assert lines.pop() == ""
        samples = [line.rsplit(" ", 1) for line in lines if not line.startswith("#")]
        for names in ([name for name, _ in samples], [x for x in lines if x.startswith("#")]):
            assert len(names) == len(set(names))
        return {name: float(value) for name, value in samples}

    def runs(self, device, outcome="pass", probe="correctness"):
        labels = f'device="{device}",probe="{probe}",outcome="{outcome}"'
        return self.metrics().get(f"gpuwatch_probe_runs_total{{{labels}}}", 0)

    def workers(self):
        return children_of(self.pid)

    def workers_cost(self):
        """Page faults and CPU time of the workers that have ended, which any new one would raise."""
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(") ")[2].split()
        return fields[8], fields[13]

    def resident_kib(self):
        return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[1])

    def wait(self, condition, what):
        return wait_until(condition, lambda: f"{what}\n{self.get('/').text}\n{self.log}")

    def wait_device(self, condition, index=0, what="a device"):
        return self.wait(lambda: next(filter(condition, self.devices()[index:index + 1]), None), what)

    def wait_status(self, status, index=0):
        return self.wait_device(lambda device: device["status"] == status, index, status)

    def wait_reason(self, code, index=0):
        """Returns the reason."""
        device = self.wait_device(lambda device: code in codes(device), index, code)
        return device["reasons"][codes(device).index(code)]

    def wait_node(self, status, *reasons):
        def check():
            health = self.health()
            return health if (health["status"], codes(health)) == (status, list(reasons)) else None
        return self.wait(check, f"the node to be {status} {reasons}")

    def wait_idle(self):
        self.wait(lambda: not self.workers() and self.health()["status"] != "unknown"
                  and all(device["activity"] != "probing" for device in self.devices()), "quiet")

    def wait_ready(self):
        self.wait(lambda: self.get("/readyz").status == 200, "the first discovery")

    def wait_runs(self, device, more, outcome="pass"):
        target = self.runs(device, outcome) + more
        self.wait(lambda: self.runs(device, outcome) >= target, f"{more} more runs")
