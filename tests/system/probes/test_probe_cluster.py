"""gpuwatchd --once cluster, with real ranks on loopback and stand-ins for NCCL and perftest."""

import contextlib
import hashlib
import hmac
import json
import os
import pty
import signal
import socket
import subprocess

import pytest

from cluster import SMALL, TOKEN, Cluster, add_adapter, fake_perftest, finish, give_nccl, outcomes, report_of
from harness import BUILD, FLIP, HANG, PATIENCE, SLOW, gpu, gpu_id, wait_until
from ports import boot_long_ago

VERSION = subprocess.check_output([BUILD / "gpuwatchd", "--version"], text=True).split()[1]
NONCE = "ab" * 32
BRIEF = {"probe.cluster.timeout": "15s"}  # a healthy rank must never go this long without progress
PASSED = {"result": {"outcome": "pass", "blame": "setup"}}


@pytest.fixture
def nodes(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda count: stack.enter_context(contextlib.closing(Cluster(tmp_path, count)))


def values(report):
    return report["probes"]["cluster"]["values"]


def messages(report):
    return [node["message"] for node in values(report)["nodes"]]


def compile_kernels(machine):
    """Or that could take longer than a brief timeout."""
    assert machine.once("correctness", settings=SMALL)[0] == 0


def proof(token, kind, challenge, nonce=NONCE):
    return hmac.new(f"gpuwatchd job token {token}".encode(), f"{kind} {challenge} {nonce}".encode(),
                    hashlib.sha256).hexdigest()


class Peer:
    """A connection to the test's own rank 0, which says what the test wants."""

    def __init__(self, cluster):
        def connect():
            with contextlib.suppress(ConnectionRefusedError):
                return socket.create_connection(("127.0.0.1", cluster.port), PATIENCE)
        self.cluster, self.socket = cluster, wait_until(connect, "rank 0 to listen")
        self.lines = self.socket.makefile()
        self.challenge = self.receive()["challenge"]

    def send(self, message):
        data = message if isinstance(message, bytes) else json.dumps(message).encode() + b"\n"
        with contextlib.suppress(ConnectionError):
            self.socket.sendall(data)
        return self

    def receive(self):
        return next(message for message in map(json.loads, self.lines) if "alive" not in message)

    def hello(self, rank, token=TOKEN, **changes):
        return self.send({"hello": {"rank": rank, "ranks": len(self.cluster.machines), "version": VERSION,
                                    "host": f"peer{rank}", "nonce": NONCE,
                                    "proof": proof(token, "hello", self.challenge), **changes}})

    def join(self, rank):
        assert self.hello(rank).receive() == {"welcome": proof(TOKEN, "welcome", self.challenge)}
        return self

    def close(self):
        self.lines.close()
        self.socket.close()


def test_healthy_nodes_pass_every_test_in_one_round(nodes):
    cluster = nodes(4)
    for number, machine in enumerate(cluster.machines):
        give_nccl(machine, 2 if number == 1 else 1)
        add_adapter(machine, "mlx5_0")
        add_adapter(machine, "mlx5_1", state="1: DOWN")
        fake_perftest(machine)
    code, report = cluster.run()
    found = values(report)
    assert (code, report["status"], report["probes"]["cluster"]["outcome"]) == (0, "healthy", "pass"), report
    assert [(node["rank"], node["host"], node["outcome"]) for node in found["nodes"]] == [
        (n, f"n{n}", "pass") for n in range(4)]
    assert [(pair["test"], pair["port"], pair["ranks"], pair["outcome"]) for pair in found["pairs"]] == [
        (*test, ranks, "pass") for test in [("rdma", "mlx5_0/1"), ("allreduce", None)]
        for ranks in ([0, 1], [2, 3])]
    assert found["pairs"][0]["gb_per_second"] == pytest.approx(47000 * 2**20 / 1e9)
    assert (found["rounds"], found["not_tested"]) == (1, []) and found["bus_gb_per_second"] > 0
    assert report["summary"].startswith("4 of 4 nodes passed") and "over 4 nodes" in report["summary"]
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", cluster.port))


def test_each_bad_port_is_named_in_a_report_to_paste(nodes):
    cluster = nodes(5)
    faults = {0: {"mlx5_0": {"mib": 23500}}, 3: {"mlx5_1": {"does": "isolate"}}}
    for number, machine in enumerate(cluster.machines):
        add_adapter(machine, "mlx5_0", state="1: DOWN" if number == 4 else "4: ACTIVE")
        add_adapter(machine, "mlx5_1")
        fake_perftest(machine, adapters=faults.get(number, {}))
    terminal, its_end = pty.openpty()
    settings = {"probe.cluster.min_percent": 70}
    first = cluster.start(0, "--output", "report.json", settings=settings, stderr=its_end)
    os.close(its_end)
    others = [cluster.start(number) for number in range(1, 5)]
    shown = b""
    with open(terminal, "rb", 0) as file, contextlib.suppress(OSError):
        while True:
            shown += file.read(4096)
    code, text, _ = finish(first)
    assert [code] + [finish(other)[0] for other in others] == [1] * 5
    report = json.loads((cluster.machines[0].folder / "report.json").read_text())
    assert [(node["outcome"], node["ports"]) for node in values(report)["nodes"]] == [
        ("fail", ["mlx5_0/1"]), ("pass", []), ("pass", []), ("fail", ["mlx5_1/1"]), ("fail", ["mlx5_0/1"])]
    assert ("unhealthy: 2 of 5 nodes passed; at fault: n0 (rank 0) port mlx5_0/1, n3 (rank 3) port mlx5_1/1, "
            "n4 (rank 4) port mlx5_0/1") in text
    for words in ("slow: 24.6 GB/s, where 49.3 is usual", "an RDMA write failed", "mlx5_0/1 is down",
                  "not tested: the all-reduce"):
        assert words in text
    assert "\033" not in text and b"% perftest on mlx5_1/1, round 2: " in shown


def test_a_perftest_that_lacks_ipv6_leaves_the_rail_untested_and_blames_no_node(nodes):
    cluster = nodes(2)
    cluster.reserve("::1")
    for machine in cluster.machines:
        add_adapter(machine, "mlx5_0")
        fake_perftest(machine)
    code, report = cluster.run()
    assert code == 0 and "cannot meet over IPv6" in values(report)["not_tested"][0], report


def test_a_node_that_has_lost_all_its_adapters_is_named(nodes):
    cluster = nodes(3)
    for machine in cluster.machines[:2]:
        add_adapter(machine, "mlx5_0")
        fake_perftest(machine)
    code, report = cluster.run()
    assert (code, outcomes(report)) == (1, ["pass", "pass", "fail"]), report
    assert "mlx5_0/1 is missing, though it is up on 2 of 3 nodes" in messages(report)[2]


@pytest.mark.parametrize("fault, code, outcome, words", [
    ("flip", 1, "fail", "sums were wrong"), ("refuse", 2, "error", "ncclCommInitRank failed"),
    ("hang", 1, "fail", "did not finish in 11s")])
def test_a_bad_link_is_blamed_on_its_node_alone(nodes, fault, code, outcome, words):
    cluster = nodes(3)
    for number, machine in enumerate(cluster.machines):
        give_nccl(machine, **{"do": fault} if number == 0 else {})
    if fault == "hang":
        compile_kernels(cluster.machines[0])
    exit_code, report = cluster.run(settings=BRIEF if fault == "hang" else {})
    assert (exit_code, outcomes(report)) == (code, [outcome, "pass", "pass"]), report
    assert "failed with n1 (rank 1) and n2 (rank 2)" in messages(report)[0] and words in messages(report)[0]
    assert "over 2 nodes" in report["summary"]


def test_a_port_that_fails_its_own_node_s_checks_is_named_too(nodes):
    cluster = nodes(1)
    for number in range(3):
        add_adapter(cluster.machines[0], f"mlx5_{number}", state="4: ACTIVE" if number else "1: DOWN")
    boot_long_ago(cluster.machines[0])
    code, report = cluster.run()
    assert code == 1 and "at fault: n0 (rank 0) port mlx5_0/1" in report["summary"]
    assert "link_down" in messages(report)[0]


def test_of_two_nodes_neither_is_blamed_and_wrong_sums_are_still_a_no_go(nodes):
    cluster = nodes(2)
    give_nccl(cluster.machines[0])
    give_nccl(cluster.machines[1], do="flip")
    code, report = cluster.run()
    assert (code, outcomes(report)) == (1, ["error", "error"]) and "at fault" not in report["summary"]


@pytest.mark.parametrize("is_wrong", [False, True])
def test_with_no_nccl_or_rdma_the_gpus_alone_decide(nodes, is_wrong):
    cluster = nodes(2)
    cluster.machines[0].fake(gpu())
    cluster.machines[1].fake(gpu(**{"fault": FLIP} if is_wrong else {}))
    cluster.machines[1].install("libnccl.so.2", None)
    code, report = cluster.run()
    assert (code, outcomes(report)) == ((1, ["pass", "fail"]) if is_wrong else (0, ["pass", "pass"])), report
    assert "the links were not tested" in report["summary"] and len(values(report)["not_tested"]) == 2
    assert not is_wrong or gpu_id(0) in messages(report)[1]


def test_every_rank_that_misbehaves_is_named_and_the_others_finish(nodes):
    cluster = nodes(11)
    compile_kernels(cluster.machines[0])
    cluster.machines[2].fake(gpu(fault=HANG))
    first, sound, hung = (cluster.start(number, "--json", settings=BRIEF) for number in range(3))
    Peer(cluster).join(3).close()
    peers = [Peer(cluster).join(4), Peer(cluster).hello(5, version="0.0.1"), Peer(cluster).hello(6, ranks=12),
             Peer(cluster).join(7).send(b"\xff\x00{]\n"), Peer(cluster).join(8).send(b"x" * (1 << 20)),
             Peer(cluster).join(9).send(PASSED)]
    code, report = report_of(first)
    assert (code, outcomes(report)) == (2, ["pass"] * 2 + ["error"] * 9), report
    for message, words in zip(messages(report)[2:], [
            "no answer in 15s while checking", "died", "no answer in 15s while checking",
            "runs version 0.0.1", "counts 12 ranks", "garbage", "garbage", "no answer in 15s while in a test",
            "did not join in 15s"]):
        assert words in message
    assert finish(sound)[:2] == (2, "") and "rank 0 has left out rank 2: it hung" in finish(hung)[2]
    assert "0.0.1" in peers[1].receive()["refusal"]["text"]
    for peer in peers:
        peer.close()


def test_a_connection_without_the_token_is_refused_and_changes_nothing(nodes):
    cluster = nodes(2)
    first = cluster.start(0, "--json")
    replayed = proof(TOKEN, "hello", "0" * 64)
    strangers = [Peer(cluster).hello(1, "another"), Peer(cluster).hello(0, ""), Peer(cluster).send(PASSED),
                 Peer(cluster).hello(1, proof=replayed), Peer(cluster).send(b"GET / HTTP/1.1\r\n\r\n"),
                 Peer(cluster).send(b"[" * 2000)]
    assert all("GPUWATCH_JOB_TOKEN" in stranger.receive()["refusal"]["text"] for stranger in strangers)
    strangers += [Peer(cluster) for _ in range(300)]
    code, _, log = finish(cluster.start(1, GPUWATCH_JOB_TOKEN="another"))
    assert code == 2 and "the same GPUWATCH_JOB_TOKEN" in log
    assert finish(cluster.start(1))[0] == 0
    code, report = report_of(first)
    assert (code, outcomes(report)) == (0, ["pass", "pass"])
    for stranger in strangers:
        stranger.close()


def test_a_rank_never_sends_the_token_and_obeys_no_listener_that_lacks_it(nodes):
    cluster = nodes(2)
    cluster.reservation.listen()
    rank = cluster.start(1)
    with cluster.reservation.accept()[0] as connection, connection.makefile("rw") as stream:
        print(json.dumps({"challenge": NONCE}), file=stream, flush=True)
        line = stream.readline()
        print(json.dumps({"welcome": json.loads(line)["hello"]["proof"]}), file=stream, flush=True)
        code, _, log = finish(rank)
    assert TOKEN not in line and code == 2 and "does not have this job's token" in log


def test_two_ranks_with_one_number_is_a_clear_error(nodes):
    cluster = nodes(3)
    first = cluster.start(0, "--json")
    with contextlib.closing(Peer(cluster).join(1)):
        code, _, log = finish(cluster.start(2, RANK=1))
    assert code == 64 and "two ranks have the number 1, on peer1 and on n2" in log
    code, _, log = finish(cluster.start(1, RANK=0))
    assert code == 64 and "two ranks have the number 0" in log
    first.terminate()
    code, report = report_of(first)
    assert code == 2 and "two ranks" in messages(report)[1] and "had not joined" in messages(report)[2]


def test_a_second_rank_0_tells_the_first_unless_it_is_of_another_job(nodes):
    cluster = nodes(2)
    first = cluster.start(0, "--json")
    Peer(cluster).close()
    code, _, log = finish(cluster.start(1, RANK=0, GPUWATCH_JOB_TOKEN="another"))
    assert code == 64 and "choose another MASTER_PORT" in log
    code, _, log = finish(cluster.start(1, RANK=0))
    assert code == 64 and "two ranks have the number 0, on n0 and on n1" in log
    assert finish(cluster.start(1))[0] == 2
    code, report = report_of(first)
    assert (code, outcomes(report)) == (2, ["error", "pass"]) and "on n0 and on n1" in messages(report)[0]


def test_a_rank_0_that_nobody_joins_asks_whether_it_is_the_only_one(nodes):
    code, report = report_of(nodes(2).start(0, "--json", settings={"probe.cluster.timeout": "500ms"}))
    assert code == 2 and "no two ranks have the number 0" in messages(report)[1]


@pytest.mark.parametrize("signal_number, words", [(None, "could not join rank 0 at 127.0.0.1"),
                                                  (signal.SIGKILL, "died"), (signal.SIGSTOP, "hung")])
def test_the_others_finish_without_rank_0(nodes, signal_number, words):
    cluster = nodes(3)
    if signal_number:
        first = cluster.start(0, settings=BRIEF)
        Peer(cluster).close()
    cluster.machines[1].fake(gpu())
    other = cluster.start(1, settings=BRIEF if signal_number else {"probe.cluster.timeout": "500ms"})
    if signal_number:
        wait_until((cluster.machines[1].folder / "layer.log").exists, "rank 1 to join and begin its checks")
        first.send_signal(signal_number)
    code, out, log = finish(other)
    assert (code, out) == (2, "") and words in log


@pytest.mark.parametrize("variables, words", [
    ({"RANK": None}, "RANK is not set"), ({"RANK": "-1"}, "RANK must be a number"),
    ({"RANK": None, "JOB_COMPLETION_INDEX": 1}, "JOB_COMPLETION_INDEX is 1, but WORLD_SIZE is 1"),
    ({"WORLD_SIZE": 0}, "WORLD_SIZE must be"), ({"MASTER_ADDR": None}, "MASTER_ADDR is not set"),
    ({"MASTER_ADDR": "127.0.0.1:29500"}, "goes in MASTER_PORT"), ({"MASTER_PORT": 65536}, "from 1 to 65535")])
def test_a_bad_variable_is_bad_usage(nodes, variables, words):
    code, out, log = finish(nodes(1).start(0, **variables))
    assert (code, out) == (64, "") and words in log


def test_a_daemon_does_not_run_it_and_only_the_hold_of_its_own_job_lets_it_in(nodes):
    cluster = nodes(1)
    with contextlib.closing(cluster.machines[0]) as machine:
        daemon = machine.start(SLOW)
        daemon.wait_node("healthy")
        reply = daemon.control("POST", "/v1/runs?probes=cluster")
        assert reply.status == 400 and "--once cluster" in reply.text
        assert daemon.control("PUT", "/v1/holds/slurm-7").status == 200
        assert finish(cluster.start(0, SLURM_JOB_ID=7))[0] == 0
        code, text, _ = finish(cluster.start(0, SLURM_JOB_ID=8))
        assert code == 2 and "the device is held" in text
