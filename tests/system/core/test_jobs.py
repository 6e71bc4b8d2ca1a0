"""Users' jobs and their verdicts, and the history of one card. tests/unit has the rules' fine points."""

import json
import shutil
from urllib.parse import quote

from harness import FLIP, SLOW, SOURCE, gpu, gpu_id, write_files
from history import add_jobs, add_results, database
from kmsg import Log, xid
from nodes import address, h100s, nvml

WATCHFUL = {**SLOW, "telemetry.interval": "100ms"}
POD = "0f0e0d0c-1111-2222-3333-444455556666"
CONTAINER = "ab" * 32
HOSTILE = 'a/<b>"\\\'}'


def jobs(daemon, query=""):
    reply = daemon.control("GET", f"/v1/jobs?{query}")
    assert reply.status == 200, reply.text
    return reply.json["jobs"]


def verdicts(daemon, query=""):
    return {job["name"]: job["verdict"] for job in jobs(daemon, query)}


def names(some_jobs):
    return [job["name"] for job in some_jobs]


def hold(daemon, name, query=""):
    assert daemon.control("PUT", f"/v1/holds/{name}?{query}").status == 200


def release(daemon, name):
    return daemon.control("DELETE", f"/v1/holds/{name}?wait=2m").json["verdict"]


def job_series(daemon):
    return {name.split("{")[1][:-1] for name in daemon.metrics() if name.startswith("gpuwatch_device_job_")}


def test_a_fault_names_the_holds_that_it_may_have_spoiled_for_good(machine):
    h100s(machine, 2)
    daemon = machine.start(SLOW)
    daemon.wait_node("healthy")
    hold(daemon, "slurm-1", "user=ada")
    assert job_series(daemon) == {f'device="{gpu_id(n)}",hpc_job="1",namespace="",pod=""' for n in range(2)}
    assert release(daemon, "slurm-1") == "go" and not job_series(daemon)
    assert daemon.control("POST", "/v1/preflight?devices=0&hold=beside&user=bob").status == 200
    hold(daemon, "spoiled", "devices=1&user=eve")
    assert daemon.control("POST", "/v1/drill").status == daemon.control("DELETE", "/v1/drill").status == 200
    daemon.kill()

    machine.fake(gpu(0), gpu(1, fault=FLIP))
    daemon = machine.start(SLOW)
    daemon.wait_ready()
    assert verdicts(daemon) == {"spoiled": "running", "beside": "running", "slurm-1": "passed"}
    assert (release(daemon, "spoiled"), release(daemon, "beside")) == ("no_go", "go")
    expected = {"spoiled": "suspect", "beside": "passed", "slurm-1": "passed"}
    spoiled, beside, first = jobs(daemon)
    assert verdicts(daemon) == expected and [spoiled["user"], beside["user"]] == ["eve", "bob"]
    assert [(fault["device"], fault["code"]) for fault in spoiled["faults"]] == [(gpu_id(1), "wrong_result")]

    (event,) = [event for event in daemon.events() if event["code"] == "wrong_result"]
    assert event["message"].endswith("; suspect jobs: spoiled")
    healthy, faulty = daemon.devices()
    for listing in (event, faulty, daemon.control("GET", "/v1/report?devices=1").json):
        assert listing["suspect_jobs"] == [{**spoiled, "user": None}]
    assert healthy["suspect_jobs"] == [] == daemon.get("/v1/report?devices=0").json["suspect_jobs"]
    assert faulty["last_pass_at"] < spoiled["started_at"]  # from before the restart

    for query, found in [
        ("verdict=suspect&devices=1", [spoiled]), ("verdict=suspect&devices=0", []),
        ("devices=0", [beside, first]), ("limit=1", [spoiled]), ("name=1", [first]),
        ("name=beside", [beside]), (f"before={beside['id']}", [first]),
        (f"until={first['started_at']}", [first]), (f"since={beside['ended_at']}", [beside]),
        (f"since={beside['started_at']}&until={beside['started_at']}", [beside]), ("name=%27%22%25", []),
    ]:
        assert jobs(daemon, query) == found, query
    for query in ("verdict=ok", "since=1m&until=1h", "until=03:12", "name=", "name=" + "x" * 318, "devices="):
        assert daemon.get(f"/v1/jobs?{query}").status == 400, query

    machine.fake(gpu(0), gpu(1))
    daemon.control("POST", "/v1/devices/1/clear")
    assert daemon.wait_status("healthy", 1)["suspect_jobs"] == []
    daemon.kill()
    assert verdicts(machine.start(SLOW)) == expected


def add_process(machine, pid, name, cgroup="/user.slice/user-0.slice/session-1.scope", uid=0):
    write_files(machine.procfs / str(pid), {
        "comm": name, "cgroup": f"0::{cgroup}", "status": f"Name:\t{name}\nUid:\t{uid}\t{uid}\t{uid}\t{uid}",
        "cmdline": "--password=secret", "environ": "TOKEN=secret"})


def test_processes_are_jobs_whose_names_need_control_access(machine):
    h100s(machine, 2)
    log = Log(machine)
    daemon = machine.start({**log.settings, **WATCHFUL})
    daemon.wait_node("healthy")
    in_pod = (f"/../../kubepods-burstable.slice/kubepods-burstable-pod{POD.replace('-', '_')}.slice/"
              f"cri-containerd-{CONTAINER}.scope")
    add_process(machine, 11, HOSTILE, uid=54321)
    add_process(machine, 12, "trainer", in_pod)
    add_process(machine, 13, "trainer", in_pod)
    add_process(machine, 14, "solver", "/system.slice/slurmstepd.scope/job_77/step_0/user/task_0")
    machine.vendor(nvml=[nvml(0, processes=[11, 12, 11]), nvml(1, processes=[13, 14])])
    daemon.wait(lambda: [len(device["jobs"]) for device in daemon.devices()] == [2, 2], "the jobs")
    assert {job["name"]: (job["kind"], job["user"], job["pid"], sorted(job["devices"]))
            for job in jobs(daemon)} == {
        HOSTILE: ("process", "54321", 11, [gpu_id(0)]), POD: ("pod", "root", None, [gpu_id(0), gpu_id(1)]),
        "slurm-77": ("slurm", "root", None, [gpu_id(1)])}

    named = f"/v1/pods/{POD}?namespace=ml&name={quote(HOSTILE)}x&containers={CONTAINER}=main"
    assert daemon.control("PUT", named).status == 200
    pod = 'hpc_job="",namespace="ml",pod="a/<b>\\"\\\\\'}x"'
    assert job_series(daemon) == {
        f'device="{gpu_id(0)}",{pod}', f'device="{gpu_id(0)}",hpc_job="",namespace="",pod=""',
        f'device="{gpu_id(1)}",{pod}', f'device="{gpu_id(1)}",hpc_job="77",namespace="",pod=""'}
    daemon.control("PUT", f"/v1/pods/{POD}?namespace=ml&name=train")

    log.write(xid(48))
    daemon.wait_reason("reset_required")
    assert verdicts(daemon) == {HOSTILE: "suspect", "train": "suspect", "slurm-77": "running"}
    daemon.kill()
    machine.vendor(nvml=[nvml(0), nvml(1)])
    daemon = machine.start({**log.settings, **WATCHFUL})
    daemon.wait(lambda: all(job["ended_at"] for job in jobs(daemon)), "their ends")
    daemon.wait(lambda: "unchecked" not in verdicts(daemon).values(), "the check")
    assert verdicts(daemon) == {HOSTILE: "suspect", "train": "suspect", "slurm-77": "passed"}
    assert not job_series(daemon)

    (event,) = [event for event in daemon.events() if event["code"] == "reset_required"]
    assert set(event["message"].split("; suspect jobs: ")[1].split(", ")) == {"process 11", "ml/train"}
    private = daemon.control("GET", "/v1/devices/0").json["suspect_jobs"]
    assert set(names(private)) == {HOSTILE, "train"} and all(job["ended_at"] for job in private)
    public = [daemon.get(path).text for path in ("/v1/jobs", "/v1/devices", "/v1/devices/0", "/v1/events",
                                                 "/metrics", "/metrics/dcgm", "/")]
    for text in [*public, daemon.control("GET", "/v1/report").text, daemon.log]:
        assert "<b>" not in text and '"54321"' not in text and '"root"' not in text
    assert daemon.get(f"/v1/jobs?name={quote(HOSTILE)}").json["jobs"] == []
    for printed, found in [(HOSTILE, [HOSTILE]), ("process 11", [HOSTILE]), ("11", [HOSTILE]), ("1", []),
                           ("ml/train", ["train"]), (POD, ["train"]), ("other/train", [])]:
        assert names(json.loads(machine.ctl("jobs", printed, "--json").stdout)["jobs"]) == found, printed
    assert names(daemon.get("/v1/jobs?name=process+11").json["jobs"]) == [None]
    assert not any(b"secret" in path.read_bytes() for path in machine.state.glob("state.db*"))


def test_a_replaced_card_answers_to_its_id_and_its_report_has_its_own_xids(machine):
    h100s(machine, 2, vbios="96.00.89.00.01", part_number="692-2G520")
    log = Log(machine)
    daemon = machine.start(log.settings)
    passed_at = daemon.wait_status("healthy")["last_pass_at"]
    hold(daemon, "job", "devices=0")
    log.write(xid(64))
    daemon.wait_status("unhealthy")
    for _ in range(4):
        daemon.control("POST", "/v1/clear")
        daemon.control("POST", "/v1/drill?devices=1")
    daemon.stop()

    write_files(machine.procfs, {"sys/kernel/random/boot_id": "2" * 32})
    machine.fake(gpu(7, pci=gpu(0)["pci"]), gpu(1))
    machine.vendor(nvml=[nvml(7, bus_id=nvml(0)["bus_id"]), nvml(1)])
    daemon, old = machine.start(SLOW), gpu_id(0)
    daemon.wait_device(lambda device: (device["id"], device["status"]) == (gpu_id(7), "healthy"))
    (retired,) = daemon.get("/v1/devices").json["retired"]
    assert (retired["id"], retired["serial"]) == (old, "1650000")
    swap, *earlier = daemon.events(f"devices={old}")
    assert (swap["code"], swap["at"]) == ("replaced", retired["retired_at"]) and gpu_id(7) in swap["message"]
    assert {event["device"] for event in earlier} == {old}
    assert daemon.events(f"devices={old}&until={earlier[0]['at']}") == earlier
    assert daemon.events(f"devices={old}&after={earlier[0]['id']}") == [swap]
    assert {event["code"] for event in daemon.events("devices=node")} == {"clear"}
    assert daemon.history(old.lower())[0]["finished_at"] == passed_at
    assert verdicts(daemon, f"devices={old}") == {"job": "suspect"} and not jobs(daemon, "devices=0")
    assert daemon.control("POST", f"/v1/devices/{old}/clear").status == 404

    own = len([event for event in earlier if event["source"] != "hold"]) + 1
    report = daemon.get(f"/v1/report?devices={old}&limit={own}").json
    (card,) = report["devices"]
    assert [card[key] for key in ("vbios", "part_number", "last_pass_at")] == [
        "96.00.89.00.01", "692-2G520", passed_at]
    assert {"64", "replaced", "clear"} <= {event["code"] for event in report["events"]}
    assert {event["device"] for event in report["events"]} == {old, None} and not report["has_more_events"]
    assert names(report["suspect_jobs"]) == names(card["suspect_jobs"]) == ["job"]
    assert daemon.get(f"/v1/report?limit={own}").json["has_more_events"]


def test_a_card_that_is_named_by_its_address_takes_its_history_along_when_it_is_replaced(machine):
    card = machine.add_pci(address(0), 0x1002, 0x030000, driver="amdgpu")

    def install(model):
        write_files(card, {"device": model})
        machine.fake(gpu(0, vendor_id=0x1002, extensions="cl_khr_pci_bus_info"))
        daemon = machine.start(SLOW)
        return daemon, daemon.wait_status("healthy")

    daemon, first = install("0x744c")
    hold(daemon, "job")
    release(daemon, "job")
    daemon.stop()
    daemon, second = install("0x73bf")
    (old,) = [card["id"] for card in daemon.get("/v1/devices").json["retired"]]
    assert second["id"] == first["id"] and old == f"{first['id']}-was1"
    assert (len(daemon.history(old)), len(daemon.history(0))) == (2, 1)
    assert [event["code"] for event in daemon.events(f"devices={old}")] == ["replaced", "healthy"]
    assert [job["devices"] for job in jobs(daemon)] == [[old]]


def test_a_storm_of_jobs_stays_within_the_size_limit_and_pushes_out_no_fault_or_suspect(machine):
    machine.fake(gpu(0))
    log = Log(machine)
    daemon = machine.start(log.settings)
    daemon.wait_node("healthy")
    hold(daemon, "spoiled")
    log.write(xid(48))
    daemon.wait_reason("reset_required")
    release(daemon, "spoiled")
    for number in range(3):  # it is known to be faulty, and is used all the same
        hold(daemon, f"foreseen-{number}")
        daemon.control("DELETE", f"/v1/holds/foreseen-{number}")
    assert "foreseen" not in daemon.get("/metrics").text + daemon.get("/metrics/dcgm").text
    daemon.stop()
    add_results(machine, 150, days=1)  # older than the storm
    add_jobs(machine, 2000, like="foreseen-0")

    def prune():
        daemon = machine.start({**log.settings, "history.max_size": "512KiB"})

        def used_bytes():
            with database(machine) as db:
                return db.execute("SELECT (page_count - freelist_count) * page_size FROM pragma_page_count,"
                                  " pragma_freelist_count, pragma_page_size").fetchone()[0]
        daemon.wait(lambda: used_bytes() <= 512 << 10, "the pruning")
        return daemon

    daemon = prune()
    assert len(daemon.get("/v1/devices/0/history?limit=1000").json["results"]) >= 150
    newest = jobs(daemon, "limit=1")[0]["name"]
    daemon.stop()
    add_jobs(machine, 2000, like=newest, verdict="passed")
    daemon = prune()
    assert verdicts(daemon, "name=spoiled") == {"spoiled": "suspect"}
    assert {"48", "reset_required"} <= {event["code"] for event in daemon.events()}
    suspects = jobs(daemon, "verdict=suspect&limit=1000")
    assert len(suspects) == 101 and suspects == jobs(daemon, "verdict=suspect&limit=1000&devices=0")
    assert [daemon.get(f"/v1/{query}").json["dropped_suspect_jobs"] for query in (
        "jobs", "report", "jobs?verdict=passed", "jobs?until=1h")] == [1903, 1903, 0, 0]
    assert "1903 suspect jobs" in machine.ctl("jobs").stderr
    with database(machine) as db:
        assert db.execute("SELECT count(*) FROM suspect_uses").fetchone() == (len(suspects),)


def test_a_format_3_database_opens_whole(machine):
    """It has a job of each verdict, and `unchecked` awaits its GPU's pass. Never regenerate it."""
    machine.state.mkdir()
    shutil.copyfile(SOURCE / "tests/fixtures/format-3.db", machine.state / "state.db")
    expected = json.loads((SOURCE / "tests/fixtures/format-3.json").read_text())
    h100s(machine, 3)
    daemon = machine.start(SLOW)
    daemon.wait_ready()
    assert [{key: job[key] for key in model} for job, model in zip(jobs(daemon), expected)] == expected
    assert names(daemon.devices()[1]["suspect_jobs"]) == ["suspect"]
    daemon.control("DELETE", "/v1/pause")
    release(daemon, "running")
    daemon.wait_status("healthy", 2)
    assert verdicts(daemon) == {
        "running": "passed", "unchecked": "passed", "suspect": "suspect", "passed": "passed"}
