"""The bandwidth probe beside the same loops in native threaded C, and beside clpeak."""

import json
import re
import subprocess

from bench import run, show
from harness import BUILD

NATIVE = BUILD / "tests/bench/native_stream"
TURNS = 3
ROUNDS = 6


def output_of(machine, *command):
    """At the worker's priority, so that other load weighs on both sides alike."""
    return subprocess.run(["nice", "-n", "10", *map(str, command)], env=machine.env, check=True, text=True,
                          capture_output=True).stdout


def probe(machine):
    code, report = machine.once("bandwidth", settings={"probe.bandwidth.iterations": ROUNDS})
    assert code == 0, report
    return report["devices"][0]["probes"]["bandwidth"]["values"]


def clpeak(machine):
    text = output_of(machine, "clpeak", "--global-bandwidth")
    return max(float(figure) for figure in re.findall(r"float\d*\s*: ([\d.]+)", text))


def compare(loop, ours, other, theirs, target):
    best = max(values[f"{loop}_gb_per_second"] for values in ours)
    show(f"bandwidth {loop} {best:.1f} GB/s, {other} {theirs:.1f}", f"{best / theirs:.2f}x",
         f"at least {target}x", best / theirs >= target)


def main(machine):
    """The sides take turns, and each is judged by its best."""
    ours, native = [], []
    for turn in range(TURNS):
        ours.append(probe(machine))
        native.append(json.loads(output_of(machine, NATIVE, ours[0]["size"], ROUNDS)))
        if turn == TURNS // 2:  # once, as it is slow and takes the best of five kernels itself
            peak = clpeak(machine)
    for loop in ("copy", "triad"):
        compare(loop, ours, "native C", max(rates[loop] for rates in native), 0.95)
    compare("dot", ours, "clpeak", peak, 0.9)


if __name__ == "__main__":
    run(main)
