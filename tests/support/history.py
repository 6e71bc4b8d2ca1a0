"""Reads and fills a stopped daemon's database, for the store's tests and its benchmark."""

import json
import sqlite3
import time
from contextlib import closing

from harness import SLOW, gpu, gpu_id

DAY = 86400
DEFAULT_RESULTS = 276_480  # of eight devices, in the default 90 days
# No probe runs, and nothing is pruned.
KEEP_ALL = {**SLOW, "probe.correctness.interval": "off", "history.keep": "3650d", "history.max_size": "10GiB"}


def database(machine):
    return closing(sqlite3.connect(machine.state / "state.db", isolation_level=None))


def times(rows, days):
    """In microseconds, spread evenly over the past `days`."""
    start, step = time.time() - days * DAY, days * DAY / rows
    return (int((start + n * step) * 1e6) for n in range(rows))


def add_results(machine, rows, days, devices=1):
    """Replaces the results with copies of the newest."""
    with database(machine) as db:
        (body,) = db.execute("SELECT body FROM results ORDER BY id DESC").fetchone()
        db.execute("BEGIN")
        db.execute("DELETE FROM results")
        db.execute("DELETE FROM recent_faults WHERE kind = 'results'")
        db.executemany("INSERT INTO results (at, device, probe, body) VALUES (?, ?, ?, ?)", (
            (at, gpu_id(n % devices), "correctness" if n // devices else "throughput", body)
            for n, at in enumerate(times(rows, days))))
        db.execute("COMMIT")


def add_events(machine, rows, days, source, code):
    body = json.dumps({"at": "2026-01-31T12:00:00.000Z", "device": None, "source": source, "code": code,
                       "class": None, "message": "job-12345678: devices 0,1,2,3,4,5,6,7, by uid 0"})
    with database(machine) as db:
        db.execute("BEGIN")
        db.executemany("INSERT INTO events (at, source, body) VALUES (?, ?, ?)",
                       ((at, source, body) for at in times(rows, days)))
        db.execute("COMMIT")


def add_jobs(machine, rows, like, verdict=None, devices=None):
    """Adds copies of the ended job of that name, on each of `devices` in turn if they are given."""
    with database(machine) as db:
        at, started, ended, keep, body = db.execute(
            "SELECT at, started, ended, keep, body FROM jobs WHERE name = ?", (like,)).fetchone()
        job = json.loads(body)
        if verdict:
            job["verdict"], keep = verdict, 2 if verdict == "suspect" else 0
        (last,) = db.execute("SELECT max(id) FROM jobs").fetchone()

        def row(n):
            copy = {**job, "id": n, "name": f"slurm-{10**7 + n}",
                    "devices": [devices[n % len(devices)]] if devices else job["devices"]}
            return (n, at + n, started, ended, job["verdict"], keep, copy["name"],
                    json.dumps(copy, separators=(",", ":")))
        db.execute("BEGIN")
        db.executemany("INSERT INTO jobs VALUES (?, ?, ?, ?, ?, 1, ?, ?, ?)",
                       map(row, range(last + 1, last + 1 + rows)))
        db.execute("UPDATE records SET body = ? WHERE key = 'jobs'", (json.dumps({"last_id": last + rows}),))
        db.execute("COMMIT")


def leave_long_history(machine, results, events):
    """Of eight GPUs over 900 days. The events are those of holds, which a report has to leave out."""
    machine.fake(*map(gpu, range(8)))
    daemon = machine.start({**SLOW, "devices.include": 0})
    daemon.wait_status("healthy")
    daemon.stop()
    add_results(machine, results, days=900, devices=8)
    with database(machine) as db:
        db.execute("DELETE FROM events")  # so that ids rise with time
    add_events(machine, events, 900, "hold", "hold")
