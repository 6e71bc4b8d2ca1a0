"""The llm probe: its figures, its shapes, and that no wrong weight, bit or idle launch gets by."""

import pytest

from harness import gpu
from layouts import use_faulty_cpu, use_layout
from probing import failure, host_has, passing_values, run_probe, use_oclgrind

pytestmark = pytest.mark.slow

TINY = {"size": 64, "iterations": 2}
TINY_PARAMETERS = 2 * (64 * 128 + 64 * 64 + 3 * 64 * 128 + 2 * 64) + 64 + 2 * 64 * 256
PROMPT, DECODED = 6, 3
MATVECS = 1 + DECODED * (2 * 4 + 1)  # in a round of the tiny shape, whose last is the logits'

# Launches of each kernel in a round of the tiny shape.
LAUNCHES = {"llm_embed": 4, "llm_norm": 21, "llm_matvec": MATVECS, "llm_rope": 8, "llm_attend": 8,
            "llm_add": 16, "llm_swiglu": 8, "llm_logits": 4, "gemm_": 8}


@pytest.mark.parametrize("layout, sequences", [
    ({"lanes": 8}, 1), ({"compute_units": 48}, 3), ({"max_work_group": 20, "local_memory": 4096}, 2),
], ids=["cpu", "gpu", "small limits"])
@pytest.mark.parametrize("size, model, parameters", [(64, "tiny", TINY_PARAMETERS), (256, "mini", 4000000)])
def test_it_passes_with_every_value(machine, layout, sequences, size, model, parameters):
    use_layout(machine, **layout)
    code, result = run_probe(machine, "llm", size=size, iterations=1)
    values = result["values"]
    assert (code, values["mismatches"], values["size"], values["iterations"]) == (0, 0, size, 1), result
    assert (values["model"], values["parameters"], values["sequences"]) == (model, parameters, sequences)
    assert values["elements_checked"] > 2 * parameters and 0 < values["max_abs_error"] < 1e-4
    assert values["prefill_tokens_per_second"] > 0
    bytes_a_token = 1e9 * values["decode_gb_per_second"] / values["decode_tokens_per_second"]
    assert 3 * parameters < bytes_a_token < 4 * parameters
    assert "synthetic" in result["message"] and "not comparable" in result["message"]


@pytest.mark.parametrize("fills, tensor, step, row", [
    (3, "qkv", "weights of layer 1", 7), (12, "embedding", "weights", 15), (14, "output", "weights", 3),
])
def test_one_wrong_bit_in_a_weight_is_found_and_replays(machine, fills, tensor, step, row):
    use_faulty_cpu(machine, {"do": "xor", "kernel": "llm_fill", "argument": 4, "word": 1000, "mask": 1,
                             "after": fills, "times": 1})
    evidence = failure(machine, "llm", **TINY)["evidence"]
    (first,) = evidence["first"]
    assert (evidence["tensor"], evidence["step"], evidence["systematic"]) == (tensor, step, False)
    assert first["row"] == row and int(first["expected"], 16) ^ int(first["actual"], 16) == 1


def test_a_weight_that_changes_after_its_last_use_is_found(machine):
    use_faulty_cpu(machine, {"do": "xor", "kernel": "llm_matvec", "argument": 2, "word": 9, "mask": 1,
                             "after": 3 * MATVECS - 1, "times": 1})
    evidence = failure(machine, "llm", **TINY)["evidence"]
    assert (evidence["tensor"], evidence["launch"], evidence["systematic"]) == ("output", 1, False)


@pytest.mark.parametrize("kernel, argument, mask, turn, step", [
    ("llm_logits", 3, 1, 3, "decoding position 8"), ("llm_rope", 10, 1 << 16, 0, "prefill"),
    ("llm_rope", 11, 1 << 16, 2, "decoding position 6"), ("llm_swiglu", 3, 1 << 16, 4, "decoding position 7"),
], ids=["logit", "cached key", "cached value", "activation"])
def test_a_wrong_value_on_the_way_is_found_and_replays(machine, kernel, argument, mask, turn, step):
    use_faulty_cpu(machine, {"do": "xor", "kernel": kernel, "argument": argument, "word": 1, "mask": mask,
                             "after": 2 * LAUNCHES[kernel] + turn, "times": 1})
    result = failure(machine, "llm", **TINY)
    evidence = result["evidence"]
    assert (evidence["step"], evidence["launch"], evidence["systematic"]) == (step, 2, False)
    assert "decode_tokens_per_second" not in result["values"]


@pytest.mark.parametrize("kernel", LAUNCHES)
def test_a_launch_that_does_nothing_fails_though_the_last_round_was_right(machine, kernel):
    use_faulty_cpu(machine, {"do": "skip", "kernel": kernel, "after": LAUNCHES[kernel], "times": 1})
    code, result = run_probe(machine, "llm", **TINY)
    assert (code, result["evidence"]["launch"], result["evidence"]["step"]) == (1, 1, "prefill")


def test_a_device_that_runs_nothing_fails(machine):
    use_faulty_cpu(machine, {"do": "skip", "kernel": ""})
    assert run_probe(machine, "llm", **TINY)[1]["outcome"] == "fail"


def test_only_an_error_in_every_sequence_looks_like_the_compiler(machine):
    machine.fake(gpu(fault={"do": "edit", "source": "llm_rope", "old": "turn.yyww", "new": "turn.wwyy"}))
    assert failure(machine, "llm", **TINY)["evidence"]["systematic"]
    nan = {"do": "set", "kernel": "llm_embed", "argument": 5, "word": 0, "value": 0x7FC00000}
    machine.fake(gpu(fault=nan))
    evidence = failure(machine, "llm", **TINY)["evidence"]
    assert (evidence["launch"], evidence["systematic"]) == (0, False)


def test_delay_shows_in_both_rates(machine):
    use_faulty_cpu(machine, {"do": "delay", "kernel": "llm_logits", "usec": 30000})
    values = passing_values(machine, "llm", **TINY)
    assert values["prefill_tokens_per_second"] <= PROMPT / 0.03
    assert values["decode_tokens_per_second"] <= 1 / 0.03


def test_a_slow_device_ends_early_instead_of_timing_out(machine):
    use_faulty_cpu(machine, {"do": "delay", "kernel": "llm_logits", "usec": 10000})
    passing_values(machine, "llm", **TINY)  # compiles
    code, result = run_probe(machine, "llm", size=64, iterations=1000, timeout="4s")
    assert code == 0 and "stopped early" in result["message"] and result["values"]["iterations"] < 100


@pytest.mark.parametrize("device, available_mib, model", [
    ({"unified": 0, "memory": 400 << 20}, 9999, "mini"), ({"max_alloc": 1 << 20}, 9999, "tiny"),
    ({}, 500, "mini"),
], ids=["card's memory", "allocation limit", "host's memory"])
def test_the_shape_keeps_within_the_memory(machine, device, available_mib, model):
    machine.fake(gpu(type="cpu", **device))
    host_has(machine, available_mib)
    assert passing_values(machine, "llm", iterations=1)["model"] == model
    code, result = run_probe(machine, "llm", size=4096)
    assert (code, result["outcome"]) == (2, "unsupported") and "probe.llm.size" in result["message"]


def test_a_width_that_is_not_in_the_table_gets_the_list(machine):
    done = machine.run("--once", "llm", settings={"probe.llm.size": 100})
    assert done.returncode != 0 and "tiny (64), mini (256)" in done.stdout + done.stderr


@pytest.mark.parametrize("layout", [{"lanes": 4}, {"max_work_group": 8}], ids=["cpu", "gpu"])
@pytest.mark.oclgrind
def test_the_kernels_are_clean_under_oclgrind(machine, layout):
    """An injected error ends the run after its first round."""
    error = {"do": "error", "kernel": "llm_embed", "after": LAUNCHES["llm_embed"]}
    use_layout(machine, **layout, fault=error)
    log = use_oclgrind(machine)
    result = run_probe(machine, "llm", size=64)[1]
    assert (result["outcome"], result["values"]["mismatches"], log.read_text()) == ("error", 0, "")
    assert result["values"]["elements_checked"] >= TINY_PARAMETERS + (1 + DECODED) * 256


@pytest.mark.parametrize("probe", ["llm", "attention"])
def test_a_device_that_does_not_round_to_nearest_is_not_judged(machine, probe):
    machine.fake(gpu(fp_config=0))
    assert run_probe(machine, probe)[1]["outcome"] == "unsupported"
