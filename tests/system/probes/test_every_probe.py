"""Puts every declared probe through the same faults, with no knowledge of its kernels or its steps.

A row is a fault and its right result, which may depend on the probe's scope. A new probe joins by being
declared."""

import itertools
import os
import re
import signal
import time

import pytest

from catalog import PROBES, brief_settings
from cluster import add_adapter, fake_perftest
from cuda import use_cuda
from engines import kernel_text
from harness import BUILD, codes, gpu, wait_until
from reloading import SOCKET, Running

# test_probe_cluster.py has the faults of the one that only --once runs.
IN_A_DAEMON = {name: probe for name, probe in PROBES.items() if probe.scope != "cluster"}
pytestmark = pytest.mark.slow

TIMEOUT_SECONDS = 2
REFUSED = -4  # CL_MEM_OBJECT_ALLOCATION_FAILURE

# These kernels belong to the checks that all probes share.
CHECK_KERNELS = re.findall(r"^\w*(?:KERNEL|kernel)\b.*?(\w+)\(uint", kernel_text("exact", "replica"), re.M)


class Case:
    """A daemon that runs one probe, and only on request."""

    def __init__(self, machine, probe, n_devices, backend="opencl"):
        self.machine, self.probe, self.n_devices, self.backend = machine, probe, n_devices, backend
        self.name = "mine" if probe.is_external else probe.name
        self.section = "[command.mine]\nrun = true\n" if probe.is_external else f"[probe.{self.name}]\n"
        self.is_of_node = probe.scope in ("all_devices", "host")
        self.inject(None)
        if probe.name == "rdma":
            add_adapter(machine, "mlx5_0")
            fake_perftest(machine)
        if backend == "cuda":
            use_cuda(machine, n_devices)
        machine.env.update(LD_PRELOAD=str(BUILD / "tests/fakes/worker_preload.so"),
                           FAKE_SYSTEM=str(machine.folder))
        unscheduled = {f"probe.{name}.interval": "off" for name in IN_A_DAEMON
                       if not PROBES[name].is_external}
        settings = {**brief_settings(machine.folder, probe.name), **unscheduled, "telemetry.interval": "off"}
        self.running = Running(machine, SOCKET + self.section, settings)
        self.daemon = self.running.daemon
        self.daemon.wait_ready()

    def inject(self, fault, everywhere=False):
        """Into the last device. They have no matrix engine, so PoCL can run all their kernels."""
        faulty = range(self.n_devices) if everywhere else [self.n_devices - 1]
        self.machine.fake(*[gpu(n, sm=[5, 0], **({"fault": fault} if fault and n in faulty else {}))
                            for n in range(self.n_devices)])

    def inject_after_start_up(self, fault):
        """At the first read from the device."""
        started = self.machine.folder / "started"
        started.unlink(missing_ok=True)
        self.inject({**fault, "at": "read", "token": str(started)})

    def switch_on(self, name):
        """A fault of tests/fakes/worker_preload.c. For other probes it would strike the driver's linker."""
        switch = self.machine.folder / (name if self.probe.scope == "host" else f"{name}_in_layer")
        switch.touch()
        return switch

    def start(self):
        """Returns the run's path."""
        return "/v1/runs/" + self.daemon.control("POST", f"/v1/runs?probes={self.name}").json["id"]

    def results(self, path):
        """Empty while it runs."""
        run = self.daemon.get(path).json
        return [] if run["state"] == "running" else run["results"]

    def finish(self, path):
        """Returns the probe's first result."""
        return self.daemon.wait(lambda: self.results(path), "the run")[0]

    def run(self):
        return self.finish(self.start())

    def qualify(self):
        result = self.run()
        assert result["outcome"] == "pass", result
        assert result["backend"] == (None if self.probe.scope == "host" else self.backend)

    def start_and_pause(self, seconds=TIMEOUT_SECONDS):
        """Under that timeout. Returns the run's path, and the file whose removal lets it go on."""
        assert "reloaded" in self.running.reload(f"{SOCKET}{self.section}timeout = {seconds}s\n")
        switch = self.switch_on("program_pauses")
        self.inject_after_start_up({"do": "pause", "while": str(switch)})
        path = self.start()
        paused = self.machine.folder / "paused"
        self.daemon.wait(lambda: self.machine.layer_log("pause") or paused.exists(), "the pause")
        return path, switch

    def hold_and_cancel(self, path):
        assert self.daemon.control("PUT", "/v1/holds/job").status == 200
        self.daemon.control("DELETE", path)

    def faults(self):
        """What stands against the node, and against its devices."""
        harmless = {"not_probed", "cannot_probe"}
        return (set(codes(self.daemon.health())) - harmless,
                {code for device in self.daemon.devices() for code in codes(device)} - harmless)

    def assert_blamed(self, code):
        """A probe of the whole node cannot tell which device is at fault."""
        expected = ({"probe_failed"}, set()) if self.is_of_node else (set(), {code})
        self.daemon.wait(lambda: self.faults() == expected, expected)

    def assert_nothing_is_blamed(self):
        self.daemon.wait(lambda: not self.daemon.workers(), "any re-run")
        assert self.faults() == (set(), set())


def stop_after(case, flip):
    """Makes a hold arrive while the worker has the wrong bit in hand."""
    struck = len(case.machine.layer_log("await_stop"))
    case.inject({**flip, "await_stop": True})
    path = case.start()
    case.daemon.wait(lambda: case.machine.layer_log("await_stop")[struck:] or case.results(path), "the read")
    case.hold_and_cancel(path)


def flip_in_a_file_and_stop(case):
    case.switch_on("program_flips")
    path = case.start()
    case.daemon.wait((case.machine.folder / "paused").exists, "the program to find it")
    case.hold_and_cancel(path)


def flip_in_a_read_and_stop(case):
    """A probe need not check all that it reads, so this tries reads until one of them counts."""
    for after, min_bytes in itertools.product(range(5), (0, 4096)):
        flip = {"do": "xor", "on": "read", "after": after, "min_bytes": min_bytes, "times": 1, "word": 0,
                "mask": 1 << 30}
        stop_after(case, flip)
        if case.faults() != (set(), set()):
            break
        case.inject(None)
        case.daemon.control("DELETE", "/v1/holds/job?wait=2m")
        case.inject(flip)
        assert case.run()["outcome"] == "pass", "the stop lost a mismatch"


def wrong_bit_just_before_a_stop(case):
    case.qualify()
    (flip_in_a_file_and_stop if case.probe.scope == "host" else flip_in_a_read_and_stop)(case)
    (result, *_) = case.daemon.history("node" if case.is_of_node else 0, f"probe={case.name}")
    assert result["outcome"] == "fail" and result["values"]["mismatches"] > 0, result
    case.assert_blamed("suspect_result" if case.n_devices == 1 else "probe_failed")


def kernels_wrong_from_their_first_launch(case):
    """For a probe that only copies, the driver's copies stand for the kernels."""
    fault = {"do": "miscompile", "spare": CHECK_KERNELS}
    case.inject({"do": "skip", "on": "write"} if case.probe.only_copies else fault, everywhere=True)
    for _ in range(2):
        result = case.run()
        assert result["outcome"] != "pass", result
        assert case.machine.layer_log("miscompile") or result["evidence"]["systematic"], result
        case.assert_nothing_is_blamed()


def hang(case):
    case.qualify()
    result = case.finish(case.start_and_pause()[0])
    assert result["outcome"] == "error" and "timed out" in result["message"], result
    case.assert_blamed("hung")


def crash(case):
    case.qualify()
    case.inject_after_start_up({"do": "crash"})
    case.switch_on("program_crashes")
    for _ in range(2):
        result = case.run()
        assert result["outcome"] == ("fail" if case.probe.is_external else "error"), result
    if case.probe.scope == "host" and not case.probe.is_external:  # a tool of ours, not what it tests
        case.assert_nothing_is_blamed()
    else:
        case.assert_blamed("device_error")


def refused_allocation(case):
    case.qualify()
    case.inject({"do": "error", "at": "buffer", "code": REFUSED})
    case.switch_on("program_refused")
    for _ in range(2):
        result = case.run()
        assert result["outcome"] in ("error", "skipped", "unsupported"), result
    case.assert_nothing_is_blamed()
    assert ("cannot_probe" in codes(case.daemon.devices()[0])) == (case.name == "correctness")


def starved_host(case):
    """Neither the daemon nor its worker can run, for longer than the timeout."""
    case.qualify()
    runs_our_tool = case.probe.scope == "host" and not case.probe.is_external
    seconds = TIMEOUT_SECONDS * (3 if runs_our_tool else 1)  # fio takes seconds just to start four times
    path, switch = case.start_and_pause(seconds)
    (worker,) = case.daemon.workers()
    os.kill(case.daemon.pid, signal.SIGSTOP)
    try:
        os.killpg(worker, signal.SIGSTOP)
        deadline = time.monotonic() + 1.1 * seconds
        wait_until(lambda: time.monotonic() > deadline, "the timeout to pass")
    finally:
        os.kill(case.daemon.pid, signal.SIGCONT)
    case.daemon.health()  # the daemon is the first to run again
    switch.unlink()
    os.killpg(worker, signal.SIGCONT)
    result = case.finish(path)
    assert result["outcome"] in ("pass", "skipped"), result
    case.assert_nothing_is_blamed()


# Each fault, and the probes that it can strike.
TABLE = {
    # All that we know of a site's command is its exit status, which means nothing once it is signalled.
    # And perftest compares no data.
    wrong_bit_just_before_a_stop: lambda probe: not probe.is_external and probe.name != "rdma",
    # A probe of the host opens no device, so it has neither kernels nor a driver.
    kernels_wrong_from_their_first_launch: lambda probe: probe.scope != "host",
    refused_allocation: lambda probe: True,
    hang: lambda probe: True,
    crash: lambda probe: True,
    starved_host: lambda probe: True,
}


@pytest.mark.parametrize("probe, fault", [
    pytest.param(probe, fault, id=f"{probe.name}-{fault.__name__}")
    for probe in IN_A_DAEMON.values() for fault, applies in TABLE.items() if applies(probe)])
def test_a_fault_gets_its_verdict(machine, probe, fault):
    fault(Case(machine, probe, 2 if probe.scope == "all_devices" else 1))


@pytest.mark.parametrize("name", [name for name, probe in PROBES.items() if probe.scope == "with_peers"])
def test_a_wrong_bit_on_a_peer_just_before_a_stop_counts_too(machine, name):
    wrong_bit_just_before_a_stop(Case(machine, PROBES[name], 2))


ON_DEVICES = [probe for probe in IN_A_DAEMON.values() if probe.scope != "host"]


@pytest.mark.cuda
@pytest.mark.parametrize("probe, fault", [
    pytest.param(probe, fault, id=f"{probe.name}-{fault.__name__}")
    for probe in ON_DEVICES for fault, applies in TABLE.items() if applies(probe)])
def test_a_fault_gets_the_same_verdict_through_cuda(machine, probe, fault):
    fault(Case(machine, probe, 2 if probe.scope == "all_devices" else 1, "cuda"))


@pytest.mark.cuda
@pytest.mark.parametrize("probe", ON_DEVICES, ids=lambda probe: probe.name)
def test_what_has_never_passed_through_cuda_condemns_nothing_when_it_crashes(machine, probe):
    case = Case(machine, probe, 2 if probe.scope == "all_devices" else 1, "cuda")
    for _ in range(2):
        case.inject_after_start_up({"do": "crash"})
        assert case.run()["outcome"] != "fail"
    case.assert_nothing_is_blamed()
