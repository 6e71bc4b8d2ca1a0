"""gpuwatchctl, as an operator would use it."""

import json
import re
import shlex
import signal
import subprocess

import pytest

from containers import install
from harness import (BUILD, FLIP, PATIENCE, SLOW, SOURCE, TINY_THROUGHPUT, gpu, gpu_id, strict_json,
                     write_files, within, write_secret)
from nodes import HGX, address, h100s, hgx, nvlinks, nvml
from terminal import on_terminal, without_colours

HOSTILE = "H100\x1b[2J\x9b31m\n\"x\""


def test_a_fault_from_status_to_ticket_to_clear(machine):
    machine.fake(gpu(0), gpu(1, fault=FLIP, name=HOSTILE))
    daemon = machine.start({**TINY_THROUGHPUT, "telemetry.interval": "off"})
    daemon.wait_reason("wrong_result", 1)
    daemon.wait_device(lambda device: len(device["probes"]) == 2)

    status = machine.ctl("status").stdout
    heading, worst, best = status.splitlines()[2:5]
    assert gpu_id(1) in worst and re.search(r"pass, \S+ ago +\d+ GFLOP/s", best)
    assert heading.index("STATUS") == worst.index("unhealthy") == best.index("healthy")
    assert "next: replace the card" in status
    painted = on_terminal(machine, "status")
    assert "\x1b[1;31munhealthy" in painted
    plain = without_colours(painted).splitlines()
    assert plain[2].index("ACTIVITY") == re.search("idle|probing", plain[3]).start()
    assert "\x1b" not in on_terminal(machine, "status", NO_COLOR="1")

    for command in (["status"], ["devices"], ["devices", 1], ["check"], ["history"], ["history", 1],
                    ["events"],
                    ["hold"], ["report"], ["report", 1], ["doctor", "--root", machine.folder]):
        text, document = machine.ctl(*command), machine.ctl(*command, "--json")
        assert text.stdout and not re.search("[\x1b\x9b]", text.stdout + document.stdout), command
        assert strict_json(document.stdout) and text.returncode == document.returncode, command

    ticket = machine.ctl("report", 1).stdout
    assert gpu_id(0) not in ticket and "expected" in ticket and "== Events" in ticket
    replay = shlex.split(re.search("To reproduce: (.*)", ticket)[1])
    assert machine.run(*replay[1:]).returncode == 1
    assert re.search(rf"{gpu_id(1)} +correctness +XX", machine.ctl("history").stdout)
    assert re.search("throughput +[▁-▇]*█", machine.ctl("history", 0, LC_ALL="C.UTF-8").stdout)

    assert machine.ctl("check").returncode == 1
    picked = machine.ctl("check", "--count", 1)
    assert (picked.returncode, picked.stdout) == (0, f"ok: 1 device is ready\n{gpu_id(0)}\n")
    assert machine.ctl("check", "--devices", 0, "--max-age", 0).returncode == 2
    assert machine.ctl("check", "--devices", 0, "--max-age", 0, "--wait", "2m").returncode == 0
    assert machine.ctl("forget", 1).returncode == 2
    machine.fake(gpu(0), gpu(1))
    machine.ctl("run", "correctness", "--devices", 1)  # outlasts any retry that began with the fault
    assert "wrong_result" in machine.ctl("clear", 1, "--reason", "reseated & retested").stdout
    daemon.wait_node("healthy")
    assert "by uid" in machine.ctl("events").stdout and "reseated & retested" in machine.ctl("events").stdout


def test_a_device_and_its_ticket_show_the_links_fabric_and_firmware(machine):
    hgx(machine, 1, vbios="96.\x1b[2J00")
    daemon = machine.start({**SLOW, "telemetry.interval": "50ms"})
    daemon.wait_device(lambda device: device["links"] and device["vbios"])
    machine.vendor(nvml=[nvml(**HGX, links=nvlinks(17, link3={161: 2}))])
    daemon.wait_reason("link_down")
    for command in ("devices", "report"):
        text = machine.ctl(command, 0).stdout
        assert re.search(r"nvlink 3 +up +26.562 +2 +0 ", text) and re.search(r"nvlink 17 +down +- ", text)
        assert re.search(r"Fabric\n +state +completed\n +status +0\n +clique +7\n", text)
        assert re.search(r"fan speed +40%\n", text) and "\x1b" not in text
    assert re.search(rf"Part number +{HGX['part_number']}\n +VBIOS +96\.", text)


def test_holds_pauses_and_following_events_over_a_restart(machine):
    machine.fake(gpu(0), gpu(1))
    daemon = machine.start(SLOW)
    daemon.wait_node("healthy")
    follower = subprocess.Popen(machine.ctl_command("events", "--follow", "--json", "--limit", 1),
                                env=machine.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    try:
        assert json.loads(follower.stdout.readline())["code"] == "healthy"
        assert machine.ctl("hold", "job:1", "--devices", 1, "--ttl",
                           "1h").stdout.startswith(f"holding {gpu_id(1)}")
        assert re.search(r"job:1 +1 +\S+ +59m", machine.ctl("status").stdout)
        assert "the whole node" in machine.ctl("pause", "--reason", "upgrade").stdout
        daemon.stop()
        machine.start(SLOW)
        assert machine.ctl("release", "job:1").stdout == f"released {gpu_id(1)}\n"
        assert machine.ctl("release", "job:1").returncode == 2
        assert gpu_id(0) in machine.ctl("resume").stdout
        seen = []
        while "resume" not in seen:
            event = json.loads(follower.stdout.readline())
            seen += [event["code"]] * (event["class"] == "action")
        assert seen == ["hold", "pause", "release", "resume"]
    finally:
        follower.terminate()
    assert follower.wait(PATIENCE) == 0


def test_run_shows_a_bar_gives_the_verdict_and_cancels_on_ctrl_c(machine):
    machine.fake(gpu())
    daemon = machine.start({**SLOW, "probe.throughput.size": 128, "probe.throughput.iterations": 1000000})
    daemon.wait_status("healthy")
    shown = on_terminal(machine, "run", "correctness")
    assert re.search(r"\[[#.]{30}\] +\d+%", shown) and "go: 1 of 1 passed" in shown

    machine.fake(gpu(mflops=1000))
    process = subprocess.Popen(machine.ctl_command("run", "--json"), env=machine.env, stdout=subprocess.PIPE)
    daemon.wait(lambda: len(machine.layer_log("seconds")) > 20, "the second probe")
    process.send_signal(signal.SIGINT)
    run = json.loads(process.communicate(timeout=PATIENCE)[0])
    assert (process.returncode, run["state"]) == (2, "cancelled")
    assert [result["outcome"] for result in run["results"]] == ["pass", "skipped"]

    left = machine.ctl("run", "throughput", "--wait", 0)
    run_id = re.search(r"--cancel (\w+)", left.stdout)[1]
    assert (left.returncode, machine.ctl("run", "--cancel", run_id).returncode) == (2, 0)
    assert "cancelled" in machine.ctl("run", "--follow", run_id).stdout
    machine.fake(gpu(fault=FLIP))
    assert machine.ctl("run", "correctness").returncode == 1
    assert machine.ctl("run", "nonsense").returncode == 64


def test_a_url_reads_freely_changes_with_a_token_and_ignores_proxies(machine):
    write_secret(machine.folder / "token", "secret\n")
    daemon = machine.start({**SLOW, "daemon.token_file": "token"})
    daemon.wait_node("healthy")

    def ctl(*arguments):
        return subprocess.run([BUILD / "gpuwatchctl", "--url", f"http://127.0.0.1:{daemon.port}/",
                               *arguments],
                              env={**machine.env, "http_proxy": "not a proxy"}, cwd=machine.folder,
                              capture_output=True, text=True)
    assert ctl("check").stdout == "ok: 1 device is ready (no GPU, so probing the CPU)\n"
    refused = ctl("pause", "--json")
    assert (refused.returncode, json.loads(refused.stdout)["error"]["code"]) == (2, "unauthorized")
    assert ctl("pause", "--token-file", "token").returncode == 0


@pytest.mark.parametrize("arguments, code, words", [
    ([], 64, "name a command"),
    (["statsu"], 64, "the nearest is status"),
    (["status", "--count", "1"], 64, "--count is not an option"),
    (["check", "--count"], 64, "needs a value"),
    (["check", "--devices", "0", "--devices", "1"], 64, "given twice"),
    (["check", "--devices", "\udcff"], 64, "not UTF-8"),
    (["release"], 64, "release [OPTION]... NAME"),
    (["status", "--url", "x"], 64, "not both"),
    (["slurm", "prologue"], 64, "prolog, epilog or healthcheck"),
    (["slurm", "prolog"], 64, "SLURM_JOB_ID"),
    (["slurm", "healthcheck", "--budget", "200%"], 64, "--budget"),
    (["slurm", "prolog", "--ttl", "0"], 64, "--ttl"),
    (["slurm", "prolog", "--wait", "2h"], 64, "--wait"),
    (["kubernetes", "--node", "a"], 64, "not a pod"),
    (["kubernetes", "--node", "../a"], 64, "Kubernetes name"),
    (["status"], 2, "is not running"),
    (["check"], 2, "is not running"),
    (["run"], 2, "is not running"),
])
def test_misuse_and_an_absent_daemon(machine, arguments, code, words):
    done = machine.ctl(*arguments)
    assert done.returncode == code and words in done.stderr
    assert "error" in strict_json(machine.ctl("--json", *arguments).stdout)


def test_the_node_problem_detector_plugin_keeps_the_contract(machine):
    (rule,) = json.loads((SOURCE / "etc/kubernetes/examples/node-problem-detector.json").read_text())["rules"]

    def plugin():
        with within(3):
            done = subprocess.run(machine.ctl_command(*rule["args"]), env=machine.env, capture_output=True,
                                  timeout=PATIENCE)
        assert re.fullmatch(rb"[ -~]{1,80}\n", done.stdout)
        return done.returncode
    assert plugin() == 2
    machine.fake(gpu())
    daemon = machine.start(SLOW)
    daemon.wait_status("healthy")
    assert plugin() == 0
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        assert plugin() == 2
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    machine.fake(gpu(fault=FLIP))
    machine.ctl("check", "--max-age", 0, "--wait", "2m")
    assert plugin() == 1


def test_doctor_explains_each_cause_of_no_gpus_and_maps_indices(machine):
    def problems():
        done = machine.ctl("doctor", "--root", machine.folder)
        found = [line for line in done.stdout.splitlines() if line.startswith("problem")]
        assert done.returncode == bool(found)
        return "\n".join(found), done.stdout

    h100s(machine, 1)
    machine.add_pci(address(1), driver="nouveau")
    machine.add_pci(address(2), 0x1002, driver="amdgpu")
    machine.add_icd("stale", "libgone.so")
    write_files(machine.folder, {
        "sys/module/nvidia/version": "565.57.01",
        f"proc/driver/nvidia/gpus/{address(0)}/information": "Model: \t H100\nDevice Minor: \t 3",
        "dev/kmsg": "3,7,1,-;NVRM: GPU 0000:10:00.0: RmInitAdapter failed! (0x22:0x38:731)"})
    library = machine.libraries / "libnvidia-ml.so.1"
    library.rename(machine.folder / "kept")
    library.symlink_to(install(machine.libraries, "libnvidia-ml.so.570.1", "vendor"))
    found, everything = problems()
    for words in ("is driven by nouveau", "/dev/nvidia3 is missing", "/dev/nvidia-uvm is missing", "/dev/kfd",
                  "install rocm-opencl-runtime", "stale.icd needs libgone.so", "is not running",
                  "module is 565.57.01 and its libraries are 570.1"):
        assert words in found
    assert "RmInitAdapter failed" in everything

    (machine.folder / "kept").rename(library)
    (machine.vendors / "stale.icd").unlink()
    for number in (1, 2):
        (machine.sysfs / "bus/pci/devices" / address(number)).unlink()
    machine.add_icd("nvidia", "libnvidia-opencl.so.1")
    write_files(machine.folder / "dev", dict.fromkeys(["nvidia3", "nvidiactl", "nvidia-uvm"], ""))
    machine.start(SLOW).wait_node("healthy")
    found, everything = problems()
    assert re.search(rf"\n0 +{gpu_id()} +{address(0)} +/dev/nvidia3 ", everything)
    assert [line for line in found.splitlines() if "opencl:nvidia.icd" not in line] == []


def test_doctor_names_a_library_that_a_probe_passed_without(machine):
    machine.fake(gpu(sm=[5, 0]))
    for link in machine.libraries.glob("libcublasLt.*"):  # not just removed, or a real one could be found
        link.unlink()
        link.write_text("no library")
    machine.start({**SLOW, "probe.gemm.shapes": "70x92x40,8"}).wait_node("healthy")
    assert machine.ctl("run", "gemm").returncode == 0
    findings = strict_json(machine.ctl("doctor", "--json", "--root", machine.folder).stdout)["findings"]
    (finding,) = [each for each in findings if "install cuBLASLt" in each["message"]]
    assert finding["result"] == "note" and finding["message"].startswith(f"{gpu_id()}: gemm: 70x92x40: ")


def test_bash_completes_commands_flags_and_names(machine):
    machine.fake(gpu())
    machine.start(SLOW).wait_ready()
    machine.ctl("hold", "job-7")

    def complete(*words, program="gpuwatchctl"):
        line = shlex.join((machine.command if program == "gpuwatchd" else machine.ctl_command)(*words))
        script = (f'. {SOURCE}/etc/bash-completion/{program}; COMP_WORDS=({line}); '
                  'COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); '
                  f'_{program} ' '"${COMP_WORDS[0]}" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; '
                  'echo "${COMPREPLY[*]}"')
        return subprocess.run(["bash", "-c", script], env=machine.env, capture_output=True,
                              text=True).stdout.split()
    assert complete("re") == ["report", "release", "resume"]
    assert complete("check", "--m") == ["--max-age", "--min-memory", "--min-free-memory", "--min-gflops"]
    assert complete("check", "--devices", "GPU") == complete("check", "--devices", "=", "G") == [gpu_id()]
    assert complete("clear", "") == ["0", gpu_id()]
    assert complete("help", "ev") == ["events"] and complete("jobs", "--verdict", "s") == ["suspect"]
    assert complete("release", "") == ["job-7"]
    assert complete("run", "th") == complete("--once", "th", program="gpuwatchd") == ["throughput"]
    assert complete("--che", program="gpuwatchd") == ["--check-config"]
    assert complete("jobs", "") == ["job-7"]


def test_a_jobs_gpus_follow_the_map_and_any_doubt_holds_the_whole_node(machine):
    h100s(machine, 3)
    daemon = machine.start({**SLOW, "devices.rescan": "50ms"})
    daemon.wait_node("healthy")
    everything = [gpu_id(n) for n in range(3)]

    def held(positions, *flags):
        assert machine.ctl("slurm", "prolog", *flags, SLURM_JOB_ID="7",
                           SLURM_JOB_GPUS=positions).returncode == 0
        devices = daemon.holds().get("slurm-7")
        assert machine.ctl("slurm", "epilog", SLURM_JOB_ID="7").returncode == 0 and daemon.holds() == {}
        return devices

    assert held("") is None
    assert held("1") == everything
    assert held("0,2", "--gpu-map=pci") == [gpu_id(0), gpu_id(2)]
    assert held("0", f"--gpu-map={address(2)},{address(0)}") == [gpu_id(2)]
    for positions, gpu_map in [("3", "pci"), ("0-1", "pci"), ("1", "0"), ("0", "GPU-absent"), ("0", "a b")]:
        assert held(positions, f"--gpu-map={gpu_map}") == everything
    machine.add_pci("0000:01:00.0", driver="vfio-pci")
    daemon.wait(lambda: len(daemon.devices()) == 4, "the new card")
    assert held("0", "--gpu-map=pci") == everything
