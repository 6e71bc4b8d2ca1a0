"""An installed copy, run by an ordinary user, with the source gone. Needs root, to change user."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, SLOW, codes, set_flags

USER, STRANGER = 64001, 64002
AS_USER = {"user": USER, "group": USER, "extra_groups": []}


@pytest.fixture(scope="module")
def top():
    """Not under pytest's folder, which other users may not enter."""
    with tempfile.TemporaryDirectory(prefix="gpuwatch-install-") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture(scope="module")
def prefix(top):
    """Built from the release archive, which is then deleted."""
    environment = {"PATH": os.environ["PATH"]}
    subprocess.run(["make", "-s", "distdir", f"distdir={top}/source"], cwd=BUILD, env=environment, check=True)
    script = f"./configure -q --prefix={top}/prefix --without-ptx CFLAGS=-O0 && make -s -j2 install"
    subprocess.run(script, shell=True, cwd=top / "source", env=environment, check=True)
    assert subprocess.run("echo '# mine' >>../prefix/etc/gpuwatchd.conf && make -s install", shell=True,
                          cwd=top / "source", env=environment).returncode == 0
    shutil.rmtree(top / "source")
    return top / "prefix"


@pytest.fixture
def home(machine, prefix):
    machine.program = prefix / "bin/gpuwatchd"
    os.chown(machine.folder, USER, USER)
    machine.folder.chmod(0o755)
    del machine.env["POCL_CACHE_DIR"]
    return machine.folder


def start(machine):
    flags = set_flags({**SLOW, "paths.sysfs": machine.sysfs, "paths.kmsg": "off"})
    return machine.start_command([machine.program, "--listen", "127.0.0.1:0", *flags], **AS_USER)


def test_it_reads_its_own_settings_file_which_a_reinstall_keeps(prefix):
    done = subprocess.run([prefix / "bin/gpuwatchd", "--check-config"], capture_output=True, text=True)
    assert done.stdout.startswith(f"{prefix}/etc/gpuwatchd.conf:")
    assert (prefix / "etc/gpuwatchd.conf").read_text().endswith("# mine\n")


def test_its_units_and_man_pages_follow_the_prefix(prefix):
    units = sorted((prefix / "lib/systemd/system").iterdir())
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True,
                          env={"PATH": os.environ["PATH"], "MANPATH": str(prefix / "share/man")})
    assert (len(units), done.returncode) == (3, 0), done.stderr
    assert any(f"ExecStart={prefix}/bin/gpuwatchd\n" in unit.read_text() for unit in units)


def test_the_installed_docs_have_no_dead_link(prefix):
    pages = sorted((prefix / "share/doc/gpuwatchd").rglob("*.md"))
    links = [(page, target) for page in pages
             for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())]
    assert [(page.name, target) for page, target in links if not (page.parent / target).exists()] == []
    assert len(links) > 100 and f"{prefix}/share/gpuwatchd/slurm/gpuwatch-hook" in dict(map(reversed, links))


def test_a_moved_tree_finds_its_worker(machine, prefix):
    machine.program = Path(shutil.copytree(prefix, machine.folder / "moved")) / "bin/gpuwatchd"
    hidden = prefix.rename(prefix.with_name("hidden"))
    try:
        assert machine.once("correctness")[0] == 0
        shutil.rmtree(machine.folder / "moved/libexec")
        done = machine.run("--once")
        assert done.returncode == 2 and "make install" in done.stderr
    finally:
        hidden.rename(prefix)


def test_an_ordinary_user_needs_no_flags_and_strangers_get_no_control(machine, home):
    machine.env["XDG_RUNTIME_DIR"] = str(home / "run")
    daemon = start(machine)
    daemon.wait_node("healthy")
    assert (home / ".local/state/gpuwatchd/state.db").exists()

    def clear(user, groups):
        return subprocess.run(
            ["curl", "-q", "-s", "-o", "/dev/null", "-w", "%{http_code}", "-X", "POST", "--noproxy", "*",
             "--unix-socket", socket, "http://localhost/v1/clear"],
            user=user, group=user, extra_groups=groups, capture_output=True, text=True).stdout

    socket = home / "run/gpuwatchd/control.sock"
    assert [clear(0, []), clear(USER, []), clear(STRANGER, [USER])] == ["200"] * 3
    assert clear(STRANGER, []) == "000"
    socket.chmod(0o666)
    assert clear(STRANGER, []) == "403"


def test_a_database_it_cannot_read_stops_it_and_one_it_cannot_write_does_not(machine, home):
    state = home / ".local/state/gpuwatchd"
    daemon = start(machine)
    daemon.wait((state / "state.db").exists, "the database")  # a stop does not wait long for the disk
    daemon.stop()
    (state / "state.db").chmod(0)
    done = subprocess.run([machine.program], env=machine.env, capture_output=True, text=True, **AS_USER)
    assert done.returncode == 1 and "state.db" in done.stderr

    (state / "state.db").chmod(0o400)
    state.chmod(0o500)
    daemon = start(machine)
    assert codes(daemon.wait_node("degraded", "store_error")) == ["store_error"]
    assert "no control socket" in daemon.log


def test_gpuwatchctl_finds_either_daemon_and_lets_a_stranger_read(machine, home, prefix):
    """In a mount namespace with a /run of its own, and the network of make check-stack."""
    def ctl(*arguments, enter=(), **env):
        return subprocess.run([*enter, prefix / "bin/gpuwatchctl", *arguments], env={**machine.env, **env},
                              capture_output=True, text=True, **({} if enter else AS_USER))

    own = start(machine)
    assert ctl("hold", "mine").returncode == 0
    own.stop()

    command = machine.command("--state-dir", "system", settings=SLOW)
    system = machine.start_command(
        ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /run && exec "$@"', "sh", *command])
    system.wait_node("healthy")
    as_root = ("nsenter", f"--target={system.pid}", "--mount")
    as_stranger = (*as_root, f"--setuid={STRANGER}", f"--setgid={STRANGER}")
    assert ctl("hold", "job", enter=as_root).returncode == 0
    assert "job" in ctl("status", enter=as_stranger, HOME="/nonexistent").stdout
    assert "job" in ctl("status", "--url", "127.0.0.1").stdout  # a host alone means the default port
    assert "be root, or in" in ctl("release", "job", enter=as_stranger, HOME="/nonexistent").stderr

    (home / "dev").mkdir()
    (home / "dev/kfd").touch(0o600)
    machine.add_pci("0000:10:00.0", 0x1002, driver="amdgpu")
    assert "may not open /dev/kfd" in ctl("doctor", "--root", home).stdout
