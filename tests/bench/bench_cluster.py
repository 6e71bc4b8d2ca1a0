"""What rank 0 costs with 8 and with 64 real ranks on loopback, with stand-ins for NCCL and perftest."""

import contextlib
import re
import tempfile
import time
from pathlib import Path

from cluster import Cluster, add_adapter, fake_perftest, finish, give_nccl
from harness import is_alive


def measure(cluster):
    """Rank 0's wall time, and its own CPU time and peak memory, without its workers'."""
    for machine in cluster.machines:
        give_nccl(machine)
        add_adapter(machine, "mlx5_0")
        fake_perftest(machine)
    start = time.monotonic()
    first = cluster.start(0)
    others = [cluster.start(number) for number in range(1, len(cluster.machines))]
    peak_kib = 0
    while is_alive(first.pid):
        found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{first.pid}/status").read_text())
        peak_kib = int(found[1]) if found else peak_kib
        time.sleep(0.01)
    seconds = time.monotonic() - start
    cpu_seconds = int(Path(f"/proc/{first.pid}/schedstat").read_text().split()[0]) / 1e9
    code, text, _ = finish(first)
    assert code == 0 and f"over {len(cluster.machines)} nodes" in text, text
    assert all(finish(other)[0] == 0 for other in others)
    return seconds, cpu_seconds, peak_kib / 1024


def main():
    for count in (8, 64):
        with tempfile.TemporaryDirectory() as folder:
            with contextlib.closing(Cluster(Path(folder), count)) as cluster:
                seconds, cpu_seconds, mib = measure(cluster)
        print(f"{count:2} ranks on loopback: {seconds:5.1f} s in all; rank 0 took {cpu_seconds * 1e3:.0f} ms "
              f"of CPU and {mib:.1f} MiB", flush=True)


if __name__ == "__main__":
    main()
