"""The GPU kernel's tiling: chosen once for a model, stored, and pinned for a replay."""

import shutil

from harness import FLIP, SOURCE, gpu, gpu_id, wait_until
from probing import failure, passing_values, run_probe

TUNED = {"probe.throughput.tuning": "1m", "probe.throughput.iterations": 1,
         "probe.throughput.interval": "100ms", "probe.burn.size": 128, "probe.burn.iterations": 1,
         "health.baseline_samples": 1}


def quick_at(tile, number=0):
    """With room for only the smallest size, and slow enough that the host's load decides nothing."""
    return gpu(number, max_alloc=300_000, timestamps="dummy", mflops=500, mflops_of_tile={tile: 10**6})


def start(machine):
    daemon = machine.start(TUNED)
    wait_until(lambda: daemon.get("/readyz").status == 200, "discovery")
    return daemon


def measurements(daemon, number):
    passes = [result["values"] for result in daemon.history(gpu_id(number), "probe=throughput")[::-1]]
    return passes if passes and passes[-1].get("baseline_ratio") else None


def test_the_fastest_tiling_is_chosen_once_for_the_model_and_kept(machine):
    machine.fake(quick_at("64x128"))
    daemon = start(machine)
    first = wait_until(lambda: measurements(daemon, 0), "a measurement")[0]
    assert first["kernel"] == "gpu-64x128-v2"
    assert [entry["outcome"] for entry in first["tilings"]] == ["pass"] * 5
    daemon.control("POST", "/v1/runs?probes=burn&wait=5m")
    assert daemon.devices()[0]["probes"]["burn"]["values"]["kernel"] == "gpu-64x128-v2"
    daemon.stop()

    machine.fake(quick_at("128x64"), quick_at("128x64", 1))
    daemon = start(machine)
    later = wait_until(lambda: measurements(daemon, 1), "the sibling") + measurements(daemon, 0)[1:]
    assert {(values["kernel"], "tilings" in values) for values in later} == {("gpu-64x128-v2", False)}


def test_a_released_store_keeps_the_tiling_of_its_baselines(machine):
    machine.state.mkdir()
    shutil.copyfile(SOURCE / "tests/fixtures/format-1.db", machine.state / "state.db")
    machine.fake(quick_at("64x128", 1), quick_at("64x128", 5))
    daemon = start(machine)

    def probes_of(number):
        return daemon.get(f"/v1/devices/{gpu_id(number)}").json["probes"]

    wait_until(lambda: all("throughput" in probes_of(n) for n in (1, 5)), "both")
    old, new = (probes_of(n)["throughput"]["values"] for n in (1, 5))
    assert old["kernel"] == new["kernel"] == "gpu-128x128-v2" and "tilings" not in {**old, **new}
    assert old.get("baseline_gflops") != 0.292084993776  # which is the earlier kernel's


def test_a_pinned_size_or_tiling_is_not_tuned_and_a_replay_pins_the_tiling(machine):
    machine.fake(quick_at("64x128"))
    for pins, kernel in [({"size": 128}, "gpu-128x128-v2"), ({"tiling": "GPU-128x64"}, "gpu-128x64-v2")]:
        values = passing_values(machine, "throughput", tuning="1m", iterations=1, **pins)
        assert values["kernel"] == kernel and "tilings" not in values
    machine.fake(gpu(fault=FLIP))
    assert "--set probe.throughput.tiling=gpu-128x64" in failure(
        machine, "throughput", size=128, tiling="gpu-128x64")["evidence"]["replay"]


def test_tuning_keeps_to_its_budget(machine):
    machine.fake(quick_at("64x128"))
    values = passing_values(machine, "throughput", tuning="10ms", iterations=1)
    assert values["kernel"] == "gpu-128x128-v2" and values["tilings"][-1]["outcome"] == "skipped"


def test_a_tiling_that_is_unknown_or_does_not_fit_is_refused(machine):
    done = machine.run("--check-config", settings={"probe.burn.tiling": "big"})
    assert done.returncode == 64 and "gpu-128x64" in done.stderr
    machine.fake(gpu(max_work_group=64))
    code, result = run_probe(machine, "throughput", tiling="gpu-128x64")
    assert (code, result["outcome"]) == (2, "unsupported")
    assert "change probe.throughput.tiling" in result["message"]
