"""The command line and the settings file, as a user meets them."""

import os
import re
import subprocess

import pytest

from harness import PATIENCE, SLOW, SOURCE, write_secret
from certificates import make_certificate


@pytest.mark.parametrize("arguments, hint", [
    (["--nope"], "--nope is not an option"),
    (["-x"], "-x is not an option"),
    (["--listen"], "--listen needs a value"),
    (["--listen", "10447"], "HOST:PORT"),
    (["--json"], "goes with --once"),
    (["correctness"], "did you mean --once correctness?"),
    (["--set", "daemon.listen"], "SECTION.KEY=VALUE"),
    (["--set", "probe.corectness.interval=1s"], "the nearest is probe.correctness.interval"),
    (["--set", "daemon.token_file=absent"], "cannot read the token"),
    (["--set", "daemon.token_file=/dev/null"], "one word"),
    (["--config", "absent.conf"], "cannot read absent.conf"),
    (["--config", "/dev/zero"], "is over 256KiB"),
    (["--config", "."], "Is a directory"),
    (["--set", "daemon.token_file=."], "Is a directory"),
    (["--once", "speed"], "choose from correctness, throughput"),
    (["--once", "--devices", ""], "not a device selector"),
    (["--once", "--seed", "-1"], "whole number"),
])
def test_bad_usage_exits_64_and_names_the_mend(machine, arguments, hint):
    done = machine.run("--check-config", *arguments)
    assert (done.returncode, done.stdout) == (64, "") and hint in done.stderr


def test_help_and_version_need_no_valid_settings(machine):
    assert re.fullmatch(r"gpuwatchd \d+\.\d+\.\d+\n", machine.run("--config", "absent", "--version").stdout)
    assert "--once" in machine.run("--help").stdout


def test_the_shipped_file_is_valid_with_every_line_switched_on(machine):
    write_secret(machine.folder / "token", "word")
    text = re.sub(r"(?m)^#(?=\w)", "", (SOURCE / "etc/gpuwatchd.conf").read_text())
    (machine.folder / "all.conf").write_text(text)
    make_certificate(machine.folder)
    done = machine.run("--check-config", "--config", "all.conf", settings={
        "daemon.token_file": "token", "daemon.tls_cert": "cert.pem", "daemon.tls_key": "key.pem",
        "health.minimums": SOURCE / "etc/minimums.conf"})
    assert (done.returncode, done.stdout) == (0, "all.conf: the settings are valid\n")


def test_the_file_is_obeyed_and_the_command_line_wins(machine):
    (machine.folder / "a.conf").write_text("[probe.throughput]\nsize = 40\niterations = 2\n")
    _, report = machine.once("throughput", "--set", "probe.throughput.iterations=7", "--config", "a.conf")
    values = report["devices"][0]["probes"]["throughput"]["values"]
    assert (values["size"], values["iterations"]) == (40, 7)


def test_it_listens_on_every_address_given(machine):
    daemon = machine.start_command(machine.command(
        "--listen", "127.0.0.1:0", "--listen", "127.0.0.2:0", "--state-dir", "s", "--socket", "c"))
    assert re.findall(r"listening on http://([\d.]+):", daemon.log) == ["127.0.0.1", "127.0.0.2"]


def test_a_pipe_is_read_but_never_waited_for_or_taken_for_an_empty_file(machine):
    def check(path, text):
        return subprocess.run(machine.command("--check-config", "--config", path), input=text,
                              capture_output=True, text=True, timeout=PATIENCE)
    os.mkfifo(machine.folder / "fifo")
    assert "the nearest is daemon.listen" in check("/dev/stdin", "daemon.lissen = :1").stderr
    for path in ("/dev/stdin", machine.folder / "fifo"):
        done = check(path, "")
        assert done.returncode == 64 and "a pipe that nothing writes to" in done.stderr


def check_token(machine, content):
    (machine.folder / "token").touch(0o600)
    (machine.folder / "token").write_bytes(content)
    done = machine.run("--check-config", "--set", "daemon.token_file=token")
    assert "s3cret" not in done.stderr
    return done.returncode, done.stderr


@pytest.mark.parametrize("content, code, hint", [
    ("s3cret\r\n".encode("utf-16"), 64, "it is UTF-16"),
    (b"# ours\ns3cret\n", 64, "several lines"),
    (b"Bearer s3cret", 64, "several words"),
    ("\u201cs3cret\u201d".encode(), 64, "a typographic quote"),
    (b"s3cret" * 200, 64, "over 1KiB"),
    (b'"s3cret"\n', 0, "its quotes included"),
    (b"TOKEN=s3cret\n", 0, "its NAME= included"),
])
def test_an_odd_token_file_is_explained_without_showing_the_token(machine, content, code, hint):
    returncode, stderr = check_token(machine, content)
    assert returncode == code and hint in stderr


def test_a_token_saved_on_windows_is_the_same_token(machine):
    assert check_token(machine, "\ufeff s3cret==\u00a0\r\n\r\n".encode()) == (0, "")
    daemon = machine.start({**SLOW, "daemon.token_file": "token"})
    assert daemon.request("POST", "/v1/clear", headers={"Authorization": "Bearer s3cret=="}).status == 200
