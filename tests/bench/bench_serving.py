"""The daemon under load and at rest: /metrics beside a bare server, memory, CPU, and 80 devices."""

import contextlib
import http.client
import statistics
import subprocess
import time
from pathlib import Path

from bench import run, show, wrk
from harness import BUILD, TINY_THROUGHPUT, gpu, write_files
from nodes import TRAINING, hardware_series, hgx
from ports import h100_adapters

ROUNDS = 3
REST_SECONDS = 240
SCRAPE_SECONDS = 30  # as in etc/prometheus
# The default probes, so that the page has all of its usual series.
HOURLY = {"probe.precision.interval": "1h", "probe.precision.size": 64, "probe.precision.iterations": 1,
          "probe.instructions.interval": "1h", "probe.instructions.size": 1,
          "probe.instructions.iterations": 1,
          "probe.bandwidth.interval": "1h", "probe.bandwidth.size": "1MiB", "probe.bandwidth.iterations": 1,
          "probe.transfer.interval": "1h", "probe.transfer.size": "1MiB", "probe.transfer.iterations": 1}
# No follow-ups, so that nothing is probed while it rests.
SETTLED = {**TINY_THROUGHPUT, "probe.correctness.interval": "1h", "health.baseline_samples": 1,
           "health.slow_percent": 99, "health.peer_percent": 99}


def count_results(daemon):
    return sum(len(device["probes"]) for device in daemon.devices())


@contextlib.contextmanager
def bare_server(page):
    """Yields the port on which libmicrohttpd alone serves those bytes."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(BUILD / "tests/bench/bare_http", **pipes) as process:
        try:
            process.stdin.write(page)
            process.stdin.close()
            yield int(process.stdout.readline())
        finally:
            process.terminate()


def show_beside_bare_server(daemon, path, what):
    with bare_server(daemon.get(path).body) as port:
        rounds = [[wrk(each, path).per_second for each in (daemon.port, port)] for _ in range(ROUNDS)]
    ours, theirs = map(statistics.median, zip(*rounds))
    ratio = statistics.median(a / b for a, b in rounds)
    show(f"{path}, {what}", f"{ours:.0f}/s", "10,000/s", ours >= 10000)
    show(f"  to bare libmicrohttpd's {theirs:.0f}/s", f"{ratio:.2f}x", "at least 0.9x", ratio >= 0.9)


def metrics_page(daemon):
    show_beside_bare_server(daemon, "/metrics",
                            f"8 devices of 18 links, {len(daemon.get('/metrics').body) // 1000} kB")
    packed = wrk(daemon.port, "/metrics", "-H", "Accept-Encoding: gzip").per_second
    show("  with gzip", f"{packed:.0f}/s", "10,000/s", packed >= 10000)


def dcgm_page(daemon):
    page = daemon.wait(lambda: (text := daemon.get("/metrics/dcgm").text).count("PROF_DRAM_ACTIVE{") == 8
                       and text, "every series")
    show_beside_bare_server(daemon, "/metrics/dcgm", f"8 devices, {len(page) // 1000} kB")


def stolen_ticks():
    return Path("/proc/stat").read_text().split()[8]


def p99s_without_steal(daemon):
    """A hypervisor that stops the whole machine for 100 ms decides any p99 that it falls in."""
    for _ in range(20):
        before, p99 = stolen_ticks(), wrk(daemon.port, "/metrics", "-d1s").p99_msec
        if stolen_ticks() == before:
            yield p99


def while_probing(daemon):
    run_id = daemon.control("POST", "/v1/runs?probes=burn").json["id"]
    daemon.wait(lambda: {device["activity"] for device in daemon.devices()} == {"probing"}
                and daemon.get(f"/v1/runs/{run_id}").json["progress"] > 0, "the burn")
    p99 = statistics.median(wrk(daemon.port, "/metrics").p99_msec for _ in range(ROUNDS))
    undisturbed = list(p99s_without_steal(daemon))
    assert daemon.control("DELETE", f"/v1/runs/{run_id}").json["state"] == "cancelled"
    show("  p99 while 8 burns fill the CPUs", f"{p99:.1f} ms", "under 25 ms", p99 < 25)
    if undisturbed:
        show(f"  the worst of {len(undisturbed)} seconds with no time stolen", f"{max(undisturbed):.1f} ms",
             "under 25 ms", max(undisturbed) < 25)
    daemon.wait_idle()
    mib = daemon.resident_kib() / 1024
    show("RSS after that load", f"{mib:.1f} MiB", "at most 12 MiB", mib <= 12)


def cpu_seconds(daemon):
    """Its own, and that of the workers that have ended."""
    fields = Path(f"/proc/{daemon.pid}/stat").read_text().rpartition(") ")[2].split()
    return sum(map(int, fields[11:15])) / 100


def at_rest(daemon):
    before = count_runs(daemon), cpu_seconds(daemon)
    for _ in range(REST_SECONDS // SCRAPE_SECONDS):
        time.sleep(SCRAPE_SECONDS)
        daemon.request("GET", "/metrics", headers={"Accept-Encoding": "gzip"})
    share = (cpu_seconds(daemon) - before[1]) / REST_SECONDS
    assert count_runs(daemon) == before[0]
    show("CPU between probes, workers and scrapes counted", f"{share:.3%}", "at most 0.1%", share <= 0.001)


def count_series(daemon):
    assert {(device["status"], len(device["links"])) for device in daemon.devices()} == {("healthy", 18)}
    count = len(hardware_series(daemon))
    show(f"series of links and hardware health, of {len(daemon.metrics())}", count, "at most 300",
         count <= 300)


def count_runs(daemon):
    return sum(value for name, value in daemon.metrics().items() if name.startswith("gpuwatch_probe_runs"))


def serve_eight(machine):
    hgx(machine, **{**TRAINING, "load": 0, "used": 1 << 20})
    daemon = machine.start({**SETTLED, **HOURLY, "probe.burn.duration": "10m", "probe.burn.size": 512,
                            "probe.burn.load": "fp32"})
    for probes in range(1, 7):
        daemon.wait(lambda: count_results(daemon) >= 8 * probes, "the probes")
    daemon.wait_idle()
    count_series(daemon)
    at_rest(daemon)
    metrics_page(daemon)
    dcgm_page(daemon)
    while_probing(daemon)


def page_seconds(daemon, path):
    """Each time just after a change, so that it is rendered afresh."""
    connection = http.client.HTTPConnection("127.0.0.1", daemon.port)
    times = []
    for _ in range(31):
        daemon.control("POST", "/v1/clear")
        start = time.perf_counter()
        connection.request("GET", path)
        connection.getresponse().read()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def cost_of(machine, count):
    """PoCL can be only eight devices, so the others take turns at getting their results."""
    hgx(machine, count)
    daemon = None
    for first in range(0, count, 8):
        machine.fake(*map(gpu, range(first, first + 8)))
        write_files(machine.sysfs, {"module/nvidia/version": first})  # has it list them again
        daemon = daemon or machine.start({**SETTLED, "devices.rescan": "1s"})
        daemon.wait(lambda: count_results(daemon) == 2 * (first + 8), "the probes")
    daemon.wait(lambda: not daemon.workers(), "quiet")
    wrk(daemon.port, "/metrics")
    return page_seconds(daemon, "/metrics"), page_seconds(daemon, "/v1/devices"), daemon.resident_kib()


def scale():
    costs = []
    for count in (8, 80):
        run(lambda machine: costs.append(cost_of(machine, count)))
    for what, unit, factor, few, many in zip(("a fresh /metrics", "/v1/devices", "RSS"), ("ms", "ms", "MiB"),
                                             (1000, 1000, 1 / 1024), *costs):
        show(f"80 devices to 8: {what}, {many * factor:.1f} to {few * factor:.1f} {unit}",
             f"{many / few:.1f}x", "at most 10x", many <= 10 * few)


def ports_at_rest(machine):
    """A reading each second stands for 30 times as long at the default interval."""
    hgx(machine)
    daemon = machine.start({**SETTLED, "telemetry.interval": "1s"})
    daemon.wait(lambda: count_results(daemon) == 16, "the probes")

    def share():
        before = cpu_seconds(daemon)
        time.sleep(REST_SECONDS / 4)
        return (cpu_seconds(daemon) - before) / (REST_SECONDS / 4 * SCRAPE_SECONDS)
    without = share()
    h100_adapters(machine)
    more = share() - without
    show("CPU that 9 RDMA ports add between probes", f"{more:.3%}", "at most 0.05%", more <= 0.0005)


if __name__ == "__main__":
    run(serve_eight)
    run(ports_at_rest)
    scale()
