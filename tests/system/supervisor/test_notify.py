"""Notifications, to real webhooks and commands. tests/unit/supervisor/test_notices.c has their timing."""

import json
import queue
import re
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from certificates import make_certificate
from harness import PATIENCE, SLOW, gpu_id, is_alive, wait_until, write_secret
from kmsg import Log, xid
from nodes import h100s

SECRET = "T0p5ecret"


class Hook(ThreadingHTTPServer):
    """Answers with `status`, and keeps what it has accepted."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, status = self.rfile.read(int(self.headers["Content-Length"])), self.server.status
            assert (self.path, self.headers["Content-Type"]) == (f"/{SECRET}?a=b", "application/json")
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(f"thank you for {self.path}".encode())
            if status == 200:
                self.server.accepted.put(json.loads(body))

        def log_message(self, *_):
            pass

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), self.Handler)
        make_certificate(folder)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.status, self.accepted = 200, queue.Queue()
        self.url = f"https://127.0.0.1:{self.server_port}/{SECRET}?a=b"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def next(self, *keys):
        message = self.accepted.get(timeout=PATIENCE)
        return tuple(message[key] for key in keys) if keys else message


@pytest.fixture
def hook(machine):
    with Hook(machine.folder) as server:
        machine.env["SSL_CERT_FILE"] = str(machine.folder / "cert.pem")
        yield server
        server.shutdown()


def warnings(daemon):
    return sorted(each["message"].partition("; check")[0] for each in daemon.health().get("warnings", ())
                  if each["code"] == "notify_failed")


def read(path):
    try:
        return Path(path).read_text()
    except (FileNotFoundError, ProcessLookupError):  # a process that has just ended
        return ""


def sent(daemon, count):
    daemon.wait(lambda: daemon.log.count(": sent ") == count, f"{count} deliveries")


def test_a_fault_is_told_once_across_a_kill_and_so_are_its_end_and_a_drill(machine, hook):
    h100s(machine, 2)
    machine.env["NODE_NAME"] = "gpu017"
    write_secret(machine.folder / "url", f"\ufeff{hook.url}\r\n")
    log = Log(machine)
    script = 'cat >>input; echo "$GPUWATCH_NOTIFY_STATUS $GPUWATCH_NOTIFY_CODE" >>variables'
    settings = {**log.settings, "notify.chat.url_file": "url", "notify.script.run": f"sh -c '{script}'",
                "notify.script.min_status": "degraded"}
    daemon = machine.start(settings)
    daemon.wait_node("healthy")
    assert daemon.control("PUT", "/v1/holds/slurm-8?devices=1").status in (200, 201)
    log.write(xid(79, 1, "pid=1, name=trainer, GPU has fallen off the bus."))
    reason = daemon.wait_reason("reboot_required", 1)
    told = hook.next()
    assert "name=<hidden>" in reason["message"] and told == {
        "text": f"gpu017: device 1 (Fake H100, {gpu_id(1)}) is unhealthy: reboot_required: "
                f"{reason['message']}; suspect jobs: slurm-8 (action: reboot)",
        "host": "gpu017", "device": gpu_id(1), "status": "unhealthy", "code": "reboot_required",
        "message": reason["message"], "action": "reboot", "since": reason["since"], "reminder": False}
    record = machine.state / "notified.json"
    daemon.wait(lambda: len(re.findall(r'"told_usec": [1-9]', read(record))) == 2, "the record")
    assert json.loads((machine.folder / "input").read_text()) == told

    daemon.kill()
    daemon = machine.start(settings)
    daemon.wait_ready()
    assert machine.ctl("drill", "--devices", "0", "--reason", '<!here> @all "a@b"').returncode == 0
    told = hook.next()
    assert (told["device"], told["status"], told["code"]) == (gpu_id(0), "unhealthy", "drill")
    assert told["message"].endswith('; <!here> @all "a@b"')
    assert told["text"].endswith('; \u2039!here> \uff20all "a@b"')
    sent(daemon, 2)
    assert machine.ctl("drill", "--end").returncode == 0
    assert hook.next("status", "code", "action") == ("cleared", "drill", "none")
    sent(daemon, 4)
    log.write(xid(94, 0))
    sent(daemon, 5)
    assert machine.ctl("clear", "1").returncode == 0
    assert hook.next("text") == (f"gpu017: reboot_required has cleared on device 1 (Fake H100, {gpu_id(1)})",)
    sent(daemon, 7)
    assert (machine.folder / "variables").read_text().splitlines() == [
        "unhealthy reboot_required", "unhealthy drill", "cleared drill", "degraded driver_warning",
        "cleared reboot_required"]
    assert hook.accepted.empty() and warnings(daemon) == []


def test_bad_receivers_delay_no_other_show_in_doctor_and_give_away_no_secret(machine, hook):
    with socket.create_server(("127.0.0.1", 0)) as silent, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        config = machine.folder / "a.conf"
        config.write_text(f"""
            [notify.silent]
            url = http://user:{SECRET}@127.0.0.1:{silent.getsockname()[1]}/{SECRET}
            timeout = 10m
            [notify.closed]
            url = http://127.0.0.1:{closed.getsockname()[1]}/{SECRET}
            [notify.slow]
            run = sh -c 'sleep 600 & echo $! >>sleepers; wait' {SECRET}
            timeout = 300ms
            [notify.failing]
            run = sh -c 'echo no such mailbox; exit 67'
            [notify.absent]
            run = ./absent {SECRET}
            """)
        hook.status = 302
        daemon = machine.start_command(machine.command(
            "--listen", "127.0.0.1:0", "--state-dir", machine.state, "--socket", "control.sock",
            "--config", config, settings={**SLOW, "daemon.log_level": "debug", "notify.chat.url": hook.url,
                                          "notify.chat.repeat": "1s"}))
        daemon.wait_node("healthy")
        assert machine.ctl("drill").returncode == 0
        expected = ["notify.absent: cannot start its program: No such file or directory",
                    "notify.chat: it answered HTTP 302, and a redirect is not followed",
                    "notify.closed: its URL cannot be reached",
                    "notify.failing: its program exited with status 67",
                    "notify.slow: it did not finish within 300ms"]
        daemon.wait(lambda: [text.partition(" (")[0] for text in warnings(daemon)] == expected, "warnings")
        assert "it printed: no such mailbox" in daemon.log
        assert not is_alive((machine.folder / "sleepers").read_text().split()[0])
        assert daemon.metrics()['gpuwatch_node_warning{warning="notify_failed"}'] == 1
        doctor = machine.ctl("doctor", "--root", machine.folder)
        assert doctor.returncode == 1 and all(text in doctor.stdout for text in expected)

        hook.status = 200
        assert [hook.next("code", "reminder") for _ in range(2)] == [("drill", False), ("drill", True)]
        daemon.wait(lambda: len(warnings(daemon)) == 4, "the warning to go")

        stuck, = (pid for pid in daemon.workers() if "600000000" in read(f"/proc/{pid}/cmdline"))
        shown = [daemon.log, doctor.stdout, machine.ctl("report").stdout,
                 read(machine.state / "notified.json"), read(f"/proc/{daemon.pid}/cmdline"),
                 read(f"/proc/{stuck}/cmdline"), read(f"/proc/{stuck}/environ"),
                 *[daemon.control("GET", path).text for path in (
                     "/", "/metrics", "/v1/health", "/v1/system", "/v1/events", "/v1/report")]]
        assert [text for text in shown if SECRET in text] == []
        assert "libcurl" not in read(f"/proc/{daemon.pid}/maps")

        config.write_text("[notify.failing]\nrun = tee mended\n")
        daemon.reload()
        daemon.wait(lambda: warnings(daemon) == [], "the warnings to go")
        assert json.loads(read(machine.folder / "mended"))["code"] == "drill"
        daemon.stop()
        wait_until(lambda: not is_alive(stuck), "the last delivery to be ended")


def test_a_mistyped_command_line_does_not_print_the_url(machine):
    for words in (["--set", "notify.c.url", "https://h.example/SECRET"], ["--notify.c.url=https://h/SECRET"]):
        done = machine.run(*words)
        assert done.returncode == 64 and "SECRET" not in done.stderr
