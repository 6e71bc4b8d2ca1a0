"""Runs one device probe through `gpuwatchd --once`, for the tests of that probe."""

import shlex
from pathlib import Path

from harness import write_files


def run_probe(machine, name, *arguments, **settings):
    """The exit code and the first device's result. The settings are those of [probe.NAME]."""
    settings = {f"probe.{name}.{key}": value for key, value in settings.items()}
    code, report = machine.once(name, *arguments, settings=settings)
    return code, report["devices"][0]["probes"][name]


def passing_values(machine, name, **settings):
    code, result = run_probe(machine, name, **settings)
    assert (code, result["outcome"], result["values"]["mismatches"]) == (0, "pass", 0), result
    return result["values"]


def failure(machine, name, **settings):
    """The result, after checking that the evidence's own command goes wrong in just the same way."""
    code, result = run_probe(machine, name, **settings)
    assert (code, result["outcome"]) == (1, "fail") and result["values"]["mismatches"] > 0, result
    evidence = result["evidence"]
    others = {key: value for key, value in settings.items() if f".{key}=" not in evidence["replay"]}
    again = run_probe(machine, name, *shlex.split(evidence["replay"])[3:], **others)[1]
    assert [again["evidence"].get(key) for key in ("signature", "launch", "size")] == [
        evidence[key] for key in ("signature", "launch", "size")], again
    return result


def host_has(machine, available_mib):
    write_files(machine.procfs, {"meminfo": f"MemTotal: 99999999 kB\nMemAvailable: {available_mib << 10} kB"})


def use_oclgrind(machine):
    """Makes Oclgrind the only runtime. Returns the file in which it reports.

    It finds races from its record of the accesses, so one thread finds as many, with less locking."""
    machine.add_icd("pocl", next(Path("/usr/lib").glob("**/oclgrind/liboclgrind-rt-icd.so")))
    for stand_in in ("FAKE_BINARIES", "FAKE_GEMM"):
        machine.env.pop(stand_in, None)
    log = machine.folder / "oclgrind.log"
    machine.env.update(OCLGRIND_DATA_RACES="1", OCLGRIND_UNIFORM_WRITES="1", OCLGRIND_CHECK_API="1",
                       OCLGRIND_LOG=str(log), OCLGRIND_NUM_THREADS="1")
    return log
