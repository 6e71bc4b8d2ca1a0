"""The prolog, epilog and health check when the daemon, a probe or Slurm fails under them."""

import re
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fake_slurm import FakeSlurm
from harness import FLIP, HANG, PATIENCE, SLOW, SOURCE, gpu, gpu_id, wait_until, within, write_files
from history import add_jobs
from nodes import h100s, nvml

QUIET = {**SLOW, "telemetry.interval": "off", "probe.correctness.timeout": "1h"}
NO_CONTEXT = {"do": "error", "at": "context", "code": -6}
WRONG = f"gpuwatchd: wrong_result: {gpu_id(1)} (next: replace)"
HOOK = (SOURCE / "etc/slurm/gpuwatch-hook").read_text()
SHIPPED_RULES = "--drain-on=" + re.search("DRAIN_ON=(.*)", HOOK)[1]
HOOK_FAILING = 'gpuwatch_node_warning{warning="drain_failed"}'


@pytest.fixture
def daemon(machine):
    h100s(machine, 2)
    daemon = machine.start(QUIET)
    daemon.wait_node("healthy")
    daemon.wait_idle()
    return daemon


@pytest.fixture
def slurm(machine):
    return FakeSlurm(machine)


@pytest.fixture
def job(daemon, slurm):
    """Job 7 is running on both GPUs."""
    assert slurm.hook("prolog").stdout == "held: slurm-7: ok: 2 devices are ready\n"
    assert slurm.calls == []


def inject(machine, fault):
    machine.fake(gpu(0), gpu(1, fault=fault))


def records(daemon):
    return [(job["name"], job["verdict"]) for job in daemon.get("/v1/jobs").json["jobs"]]


def condemn(machine):
    inject(machine, FLIP)
    assert machine.ctl("check", "--max-age=0", "--wait=2m").returncode == 1


@pytest.mark.parametrize("next_job", [8, 7], ids=["another job", "the same job, requeued"])
def test_a_prolog_releases_the_hold_that_an_epilog_left_and_gets_the_verdict(
        machine, daemon, slurm, job, next_job):
    daemon.stop()
    assert slurm.hook("epilog", "--epilog-wait=0").stdout.startswith("error: slurm-7 is left without")
    inject(machine, FLIP)
    daemon = machine.start(QUIET)
    daemon.wait_ready()
    assert list(daemon.holds()) == ["slurm-7"]
    slurm.set_job(next_job, "RUNNING")
    prolog = slurm.hook("prolog", "--wait=2m", job=next_job)
    assert prolog.returncode == 1 and prolog.stdout.startswith("released: slurm-7\n")
    assert (slurm.reason, daemon.holds()) == (WRONG, {})


def test_a_prolog_keeps_the_hold_of_a_job_that_shares_its_gpus_until_that_has_left(daemon, slurm, job):
    slurm.set_job(7, "RUNNING")
    assert slurm.hook("prolog", job=8).stdout.startswith("unchecked: slurm-8 starts all the same: too_old")
    assert set(daemon.holds()) == {"slurm-7", "slurm-8"}
    slurm.set_job(7, "COMPLETED")
    assert slurm.hook("prolog", "--wait=2m", job=9).stdout.endswith("slurm-9: ok: 2 devices are ready\n")
    assert (list(daemon.holds()), daemon.runs(gpu_id())) == (["slurm-9"], 2)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_an_epilog_waits_for_the_verdict_across_a_restart(machine, daemon, slurm, job, end):
    inject(machine, HANG)
    with ThreadPoolExecutor(1) as pool:
        epilog = pool.submit(slurm.hook, "epilog")
        wait_until(lambda: machine.layer_log("hang") and not daemon.holds(), "the check")
        getattr(daemon, end)()
        inject(machine, FLIP)
        daemon = machine.start(QUIET)
        assert epilog.result().stdout.splitlines() == [
            "released: slurm-7", f"checked: after slurm-7: wrong_result: {gpu_id(1)}",
            f"drained: n1: {WRONG}"]
    assert (slurm.reason, daemon.holds(), records(daemon)) == (WRONG, {}, [("slurm-7", "suspect")])


@pytest.mark.parametrize("step, said, holds", [
    ("prolog", "held: slurm-7: ok", ["slurm-7"]), ("epilog", "checked: after slurm-7: ok", [])])
def test_a_daemon_that_is_down_when_the_step_begins_is_waited_for(machine, daemon, slurm, job, step, said,
                                                                  holds):
    daemon.stop()
    daemon.socket.unlink(missing_ok=True)
    with ThreadPoolExecutor(1) as pool:
        with socket.socket(socket.AF_UNIX) as listener:  # only to see the first try fail
            listener.bind(str(daemon.socket))
            listener.listen()
            listener.settimeout(PATIENCE)
            running = pool.submit(slurm.hook, step, "--wait=2m")
            listener.accept()[0].close()
        daemon = machine.start(QUIET)
        assert said in running.result().stdout
    assert (list(daemon.holds()), slurm.reason) == (holds, None)


def test_the_epilog_of_a_job_that_got_no_hold_takes_and_releases_one(machine, daemon, slurm):
    daemon.stop()
    prolog = slurm.hook("prolog", "--wait=0", "--gpu-map=pci", gpus="1")
    assert prolog.returncode == 0 and "perhaps with no hold: gpuwatchd is not running" in prolog.stdout
    daemon = machine.start(QUIET)
    daemon.wait_node("healthy")
    daemon.wait_idle()
    inject(machine, FLIP)
    slurm.hook("epilog", "--gpu-map=pci", gpus="1")
    assert (slurm.reason, daemon.holds()) == (WRONG, {})
    assert [(event["code"], event["device"]) for event in daemon.events() if event["source"] == "hold"] == [
        ("release", gpu_id(1)), ("hold", gpu_id(1))]
    assert records(daemon) == [("slurm-7", "suspect")]


def test_the_epilog_of_a_job_that_was_found_by_its_cgroup_uses_that_record(machine, daemon, slurm):
    write_files(machine.procfs / "14", {"cgroup": "0::/system.slice/slurmstepd.scope/job_7/step_0"})
    machine.vendor(nvml=[nvml(0, processes=[14]), nvml(1)])
    machine.ctl("run", "correctness", "--devices=0", "--wait=0")
    daemon.wait(lambda: records(daemon) == [("slurm-7", "running")], "the job")
    machine.vendor(nvml=[nvml(0), nvml(1)])
    slurm.set_accounts("7|7|1|")
    assert "recorded: slurm-7: passed" in slurm.hook("epilog", "--gpu-map=pci", gpus="0").stdout
    assert records(daemon) == [("slurm-7", "passed")]


@pytest.mark.parametrize("rule", ["none", "cannot_probe:1h"])
def test_an_epilog_retries_a_check_that_could_not_start(machine, daemon, slurm, job, rule):
    inject(machine, machine.one_time(NO_CONTEXT))
    assert "checked: after slurm-7: ok" in slurm.hook("epilog", f"--drain-on={rule}").stdout
    assert (daemon.runs(gpu_id(1), "error"), daemon.runs(gpu_id(1)), slurm.reason) == (1, 2, None)


def test_an_epilog_keeps_retrying_until_the_rule_drains_the_node(machine, daemon, slurm, job):
    machine.fake(gpu(0), gpu(1), fault=NO_CONTEXT)  # a check that works could take all of the 3 s
    start = time.monotonic()
    slurm.hook("epilog", "--drain-on=cannot_probe:3s")
    assert slurm.reason in [f"gpuwatchd: cannot_probe: {gpu_id(n)} (next: check_software)" for n in (0, 1)]
    assert time.monotonic() - start >= 3 and daemon.runs(gpu_id(1), "error") > 1


def test_an_epilog_gives_up_on_a_check_that_no_rule_would_end(machine, daemon, slurm, job):
    inject(machine, NO_CONTEXT)
    assert "unchecked: after slurm-7: cannot_probe" in slurm.hook("epilog").stdout
    assert (daemon.runs(gpu_id(1), "error"), slurm.reason) == (3, None)

    daemon.control("PUT", "/v1/holds/another-job?devices=1")  # which stops the rule's clock
    assert "unchecked: after" in slurm.hook("epilog", "--drain-on=cannot_probe:1h").stdout
    assert slurm.reason is None


def test_gpus_that_vanish_under_a_job_drain_the_node_within_the_budget(machine, daemon, slurm, job):
    machine.fake(gpu(0, hidden=True), gpu(1, hidden=True))
    assert "over_budget: n1 stays in service" in slurm.hook("epilog", SHIPPED_RULES, "--budget=0").stdout
    assert slurm.hook("prolog", SHIPPED_RULES, "--budget=0", job=8).returncode == 0 and slurm.reason is None
    slurm.hook("epilog", SHIPPED_RULES, job=8)
    assert slurm.reason.startswith("gpuwatchd: no_runtime: GPU-")
    assert slurm.hook("prolog", SHIPPED_RULES, job=9).returncode == 1


def test_a_prolog_drains_a_paused_node_and_turns_its_job_away(machine, daemon, slurm):
    machine.ctl("pause")
    assert slurm.hook("prolog", SHIPPED_RULES).returncode == 1
    assert (slurm.reason, daemon.holds()) == ("gpuwatchd: paused: this node (next: none)", {})


def test_an_epilog_waits_for_a_job_that_is_slow_to_exit_and_then_checks(machine, daemon, slurm, job):
    machine.vendor(nvml=[nvml(0), nvml(1, processes=[4242])])
    with ThreadPoolExecutor(1) as pool:
        epilog = pool.submit(slurm.hook, "epilog", SHIPPED_RULES)
        daemon.wait_device(lambda device: device["activity"] == "busy", 1)
        daemon.wait(lambda: daemon.runs(gpu_id(0)) == 2, "the other GPU's check")
        assert not epilog.done() and daemon.runs(gpu_id(1)) == 1
        inject(machine, FLIP)
        machine.vendor(nvml=[nvml(0), nvml(1)])
        assert "checked: after slurm-7: wrong_result" in epilog.result().stdout
    assert slurm.reason == WRONG


@pytest.mark.parametrize("command", ["sinfo", "scontrol"])
def test_a_drain_that_fails_is_retried(machine, daemon, slurm, command):
    condemn(machine)
    slurm.fail(command, times=2)
    assert (slurm.hook("prolog").returncode, slurm.reason) == (1, WRONG)
    assert daemon.metrics()[HOOK_FAILING] == 0
    slurm.set_accounts("7|7|1|")  # Slurm runs the epilog of a job that was refused, too
    assert "recorded" not in slurm.hook("epilog").stdout and records(daemon) == []


@pytest.mark.parametrize("trouble, cause", [("fail", "Unable to contact"), ("hang", "not finish in time")])
def test_a_job_is_turned_away_from_a_faulty_gpu_even_if_the_drain_fails(machine, daemon, slurm, trouble,
                                                                        cause):
    condemn(machine)
    getattr(slurm, trouble)("scontrol")
    with within(5):
        prolog = slurm.hook("prolog", "--wait=0")
    assert (prolog.returncode, slurm.reason, daemon.holds()) == (1, None, {})
    assert cause in prolog.stdout and "refused: slurm-7: wrong_result" in prolog.stdout
    assert daemon.metrics()[HOOK_FAILING] == 1


def test_a_prolog_ends_within_ten_seconds_although_the_daemon_is_stalled(daemon, slurm):
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        with within(10):
            prolog = slurm.hook("prolog", SHIPPED_RULES, gpus="0")
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    assert prolog.returncode == 0 and prolog.stdout.startswith("unchecked: slurm-7 starts, perhaps with no")


def test_a_prolog_ends_within_ten_seconds_although_slurm_hangs_too(machine, daemon, slurm, job):
    inject(machine, HANG)
    daemon.control("DELETE", "/v1/holds/slurm-7")
    daemon.control("PUT", "/v1/holds/slurm-6?devices=0")
    for command in ("squeue", "sinfo"):
        slurm.hang(command)
    with within(10):
        prolog = slurm.hook("prolog", SHIPPED_RULES, job=8)
    assert prolog.returncode == 1 and "refused: slurm-8: too_old" in prolog.stdout
    assert [call.split()[0] for call in slurm.calls] == ["squeue", "sinfo"]
    assert list(daemon.holds()) == ["slurm-6"]


@pytest.mark.parametrize("step, status", [("healthcheck", 2), ("prolog", 0)])
def test_a_failing_squeue_is_a_warning_until_it_works_again(machine, daemon, slurm, job, step, status):
    slurm.fail("squeue", times=1)
    failed = slurm.hook(step, job=8)
    assert failed.returncode == status and failed.stdout.startswith("error: ended jobs keep their holds")
    assert "slurm-7" in daemon.holds() and daemon.metrics()[HOOK_FAILING] == 1
    assert "Unable to contact slurm controller" in machine.ctl("status").stdout
    assert slurm.hook("healthcheck").returncode == 0
    assert (daemon.holds(), daemon.metrics()[HOOK_FAILING]) == ({}, 0)


@pytest.mark.parametrize("status, flags", [("unhealthy", []), ("degraded", ["--drain-on=probe_failed"])])
def test_the_drain_for_a_failed_command_names_it_and_its_last_line(machine, slurm, status, flags):
    line = "mlx5_3 port 1 is DOWN, although its cable is plugged in at both ends"
    machine.fake(gpu())
    daemon = machine.start({**QUIET, "command.ib.run": f"sh -c 'test -e fixed || ! echo {line}'",
                            "command.ib.interval": "1h", "command.ib.on_failure": status})
    daemon.wait_node(status, "probe_failed")
    daemon.wait_status("healthy")
    slurm.hook("healthcheck", *flags)
    assert slurm.reason == f"gpuwatchd: probe_failed: ib: sh exited with status 1: {line} (next: watch)"
    (machine.folder / "fixed").touch()
    assert machine.ctl("run", "ib").returncode == 0
    assert slurm.hook("healthcheck", "--validate=none", *flags).stdout.startswith("resumed")


def test_verdicts_go_to_sacct_and_replace_neither_a_sites_comment_nor_another_nodes_suspect(
        machine, daemon, slurm):
    def written(step, number, *flags):
        before = len(slurm.calls)
        said = slurm.hook(step, *flags, job=number).stdout
        return [call.removeprefix("sacctmgr --immediate modify job where ") for call in slurm.calls[before:]
                if call.startswith("sacctmgr")], said

    def run_job(number, *flags):
        slurm.hook("prolog", job=number)
        return written("epilog", number, *flags)

    slurm.set_accounts("2|1_1|1|", "1|1_2|1|", "3|3|2|", "4|4|1|{the|site's}", "5|5|1|", "6|6|2|")
    assert run_job(1)[0] == ['JobID=1_2 set AdminComment="gpuwatchd: passed"']  # not the whole array
    assert run_job(3)[0] == []
    calls, said = run_job(4)
    assert calls == [] and "left: slurm-4 is passed, but its AdminComment is in use" in said
    # It had no prolog, so no check is known to have come before it.
    assert written("epilog", 5, "--sacct-field=SystemComment")[0] == [
        'JobID=5 set SystemComment="gpuwatchd: unchecked"']
    assert slurm.hook("epilog", "--sacct-field=Comment").returncode > 2

    slurm.hook("prolog", job=6)
    inject(machine, FLIP)
    slurm.fail("sacct")
    calls, said = written("epilog", 6)
    assert calls == [] and "error: the verdict of slurm-6 is not in sacct" in said and slurm.reason == WRONG
    slurm.fail("sacct", 0)
    suspect = f"gpuwatchd: suspect: wrong_result on {gpu_id(1)} of n1"
    assert written("healthcheck", 0, "--sacct-field=none")[0] == []
    assert written("healthcheck", 0)[0] == [f'JobID=6 set AdminComment="{suspect}"']
    slurm.set_accounts(f"6|6|2|{suspect.lower()}")
    assert written("healthcheck", 0)[0] == []
    assert {job["user"] for job in daemon.control("GET", "/v1/jobs").json["jobs"]} == {"ada"}

    # However many there are, and however many newer ones need no comment.
    daemon.stop()
    add_jobs(machine, 250, like="slurm-6")
    machine.start(QUIET).wait_ready()
    oldest = 10**7 + 6
    slurm.set_accounts(*[f"{n}|{n}|1|gpuwatchd: unchecked" for n in range(oldest, oldest + 25)])
    assert len(written("healthcheck", 0)[0]) == 25
