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

    def best(rate, head_size, causal):
        return max(case[rate] for cases in runs for case in cases
                   if (case["head_size"], case["causal"]) == (head_size, causal))

    for head_size, causal in ((case["head_size"], case["causal"]) for case in runs[0]):
        name = f"attention, head {head_size}{', causal' if causal else ''}"
        # The unfused form computes the masked half too. One that skipped it for free would have this rate.
        fused, unfused = best("gflops", head_size, causal), best("unfused_gflops", head_size, False)
        for other, theirs, target in (("unfused", unfused, 1.2), ("GEMM", gemm, 0.5)):
            show(f"{name}: {fused:.0f}, {other} {theirs:.0f}", f"{fused / theirs:.2f}x",
                 f"at least {target}x", fused / theirs >= target)


if __name__ == "__main__":
    run(main)
