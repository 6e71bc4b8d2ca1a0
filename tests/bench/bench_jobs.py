"""With 100,000 stored jobs: listing one GPU's suspect ones, and the daemon's memory."""

import statistics
import time

from bench import run, show
from harness import SLOW, gpu, gpu_id
from history import add_jobs, database
from kmsg import Log, xid

JOBS = 100_000
STORM = 2000
GPUS = [gpu_id(n) for n in range(8)]


def list_suspects(daemon, found):
    """The median time, in milliseconds."""
    msec = []
    for _ in range(21):
        start = time.monotonic()
        reply = daemon.get("/v1/jobs?verdict=suspect&devices=0")
        msec.append((time.monotonic() - start) * 1000)
        assert len(reply.json["jobs"]) == found
    return statistics.median(msec)


def show_memory(daemon, when):
    mib = daemon.resident_kib() / 1024
    show(f"resident memory, {when}", f"{mib:.1f} MiB", "at most 12 MiB", mib <= 12)


def main(machine):
    machine.fake(*map(gpu, range(8)))
    log = Log(machine)
    daemon = machine.start(log.settings)
    daemon.wait_node("healthy")
    show_memory(daemon, "with no jobs")
    daemon.control("PUT", "/v1/holds/long?devices=1")  # so that no check comes between the others
    for number in range(STORM):
        for method in ("PUT", "DELETE"):
            daemon.control(method, f"/v1/holds/short-{number}?devices=1")
    show_memory(daemon, f"with {STORM:,} jobs awaiting a check")
    daemon.control("DELETE", "/v1/holds/long?wait=1m")
    daemon.control("PUT", "/v1/holds/spoiled?devices=0")
    log.write(xid(48))
    daemon.wait_reason("reset_required")
    daemon.control("DELETE", "/v1/holds/spoiled")
    daemon.stop()

    # In the worst case every job is suspect, and only the oldest is this GPU's.
    for case, found, batches in [
        ("1 in 250 suspect", 51, [(400, "suspect", GPUS), (JOBS - 400, "passed", GPUS)]),
        ("all suspect on other GPUs", 1, [(JOBS, "suspect", GPUS[1:])]),
    ]:
        with database(machine) as db:
            db.execute("DELETE FROM jobs WHERE name != 'spoiled'")
        for batch in batches:
            add_jobs(machine, batch[0], "spoiled", *batch[1:])
        daemon = machine.start(SLOW)
        daemon.wait(lambda: "checked the database" in daemon.log, "the check of the file")
        daemon.wait_idle()
        msec = list_suspects(daemon, found)
        show(f"a GPU's suspect jobs, {case}", f"{msec:.1f} ms", "under 50 ms", msec < 50)
        show_memory(daemon, "with those jobs")
        daemon.stop()


if __name__ == "__main__":
    run(main)
