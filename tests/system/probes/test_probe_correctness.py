"""What the correctness probe does beyond plain fp32: exponent bands, and more after a job."""

import pytest

from harness import SLOW, gpu
from instruction_faults import FAULTS, inject
from probing import failure, passing_values

BRIEF = {"probe.precision.size": 70, "probe.precision.iterations": 1, "probe.instructions.size": 8,
         "probe.instructions.iterations": 1}


def test_a_fault_in_one_band_of_exponents_is_found(machine):
    inject(machine, FAULTS["fp32 fma, results of 2^60 to 2^68"])
    assert failure(machine, "correctness")["evidence"]["pattern"] == "exponent_bands"


def test_with_a_duration_it_checks_the_other_formats_and_the_instructions(machine):
    machine.fake(gpu(sm=[5, 0]))
    assert "formats_checked" not in passing_values(machine, "correctness")
    values = passing_values(machine, "correctness", duration="200ms")
    assert values["formats_checked"] == 1 and values["tests_checked"] >= 12


def test_a_fault_in_another_format_fails_it_and_replays(machine):
    # On a busy host a product is split into several launches, but it always has one digest. This spares
    # fp32's five, the screening's, and the first timed product's.
    machine.fake(gpu(sm=[5, 0], fault={"do": "skip", "kernel": "digest", "after": 7}))
    evidence = failure(machine, "correctness", duration="10ms", iterations=2)["evidence"]
    assert (evidence["format"], evidence["pattern"], evidence["launch"]) == ("fp64", "full_mantissa", 1)


def check_after_a_job(daemon):
    daemon.control("PUT", "/v1/holds/job")
    daemon.control("DELETE", "/v1/holds/job?wait=2m")
    return daemon.devices()[0]["probes"]["correctness"]


@pytest.mark.slow
def test_the_check_after_a_job_adds_what_has_qualified_and_condemns_by_it(machine):
    machine.fake(gpu(sm=[5, 0], compute_units=4))
    daemon = machine.start({**SLOW, **BRIEF})
    daemon.wait_status("healthy")
    values = check_after_a_job(daemon)["values"]
    assert (values["formats_checked"], values["tests_checked"]) == (0, 0)

    daemon.control("POST", "/v1/runs?probes=precision,instructions&wait=2m")
    # Each check builds what it has time for.
    daemon.wait(lambda: check_after_a_job(daemon)["values"]["formats_checked"], "a format")
    daemon.wait(lambda: check_after_a_job(daemon)["values"]["tests_checked"], "an instruction test")
    asked_for, = daemon.control("POST", "/v1/runs?probes=correctness&wait=2m").json["results"]
    assert "tests_checked" not in asked_for["values"]

    machine.fake(gpu(sm=[5, 0], compute_units=4, fault=FAULTS["integer modulo, one lane"]))
    evidence = daemon.wait(lambda: check_after_a_job(daemon)["evidence"], "the fault")
    assert evidence["test"] == "integer" and "probe.correctness.duration=200ms" in evidence["replay"]
    daemon.wait_reason("wrong_result")
