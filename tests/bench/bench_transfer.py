"""The transfer probe beside memcpy(), which is all that a transfer is on a CPU device."""

import statistics
import time

from bench import run, show
from direct import on_devices

TURNS = 3
COPIES = 12
SKEW = 2048  # as the probe has it: buffers at the same offset in their pages compete for the cache
WAYS = ("host_to_device", "device_to_host")


def probe(machine):
    result = on_devices(machine, "transfer")
    assert result["outcome"] == "pass", result
    return result["values"]


def memcpy(size):
    """By the probe's statistic, between buffers whose pages are already there."""
    source, target = memoryview(bytearray(b"a") * (size + SKEW))[SKEW:], memoryview(bytearray(b"b") * size)
    seconds = []
    for _ in range(COPIES):
        start = time.perf_counter()
        target[:] = source
        seconds.append(time.perf_counter() - start)
    return size / statistics.quantiles(seconds)[0] / 1e9


def main(machine):
    """The sides take turns, and each is judged by its best."""
    runs, theirs = [], 0
    for _ in range(TURNS):
        runs.append(probe(machine))
        theirs = max(theirs, memcpy(runs[0]["size"]))
    for way in WAYS:
        ours = max(values[f"{way}_gb_per_second"] for values in runs)
        show(f"transfer {way} {ours:.1f} GB/s, memcpy {theirs:.1f}", f"{ours / theirs:.2f}x",
             "at least 0.95x", ours / theirs >= 0.95)


if __name__ == "__main__":
    run(main)
