"""Fused attention at sequence length 2048, beside the unfused form and beside our own GEMM."""

from bench import run, show
from probing import passing_values

TURNS = 4


def main(machine):
    """The sides take turns, and each is judged by its best."""
    runs, gemm = [], 0
    for _ in range(TURNS):
        runs.append(passing_values(machine, "attention", size=2048, iterations=3)["cases"])
        gemm = max(gemm, passing_values(machine, "throughput", size=2048, iterations=3)["gflops"])

    for cases in zip(*runs):
        name = f"attention, head {cases[0]['head_size']}{', causal' if cases[0]['causal'] else ''}"
        fused, unfused = (max(case[rate] for case in cases) for rate in ("gflops", "unfused_gflops"))
        for other, theirs, target in (("unfused", unfused, 1.2), ("GEMM", gemm, 0.5)):
            show(f"{name}: {fused:.0f}, {other} {theirs:.0f}", f"{fused / theirs:.2f}x",
                 f"at least {target}x", fused / theirs >= target)


if __name__ == "__main__":
    run(main)
