"""What an operator on call types, and what a terminal then shows."""

import json
import re
import shlex
import subprocess
from datetime import datetime, timedelta, timezone

from harness import BUILD, FLIP, SLOW, SOURCE, TINY_THROUGHPUT, gpu, gpu_id, strict_json
from kmsg import Log, xid
from nodes import HGX, h100s, hgx, nvlinks, nvml
from ports import Adapter
from terminal import on_terminal, without_colours

ZONE = {"TZ": "<+0530>-5:30"}
HOSTILE = "\x1b[2J$(id)\x9b"


def ctl(*arguments):
    """For what needs no daemon."""
    return subprocess.run([BUILD / "gpuwatchctl", *arguments], capture_output=True, text=True)


def commands():
    return re.findall(r"^  (\w+)", ctl("help").stdout.split("\n\n")[1], re.M)


def examples(command):
    return [shlex.split(line)[1:]
            for line in re.findall(r"^    (gpuwatchctl .*?)(?: >.*)?$", ctl("help", command).stdout, re.M)]


def test_help_and_version_are_commands_and_each_command_has_examples_that_parse():
    assert ctl("version").stdout == ctl("--version").stdout != ""
    assert ctl("help").stdout == ctl("--help").stdout and len(commands()) > 20
    for command in commands():
        assert ctl("help", command).stdout == ctl(command, "--help").stdout
        assert examples(command), command
        for example in examples(command):
            assert example[0] == command and ctl(*example, "--help").returncode == 0, example
    assert "the nearest is run" in ctl("help", "rnu").stderr


def test_the_reference_and_the_man_page_have_every_flag_and_example():
    assert (SOURCE / "docs/commands.md").read_text() == ctl("help", "--markdown").stdout, \
        "run make update-docs"
    page = (BUILD / "man/gpuwatchctl.1").read_text().replace("\\-", "-").replace("\\(aq", "'")
    for command in commands():
        section = page.split(f'.SS "{command}"\n')[1].split("\n.S")[0]
        text = ctl("help", command).stdout.partition("Options of every command")[0]
        assert [part for part in re.findall(r"^  (--[\w-]+)", text, re.M)
                + re.findall(r"^    (gpuwatchctl .*)", text, re.M) if part not in section] == []
    page = (BUILD / "man/gpuwatchd.8").read_text().replace("\\-", "-")
    flags = re.findall(r"^  (--[\w-]+)", subprocess.check_output([BUILD / "gpuwatchd", "--help"], text=True),
                       re.M)
    assert len(flags) > 10 and [flag for flag in flags if flag not in page] == []


def test_a_flag_given_twice_or_several_urls_get_a_hint_that_works():
    for arguments, hint in [
        ("status --url http://a:1 --url b", "run: gpuwatchctl fleet a:1,b\n"),
        ("status --url gpu[01-04]", "run: gpuwatchctl fleet 'gpu[01-04]'\n"),
        ("check --devices 0 --devices 1", "write --devices 0,1\n"),
        ("hold a --ttl 1h --ttl 2h", "takes one value\n"),
        ("events --since 3", "--since takes a time such as 03:12"),
        ("events --since today --until yesterday", "before --since"),
        ("events --until 1h --follow", "not both"),
    ]:
        done = ctl("--socket", "/nonexistent", *arguments.split()) if "--url" not in arguments \
            else ctl(*arguments.split())
        assert done.returncode == 64 and hint in done.stderr, done.stderr


def test_every_command_fits_80_columns_names_the_node_and_stays_whole_in_a_pipe(machine):
    hgx(machine, 2, links=nvlinks(2, 2))
    machine.fake(gpu(0, name="NVIDIA H100 80GB HBM3"), gpu(1, fault=FLIP, name="日本" * 12))
    adapters = [Adapter(machine, f"mlx5_{n}", f"0000:{0x40 + n:02x}:00.0") for n in range(12)]
    daemon = machine.start({**TINY_THROUGHPUT, "telemetry.interval": "500ms"})
    fault = daemon.wait_reason("wrong_result", 1)
    daemon.wait_device(lambda device: len(device["probes"]) == 2)
    adapters[3].go_down()
    daemon.wait_node("unhealthy", "link_down")
    machine.ctl("hold", "j" * 128, "--reason", "a long reason " * 12)
    host = daemon.get("/v1/system").json["hostname"]

    def shown(*arguments):
        text = without_colours(on_terminal(machine, *arguments, columns=80))
        assert max(len(line) + len(re.findall("[日本]", line)) for line in text.split("\n")) <= 80, text
        return text

    for command in ("status", "devices", "devices 1", "ports", "topology", "events", "history", "history 1",
                    "hold", "jobs", "report"):
        assert host in shown(*command.split()).split("\n")[0], command
    for command in commands():
        shown("help", command)
    shown("doctor", "--root", machine.folder)

    assert fault["message"] in " ".join(shown("status").split())
    assert all(f"mlx5_{n}" in shown("topology") for n in (0, 11))
    pasted = re.search(r"To reproduce:\n((.*\\\n)+.*)", shown("report", 1))[1]
    assert shlex.split(pasted.replace("\\\n", "")) == shlex.split(fault["evidence"]["replay"])
    assert re.search(rf"^1 +{gpu_id(1)} +unhealthy .* wrong_result$", machine.ctl("status").stdout, re.M)
    assert re.search(rf"^\S+Z +{gpu_id(1)} .*{re.escape(fault['message'])}",
                     machine.ctl("events").stdout, re.M)
    assert host in machine.ctl("status").stdout.split("\n")[0]


def test_clear_all_baseline_says_what_it_did_and_leaves_a_condemned_card_alone(machine):
    machine.fake(gpu(0), gpu(1, fault=FLIP), gpu(2))
    daemon = machine.start(SLOW)
    daemon.wait_reason("wrong_result", 1)
    relearnt = [f"{gpu_id(n)}: learning its baselines anew; probing it again" for n in range(3)]
    done = machine.ctl("clear", "all", "--baseline")
    assert (done.returncode, done.stdout.splitlines()) == (2, relearnt[::2])
    assert f"{gpu_id(1)} is left as it is" in done.stderr and daemon.devices()[1]["status"] == "unhealthy"
    assert [event["device"] for event in daemon.events() if "new baseline" in event["message"]] == [
        gpu_id(2), gpu_id(0)]
    assert machine.ctl("clear", 0, "--baseline").stdout.splitlines() == relearnt[:1]
    assert "The GPUs are unchanged" in machine.ctl("clear", "--baseline").stdout
    answer = strict_json(machine.ctl("clear", "0,1", "--json").stdout)
    assert [each["cleared"] for each in answer["devices"]] == [[], ["wrong_result"]]
    assert machine.ctl("clear", "0,7").returncode == 2
    assert len(strict_json(machine.ctl("history", "0,2", "--json").stdout)["devices"]) == 2
    assert ctl("--url", f"127.0.0.1:{daemon.port}", "status").returncode == 0


def test_what_happened_at_a_local_time_and_which_jobs_it_affected(machine):
    h100s(machine, 2)
    daemon = machine.start({**SLOW, "telemetry.interval": "100ms"})
    daemon.wait_node("healthy")
    machine.ctl("hold", "good", "--devices", 0)
    machine.ctl("release", "good", "--wait", "1m")
    machine.ctl("hold", "slurm-7", "--devices", 1)
    machine.fake(gpu(0), gpu(1, fault=FLIP))
    assert machine.ctl("release", "slurm-7", "--wait", "1m").returncode == 1
    at = datetime.fromisoformat(daemon.wait_reason("wrong_result", 1)["since"].replace("Z", "+00:00"))
    local = at.astimezone(timezone(timedelta(hours=5, minutes=30)))
    minute, earlier = (f"{local - timedelta(minutes=back):%H:%M}" for back in (0, 30))

    def listed(command, key, *flags):
        rows = strict_json(machine.ctl(command, "--json", *flags, **ZONE).stdout)[command]
        return [row[key] for row in rows]

    assert "wrong_result" in listed("events", "code", "--since", minute, "--until", minute)
    before = f"{local - timedelta(hours=1):%F %R}"
    assert listed("events", "code", "--since", "2 days ago", "--until", before) == []
    assert set(listed("events", "device", "--devices", 1, "--since", earlier)) == {gpu_id(1)}
    assert listed("jobs", "name", "--since", earlier, "--until", minute) == ["slurm-7", "good"]
    assert listed("jobs", "name", "--verdict", "suspect") == listed("jobs", "name", 7) == ["slurm-7"]
    assert machine.ctl("history", 1, "--since", earlier, "--until", earlier, **ZONE).stdout.count("fail") == 0
    screen = without_colours(on_terminal(machine, "events", "--devices", 1, **ZONE))
    assert "times are in +0530" in screen and re.search(rf"{local:%F %T} +1 +reason +wrong_result", screen)

    assert re.search(rf"slurm-7 +suspect .*wrong_result on device {gpu_id(1)}\ngood +passed",
                     machine.ctl("jobs").stdout)
    assert "Distrust" in machine.ctl("jobs", "slurm-7").stdout
    assert "suspect jobs: slurm-7" in machine.ctl("status").stdout

    following = machine.ctl_command("events", "--follow", "--json", "--devices", 0, "--limit", 1)
    follower = subprocess.Popen(following, env=machine.env, stdout=subprocess.PIPE)
    try:
        follower.stdout.readline()
        for index in (1, 0):
            machine.ctl("hold", f"next-{index}", "--devices", index)
        assert "next-0" in json.loads(follower.stdout.readline())["message"]
    finally:
        follower.terminate()
        follower.communicate()
    machine.ctl("release", "next-0", "--wait", "1m")

    (machine.procfs / "4242").mkdir()
    (machine.procfs / "4242/comm").write_text(HOSTILE)
    machine.vendor(nvml=[nvml(0, processes=[4242]), nvml(1)])
    daemon.wait_device(lambda device: device["jobs"] and device["activity"] == "busy")
    for command in ("jobs", "status", "devices 0"):
        text = machine.ctl(*command.split()).stdout
        assert "[2J$(id)" in text and not re.search("[\x1b\x9b]", text), command


def test_handling_a_fault_by_the_manual_gives_a_readable_report_before_and_after_the_swap(machine):
    hgx(machine, 2, links=nvlinks(2, 2))
    log = Log(machine)
    daemon = machine.start(log.settings)
    daemon.wait_node("healthy")
    machine.ctl("hold", "slurm-7", "--devices", 1)
    log.write(xid(13, 1, "Graphics Exception"))
    machine.fake(gpu(0), gpu(1, fault=FLIP))
    machine.ctl("release", "slurm-7", "--wait", "1m")
    fault = daemon.wait_reason("wrong_result", 1)
    for _ in range(51):
        for method in ("POST", "DELETE"):
            daemon.control(method, "/v1/drill?devices=0")
    manual = (SOURCE / "docs/faults.md").read_text()

    def follow(heading):
        """The output of the last of that section's commands."""
        section = re.search(rf"^## {heading}.*?(?=^## |\Z)", manual, re.S | re.M)[0]
        for line in re.findall(r"^gpuwatchctl (.*?)(?: >.*)?$", section, re.M):
            done = machine.ctl(*shlex.split(line))
            assert done.returncode == 0, line + done.stdout + done.stderr
        return done.stdout

    def check(ticket):
        for row in ("Serial number +1650001", f"Part number +{HGX['part_number']}", f"VBIOS +{HGX['vbios']}",
                    r"Last passed check +20\d\d-.* UTC", r"Suspect jobs.*\n.*\n +slurm-7 ", "xid 13"):
            assert re.search(row, ticket), (row, ticket)
        wrong = fault["evidence"]["first"][0]
        assert re.search(f"EXPECTED +ACTUAL\n.* {wrong['expected']} +{wrong['actual']}\n", ticket)
        assert [ticket.count(text) for text in ("To reproduce", "Evidence:", fault["message"])] == [1, 1, 1]
        assert not re.search('[{}]|": ', ticket) and "drill" not in ticket

    assert "wrong_result" in follow("1") and "slurm-7" in follow("2")
    check(follow("4"))

    daemon.stop()
    machine.fake(gpu(0), gpu(1, uuid="77" * 16))
    new_id = gpu_id(0x77 - 10)
    machine.vendor(nvml=[nvml(n, **HGX, links=nvlinks(2, 2), **({"uuid": new_id, "serial": "7"} if n else {}))
                         for n in range(2)])
    daemon = machine.start(log.settings)
    daemon.wait_device(lambda device: (device["id"], device["status"]) == (new_id, "healthy"), 1)
    assert re.search(f"{gpu_id(1)} +1650001", machine.ctl("devices", "--retired").stdout)
    ticket = follow("5")
    check(ticket)
    assert "== Retired card" in ticket and "inventory replaced" in ticket
    assert "fail" in machine.ctl("history", gpu_id(1)).stdout
    assert follow("6").startswith("ok") and new_id in follow("Resetting")
