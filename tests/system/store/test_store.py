"""What survives: crashes, damage, old formats, and a disk that does not answer."""

import json
import os
import random
import shutil
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPException

import pytest

from harness import FAST, FLIP, FULL, SLOW, SOURCE, codes, gpu, gpu_id, within
from history import DAY, add_events, add_results, database
from kmsg import Log, xid

IDLE = {**SLOW, "probe.correctness.interval": "off"}
FOREVER = {**IDLE, "history.keep": "3650d"}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def leave_a_fault(machine, end="stop"):
    machine.fake(gpu(fault=FLIP))
    daemon = machine.start(SLOW)
    daemon.wait_reason("wrong_result")
    getattr(daemon, end)()
    machine.fake(gpu())


def test_history_is_newest_first_filtered_and_kept_across_restarts(machine):
    daemon = machine.start({**FAST, "probe.throughput.interval": "1h", "probe.throughput.size": 64})
    daemon.wait_runs("pocl-0", 3)
    daemon.stop()
    daemon = machine.start(IDLE)
    results = daemon.history()
    times = [result["finished_at"] for result in results]
    assert len(results) >= 4 and times == sorted(times, reverse=True)
    assert [r["values"]["size"] for r in daemon.history(0, "probe=THROUGHPUT")] == [64]
    assert [r["finished_at"] for r in daemon.history(0, "limit=2")] == times[:2]
    assert [r["finished_at"] for r in daemon.history(0, f"since={times[2]}")] == times[:3]
    assert len(daemon.history(0, "since=1h")) == len(results) and daemon.history(0, "since=0s") == []
    assert list(daemon.events()[0]) == ["id", "at", "device", "source", "code", "class", "message"]


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_restart_finds_a_whole_database_whole(machine, end):
    """Only a file that is already there is checked for damage. A kill leaves its log beside it."""
    leave_a_fault(machine, end)
    daemon = machine.start(IDLE)
    assert daemon.control("POST", "/v1/clear").json == {"device": None, "cleared": [], "durable": True}
    assert codes(daemon.devices()[0]) == ["wrong_result"]
    assert not list(machine.state.glob("*corrupt*"))


def test_kill_9_at_random_moments_loses_no_reported_fault_and_no_acknowledged_action(machine):
    """The fault strikes one worker only, so a lost verdict cannot be found again."""
    rng = random.Random(1)
    machine.fake(gpu(fault=machine.one_time(FLIP)))
    reported, acknowledged, seen = set(), set(), {"faults": 0, "kills": 0}

    def faults(daemon):
        return {d["id"] for d in daemon.devices() if {"suspect_result", "wrong_result"} & set(codes(d))}

    def operate(daemon, turn):
        """Clears the fault, provokes the next and watches for it, until the daemon is gone."""
        for step in range(10 ** 6):
            reason = f"{turn}-{step}"
            path = "/v1/devices/0/clear" if reported and step == 0 else "/v1/clear"
            if path != "/v1/clear":
                reported.clear()
            assert daemon.control("POST", f"{path}?reason={reason}").json["durable"]
            acknowledged.add(reason)
            if path != "/v1/clear":
                machine.one_time(FLIP)
            if not reported and faults(daemon):
                reported.add(gpu_id())
                seen["faults"] += 1
                if rng.random() < 0.5:  # the moment that matters most
                    daemon.kill()

    while seen["kills"] < (200 if FULL else 12) or seen["faults"] < 3:
        daemon = machine.start()
        assert faults(daemon) >= reported and "state_lost" not in codes(daemon.health())
        if not faults(daemon):
            machine.one_time(FLIP)
        killer = threading.Timer(rng.uniform(0, 1.5), daemon.kill)
        killer.start()
        with pytest.raises((OSError, HTTPException)):
            operate(daemon, seen["kills"])
        killer.cancel()
        killer.join()
        daemon.kill()
        seen["kills"] += 1

    with database(machine) as db:
        rows = db.execute("SELECT body FROM events WHERE source = 'operator'").fetchall()
        assert {json.loads(body)["message"].split(": ")[1] for (body,) in rows} >= acknowledged
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    print(f"{seen}, {len(acknowledged)} actions")


def test_a_fault_is_shown_only_once_it_is_on_disk_and_a_stalled_disk_stalls_no_scrape(machine):
    slow_disk = machine.trouble("slow_disk")
    machine.fake(gpu())
    daemon = machine.start(SLOW)
    daemon.wait_device(lambda d: d["status"] == "healthy" and d["activity"] == "idle")
    slow_disk.touch()
    machine.fake(gpu(fault=FLIP))
    with ThreadPoolExecutor(1) as pool:
        action = pool.submit(daemon.control, "POST", "/v1/devices/0/clear")
        news = daemon.wait(lambda: (now := daemon.health())["status"] == "unhealthy" and now, "the fault")
        assert codes(news) == ["store_error"]
        daemon.wait_reason("wrong_result")
        assert action.result().json["durable"] is False
        assert "clear" not in [event["code"] for event in daemon.events()]  # it answers, from the disk

    slow_disk.unlink()
    daemon.wait_node("unhealthy")
    daemon.kill()
    daemon = machine.start(IDLE)
    assert codes(daemon.devices()[0]) == ["wrong_result"]
    assert "clear" in [event["code"] for event in daemon.events()]


def test_results_that_outpace_a_slow_disk_hold_back_no_fault(machine):
    machine.trouble("sluggish_disk").touch()
    machine.fake(gpu(0), gpu(1))
    daemon = machine.start({**FAST, "probe.correctness.interval": "10ms"})
    daemon.wait_status("healthy")
    machine.fake(gpu(0, fault=FLIP), gpu(1))
    daemon.wait_reason("wrong_result")
    machine.trouble("sluggish_disk").unlink()


def test_sigterm_does_not_wait_for_a_stalled_disk(machine):
    machine.trouble("slow_disk").touch()
    daemon = machine.start(IDLE)
    with within(2):
        daemon.stop()


def test_a_wall_clock_step_changes_no_age_and_no_verdict(machine):
    step = machine.trouble("clock_step")
    daemon = machine.start(SLOW)
    daemon.wait_status("healthy")
    step.touch()
    device = daemon.devices()[0]
    assert device["status"] == "healthy" and 0 < device["probes"]["correctness"]["age_seconds"] < 120


def test_events_logged_with_the_clock_behind_do_not_expire_when_it_is_corrected(machine):
    step, log = machine.trouble("clock_step"), Log(machine)
    machine.fake(gpu())
    step.touch()
    daemon = machine.start(log.settings)
    daemon.wait_status("healthy")
    log.write(xid(79))
    daemon.wait_reason("reboot_required")
    step.unlink()
    assert "79" in [event["code"] for event in daemon.events("since=1h")]
    assert 0 < daemon.history(0, "since=1h")[-1]["age_seconds"] < 3600
    daemon.control("POST", "/v1/clear")
    daemon.stop()

    run_sql("INSERT INTO events (at, source, body) VALUES (1, 'hold', '{\"code\": \"expired\"}')")(machine)
    daemon = machine.start(IDLE)
    daemon.wait(lambda: "expired" not in [event["code"] for event in daemon.events()], "the pruning")
    assert "79" in [event["code"] for event in daemon.events()] and daemon.history()


@pytest.mark.parametrize("restarts", [False, True], ids=["while it runs", "between two runs"])
def test_new_rows_come_first_after_the_clock_is_put_back(machine, restarts):
    step = machine.trouble("clock_step")
    daemon = machine.start(IDLE)
    for seed in ("1", "2"):
        daemon.wait_ready()
        daemon.control("POST", f"/v1/runs?probes=correctness&seed={seed}&wait=5m")
        assert daemon.control("POST", f"/v1/clear?reason=step+{seed}").json["durable"]
        for query in ("limit=3", "limit=3&since=1h"):
            assert daemon.history(0, query)[0]["seed"] == seed
            for events in (daemon.events(query), daemon.get(f"/v1/report?{query}").json["events"]):
                assert [e["message"] for e in events if e["code"] == "clear"][0].endswith(f"step {seed}")
        step.touch()
        if restarts and seed == "1":
            daemon.stop()
            daemon = machine.start(IDLE)


def test_one_daemon_a_folder(machine):
    first = machine.start(IDLE)
    done = machine.run("--listen", "127.0.0.1:0", "--socket", "other", "--state-dir", machine.state)
    assert done.returncode == 1 and f"another gpuwatchd is using {machine.state}" in done.stderr
    assert first.control("POST", "/v1/clear").json["durable"]


@pytest.mark.parametrize("in_log", [False, True], ids=["in the file", "only in its log"])
def test_a_newer_format_is_refused_untouched(machine, in_log):
    leave_a_fault(machine)
    copy = machine.folder / "copy"
    with database(machine) as db:
        db.execute("PRAGMA user_version = 4")
        shutil.copytree(machine.state, copy)
    folder = copy if in_log else machine.state
    before = contents(folder)
    done = machine.run("--listen", "127.0.0.1:0", "--socket", "c", "--state-dir", folder)
    assert done.returncode == 1 and "has format 4" in done.stderr and "newer version" in done.stderr
    assert contents(folder) == before


def overwrite_page_of(table):
    def damage(machine):
        with database(machine) as db:
            (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table]).fetchone()
        with open(machine.state / "state.db", "r+b") as file:
            file.seek((page - 1) * 4096)
            file.write(b"\xa5" * 4096)
    return damage


def miscount_free_pages(machine):
    """No query fails on this. The check finds it, and says so in a row and not with an error code."""
    with open(machine.state / "state.db", "r+b") as file:
        file.seek(36)  # the header's count of free pages
        file.write((1).to_bytes(4, "big"))


def run_sql(sql):
    def damage(machine):
        with database(machine) as db:
            db.execute(sql)
    return damage


@pytest.mark.parametrize("damage, fault_survives", [
    (lambda machine: (machine.state / "state.db").write_bytes(b"not a database " * 500), False),
    (lambda machine: os.truncate(machine.state / "state.db", 5000), False),
    (lambda machine: os.truncate(machine.state / "state.db", 0), False),
    (overwrite_page_of("records"), False),
    (overwrite_page_of("results"), True),
    (overwrite_page_of("results_by_probe"), True),
    (miscount_free_pages, True),
    (run_sql("UPDATE records SET body = '{' WHERE key = 'node'"), True),
    (run_sql("PRAGMA application_id = 7"), False),
], ids=["header", "truncated", "empty", "records", "history", "index", "free pages", "bad JSON",
        "someone else's"])
def test_a_corrupt_database_is_set_aside_and_reported_until_cleared(machine, damage, fault_survives):
    leave_a_fault(machine)
    run_sql("PRAGMA wal_checkpoint(TRUNCATE)")(machine)  # a slow disk may have left a log to mask the damage
    damage(machine)
    damaged = (machine.state / "state.db").read_bytes()
    failed_start = machine.run("--state-dir", "state", "--listen", "127.0.0.1:0", "--socket", "state")
    assert failed_start.returncode == 1
    daemon = machine.start(SLOW)
    status = "unhealthy" if fault_survives else "degraded"
    message = daemon.wait_node(status, "state_lost")["reasons"][0]["message"]
    (aside,) = machine.state.glob("state.db.corrupt-*Z")
    assert aside.read_bytes() == damaged and aside.name in message

    daemon.kill()
    daemon = machine.start(SLOW)
    daemon.wait_node(status, "state_lost")
    assert daemon.control("POST", "/v1/clear").json["cleared"] == ["state_lost"]
    daemon.wait_node("unhealthy" if fault_survives else "healthy")


def test_damage_to_a_large_file_is_found_after_the_start(machine):
    leave_a_fault(machine)
    add_results(machine, rows=10000, days=10)
    overwrite_page_of("results_by_probe")(machine)
    daemon = machine.start(IDLE)
    daemon.wait_node("unhealthy", "state_lost")
    assert "checked the database: " in daemon.log and len(list(machine.state.glob("*corrupt-*Z"))) == 1
    daemon.kill()
    assert "wrong_result" in codes(machine.start(IDLE).devices()[0])


def test_a_state_folder_removed_under_the_daemon_is_written_again(machine):
    leave_a_fault(machine)
    daemon = machine.start()
    daemon.wait_runs(gpu_id(), 1)
    machine.state.rename(machine.folder / "gone")
    daemon.wait_node("unhealthy", "state_lost")
    daemon.kill()
    assert codes(machine.start(IDLE).devices()[0]) == ["wrong_result"]


def test_a_state_folder_that_cannot_be_made_is_reported_and_tried_again(machine):
    machine.state.write_text("a file in the way")
    daemon = machine.start(SLOW)
    assert str(machine.state) in daemon.wait_node("degraded", "store_error")["reasons"][0]["message"]
    assert daemon.get("/v1/events").status == 503
    start, cpu = time.monotonic(), daemon.metrics()["process_cpu_seconds_total"]
    time.sleep(1)  # a window in which to see that it does not spin
    assert daemon.metrics()["process_cpu_seconds_total"] - cpu < (time.monotonic() - start) / 10
    machine.state.unlink()
    daemon.wait_node("healthy")
    assert [result["outcome"] for result in daemon.history()] == ["pass"]


def test_old_history_expires_but_faults_and_actions_do_not(machine):
    leave_a_fault(machine)
    daemon = machine.start(IDLE)
    daemon.control("POST", "/v1/clear?reason=long+ago")
    daemon.stop()
    add_results(machine, rows=10000, days=100)
    run_sql(f"UPDATE events SET at = at - {100 * DAY * 10 ** 6}")(machine)

    daemon = machine.start({**IDLE, "history.keep": "23h59m"})
    daemon.wait(lambda: len(daemon.history(0, "limit=1000")) == 100, "the pruning")
    assert [event["code"] for event in daemon.events() if event["source"] != "status"] == ["clear"]
    assert codes(daemon.devices()[0]) == ["wrong_result"]


def test_the_file_shrinks_to_its_size_limit_oldest_first(machine):
    leave_a_fault(machine)
    add_results(machine, rows=10000, days=10)
    daemon = machine.start({**IDLE, "history.max_size": "1MiB"})
    daemon.wait(lambda: sum(f.stat().st_size for f in machine.state.iterdir()) < 3 << 20 and
                len(daemon.history(0, "limit=1000")) < 1000, "the pruning")
    assert len(daemon.history(0, "since=6h&limit=1000")) in (249, 250)
    daemon.stop()
    assert 512 << 10 < (machine.state / "state.db").stat().st_size <= 1 << 20


def test_the_log_is_emptied_once_a_reader_that_outlasted_the_pruning_has_gone(machine):
    def count(connection):
        return connection.execute("SELECT count(*) FROM results").fetchone()[0]

    leave_a_fault(machine)
    add_results(machine, rows=4000, days=10)
    path = machine.state / "state.db"
    with closing(sqlite3.connect(path)) as slow, closing(sqlite3.connect(path)) as quick:
        slow.execute("BEGIN")
        assert count(slow) >= 4000
        daemon = machine.start({**IDLE, "history.max_size": "1MiB", "telemetry.interval": "off"})
        daemon.wait(lambda: count(quick) < 700, "the pruning")
        assert (machine.state / "state.db-wal").stat().st_size > 3 << 20
    daemon.wait(lambda: sum(f.stat().st_size for f in machine.state.iterdir()) < 3 << 20, "a short log")


def test_a_fault_keeps_its_results_and_events_in_a_file_that_actions_have_filled(machine):
    machine.start(IDLE).stop()
    add_events(machine, 2000, 1, "operator", "clear")
    machine.fake(gpu(fault=FLIP))
    daemon = machine.start({**SLOW, "history.max_size": "256KiB"})
    daemon.wait_reason("wrong_result")
    daemon.control("PUT", "/v1/holds/first")

    def pruned():
        """Newer events push the hold's out of the newest hundred, which are always kept."""
        daemon.control("POST", "/v1/clear")
        return "hold" not in [event["source"] for event in daemon.events("limit=1000")]

    daemon.wait(pruned, "the pruning")
    assert "wrong_result" in [event["code"] for event in daemon.events("limit=1000")]
    assert [result["outcome"] for result in daemon.history()] == ["fail", "fail"]


def test_a_format_1_database_opens_whole(machine):
    """The fixture was written by version 0.1.0. Never regenerate it: add one for each format."""
    machine.state.mkdir()
    shutil.copyfile(SOURCE / "tests/fixtures/format-1.db", machine.state / "state.db")
    expected = json.loads((SOURCE / "tests/fixtures/format-1.json").read_text())
    machine.fake(gpu(0), gpu(1), gpu(2, hidden=True))
    daemon = machine.start(FOREVER)
    daemon.wait_ready()

    def holds(whole, part):
        """Later versions may add fields."""
        if isinstance(part, dict):
            return all(key in whole and holds(whole[key], part[key]) for key in part)
        if isinstance(part, list):
            return len(whole) == len(part) and all(map(holds, whole, part))
        return whole == part

    assert holds(daemon.devices(), expected["devices"])
    assert holds(daemon.health()["reasons"], expected["reasons"])
    assert holds(daemon.events("limit=1000")[-len(expected["events"]):], expected["events"])
    for device, results in expected["history"].items():
        assert holds(daemon.history(device, "limit=1000"), results)

    daemon.stop()
    daemon = machine.start({**FOREVER, "probe.throughput.interval": "1h", "probe.throughput.iterations": 1})
    values = daemon.wait_device(lambda d: d["probes"], 1)["probes"]["throughput"]["values"]
    assert values["size"] == expected["baseline"]["size"]
    # A baseline belongs to its kernel.
    assert (values["kernel"] == expected["baseline"]["kernel"]) == (
        values.get("baseline_gflops") == expected["baseline"]["baseline_gflops"])
