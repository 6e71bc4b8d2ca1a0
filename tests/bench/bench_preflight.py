"""How fast a scheduler gets its answer: from the cache under load, and with a fresh probe."""

import re
import statistics
import subprocess
import time

from bench import run, show
from harness import SLOW, gpu


def p99_msec(daemon, path):
    report = subprocess.run(["wrk", "-t1", "-c16", "-d3s", "--latency",
                             f"http://127.0.0.1:{daemon.port}{path}"],
                            capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in report and "Socket errors" not in report, report
    number, unit = re.search(r"99%\s+([\d.]+)(\w+)", report).groups()
    return float(number) * {"us": 0.001, "ms": 1, "s": 1000}[unit]


def seconds_for(daemon, method, path):
    start = time.monotonic()
    assert daemon.control(method, path).status == 200
    return time.monotonic() - start


def main(machine):
    daemon = machine.start(SLOW)
    daemon.wait_node("healthy")
    seconds = statistics.median(seconds_for(daemon, "POST", "/v1/preflight?max_age=0") for _ in range(11))
    show("fresh pre-flight, one PoCL device", f"{seconds:.2f} s", "under 1 s", seconds < 1)
    daemon.stop()

    machine.fake(*map(gpu, range(8)))
    daemon = machine.start(SLOW)
    daemon.wait(lambda: daemon.get("/v1/preflight?count=8").status == 200, "eight passes")
    daemon.wait_idle()
    rounds = [(p99_msec(daemon, "/v1/preflight"), p99_msec(daemon, "/healthz")) for _ in range(3)]
    ours, floor = (statistics.median(each) for each in zip(*rounds))
    show(f"cached pre-flight, 8 devices, p99 ({ours / floor:.1f}x /healthz)", f"{ours:.2f} ms", "under 5 ms",
         ours < 5)


if __name__ == "__main__":
    run(main)
