"""Takes docs/status-page.png: the real daemon on four fake GPUs, one of which goes wrong.

    python3 tests/support/screenshot.py [FILE]

It needs chromium and pngquant, and takes five minutes, since temperatures are kept by the minute.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from browser import Browser, Tab
from harness import FLIP, SOURCE, Machine, gpu, gpu_id
from nodes import h100s, nvml

NAME = "Simulated GPU"
COUNT, FAULTY, HELD = 4, 2, 3
WARMING = (0, 3, 9, 12, 11, 14)  # degrees, for each minute
SETTINGS = {"probe.correctness.interval": "1m", "probe.throughput.interval": "15s",
            "probe.throughput.size": 256, "probe.throughput.iterations": 3, "telemetry.interval": "10s",
            "health.baseline_samples": 5, "health.slow_percent": 10}


def dress(machine, faulty=None):
    machine.fake(*[gpu(n, name=NAME, mflops=100, **({"fault": FLIP} if n == faulty else {}))
                   for n in range(COUNT)])


def warm_up(machine, daemon, start, end):
    def minutes():
        return len(daemon.get("/v1/devices/0/temperatures").json["samples"])

    for minute, degrees in list(enumerate(WARMING))[start:end]:
        daemon.wait(lambda: minutes() > minute, "the next minute")
        machine.vendor(nvml=[nvml(n, name=NAME, temperature=38 + 2 * n + degrees * (n + 1) // 3,
                                  power=71500 + 2300 * n) for n in range(COUNT)])


def stage(machine):
    h100s(machine, COUNT, name=NAME)
    (machine.vendors / "pocl.icd").rename(machine.vendors / "nvidia.icd")  # or NVIDIA's is a source down
    dress(machine)
    daemon = machine.start(SETTINGS)
    daemon.wait_node("healthy")
    warm_up(machine, daemon, 0, len(WARMING) - 1)
    daemon.control("PUT", f"/v1/holds/slurm-4131?devices={HELD}&ttl=4h&reason=training+run")
    daemon.control("PUT", f"/v1/holds/slurm-4127?devices={FAULTY}")
    warm_up(machine, daemon, len(WARMING) - 1, len(WARMING))
    dress(machine, FAULTY)
    daemon.control("DELETE", "/v1/holds/slurm-4127?wait=1m")
    daemon.wait_device(lambda device: device["probes"]["throughput"]["outcome"] == "fail", FAULTY)
    return daemon


def photograph(browser, daemon):
    tab = Tab(browser, f"http://127.0.0.1:{daemon.port}/")
    tab.call("Emulation.setScrollbarsHidden", hidden=True)
    tab.wait(lambda: len(tab.texts(".row .plot")) == 2 * COUNT, "the plots")
    tab.click(f'[data-toggle="{gpu_id(FAULTY)}"] button')
    third_event = tab.each(".events li", "e.getBoundingClientRect().bottom + scrollY")[2]
    tab.resize(1280, round(third_event))
    return tab.screenshot()


def main(output=SOURCE / "docs/status-page.png"):
    with tempfile.TemporaryDirectory(prefix="gpuwatch-") as folder:
        machine, browser = Machine(folder), Browser()
        try:
            picture = photograph(browser, stage(machine))
        finally:
            browser.close()
            machine.close()
    smaller = subprocess.run(["pngquant", "--nofs", "-"], input=picture, stdout=subprocess.PIPE, check=True)
    Path(output).write_bytes(smaller.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
