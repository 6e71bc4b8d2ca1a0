"""The attention probe: its figures, its bound, and that no wrong bit or idle launch gets by."""

import pytest

from harness import gpu
from layouts import use_faulty_cpu, use_layout
from probing import failure, host_has, passing_values, run_probe, use_oclgrind

pytestmark = pytest.mark.slow

SMALL = {"size": 150, "iterations": 2}
RATES = ("gflops", "backward_gflops", "unfused_gflops")
FORWARD_OUT, FORWARD_LSE = 6, 7  # among the kernel's arguments

# One edited program serves four tests, since each costs ten compilations. Its exp is 6 ulp high or low, by
# the last bit of its argument. The size chooses a bug, through the number of work-groups of 24 rows.
NO_RESCALING, MASK_OFF_BY_ONE, NO_DELTA = 150, 170, 200
POWER = "as_vector(as_bits(whole) << 23)"


def at_size(size):
    return f"(get_num_groups(0) == {-(-size // 24)})"


def edit(change, *more):
    old, new = change
    return {"do": "edit", "source": "attention_forward", "old": old, "new": new,
            **({"and": edit(*more)} if more else {})}


EDITED = edit(
    (POWER, f"{POWER} * as_vector(0x3f7ffff4 + 18 * (as_bits(x) & 1))"),
    ("keep[t % VECTORS] * sums[t]", f"{at_size(NO_RESCALING)} ? sums[t] : keep[t % VECTORS] * sums[t]"),
    ("< (float)(first_key + j)", f"< (float)(first_key + j) - {at_size(MASK_OFF_BY_ONE)}"),
    ("d_block[at] - delta[head + i + r]", f"d_block[at] - ({at_size(NO_DELTA)} ? 0 : delta[head + i + r])"))


@pytest.mark.parametrize("layout, kernel", [
    ({"lanes": 8}, "cpu-24x128"), ({"lanes": 16}, "cpu-48x128"), ({}, "gpu-64x64-v2"),
    ({"max_work_group": 100, "local_memory": 8192}, "gpu-16x16-v2"),
], ids=["cpu", "wide cpu", "gpu", "small limits"])
@pytest.mark.parametrize("size", [1, 141])
def test_it_passes_with_every_value_at_odd_sizes(machine, layout, kernel, size):
    use_layout(machine, **layout)
    values = passing_values(machine, "attention", size=size, iterations=2)
    assert (values["kernel"], values["size"], values["iterations"]) == (kernel, size, 2)
    cases = values["cases"]
    assert [(case["head_size"], case["causal"]) for case in cases] == [
        (128, False), (128, True), (64, False), (64, True)]
    assert all(case[rate] > 0 and values[rate] == cases[0][rate] for case in cases for rate in RATES)
    assert values["speedup"] == pytest.approx(values["gflops"] / values["unfused_gflops"])
    assert 0 < values["max_abs_error"] == max(case["max_abs_error"] for case in cases) < 1e-4
    assert values["max_share_of_bound"] < 0.1
    fused = sum(size * case["heads"] * (4 * case["head_size"] + 2) for case in cases)
    unfused = sum(size * case["heads"] * case["head_size"] for case in cases)  # if it takes every head
    assert 3 * fused < values["elements_checked"] <= 3 * (fused + unfused)  # in three launches


@pytest.mark.parametrize("kernel, argument, tensor", [
    ("attention_forward", FORWARD_OUT, "out"), ("attention_forward", FORWARD_LSE, "lse"),
    ("attention_backward_q", 10, "d_q"),
    ("attention_backward_kv", 9, "d_k"), ("attention_backward_kv", 10, "d_v"),
])
def test_one_wrong_bit_in_any_output_is_found_and_replays(machine, kernel, argument, tensor):
    columns = 1 if tensor == "lse" else 128
    use_faulty_cpu(machine, {"do": "xor", "kernel": kernel, "argument": argument, "mask": 1, "after": 2,
                             "word": (150 + 77) * columns})
    result = failure(machine, "attention", **SMALL)
    evidence = result["evidence"]
    (first,) = evidence["first"]
    assert (evidence["tensor"], evidence["launch"], evidence["systematic"]) == (tensor, 2, False)
    assert (first["copy"], first["row"], first["column"]) == (1, 77, 0)
    assert int(first["expected"], 16) ^ int(first["actual"], 16) == 1
    assert result["values"]["mismatches"] == 1 and "gflops" not in result["values"]


@pytest.mark.parametrize("change", [{"do": "xor", "mask": 1}, {"do": "set", "value": 0x7FC00000}])
def test_a_fault_in_the_very_answer_that_others_must_match_is_the_hardwares(machine, change):
    use_faulty_cpu(machine, {**change, "kernel": "attention_forward", "argument": FORWARD_OUT, "word": 5})
    evidence = failure(machine, "attention", **SMALL)["evidence"]
    assert (evidence["launch"], evidence["systematic"], evidence["first"][0]["column"]) == (0, False, 5)


@pytest.mark.parametrize("kernel, after", [
    ("attention_forward", 1), ("attention_backward_q", 1), ("attention_backward_kv", 1),
    ("attention_softmax", 1), ("gemm_", 3), ("replica_digest", 13),
])
def test_a_launch_that_does_nothing_fails_though_the_last_one_was_right(machine, kernel, after):
    use_faulty_cpu(machine, {"do": "skip", "kernel": kernel, "after": after, "times": 1})
    code, result = run_probe(machine, "attention", **SMALL)
    assert (code, result["evidence"]["launch"], result["evidence"]["systematic"]) == (1, 1, False)


@pytest.mark.parametrize("size, step, tensor", [
    (NO_RESCALING, "forward, head size 128", "out"),
    (MASK_OFF_BY_ONE, "forward, head size 128, causal", "out"),
    (NO_DELTA, "backward, head size 128", "d_k"),
], ids=["no rescaling", "mask off by one", "no delta"])
def test_float64_catches_a_kernel_that_is_wrong_in_every_head(machine, size, step, tensor):
    use_faulty_cpu(machine, EDITED)
    evidence = failure(machine, "attention", size=size, iterations=2)["evidence"]
    assert (evidence["step"], evidence["tensor"], evidence["systematic"]) == (step, tensor, True)
    assert evidence["first"][0]["bound"] > 0


def test_an_exp_beyond_the_limit_of_opencl_still_passes(machine):
    use_faulty_cpu(machine, EDITED)
    assert passing_values(machine, "attention", size=700, iterations=1)["max_share_of_bound"] < 0.1


@pytest.mark.parametrize("kernel, rate, products", [
    ("attention_forward", "gflops", 2), ("attention_backward_kv", "backward_gflops", 5),
    ("attention_softmax", "unfused_gflops", 2),
])
def test_delay_shows_in_the_rate(machine, kernel, rate, products):
    use_faulty_cpu(machine, {"do": "delay", "kernel": kernel, "usec": 30000})
    values = passing_values(machine, "attention", size=150, iterations=1)
    assert values[rate] <= products * 2 * values["heads"] * 150 * 150 * 128 / 0.03 / 1e9


def test_a_slow_device_ends_early_instead_of_timing_out(machine):
    use_faulty_cpu(machine, {"do": "delay", "kernel": "attention_forward", "usec": 20000})
    passing_values(machine, "attention", **SMALL)  # compiles
    code, result = run_probe(machine, "attention", size=150, iterations=1000, timeout="4s")
    assert code == 0 and "stopped early" in result["message"] and len(result["values"]["cases"]) == 4


def test_a_pinned_size_that_would_outlast_the_timeout_is_skipped(machine):
    use_layout(machine, lanes=8)
    passing_values(machine, "attention", **SMALL)  # compiles
    use_faulty_cpu(machine, {"do": "delay", "kernel": "attention_", "usec": 100000})
    code, result = run_probe(machine, "attention", size=150, timeout="3s")
    assert (code, result["outcome"]) == (2, "skipped") and "probe.attention.size" in result["message"]


def test_memory_is_linear_in_the_length_and_long_passes_are_cut(machine):
    """One head's scores would take 16 MB, and the backward pass is two launches' worth."""
    machine.fake(gpu(type="cpu", max_alloc=4 << 20))
    assert passing_values(machine, "attention", size=2001, iterations=1)["size"] == 2001


def test_the_size_keeps_within_the_memory(machine):
    machine.fake(gpu(type="cpu", max_alloc=300 << 10))
    assert passing_values(machine, "attention", iterations=1)["size"] == 256
    machine.fake(gpu(type="cpu"))
    host_has(machine, 200)
    code, result = run_probe(machine, "attention", size=65536)
    assert (code, result["outcome"]) == (2, "unsupported") and "probe.attention.size" in result["message"]


@pytest.mark.parametrize("layout, kernel", [
    ({"lanes": 4}, "cpu-12x128"), ({"max_work_group": 1}, "gpu-4x4-v2"),
    ({"max_work_group": 16}, "gpu-16x16-v2"),
], ids=["cpu", "lone work-item", "gpu"])
@pytest.mark.oclgrind
def test_the_kernels_are_clean_under_oclgrind(machine, layout, kernel):
    """The allocation limit leaves two heads. An idle launch ends the run once it has been causal."""
    idle = {"do": "skip", "kernel": "attention_forward", "after": 3}
    use_layout(machine, **layout, max_alloc=7000, fault=idle)
    log = use_oclgrind(machine)
    evidence = run_probe(machine, "attention", size=5, iterations=1)[1]["evidence"]
    assert (evidence["step"], evidence["launch"]) == ("forward, head size 128, causal", 1)
    assert (evidence["kernel"], log.read_text()) == (kernel, "")
