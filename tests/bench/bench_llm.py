"""How fast decoding streams 394 MB of weights, beside the bandwidth probe's copy."""

from bench import run, show
from probing import passing_values

TURNS = 3


def main(machine):
    """The sides take turns, and each is judged by its best."""
    decode = copy = 0
    for _ in range(TURNS):
        decode = max(decode, passing_values(machine, "llm", size=1024, iterations=2)["decode_gb_per_second"])
        copy = max(copy, passing_values(machine, "bandwidth", iterations=6)["copy_gb_per_second"])
    show(f"llm decode {decode:.1f} GB/s, bandwidth copy {copy:.1f}", f"{decode / copy:.0%}", "at least 70%",
         decode / copy >= 0.7)


if __name__ == "__main__":
    run(main)
