"""gpuwatchctl fleet, against servers of our own on the loopback."""

import json
import resource

import pytest

from certificates import make_certificate
from delivery import gpuwatchctl
from fake_daemons import FakeDaemons, health, reply
from harness import FLIP, SLOW, gpu, gpu_id, wait_until, within


def fleet(*arguments, code, **options):
    done = gpuwatchctl("fleet", "--json", *arguments, **options)
    assert done.returncode == code, done.stdout + done.stderr
    return json.loads(done.stdout)["nodes"]


def test_a_real_daemon_over_tls(machine):
    machine.fake(gpu(0), gpu(1, fault=FLIP))
    make_certificate(machine.folder)
    daemon = machine.start({**SLOW, "telemetry.interval": "off", "daemon.tls_cert": "cert.pem",
                            "daemon.tls_key": "key.pem"})
    host = f"127.0.0.1:{daemon.port}"
    wait_until(lambda: "1 of 2" in daemon.control("GET", "/v1/health").json["summary"]
               and daemon.control("GET", "/v1/health").json["status"] == "unhealthy", "the fault")
    assert fleet(host, "--ca-file", machine.folder / "cert.pem", code=1) == [
        {"host": host, "status": "unhealthy",
         "summary": f"1 of 2 devices healthy; {gpu_id(1)}: wrong_result"}]
    assert "see --ca-file" in fleet(host, "--https", code=2)[0]["summary"]
    assert "give --https" in fleet(host, code=2)[0]["summary"]


def test_worst_first_with_like_nodes_folded(tmp_path):
    answers = {f"127.0.1.{n}": health() for n in range(1, 21)}
    for n in (3, 4, 9):
        answers[f"127.0.1.{n}"] = health(
            "degraded", f"7 of 8 devices healthy; GPU-{n}: slow; the oldest pass was {n}h ago", [f"GPU-{n}"])
    answers.update({
        "127.0.1.5": health("unhealthy", "7 of 8 devices healthy; GPU-5: hung\x1b[2J", ["GPU-5"]),
        "127.0.1.6": None, "127.0.1.7": None,
        "127.0.1.8": health("unknown", "0 of 0 devices healthy; node: no_devices"),
        "127.0.1.10": reply(200, '{"status": "healthy"}'),
        "127.0.1.11": reply(302, "", "Location: /elsewhere"),
        "127.0.1.12": reply(200, " " * (2 << 20)),
    })
    with FakeDaemons(answers) as servers:
        flags = ("--port", servers.port, "--timeout", "1s")
        done = gpuwatchctl("fleet", "127.0.1.[1-20]", *flags, env={"http_proxy": "http://127.0.1.1:1"})
        assert done.returncode == 1
        assert [" ".join(line.split()) for line in done.stdout.splitlines()] == [
            "STATUS NODES HOSTS SUMMARY",
            "unhealthy 1 127.0.1.5 7 of 8 devices healthy; GPU-5: hung [2J",
            "unreachable 2 127.0.1.[6-7] no answer within 1s",
            "unreachable 1 127.0.1.10 it answered 200, and not as gpuwatchd does; check the port",
            "unreachable 1 127.0.1.11 it answered 302, and not as gpuwatchd does; check the port",
            "unreachable 1 127.0.1.12 its answer is over 1MiB",
            "unknown 1 127.0.1.8 0 of 0 devices healthy; node: no_devices",
            "degraded 3 127.0.1.[3-4,9] 7 of 8 devices healthy; slow; a device has no recent pass",
            "healthy 10 127.0.1.[1-2,13-20] 8 of 8 devices healthy",
            "",
            "20 nodes: 1 unhealthy, 5 unreachable, 1 unknown, 3 degraded, 10 healthy"]
        assert len(servers.requests) == 20 and "authorization" not in "".join(servers.requests).lower()

        flags = ("--port", servers.port)
        assert [node["host"] for node in fleet("127.0.1.[1-3]", *flags, code=0)] == [
            "127.0.1.3", "127.0.1.1", "127.0.1.2"]
        assert fleet("127.0.1.[1,8]", *flags, code=2)[0]["status"] == "unknown"
        done = gpuwatchctl("fleet", "127.0.1.[1-5]", "--list", "unhealthy,degraded", *flags)
        assert (done.returncode, done.stdout) == (1, "127.0.1.[3-5]\n")

        (tmp_path / "token").write_text("a" * 32)
        (tmp_path / "token").chmod(0o600)
        asked = len(servers.requests)
        for more in ([], ["--url", f"127.0.1.1:{servers.port}"]):
            done = gpuwatchctl("fleet", "127.0.1.1", "--token-file", tmp_path / "token", *flags, *more)
            assert done.returncode == 64 and len(servers.requests) == asked
    assert fleet("127.0.1.1", *flags, code=2)[0]["summary"] == "cannot connect: Connection refused"


def test_many_hosts_take_one_timeout_and_few_descriptors_and_none_is_left_out():
    answers = {f"127.0.{n // 100 + 2}.{n % 100 * 2 + 1}": health() if n % 50 else None for n in range(500)}
    with FakeDaemons(answers) as servers, within(4):
        done = gpuwatchctl("fleet", *answers, "--port", servers.port, "--timeout", "1500ms",
                           preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)))
    *rows, _, total = done.stdout.splitlines()[1:]
    assert total == "500 nodes: 10 unreachable, 490 healthy" and len(rows) > 2
    assert [int(row.split()[1]) for row in rows] == [row.split()[2].count(",") + 1 for row in rows]


def test_a_host_file_as_people_save_it(tmp_path):
    hosts = [f"127.0.1.{n}" for n in (1, 2, 3, 10)]
    with FakeDaemons(dict.fromkeys(hosts, health())) as servers:
        for text in ["127.0.1.[1-3]\n127.0.1.10\n", "127.0.1.[1, 2-3]\r127.0.1.10",
                     '\ufeff# rack 1\r\n\r\n"127.0.1.[1,2]",\r\n 127.0.1.3\xa0# new\r\n127.0.1.10;127.0.1.1']:
            (tmp_path / "hosts").write_bytes(text.encode())
            nodes = fleet("@hosts", "--port", servers.port, code=0, cwd=tmp_path)
            assert [node["host"] for node in nodes] == hosts


@pytest.mark.parametrize("hosts, words", [
    ("127.0.0.[1-999999999999]", "past the limit of 20000 hosts"),
    ("127.[0-255].[0-255].[0-255]", "past the limit of 20000 hosts"),
    ("127.0.0.[3-1]", "bad range"), ("127.0.0.[]", "bad range"), ("127.0.0.[1-2", "is not a host"),
    ("127.0.0.1:65536", "is not a host"), ("me@127.0.0.1", "is not a host"), ("127.0.0.1/x", "is not a host"),
    (",", "names no host"), ("@/dev/null", "names no host"), ("@absent", "cannot read absent"),
    ("@hosts", 'hosts, line 2: "127.0.0.[a]" has a bad range'),
])
def test_a_bad_list_is_refused_at_once(tmp_path, hosts, words):
    (tmp_path / "hosts").write_text("# one\n127.0.0.[a]\n")
    with within(2):
        done = gpuwatchctl("fleet", hosts, cwd=tmp_path)
    assert done.returncode == 64 and words in done.stderr
