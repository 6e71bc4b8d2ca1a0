"""SIGHUP: new settings for a running daemon, which forgets nothing."""

import signal

from harness import codes, gpu, gpu_id, is_alive, wait_until, write_secret
from nodes import h100s, nvml
from reloading import SOCKET, Running

RELOADED = "gpuwatch_last_reload_successful"


def test_settings_and_the_token_change_and_results_and_holds_stay(machine):
    machine.fake(gpu(0), gpu(1), gpu(2))
    write_secret(machine.folder / "secret", "first")
    running = Running(machine, SOCKET + "token_file = secret\n[devices]\nexclude = 1\n")
    daemon = running.daemon
    daemon.wait_node("healthy")
    daemon.control("PUT", "/v1/holds/job?devices=2")
    seed = daemon.devices()[2]["probes"]["correctness"]["seed"]

    write_secret(machine.folder / "secret", "second")
    assert "reloaded" in running.reload(
        SOCKET + "token_file = secret\n[devices]\nexclude = 0\nexpect = 4\n[preflight]\nttl = 1m\n")
    daemon.wait_node("unhealthy", "too_few_devices")
    daemon.wait_status("healthy", 1)
    devices = daemon.devices()
    assert codes(devices[0]) == ["excluded"] and daemon.holds() == {"job": [gpu_id(2)]}
    assert devices[2]["status"] == "healthy" and devices[2]["probes"]["correctness"]["seed"] == seed
    replies = [daemon.request("PUT", "/v1/holds/b?devices=2", headers={"Authorization": f"Bearer {token}"})
               for token in ("first", "second")]
    assert replies[0].status == 401 and replies[1].json["expires_in_seconds"] <= 60

    running.reload(SOCKET + "[probe.correctness]\ninterval = 100ms\n")
    daemon.wait_runs(gpu_id(1), 2)
    daemon.wait_node("healthy")
    assert daemon.request("POST", "/v1/clear", headers={"Authorization": "Bearer second"}).status == 403


def test_a_bad_file_keeps_all_of_the_old_settings(machine):
    machine.fake(gpu())
    running = Running(machine, SOCKET)
    daemon = running.daemon
    daemon.wait_status("healthy")
    for text, hint in [("[devices]\nexclude = 0\nexpekt = 1\n", "settings:5: "),
                       ("[health]\nminimums = absent\n[devices]\nexclude = 0\n", "cannot read absent"),
                       ("token_file = absent\n[devices]\nexclude = 0\n", "check daemon.token_file"),
                       ("tls_cert = a\ntls_key = b\n[devices]\nexclude = 0\n", "takes a restart")]:
        said = running.reload(SOCKET + text)
        assert hint in said and "keeping the old settings" in said
        daemon.control("POST", "/v1/clear")  # answers once all that came before is shown
        assert daemon.metrics()[RELOADED] == 0 and "excluded" not in codes(daemon.devices()[0])
    running.file.unlink()
    assert "cannot read" in daemon.reload()

    (machine.folder / "floors").write_text("[MI300X]\nthroughput.gflops = 1\n[B200]\nthroughput.gflops = 1\n")
    running.reload(SOCKET + "[health]\nminimums = floors\n")
    warning, = daemon.wait(lambda: daemon.health().get("warnings"), "a warning")
    assert (warning["code"], warning["message"]) == ("no_minimums", (
        'health.minimums: no section matches "Fake H100", so it has no floors; '
        "the sections are [MI300X], [B200]"))
    assert daemon.log.count("health.minimums: no device here matches [MI300X], [B200]") == 1

    said = running.reload("[daemon]\nsocket = other.sock\n[devices]\nexclude = 0\n")
    assert "daemon.socket has changed, which takes a restart" in said and "daemon.listen" not in said
    daemon.wait_reason("excluded")
    assert daemon.metrics()[RELOADED] == 1 and daemon.control("GET", "/healthz").status == 200
    assert "daemon.socket has changed" in daemon.reload()


def command(name, run, more=""):
    return f"[command.{name}]\nrun = {run}\ndevices = none\n{more}\n"


def test_commands_keep_their_own_results_and_faults_when_others_come_and_go(machine):
    good, bad = command("good", "true", "interval = 1h"), command("bad", "false", "interval = 1h")
    worse = command("worse", "false", "interval = 1h")
    running = Running(machine, SOCKET + worse + good + bad + command("long", "sleep 1000"))
    daemon = running.daemon

    def outcomes():
        return {name: result["outcome"] for name, result in daemon.get("/v1/devices").json["probes"].items()}

    daemon.wait(lambda: outcomes() == {"worse": "fail", "good": "pass", "bad": "fail"}, "all")
    ended = daemon.control("POST", "/v1/runs?probes=good,bad&wait=1m").json["id"]
    run = daemon.control("POST", "/v1/runs?probes=long").json["id"]
    assert "[command.long] is gone" in running.reload(SOCKET + bad)

    assert "reloaded" in running.reload(SOCKET + command("long", "sleep 1000") + bad)
    assert outcomes() == {"bad": "fail"} and codes(daemon.health()) == ["probe_failed"]
    assert daemon.health()["reasons"][0]["message"] == "bad: false exited with status 1"
    assert [(r["probe"], r["outcome"]) for r in daemon.get(f"/v1/runs/{ended}").json["results"]] == [
        ("bad", "fail")]
    assert daemon.control("DELETE", f"/v1/runs/{run}").json["state"] == "cancelled"
    daemon.wait_idle()

    assert "reloaded" in running.reload(SOCKET + command("new", "true", "interval = 1h"))
    daemon.wait(lambda: outcomes() == {"new": "pass"}, "the new command")
    daemon.wait_node("healthy")


def test_a_device_that_is_excluded_has_its_probe_stopped(machine):
    machine.fake(gpu(fault={"do": "hang", "at": "wait"}))
    running = Running(machine, SOCKET + "[probe.correctness]\ntimeout = 1h\n")
    running.daemon.wait_device(lambda device: device["activity"] == "probing")
    running.reload(SOCKET + "[devices]\nexclude = 0\n")
    device = running.daemon.wait_device(lambda device: device["activity"] == "idle")
    assert codes(device) == ["excluded"]


def freeze_with_a_worker(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    return any(map(is_alive, daemon.workers())) or daemon.process.send_signal(signal.SIGCONT)


def test_what_the_sensors_last_said_ends_with_telemetry(machine):
    h100s(machine, 1)
    running = Running(machine, SOCKET + "[telemetry]\ninterval = 50ms\n")
    daemon = running.daemon
    daemon.wait_status("healthy")
    machine.vendor(nvml=[nvml(processes=[4242], throttle=0x40)])
    daemon.wait_device(lambda device: (codes(device), device["activity"]) == (["throttled"], "busy"))
    running.file.write_text(SOCKET + "[telemetry]\ninterval = off\n")
    wait_until(lambda: freeze_with_a_worker(daemon), "a reading on its way")
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: not any(map(is_alive, daemon.workers())), "the reading")
    daemon.process.send_signal(signal.SIGCONT)
    device = daemon.wait_status("healthy")
    assert (device["activity"], device["telemetry"]["temperature_celsius"]) == ("idle", None)
