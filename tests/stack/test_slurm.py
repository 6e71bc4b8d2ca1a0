"""The files of etc/slurm under real Slurm. The tests share the cluster."""

import contextlib
import re
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from fake_slurm import FakeSlurm
from fleet import NAMES, SLOW_MFLOPS, gpus
from harness import BUILD, FAST, FLIP, HANG, PATIENCE, SLOW, SOURCE, codes, gpu_id
from nodes import address, h100s, nvml
from slurm import Slurm, replace

OUR_REASON = f"gpuwatchd: wrong_result: {gpu_id(1)} (next: replace)"


@pytest.fixture(scope="module")
def cluster():
    slurm = Slurm()
    yield slurm
    slurm.close()


@pytest.fixture
def slurm(cluster):
    yield cluster
    cluster.set_flags("")
    cluster.wait_in_service()


def test_no_probe_runs_on_a_jobs_gpus_while_it_runs(slurm):
    slurm.set_flags(f"--enforce --wait=1m --gpu-map={gpu_id(1)},{gpu_id(0)}")
    slurm.daemons["n1"].stop()
    daemon = slurm.start_daemon("n1", **FAST)
    daemon.wait_node("healthy")
    job, other = slurm.start_job("-w", "n1", "--gres=gpu:1"), slurm.start_job("-w", "n1")
    assert daemon.holds() == {f"slurm-{job}": [gpu_id(1)]}

    def attempts():
        return sum(daemon.runs(gpu_id(1), outcome) for outcome in ("pass", "fail", "skipped", "error"))

    def expiry():
        return daemon.get("/v1/holds").json["holds"][0]["expires_at"][:19]

    before, expired = attempts(), expiry()
    daemon.wait_runs(gpu_id(0), 3)
    assert slurm.hook("healthcheck", "n1").returncode == 0
    slurm.wait(lambda: slurm.hook("healthcheck", "n1") and expiry() > expired, "a renewal")
    assert attempts() == before and daemon.devices()[1]["activity"] == "held"

    for name in ("slurm-9999", "slurm-by-hand"):
        # On a go, since a device that was held while stale would stay so, and Slurm would not be asked.
        assert slurm.machines["n1"].ctl("check", "--devices=0", "--wait=2m", "--hold", name).returncode == 0
    slurm.hook("healthcheck", "n1")
    slurm.wait(lambda: set(daemon.holds()) == {f"slurm-{job}", "slurm-by-hand"}, "a lost epilog's hold to go")
    assert slurm.hook("healthcheck", "n1", "--slurm-bin", slurm.folder).returncode == 2
    assert f"slurm-{job}" in daemon.holds()
    slurm.end(job)
    slurm.end(other)
    assert f"released: slurm-{job}\n" in slurm.said("epilog_slurmd")
    assert set(daemon.holds()) == {"slurm-by-hand"}
    daemon.wait_runs(gpu_id(1), 1)
    daemon.control("DELETE", "/v1/holds/slurm-by-hand")
    daemon.stop()
    slurm.start_daemon("n1")


def test_exactly_the_jobs_that_a_gpu_could_have_spoiled_are_suspect_also_after_a_clear_and_a_kill(slurm):
    slurm.set_flags("--wait=1m")
    daemon, machine = slurm.restart_daemon("n1"), slurm.machines["n1"]

    def start(gpus_each):
        return slurm.start_job("-w", "n1", f"--gres=gpu:{gpus_each}")

    def verdicts():
        return {job["name"]: job["verdict"] for job in daemon.control("GET", "/v1/jobs").json["jobs"]}

    before = start(2)
    slurm.end(before)
    beside, spoiled = sorted((start(1), start(1)), key=lambda job: daemon.holds()[f"slurm-{job}"])
    machine.fake(*gpus(fault=FLIP))
    slurm.end(spoiled)
    assert verdicts()[f"slurm-{beside}"] == "running"
    (suspect,) = daemon.control("GET", "/v1/devices/1").json["suspect_jobs"]
    assert (suspect["name"], suspect["user"], suspect["devices"]) == (f"slurm-{spoiled}", "root", [gpu_id(1)])
    slurm.fix_gpu("n1")
    after = start(1)
    daemon.kill()
    daemon = slurm.start_daemon("n1")
    daemon.wait_ready()
    slurm.end(beside)
    slurm.end(after)
    assert verdicts() == {f"slurm-{job}": "suspect" if job == spoiled else "passed"
                          for job in (before, spoiled, beside, after)}
    assert "sacct" not in slurm.said("epilog_slurmd")  # this cluster keeps no accounts, which is no error


def run_queue(slurm, jobs, until):
    """Ends the oldest job, again and again, so that the queue of one-node jobs keeps moving."""
    def step():
        for job in slurm.running()[:1]:
            (slurm.folder / f"ended-{job}").touch()
            jobs.append(job)
        return until()
    slurm.wait(step, "the queue")


@contextlib.contextmanager
def full_queue(slurm, count, gpus_each):
    try:
        yield [slurm.submit("-w", "n1", f"--gres=gpu:{gpus_each}") for _ in range(count)]
    finally:
        slurm.run("scancel", "--user=root")
        slurm.wait(lambda: not slurm.run("squeue", "-h"), "an empty queue")
        for job in slurm.running():
            (slurm.folder / f"ended-{job}").touch()


@pytest.mark.parametrize("fault, gpus_each, reason", [
    (FLIP, 2, OUR_REASON), (FLIP, 1, OUR_REASON), (HANG, 2, f"gpuwatchd: hung: {gpu_id(1)} (next: reset)")],
    ids=["last bit", "last bit on a shared node", "hang"])
def test_under_a_full_queue_no_job_starts_on_a_gpu_after_the_one_during_which_it_failed(
        slurm, fault, gpus_each, reason):
    slurm.set_flags("--enforce")
    daemon = slurm.restart_daemon("n1", **{"probe.correctness.timeout": "6s"})  # longer than a prolog waits
    with full_queue(slurm, 14, gpus_each) as queued:
        ended = []
        run_queue(slurm, ended, lambda: len(ended) == 2)
        slurm.wait(lambda: len(slurm.running()) == 2 // gpus_each, "the next jobs")
        before = slurm.running()
        (victim,) = [name[len("slurm-"):] for name, ids in daemon.holds().items() if gpu_id(1) in ids]
        slurm.machines["n1"].fake(*gpus(fault=fault))
        slurm.end(victim)
        assert slurm.drains() == {"n1": reason}  # by the epilog, before Slurm could start another
        run_queue(slurm, ended, lambda: not slurm.run("squeue", "-h", "-t", "running,completing"))
        assert [job for job in queued if (slurm.folder / f"started-{job}").exists()] == sorted(
            {*ended, *before}, key=int)
        assert set(ended[2:]) <= set(before)
    slurm.fix_gpu("n1")
    slurm.wait(lambda: not slurm.drains(), "the resume")


def test_a_full_queue_on_a_healthy_node_drains_nothing_and_finds_a_slow_down(slurm):
    slurm.set_flags("--enforce --upkeep=100")
    daemon = slurm.restart_daemon("n1", **{"probe.throughput.interval": "10ms", "health.baseline_samples": 1,
                                           "health.slow_percent": 50})
    daemon.wait(lambda: all(daemon.runs(gpu_id(n), probe="throughput") for n in range(2)), "the baselines")
    drained = slurm.said("hook").count("drained")
    with full_queue(slurm, 14, 2):
        slurm.wait(slurm.running, "the first job")
        slurm.machines["n1"].fake(*gpus(mflops=SLOW_MFLOPS))
        ended = []
        run_queue(slurm, ended, lambda: "slow" in codes(daemon.devices()[1]))
        assert len(ended) in (9, 10) and codes(daemon.devices()[0]) == []  # one measurement for each job
        for job in ended[:8]:
            assert f"held: slurm-{job}: ok" in slurm.said("prolog_slurmd")
            assert f"checked: after slurm-{job}: ok" in slurm.said("epilog_slurmd")
        assert slurm.drains() == {} and slurm.said("hook").count("drained") == drained
    slurm.machines["n1"].fake(*gpus())
    slurm.restart_daemon("n1")


def test_a_check_that_outlasts_the_epilog_keeps_the_node_drained_until_its_verdict(slurm):
    slurm.set_flags("--enforce --epilog-wait=100ms --validate=none")
    slurm.restart_daemon("n1", **{"probe.correctness.timeout": "8s"})
    job = slurm.start_job("-w", "n1", "--gres=gpu:2")
    slurm.machines["n1"].fake(*gpus(fault=HANG))
    slurm.end(job)
    assert "drained: n1: gpuwatchd: too_old" in slurm.said("epilog_slurmd")
    slurm.wait(lambda: "hung" in slurm.drains()["n1"], "the verdict in the reason")
    slurm.fix_gpu("n1")
    slurm.wait(lambda: not slurm.drains(), "the resume")


def test_the_shipped_hook_drains_a_node_on_which_jobs_would_only_fail(slurm):
    slurm.set_flags("--enforce")
    machine = slurm.machines["n2"]
    machine.ctl("pause")
    assert slurm.wait(slurm.drains, "the drain") == {"n2": "gpuwatchd: paused: this node (next: none)"}

    for number in range(2):
        machine.add_pci(address(number), driver="nvidia")
    icd = (machine.vendors / "pocl.icd").rename(machine.folder / "pocl.icd")
    machine.ctl("resume")
    slurm.wait(lambda: slurm.drains()["n2"].startswith("gpuwatchd: no_runtime: GPU-"), "the new reason")
    icd.rename(machine.vendors / icd.name)
    slurm.daemons["n2"].reload()
    slurm.wait(lambda: not slurm.drains(), "the resume")


def test_a_reason_drains_only_once_it_has_stood_for_its_time(slurm):
    machine = slurm.machines["n2"]
    machine.fake(*gpus(fault={"do": "error", "at": "context", "code": -2}))
    assert machine.ctl("check", "--max-age=0", "--wait=2m").stdout.startswith("cannot_probe")
    assert "nothing is changed" in slurm.hook("healthcheck", "n2", "--drain-on=cannot_probe:1h").stdout
    slurm.wait(lambda: "would drain n2: gpuwatchd: cannot_probe" in slurm.hook(
        "healthcheck", "n2", "--drain-on=paused, cannot_probe:100ms").stdout, "its time")
    slurm.fix_gpu("n2")


def test_a_drained_node_that_gets_a_slow_card_stays_drained(slurm):
    slurm.restart_daemon("n3")
    slurm.break_gpu("n3")
    assert slurm.hook("healthcheck", "n3", "--enforce").stdout.startswith("drained")
    slurm.daemons["n3"].stop()
    slurm.machines["n3"].fake(*gpus(uuid="77" * 16, mflops=SLOW_MFLOPS))
    slurm.start_daemon("n3").wait_node("healthy")
    said = slurm.hook("healthcheck", "n3", "--enforce").stdout
    assert re.match("kept: n3 stays drained: it did not pass validation: GPU-7777.* is too slow", said)
    assert "no probe" in slurm.hook("healthcheck", "n3", "--enforce", "--validate=memroy").stdout
    assert list(slurm.drains()) == ["n3"]
    slurm.machines["n3"].fake(*gpus())
    slurm.restart_daemon("n3")
    assert slurm.hook("healthcheck", "n3", "--enforce").stdout.startswith("resumed")


def test_a_health_check_asks_the_controller_only_for_the_held_jobs(slurm):
    def calls(name):
        found = re.search(rf"{name} +\( *\d+\) count:(\d+)", slurm.run("sdiag"))
        return int(found[1]) if found else 0

    slurm.set_flags("--mistyped")  # so that only the check below asks
    job = slurm.start_job("-w", "n2")
    for name in (f"slurm-{job}", "slurm-99999"):
        slurm.machines["n2"].ctl("hold", name)
    whole, single = calls("REQUEST_JOB_INFO"), calls("REQUEST_JOB_INFO_SINGLE")
    assert slurm.hook("healthcheck", "n2").stdout == "released: slurm-99999\n"
    assert (calls("REQUEST_JOB_INFO"), calls("REQUEST_JOB_INFO_SINGLE")) == (whole, single + 2)
    slurm.machines["n3"].ctl("hold", f"slurm-{job}")  # as after a requeue elsewhere
    assert slurm.hook("healthcheck", "n3").stdout == f"released: slurm-{job}\n"
    slurm.set_flags("")
    slurm.end(job)


def test_a_controller_that_does_not_answer_ends_no_hold(slurm):
    slurm.set_flags("--mistyped")  # so that only the checks below ask
    impatient = slurm.folder / "impatient.conf"
    impatient.write_text((slurm.folder / "slurm.conf").read_text() + "MessageTimeout=1\n")
    slurm.machines["n2"].ctl("hold", "slurm-99999")
    slurm.controller.send_signal(signal.SIGSTOP)
    try:
        failed = slurm.hook("healthcheck", "n2", SLURM_CONF=str(impatient))
    finally:
        slurm.controller.send_signal(signal.SIGCONT)
    assert failed.returncode == 2 and "ended jobs keep their holds: /usr/bin/squeue failed" in failed.stdout
    assert list(slurm.daemons["n2"].holds()) == ["slurm-99999"]
    assert slurm.hook("healthcheck", "n2").stdout == "released: slurm-99999\n"


def test_a_job_holds_the_gpu_that_slurm_gave_it_with_no_map(slurm):
    job = slurm.start_job("-w", "n1", "--gres=gpu:1")
    assert slurm.daemons["n1"].holds() == {f"slurm-{job}": [gpu_id(1)]}  # nvidia0
    slurm.end(job)
    said = slurm.hook("prolog", "n1", "--root=/nowhere", SLURM_JOB_ID="99999", SLURM_JOB_GPUS="0").stdout
    assert said.startswith("whole_node: slurm-99999: it is not clear which GPU has Slurm's /")
    slurm.hook("epilog", "n1", SLURM_JOB_ID="99999")


def test_a_wrong_result_drains_only_under_enforce_and_clear_resumes(slurm):
    slurm.break_gpu("n1")
    assert "--enforce would drain n1" in slurm.hook("healthcheck", "n1").stdout and slurm.drains() == {}
    slurm.set_flags("--enforce")
    assert slurm.wait(slurm.drains, "the drain") == {"n1": OUR_REASON}

    slurm.daemons["n1"].stop()  # not knowing resumes nothing
    assert "nothing is changed" in slurm.hook("healthcheck", "n1", "--enforce").stdout
    slurm.start_daemon("n1")
    assert slurm.drains() == {"n1": OUR_REASON}
    slurm.fix_gpu("n1")
    slurm.wait(lambda: not slurm.drains(), "the resume")
    assert slurm.run("sinfo", "-h", "-n", "n1", "-p", "all", "-o", "%E") == "none"


def test_the_prolog_turns_a_job_away_from_a_gpu_that_has_just_gone_bad(slurm):
    slurm.set_flags("--enforce --max-age=0 --wait=1m")
    slurm.inject_fault("n2")
    job = slurm.submit("-w", "n2", "--gres=gpu:2")
    slurm.wait(slurm.drains, "the drain")  # first, since the job is also pending before its prolog
    slurm.wait(lambda: slurm.run("squeue", "-h", "-j", job, "-o", "%T") == "PENDING", "the requeue")
    assert slurm.drains() == {"n2": OUR_REASON} and slurm.daemons["n2"].holds() == {}
    assert not (slurm.folder / f"started-{job}").exists()
    slurm.wait(lambda: f"after slurm-{job}: " in slurm.said("epilog_slurmd"), "its epilog")
    assert slurm.daemons["n2"].get(f"/v1/jobs?name=slurm-{job}").json["jobs"] == []
    slurm.run("scancel", job)
    slurm.fix_gpu("n2")
    slurm.wait(lambda: not slurm.drains(), "the resume")


def test_a_node_of_mig_gpus_comes_back_from_a_repair_that_left_it_down(slurm, machine):
    h100s(machine, 1)
    machine.vendor(nvml=[nvml(mig=1, rows=[1, 0, 0, 1])])
    daemon = machine.start(SLOW)
    daemon.wait_reason("replace_required")

    def check():
        return machine.ctl("slurm", "healthcheck", "--enforce", "--node=n3", **slurm.env).stdout
    assert check().startswith("drained")
    slurm.run("scontrol", "update", "NodeName=n3", "State=DOWN", f"Reason={slurm.drains()['n3']}")
    machine.vendor(nvml=[nvml(mig=1)])
    daemon.stop()
    daemon = machine.start({**SLOW, "devices.exclude": "all"})
    daemon.wait_ready()
    assert "resumed" not in check() and "n3" in slurm.drains()  # excluding a card does not fix it
    daemon.stop()
    machine.start(SLOW).wait_ready()
    machine.ctl("clear", 0)
    assert check().startswith("resumed")
    assert slurm.run("sinfo", "-h", "-n", "n3", "-p", "all", "-o", "%T %E").replace("*", "") == "idle none"


def test_a_drill_drains_nothing(slurm):
    machine = slurm.machines["n3"]
    assert machine.ctl("drill").returncode == 0
    assert slurm.hook("healthcheck", "n3", "--enforce").returncode == 0 and slurm.drains() == {}
    assert machine.ctl("drill", "--end").returncode == 0


@pytest.mark.parametrize("reason", ["fan | ticket 7", f"{OUR_REASON}, keep it out for the vendor"])
def test_a_persons_drain_is_neither_overwritten_nor_resumed(slurm, reason):
    slurm.run("scontrol", "update", "NodeName=n3", "State=DRAIN", f"Reason={reason}")
    slurm.break_gpu("n3")
    assert "already has the reason" in slurm.hook("healthcheck", "n3", "--enforce", "--budget=3").stdout
    slurm.fix_gpu("n3")
    assert slurm.hook("healthcheck", "n3", "--enforce").returncode == 0
    assert slurm.drains() == {"n3": reason}
    slurm.run("scontrol", "update", "NodeName=n3", "State=RESUME")


def test_three_nodes_failing_at_once_stop_at_the_budget(slurm):
    for name in NAMES:
        slurm.break_gpu(name)
    for budget, allowed in [("10%", 1), ("2", 2)] * 4:
        if drained := ",".join(slurm.drains()):
            slurm.run("scontrol", "update", f"NodeName={drained}", "State=UNDRAIN")
        flags = ("--enforce", "--budget", budget)
        with ThreadPoolExecutor(3) as pool:
            checks = list(pool.map(lambda name: slurm.hook("healthcheck", name, *flags), NAMES))
        said = sorted(check.stdout.split(":")[0] for check in checks)
        assert said == ["drained"] * allowed + ["over_budget"] * (3 - allowed), checks
        assert len(slurm.drains()) == allowed
    assert "No reservations" in slurm.run("scontrol", "show", "reservation")

    # Nor may the prolog, whose failure would drain the node, get round it.
    slurm.set_flags("--enforce --budget=2")
    (left,) = set(NAMES) - set(slurm.drains())
    for slurmd in slurm.slurmds.values():  # see wait_in_service()
        slurmd.send_signal(signal.SIGHUP)
    job = slurm.start_job("-w", left, "--gres=gpu:2")
    assert len(slurm.drains()) == 2 and list(slurm.daemons[left].holds()) == [f"slurm-{job}"]
    spent = 'gpuwatch_node_warning{warning="drain_budget_spent"}'
    assert slurm.daemons[left].metrics()[spent] == 1
    slurm.set_flags("--enforce --budget=0")
    slurm.end(job)
    for name in NAMES:
        slurm.fix_gpu(name)
    slurm.wait(lambda: not slurm.drains(), "the resumes")
    slurm.wait(lambda: slurm.daemons[left].metrics()[spent] == 0, "the warning to end")


@pytest.mark.parametrize("flags", ["--enforce --epilog-wait=2s", "--enforce --mistyped"])
def test_jobs_start_when_the_daemon_is_down_or_the_hook_is_wrong(slurm, flags):
    slurm.set_flags(flags)
    slurm.daemons["n1"].stop()
    slurm.end(slurm.start_job("-w", "n1", "--gres=gpu:1"))
    assert slurm.drains() == {}
    slurm.start_daemon("n1")


def syslog_of(machine, *command, **env):
    """The first line that the command logs. It must succeed."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as log:
        log.bind(str(machine.folder / "log"))
        log.settimeout(PATIENCE)
        script = (f'mount -t tmpfs none /dev && : >/dev/null && ln -s {machine.folder}/log /dev/log '
                  '&& exec "$@"')
        subprocess.run(["unshare", "--mount", "sh", "-c", script, "sh", *command],
                       env={**machine.env, "SLURM_JOB_ID": "7", **env}, check=True, capture_output=True)
        return log.recv(4096).decode()


def test_it_logs_to_syslog(machine):
    line = syslog_of(machine, *machine.ctl_command("slurm", "epilog", "--syslog"))
    assert re.match("<27>.*gpuwatchctl: error: slurm-7 is left", line)


def test_a_spent_budget_shows_in_syslog(machine):
    machine.fake(*gpus(fault=FLIP))
    machine.start(SLOW).wait_reason("wrong_result", 1)
    command = machine.ctl_command("slurm", "healthcheck", "--syslog", "--enforce", "--budget=0", "--node=n1",
                                  "--slurm-bin", FakeSlurm(machine).folder)
    line = syslog_of(machine, *command)
    assert re.match("<27>.*gpuwatchctl: over_budget: n1 stays in service", line) and OUR_REASON in line


@pytest.mark.parametrize("path, flags, cause", [
    ("/nowhere", "", "gpuwatchctl: not found"), (BUILD, "--mistyped", "--mistyped is not an option")])
def test_a_hook_that_cannot_run_says_so_in_syslog_and_lets_the_job_start(machine, path, flags, cause):
    hook = (SOURCE / "etc/slurm/gpuwatch-hook").read_text()
    hook = replace(replace(hook, "/usr/local/bin:/usr/bin", str(path)), "--syslog", f"--syslog {flags}")
    line = syslog_of(machine, "sh", "-c", hook, SLURM_SCRIPT_CONTEXT="prolog_slurmd")
    assert re.match(f"<27>.*gpuwatch-hook: error: the prolog did not run.*{cause}", line)
