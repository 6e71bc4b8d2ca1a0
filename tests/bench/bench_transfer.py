"""The transfer probe beside clpeak's blocking writes and reads."""

import re
import subprocess

from bench import run, show
from direct import on_devices

TURNS = 2
CALLS = {"host_to_device": "enqueueWriteBuffer", "device_to_host": "enqueueReadBuffer"}


def probe(machine):
    result = on_devices(machine, "transfer")
    assert result["outcome"] == "pass", result
    return {way: result["values"][f"{way}_gb_per_second"] for way in CALLS}


def clpeak(machine):
    text = subprocess.run(["clpeak", "--transfer-bandwidth"], env=machine.env, check=True, text=True,
                          capture_output=True).stdout
    return {way: float(re.search(rf"{call} +: ([\d.]+)", text)[1]) for way, call in CALLS.items()}


def main(machine):
    """The sides take turns, and each is judged by its best."""
    turns = [(probe(machine), clpeak(machine)) for _ in range(TURNS)]
    for way in CALLS:
        ours, theirs = (max(rates[way] for rates in side) for side in zip(*turns))
        show(f"transfer {way} {ours:.1f} GB/s, clpeak {theirs:.1f}", f"{ours / theirs:.2f}x",
             "at least 0.95x", ours / theirs >= 0.95)


if __name__ == "__main__":
    run(main)
