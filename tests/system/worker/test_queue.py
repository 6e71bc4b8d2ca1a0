"""Products that are queued behind one another.

The worker queues them only once profiling events have agreed with its clock, which a busy machine can
spoil. So each test repeats its run until they were queued."""

import pytest

from harness import gpu, wait_until
from probing import run_probe

SIZE = 128
LAUNCH = 40


def throughput(machine):
    return run_probe(machine, "throughput", "--seed", 1, size=SIZE, iterations=57)[1]


def until_queued(machine, part, key):
    return wait_until(lambda: (found := throughput(machine)[part])[key] and found, "a queue")


def test_exactly_the_iterations_asked_for_are_timed_and_all_are_checked(machine):
    machine.fake(gpu())
    values = until_queued(machine, "values", "queued_launches")
    assert (values["iterations"], values["timer"], values["mismatches"]) == (57, "device", 0)
    assert values["elements_checked"] >= (values["queued_launches"] + 3) * SIZE * SIZE


@pytest.mark.parametrize("fault, wrong_outputs", [
    ({"do": "xor", "argument": 5, "word": 300, "mask": 1}, 1), ({"do": "skip"}, SIZE * SIZE)],
    ids=["bit", "skip"])
def test_one_wrong_launch_leaves_the_evidence_that_it_would_alone(machine, fault, wrong_outputs):
    fault = {**fault, "kernel": "gemm", "after": LAUNCH, "times": 1}
    machine.fake(gpu(fault=fault))
    queued = until_queued(machine, "evidence", "queued")
    machine.fake(gpu(fault=fault, timestamps="dummy"))
    alone = throughput(machine)["evidence"]
    assert (queued["launch"], queued["wrong_outputs"]) == (LAUNCH, wrong_outputs)
    assert {**queued, "queued": False} == alone
