"""The command line and the settings file, as a user meets them."""

import re

import pytest

from harness import SOURCE


@pytest.mark.parametrize("arguments, hint", [
    (["--nope"], "--nope is not an option"),
    (["-x"], "-x is not an option"),
    (["--listen"], "--listen needs a value"),
    (["--listen", "10447"], "HOST:PORT"),
    (["--json"], "goes with --once"),
    (["correctness"], "goes with --once"),
    (["--set", "daemon.listen"], "SECTION.KEY=VALUE"),
    (["--set", "probe.corectness.interval=1s"], "the nearest is probe.correctness.interval"),
    (["--set", "daemon.token_file=absent"], "cannot read the token"),
    (["--set", "daemon.token_file=/dev/null"], "one word"),
    (["--config", "absent.conf"], "cannot read absent.conf"),
    (["--config", "/dev/zero"], "is over 256KiB"),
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
    (machine.folder / "token").write_text("word")
    text = re.sub(r"(?m)^#(?=\w)", "", (SOURCE / "etc/gpuwatchd.conf").read_text())
    (machine.folder / "all.conf").write_text(text)
    done = machine.run("--check-config", "--config", "all.conf", "--set", "daemon.token_file=token")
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
