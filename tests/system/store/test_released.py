"""The state folder of the last release, which every later version must open whole.

tests/fixtures/released/state.db was written by commit d15a80a, on the six GPUs of fake(). Never
regenerate it. expected.json holds its settings, the faults that were injected, and what that
version showed after a restart.

    0  healthy and held, with a baseline, and `bandwidth` qualified
    1  held; gave a wrong result in every probe
    2  paused, after Xid 48
    3  stopped during the re-run of a wrong result
    4  held; hung in `throughput`
    5  the other device of `allreduce`
"""

import json
import shlex
import shutil
import sqlite3
import struct
from contextlib import closing

import pytest

from harness import FLIP, HANG, SOURCE, codes, gpu

FIXTURE = SOURCE / "tests/fixtures/released"
EXPECTED = json.loads((FIXTURE / "expected.json").read_text())
# The fixture's boot clock is not this machine's, so its passes may seem to be of any age.
SETTINGS = {**EXPECTED["settings"], "health.max_unchecked": "off"}


def stored(sql, *parameters):
    """Each row's last column is JSON."""
    with closing(sqlite3.connect(f"{(FIXTURE / 'state.db').as_uri()}?immutable=1", uri=True)) as db:
        return [(*row[:-1], json.loads(row[-1])) for row in db.execute(sql, parameters)]


def fake(machine, faults):
    """GPUs 1 and 5 have no matrix engine, so that PoCL can run `precision` on them."""
    machine.fake(*(gpu(n, sm=[5 if n in (1, 5) else 9, 0], **({"fault": faults[n]} if n in faults else {}))
                   for n in range(6)))


def start(machine, faults):
    if not machine.state.exists():
        machine.state.mkdir()
        shutil.copyfile(FIXTURE / "state.db", machine.state / "state.db")
    fake(machine, faults)
    daemon = machine.start(SETTINGS)
    daemon.wait_ready()
    return daemon


def shaped_like(model, value):
    """Leaves out the fields that later versions have added."""
    if isinstance(model, dict) and isinstance(value, dict):
        return {key: shaped_like(model[key], value[key]) for key in model if key in value}
    if isinstance(model, list) and isinstance(value, list) and len(model) == len(value):
        return list(map(shaped_like, model, value))
    return value


def run(daemon, probe, device):
    (result,) = daemon.control("POST", f"/v1/runs?probes={probe}&devices={device}&wait=5m").json["results"]
    return result


def test_it_opens_whole_and_again_in_the_new_format(machine):
    events = [{"id": n, **body} for n, body in stored("SELECT id, body FROM events ORDER BY id DESC")]
    for _ in range(2):
        daemon = start(machine, {3: HANG})

        def check(path, key, expected):
            assert shaped_like(expected, daemon.control("GET", path).json[key]) == expected

        check("/v1/devices", "devices", EXPECTED["devices"])
        check("/v1/health", "reasons", EXPECTED["reasons"])
        check("/v1/holds", "holds", EXPECTED["holds"])
        check("/v1/pause", "pauses", EXPECTED["pauses"])
        check(f"/v1/events?after=0&limit={len(events)}", "events", events)
        for device in ["node", *(device["id"] for device in EXPECTED["devices"])]:
            rows = stored("SELECT probe, body FROM results WHERE device = ? ORDER BY id DESC", device)
            assert rows
            check(f"/v1/devices/{device}/history", "results", [{"probe": p, **body} for p, body in rows])
        assert shaped_like(EXPECTED["counts"], daemon.metrics()) == EXPECTED["counts"]
        daemon.stop()


@pytest.mark.parametrize("faults, verdict", [({3: FLIP}, "wrong_result"), ({}, "suspect_result")])
def test_the_pending_rerun_gets_the_same_inputs_and_decides(machine, faults, verdict):
    first = EXPECTED["devices"][3]["reasons"][-1]["evidence"]
    daemon = start(machine, faults)
    rerun = daemon.wait_device(lambda device: device["probes"], 3)["probes"]["correctness"]
    assert rerun["seed"] == first["seed"] and rerun["outcome"] == ("fail" if faults else "pass")
    assert "being run again" not in daemon.wait_reason(verdict, 3)["message"]
    assert not faults or rerun["evidence"]["first"] == first["first"]


def test_baselines_qualifications_and_the_probe_that_hung_are_remembered(machine):
    daemon = start(machine, {})
    for hold in EXPECTED["holds"]:
        daemon.control("DELETE", f"/v1/holds/{hold['name']}")
    baseline = EXPECTED["devices"][0]["probes"]["throughput"]["values"]["baseline_gflops"]
    # That kernel has been replaced, so its baseline is kept but does not judge the new one.
    assert baseline > 0 and run(daemon, "throughput", 0)["values"].get("baseline_gflops") != baseline

    for probe in ("correctness", "throughput"):
        assert codes(daemon.devices()[4]) == ["hung"]
        assert [run(daemon, probe, 4)["outcome"] for _ in range(3)] == ["pass"] * 3
    daemon.wait_device(lambda device: "hung" not in codes(device), 4)

    # An error in a kernel that has never passed would be blamed on the compiler.
    fake(machine, {0: {"do": "error", "kernel": "stream_dot", "code": -5}})
    assert [run(daemon, "bandwidth", 0)["outcome"] for _ in range(2)] == ["error", "error"]
    daemon.wait_reason("device_error")

    daemon.stop()
    with closing(sqlite3.connect(machine.state / "state.db")) as db:
        record = dict(db.execute("SELECT * FROM records"))[f"device/{EXPECTED['devices'][0]['id']}"]
    kept = {each["kernel"]: each["gflops"] for each in json.loads(record)["baselines"]}
    assert kept["gpu-128x128"] == baseline and "gpu-128x128-v2" in kept


def floats(evidence):
    return [struct.unpack(">f", bytes.fromhex(wrong["expected"][2:]))[0] for wrong in evidence["first"]]


@pytest.mark.parametrize("probe", EXPECTED["faults"])
def test_a_recorded_seed_replays_the_same_inputs(machine, probe):
    """The right value of the output that the fault spoils depends on the inputs."""
    recorded = stored("SELECT body FROM results WHERE probe = ? AND device = ? ORDER BY id DESC", probe,
                      "node" if probe == "allreduce" else EXPECTED["devices"][1]["id"])[0][0]["evidence"]
    fake(machine, {1: EXPECTED["faults"][probe]})
    # That version recorded no command for `allreduce`.
    command = recorded.get("replay") or (f"gpuwatchd --once {probe} --devices 1,5 --seed {recorded['seed']} "
                                         f"--set probe.{probe}.size={recorded['size']}")
    _, report = machine.once(*shlex.split(command)[2:])
    owner = next(each for each in [report, *report["devices"]] if probe in each["probes"])
    replayed = owner["probes"][probe]["evidence"]
    assert replayed["seed"] == recorded["seed"] and recorded["first"]
    if probe == "attention":  # its last bits depend on the runtime's exp()
        assert floats(replayed) == pytest.approx(floats(recorded), rel=1e-4)
    else:
        assert shaped_like(recorded["first"], replayed["first"]) == recorded["first"]
