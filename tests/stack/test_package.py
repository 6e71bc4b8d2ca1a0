"""The Debian package of `make deb`, installed in the fresh root of `make test-root`."""

import json
import re
import subprocess
import sys

import pytest

from container import Container
from harness import BUILD, HOURLY_OFF, PATIENCE, SLOW, SOURCE, codes

SETTINGS = "/etc/gpuwatchd.conf"
DROP_IN = "/etc/systemd/system/gpuwatchd.service.d/test.conf"
CAP_SYSLOG = 1 << 34
MANUAL = (SOURCE / "docs/install.md").read_text()


def output(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def recipe(word):
    """The manual's one code block that has the word."""
    [block] = [block for block in re.findall(r"^```\w+\n(.*?)^```", MANUAL, re.S | re.M) if word in block]
    return block


def ini(settings):
    """With only the correctness probe on, since each of the others costs seconds of compiling."""
    pairs = [(*key.rsplit(".", 1), value) for key, value in {**SLOW, **HOURLY_OFF, **settings}.items()]
    return "".join(f"[{section}]\n{key} = {value}\n" for section, key, value in pairs)


class Node(Container):
    def install(self, package="/mnt/gpuwatchd.deb"):
        self.run(f"apt-get install -y -o Dpkg::Options::=--force-confold {package}")

    def ctl(self, arguments):
        return json.loads(self.run(f"gpuwatchctl --json {arguments}"))

    def get(self, path, address="127.0.0.1:10447"):
        return json.loads(output("nsenter", f"--target={self.pid}", "--net", "curl", "-qsS", "--noproxy", "*",
                                 f"http://{address}{path}"))

    def wait_healthy(self):
        self.wait(lambda: self.attempt("gpuwatchctl check").returncode == 0, "a pass")

    def restart(self, settings=None, drop_in=""):
        self.write(SETTINGS, ini(settings or {}))
        self.write(DROP_IN, drop_in)
        self.run("systemctl daemon-reload && systemctl restart gpuwatchd")

    def in_sandbox(self, scripts, drop_in=""):
        """Runs each as a site's command, and returns the names of those that succeeded."""
        for name, script in scripts.items():
            self.write(f"/opt/{name}", script)
        self.restart({f"command.{name}.run": f"sh -e /opt/{name}" for name in scripts}, drop_in)
        self.wait_healthy()
        results = json.loads(self.attempt(f"gpuwatchctl --json run {' '.join(scripts)}").stdout)["results"]
        outcomes = {result["probe"]: result["outcome"] for result in results}
        assert outcomes.keys() == scripts.keys() and set(outcomes.values()) <= {"pass", "fail"}, results
        return {name for name in outcomes if outcomes[name] == "pass"}


@pytest.fixture(scope="module")
def package():
    packages = list(BUILD.glob("deb/gpuwatchd_*.deb"))
    assert len(packages) == 1, "run make test-root first"
    return packages[0]


@pytest.fixture(scope="module")
def booted(package, tmp_path_factory):
    node = Node(tmp_path_factory.mktemp("container") / "console.log", "--capability=CAP_SYSLOG",
                f"--bind-ro={package}:/mnt/gpuwatchd.deb")
    try:
        node.wait_for_boot()
        yield node
    finally:
        node.close()


@pytest.fixture
def node(booted):
    """With the package installed and at rest. Compiled kernels last from test to test."""
    if not booted.path("/usr/bin/gpuwatchd").exists():
        booted.install()
    booted.restart()
    booted.wait_healthy()
    return booted


def test_lintian_has_no_complaint(package):
    output("lintian", "--allow-root", "--fail-on", "error,warning,pedantic", "--pedantic", package)


def test_it_pulls_in_no_runtime_and_asks_hsa_where_there_is_one(package, tmp_path):
    pulled = output("dpkg-deb", "--field", package, "Pre-Depends", "Depends", "Recommends")
    assert "libopencl1" in pulled and not re.search("opencl-icd|pocl|mesa|hsa", pulled)
    output("dpkg-deb", "--extract", package, tmp_path)
    assert b"libhsa-runtime64.so" in (tmp_path / "usr/libexec/gpuwatchd/gpuwatch-worker").read_bytes()


def test_both_packages_have_the_program_s_version(package):
    version = output(BUILD / "gpuwatchd", "--version").split()[1]
    assert output("dpkg-deb", "--field", package, "Version") == version
    assert output("rpmspec", "-q", "--srpm", "--qf", "%{version}", SOURCE / "rpm/gpuwatchd.spec") == version


@pytest.mark.parametrize("page, source", [
    ("man8/gpuwatchd.8", "command-line.md"), ("man1/gpuwatchctl.1", "gpuwatchctl.md"),
    ("man5/gpuwatchd.conf.5", "settings.md")])
def test_a_man_page_lints_clean_and_has_every_word_of_its_source(package, tmp_path, page, source):
    output("dpkg-deb", "--extract", package, tmp_path)
    path = tmp_path / f"usr/share/man/{page}.gz"
    assert output("mandoc", "-Tlint", "-Wwarning", path) == ""
    text = re.sub(".\b", "", output("mandoc", "-Tutf8", "-Owidth=1000", path))
    assert "`" not in text and "](" not in text

    # Less the title, the tables' heads, the fences and the links' targets.
    markdown = re.sub(r"\A.*|^\|.*\n\|[-|: ]+$|^```.*|(?<=\])\(.*?\)", "",
                      (SOURCE / "docs" / source).read_text(), flags=re.M)
    words = iter(re.findall(r"\w+", text.lower()))
    assert [word for word in re.findall(r"\w+", markdown.lower()) if word not in words][:1] == []
    for reference in re.findall(r"/usr/share/doc/\S+\.md", text):
        assert (tmp_path / reference[1:]).exists()


def test_a_first_install_starts_it_and_it_probes_as_its_own_user(booted):
    booted.run("if dpkg -s gpuwatchd; then dpkg --purge gpuwatchd; fi")
    booted.install()
    assert [booted.show(key) for key in ("ActiveState", "UnitFileState")] == ["active", "enabled"]
    assert booted.show("ActiveState", "gpuwatchd.socket") == "inactive"
    booted.wait_healthy()
    # Pre-flight knows of a pass before it is stored. The status line and the routes show it after.
    booted.wait(lambda: "1 of 1 device healthy" in booted.show("StatusText"), "the status line")
    assert booted.get("/v1/devices/pocl-0")["probes"]["correctness"]["values"]["elements_checked"] > 0

    status = dict(line.split(":\t", 1) for line in
                  booted.path(f"/proc/{booted.show('MainPID')}/status").read_text().splitlines())
    assert set(status["Uid"].split()) == {booted.run("id -u gpuwatchd")} != {"0"}
    assert set(booted.run("getent group render video | cut -d: -f3").split()) < set(status["Groups"].split())
    assert (int(status["CapEff"], 16), status["NoNewPrivs"], status["Seccomp"]) == (CAP_SYSLOG, "1", "2")
    assert (booted.show("ProtectKernelLogs"), booted.show("PrivateDevices")) == ("no", "no")
    assert booted.run("stat -c '%U %a' /var/lib/gpuwatchd/state.db /run/gpuwatchd/control.sock"
                      ).splitlines() == ["gpuwatchd 600", "gpuwatchd 660"]
    assert booted.run("find /var/cache/gpuwatchd -name '*.so'")


def test_systemd_finds_the_units_sound_and_the_sandbox_tight(node):
    done = node.attempt("systemd-analyze verify --man=no /lib/systemd/system/gpuwatchd*")
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
    node.run("systemd-analyze security --offline=true --threshold=30 /lib/systemd/system/gpuwatchd.service")


def test_the_group_has_control_and_other_users_may_only_read(node):
    def hold(groups):
        return node.attempt(f"setpriv --reuid=nobody --regid=nogroup {groups} sh -ec "
                            "'gpuwatchctl status; gpuwatchctl hold mine; gpuwatchctl release mine'")
    assert hold("--groups=gpuwatchd").returncode == 0
    refused = hold("--clear-groups")
    assert "pocl-0" in refused.stdout and "be root, or in" in refused.stderr


def test_its_user_can_probe_by_hand_outside_the_sandbox(node):
    assert "pocl-0" in node.run("runuser -u gpuwatchd -- gpuwatchd --once correctness")


def test_the_sandbox_holds_and_the_manual_s_recipes_loosen_it(node):
    node.run("install -d -m 777 /scratch /home/user && touch /tmp/outside /home/user/file")
    needed = {"cache": 'touch "$HOME/file" "$XDG_CACHE_HOME/file"', "tmp": "touch /tmp/file",
              "shm": "touch /dev/shm/file", "names": "cat /proc/1/comm /proc/meminfo",
              "affinity": 'taskset -p "$(taskset -p $$ | sed "s/.* //")" $$',
              "priority": 'test "$(nice) $(cat /proc/self/oom_score_adj)" = "10 1000"'}
    denied = {"scratch": "touch /scratch/file", "home": "cat /home/user/file", "shared": "cat /tmp/outside",
              "namespace": "unshare --user true", "syslog": "dmesg --syslog",
              "files": "ls /proc/1/fd; readlink /proc/1/fd/0; cat /proc/1/fdinfo/0"}
    scripts = {**needed, **denied}
    assert node.in_sandbox(scripts) == set(needed)
    loosened = recipe("ReadWritePaths") + recipe("CAP_SYS_PTRACE")
    assert node.in_sandbox(scripts, loosened) == {*needed, "scratch", "files"}
    assert node.in_sandbox(scripts, loosened.replace(" CAP_DAC_READ_SEARCH", "")) == {*needed, "scratch"}


ONE_POST = """
import http.server as web
class Handler(web.BaseHTTPRequestHandler):
    def do_POST(self):
        print(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.send_response(204)
        self.end_headers()
web.HTTPServer(("127.0.0.1", 8080), Handler).handle_request()
"""


def test_notifications_leave_the_sandbox_as_their_page_says(node):
    page = (SOURCE / "docs/notifications.md").read_text()
    make_file, webhook, _, command = re.findall(r"^```(?:sh|ini)\n(.*?)^```", page, re.S | re.M)[:4]
    node.run(make_file.replace("https://chat.example.com", "http://localhost:8080"))
    node.write(SETTINGS, ini({}) + webhook + command)
    node.run("systemctl reload gpuwatchd && gpuwatchctl drill --devices 0 --ttl 1m")
    told = json.loads(output("nsenter", f"--target={node.pid}", "--net", sys.executable, "-c", ONE_POST))
    assert (told["code"], told["status"]) == ("drill", "unhealthy")
    node.wait(lambda: told["text"] in node.attempt("journalctl -t gpu --output cat").stdout, "the command")
    assert "SECRET" not in node.log()
    node.write(SETTINGS, ini({}))
    node.run("rm /etc/gpuwatchd.webhook")


def test_nvidia_s_device_files_are_made_first_and_a_hang_there_does_not_stop_it(node):
    for address, minor in (("0000:10:00.0", 3), ("0000:11:00.0", 0)):
        node.write(f"/opt/driver/nvidia/gpus/{address}/information", f"Model: \t X\nDevice Minor: \t {minor}")
    node.write("/etc/systemd/system/gpuwatchd-nvidia.service.d/test.conf",
               "[Service]\nBindReadOnlyPaths=/opt/driver:/proc/driver")
    node.write("/usr/bin/nvidia-modprobe", '#!/bin/sh\necho "$(id -u) $*" >>/dev/shm/modprobe.log')
    node.run("chmod +x /usr/bin/nvidia-modprobe")
    try:
        node.restart()
        assert node.run("cat /dev/shm/modprobe.log") == "0 -c 255\n0 -u -c 0\n0 -c 3\n0 -c 0"

        node.run("echo 'exec tail -f /dev/null' >>/usr/bin/nvidia-modprobe")
        node.write("/etc/systemd/system/gpuwatchd-nvidia.service.d/test.conf",
                   "[Service]\nTimeoutStartSec=200ms")
        node.restart()
        assert node.show("Result", "gpuwatchd-nvidia.service") == "timeout"
        node.wait_healthy()
    finally:
        node.run("rm /usr/bin/nvidia-modprobe")


def test_the_watchdog_restarts_a_frozen_daemon(node):
    assert node.show("WatchdogUSec") == "30s"
    # An idle daemon's sign of life may come with only a quarter of this left.
    node.restart(drop_in="[Service]\nWatchdogSec=12s\nRestartSec=0\nLimitCORE=0")
    node.ctl("hold frozen")
    started = node.show("WatchdogTimestampMonotonic")
    node.wait(lambda: int(node.show("WatchdogTimestampMonotonic")) > int(started), "a sign of life")
    frozen = node.show("MainPID")
    node.run(f"kill -STOP {frozen}")
    node.wait(lambda: node.show("MainPID") not in (frozen, "0") and node.show("SubState") == "running",
              "a new daemon")
    node.wait(lambda: node.entries("UNIT=gpuwatchd.service UNIT_RESULT=watchdog"), "systemd's entry")
    assert [hold["name"] for hold in node.get("/v1/holds")["holds"]] == ["frozen"]
    node.ctl("release frozen")


def test_bad_settings_stop_it_for_good_and_say_why(node):
    node.write(SETTINGS, "[daemon]\nlissen = :1")
    node.run("systemctl kill -s STOP systemd-journald")  # so that it reads the line after the exit
    try:
        assert node.attempt("systemctl restart gpuwatchd").returncode != 0
    finally:
        node.run("systemctl kill -s CONT systemd-journald")
    assert [node.show(key) for key in ("SubState", "ExecMainStatus")] == ["failed", "64"]
    node.wait(lambda: "gpuwatchd.conf:2:" in node.log(), "the cause")


def test_a_reload_takes_good_settings_and_fails_on_bad_ones(node):
    pid = node.show("MainPID")
    node.write(SETTINGS, ini({"devices.expect": 2, "devices.types": "all"}))
    node.run("systemctl reload gpuwatchd")
    node.wait(lambda: codes(node.get("/v1/health")) == ["too_few_devices"], "the new setting")
    node.wait(lambda: "too_few_devices" in node.show("StatusText"), "the status line")

    node.write(SETTINGS, "[devices]\nexpect = many")
    assert node.attempt("systemctl reload gpuwatchd").returncode != 0
    node.wait(lambda: "keeping the old settings" in node.log(), "the daemon's refusal")
    assert codes(node.get("/v1/health")) == ["too_few_devices"]
    assert [node.show(key) for key in ("MainPID", "SubState")] == [pid, "running"]


def test_the_journal_can_be_searched_by_field(node):
    ours = f"_SYSTEMD_INVOCATION_ID={node.show('InvocationID')}"
    results = f"{ours} GPUWATCH_DEVICE=pocl-0 GPUWATCH_PROBE=correctness GPUWATCH_OUTCOME=pass"
    assert "pocl-0" in node.wait(lambda: node.entries(results), "a result")[0]["MESSAGE"]

    node.ctl("clear pocl-0 --reason reseated")
    [event] = [event for event in node.get("/v1/events")["events"] if "reseated" in event["message"]]
    fields = " ".join(f"GPUWATCH_{key.upper()}={event[key]}" for key in ("device", "source", "code"))
    assert "reseated" in node.wait(lambda: node.entries(f"{ours} {fields}"), "the event")[0]["MESSAGE"]


@pytest.fixture
def activated(node):
    """With the socket unit on, as the manual says, but on another port."""
    drop_in = "/etc/systemd/system/gpuwatchd.socket.d/test.conf"
    node.write(drop_in, recipe("ListenStream").replace("10447", "10448"))
    node.run("systemctl daemon-reload\n" + recipe("enable --now gpuwatchd.socket"))
    yield node
    node.attempt(f"systemctl disable --now gpuwatchd.socket; rm {drop_in}")


def test_a_caller_on_either_socket_starts_it(activated):
    node = activated
    node.run("systemctl stop gpuwatchd")
    assert node.get("/v1/holds", "127.0.0.1:10448")["holds"] == []
    assert node.attempt("gpuwatchctl --url http://127.0.0.1:10447 status").returncode == 2

    node.run("systemctl stop gpuwatchd")
    assert node.run("stat -c '%U:%G %a' /run/gpuwatchd/control.sock") == "gpuwatchd:gpuwatchd 660"
    node.run("gpuwatchctl hold job && gpuwatchctl release job")
    node.wait_healthy()


def test_with_bad_settings_a_caller_is_turned_away(activated):
    node = activated
    node.write(SETTINGS, "[daemon]\nlissen = :1")
    node.run("systemctl stop gpuwatchd")
    done = node.attempt("gpuwatchctl --socket /run/gpuwatchd/control.sock status")
    # Which of the two depends on whether the request had been sent by then.
    assert done.returncode == 2 and re.search("reset by peer|Broken pipe", done.stderr), done.stderr
    node.wait(lambda: node.show("SubState", "gpuwatchd.socket") == "listening", "the socket to rest")


def test_an_upgrade_keeps_state_settings_and_sockets(activated, package, tmp_path):
    node = activated
    output("dpkg-deb", "--raw-extract", package, tmp_path / "new")
    control = tmp_path / "new/DEBIAN/control"
    control.write_text(re.sub(r"(?m)^Version: .*", r"\g<0>+1", control.read_text()))
    with (tmp_path / f"new{SETTINGS}").open("a") as settings:
        settings.write("# A new release's comment.\n")
    output("dpkg-deb", "-Znone", "--build", tmp_path / "new", node.path("/opt/newer.deb"))

    node.ctl("hold job")
    before = node.show("MainPID"), node.show("InvocationID", "gpuwatchd.socket")
    history = node.ctl("history pocl-0")["results"]
    node.install("/opt/newer.deb")
    assert node.run("dpkg-query -W gpuwatchd").endswith("+1")
    assert node.show("SubState") == "running" and node.show("MainPID") != before[0]
    assert node.show("InvocationID", "gpuwatchd.socket") == before[1]
    assert node.run(f"cat {SETTINGS}") == ini({}).strip()
    assert [hold["name"] for hold in node.ctl("hold")["holds"]] == ["job"]
    seeds = [result["seed"] for result in history]
    assert seeds and [result["seed"] for result in node.ctl("history pocl-0")["results"]][-1] == seeds[-1]
    node.ctl("release job")


def test_removal_stops_it_and_keeps_its_state_until_a_purge(activated):
    node = activated

    def left():
        return set(node.run("find /etc /lib/ /run /usr /var -name 'gpuwatch*' -prune ! -path '*/dpkg/*' "
                            "! -path '*/systemd/*.d' ! -path '/run/systemd/*'").split())

    node.run("apt-get remove -y gpuwatchd")
    assert node.show("ActiveState") == node.show("ActiveState", "gpuwatchd.socket") == "inactive"
    kept = {path for path in left() if not re.search("systemd|dpkg", path)}
    assert kept == {SETTINGS, "/var/lib/gpuwatchd"}
    # A mount point, as on a diskless node, is emptied.
    node.run("cd /var/lib && test -s gpuwatchd/state.db && mount --bind gpuwatchd gpuwatchd && "
             "apt-get purge -y gpuwatchd && umount gpuwatchd && rmdir gpuwatchd")
    assert left() == set()
