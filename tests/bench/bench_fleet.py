"""compare on thousands of reports of real size, and fleet on thousands of hosts."""

import copy
import json
import os
import random
import resource
import subprocess
import time

from bench import run, show
from fake_daemons import FakeDaemons, health
from harness import BUILD, QUICK_GEMM, gpu
from nodes import hgx
from ports import Adapter

PROBES = ("throughput", "bandwidth", "transfer", "attention", "llm", "allreduce", "precision", "gemm")
SMALL = {"probe.throughput.size": 128, "probe.bandwidth.size": "1MB", "probe.transfer.size": "256KiB",
         "probe.memory.size": "1MiB", "probe.attention.size": 64, "probe.llm.size": "tiny",
         "probe.burn.size": 128, "probe.burn.duration": "200ms", "probe.allreduce.size": "64KiB",
         "probe.precision.size": 64, "probe.gemm.shapes": 64, "probe.instructions.size": 1,
         "probe.instructions.iterations": 1, **{f"probe.{name}.iterations": 2 for name in PROBES}}
FORMATS = ("bf16", "fp16", "tf32", "fp32", "fp64", "int8", "fp8_ocp")


def full_report(machine) -> dict:
    """Of a real --once all burn on two fake GPUs, grown to what eight H100s and their ports give."""
    machine.env["FAKE_GEMM"] = QUICK_GEMM
    hgx(machine, 2, sm=[5, 0])  # an architecture whose number format PoCL can run
    machine.fake(gpu(0, sm=[5, 0]), gpu(1, sm=[5, 0]))
    Adapter(machine, "mlx5_0")
    report = machine.once("all", "burn", settings=SMALL)[1]
    device = report["devices"][0]
    values = {probe: result["values"] for probe, result in device["probes"].items()}
    values["burn"]["samples"] = values["burn"]["samples"][:1] * 60
    values["transfer"]["peers"] *= 7
    values["gemm"]["shapes"] *= 8
    ran = next(entry for entry in values["precision"]["formats"] if entry["gflops"])
    values["precision"]["formats"] = [{**ran, "format": name} for name in FORMATS]
    report.update(devices=[{**copy.deepcopy(device), "id": f"GPU-{n}", "index": n} for n in range(8)],
                  ports=report["ports"] * 8, rates=report["rates"] * 6, status="healthy", reasons=[])
    report["acceptance"].update(verdict="go", findings=[], untested=[])
    return report


def write_reports(folder, report: dict, first: int, end: int) -> int:
    """They differ in their name and in each GPU's throughput. Returns the bytes of one."""
    report["system"].update(hostname="@host", node_name=None)
    for device in report["devices"]:
        device.update(reasons=[], status="healthy")
        device["probes"]["throughput"]["values"]["gflops"] = "@rate"
    head, *tails = json.dumps(report, indent=2).split('"@rate"')
    rng = random.Random(first)
    for n in range(first, end):
        text = head.replace("@host", f"gpu{n:05}") + "".join(
            f"{rng.gauss(41000, 400) * (0.5 if n % 100 == 0 else 1):.1f}{tail}" for tail in tails)
        (folder / f"gpu{n:05}.json").write_text(text)
    return len(text)


def time_ctl(*arguments, **options) -> tuple:
    """Its output, seconds, and peak MiB."""
    start = time.monotonic()
    with subprocess.Popen([BUILD / "gpuwatchctl", *map(str, arguments)], stdout=subprocess.PIPE, text=True,
                          **options) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return output, time.monotonic() - start, usage.ru_maxrss / 1024


def bench_compare(machine) -> None:
    report, folder = full_report(machine), machine.folder / "reports"
    folder.mkdir()
    taken = {}
    for first, count in [(0, 1000), (1000, 10000)]:
        size = write_reports(folder, report, first, count)
        output, *taken[count] = time_ctl("compare", folder, "--output", machine.folder / "page.html")
        assert f"{count} nodes: {count // 100} rejected, {count - count // 100} accepted" in output, output
    seconds, mib = taken[1000]
    show(f"compare, 1,000 reports of 8 GPUs and {size // 1024} KiB", f"{seconds:.1f} s", "under 5 s",
         seconds < 5)
    show("  its peak memory", f"{mib:.0f} MiB", "under 200 MiB", mib < 200)
    ratio = taken[10000][0] / seconds
    show(f"  10,000 reports ({taken[10000][1]:.0f} MiB), over the time of 1,000", f"{ratio:.1f}x",
         "at most 12x", ratio <= 12)


def bench_fleet() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))  # for the servers
    answers = {f"127.1.{n // 250}.{n % 250 + 1}": health() if n % 10 else None for n in range(2000)}
    with FakeDaemons(answers) as servers:
        output, seconds, _ = time_ctl(
            "fleet", "127.1.[0-7].[1-250]", "--port", servers.port, "--timeout", "5s",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)))
    assert output.endswith("2000 nodes: 200 unreachable, 1800 healthy\n"), output
    show("fleet, 2,000 hosts, 200 silent, 1,024 descriptors", f"{seconds:.1f} s", "under 5 s + 2 s",
         seconds < 7)


def main(machine) -> None:
    bench_fleet()
    bench_compare(machine)
    subprocess.run([BUILD / "tests/unit/test_unit"], env={
        "CK_RUN_CASE": "compare", "CK_VERBOSITY": "silent", "GPUWATCH_FLEETS_TIMES": "10"})


if __name__ == "__main__":
    run(main)
