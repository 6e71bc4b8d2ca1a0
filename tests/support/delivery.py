"""Reports of made-up nodes, for compare. Each has only the fields that compare reads."""

import json
import random
import subprocess
from pathlib import Path

from harness import BUILD, PATIENCE

MODEL = "NVIDIA H100 80GB HBM3"
# Of about the size that an H100 reaches.
RATES = {
    "throughput": {"gflops": 41000},
    "precision": {"bf16": 520000, "fp16": 505000, "tf32": 255000, "fp32": 41000, "fp64": 30000,
                  "int8": 990000},
    "bandwidth": {"triad_gb_per_second": 3090, "copy_gb_per_second": 2890, "mul_gb_per_second": 2880,
                  "add_gb_per_second": 3080, "dot_gb_per_second": 3040},
    "transfer": {"host_to_device_gb_per_second": 55, "device_to_host_gb_per_second": 54,
                 "bidirectional_gb_per_second": 98},
    "gemm": {"gflops": 510000, "library_gflops": 690000},
    "attention": {"gflops": 21000, "backward_gflops": 17000},
    "burn": {"gflops": 39000, "matrix_gflops": 480000},
}
ONE_RATE = {"throughput": RATES["throughput"]}
FINISHED = "2026-03-02T10:00:00.000Z"


def passed(probe: str, rates: dict) -> dict:
    values = {"size": 4096, **rates}
    if probe == "precision":
        values = {"size": 4096, "formats": [{"format": name, "gflops": rates[name]} for name in rates]}
    return {"outcome": "pass", "finished_at": FINISHED, "backend": "opencl", "values": values}


def report(host: str, gpus: int = 8, speed=lambda gpu, probe, rate: 1, rates: dict = RATES,
           model: str = MODEL) -> dict:
    """`speed` gives each result as a share of the usual one. The node's own have None for a GPU."""
    devices = [{
        "id": f"GPU-{host}-{gpu}", "index": gpu, "name": model, "serial": f"16532{host[-3:]}0{gpu}",
        "vbios": "96.00.89.00.01", "driver": "565.57.01", "status": "healthy", "reasons": [],
        "telemetry": {"pcie_lanes": 16, "power_limit_watts": 700},
        "probes": {probe: passed(probe, {rate: round(usual * speed(gpu, probe, rate), 3)
                                         for rate, usual in rates[probe].items()}) for probe in rates},
    } for gpu in range(gpus)]
    allreduce = passed("allreduce", {"bus_gb_per_second": 470 * speed(None, "allreduce", "bus"),
                                     "backend": "nccl", "devices": [device["id"] for device in devices]})
    return {"status": "healthy", "summary": f"{gpus} of {gpus} devices healthy", "reasons": [],
            "system": {"hostname": host}, "devices": devices,
            "probes": {"allreduce": allreduce} if rates is not ONE_RATE and gpus > 1 else {}}


def natural_speed(rng: random.Random, slow=lambda gpu, probe, rate: 1):
    """One node's, with the offset, noise and skew of tests/unit/ctl/test_compare.c."""
    node = rng.gauss(1, 0.01)
    gpus = {gpu: 1 - rng.expovariate(100) for gpu in (None, *range(8))}
    return lambda gpu, probe, rate: (node * gpus[gpu] * (rng.gauss(1, 0.02) - rng.expovariate(200))
                                     * slow(gpu, probe, rate))


def save(folder: Path, reports, **options) -> Path:
    folder.mkdir(exist_ok=True)
    for each in reports:
        (folder / f"{each['system']['hostname']}.json").write_text(json.dumps(each, **options))
    return folder


def gpuwatchctl(*arguments, **options) -> subprocess.CompletedProcess:
    """With no daemon."""
    return subprocess.run([BUILD / "gpuwatchctl", *map(str, arguments)], capture_output=True, text=True,
                          timeout=PATIENCE, **options)


def sample_delivery(names: dict = RATES) -> list:
    """64 nodes, of which three must go back, one has other firmware, and one was not fully tested."""
    rng = random.Random(1)
    rates = {probe: {name: RATES[probe][name] for name in names[probe]} for probe in names}
    faults = {
        17: lambda gpu, probe, rate: 0.78 if gpu == 3 and probe not in ("bandwidth", "transfer") else 1,
        42: lambda gpu, probe, rate: 0.5 if gpu == 6 and probe == "transfer" else 1,
        55: lambda gpu, probe, rate: 0.85 if gpu == 0 and probe == "bandwidth" else 1,
    }
    nodes = {n: report(f"gpu{n:03}", speed=natural_speed(rng, faults.get(n, lambda *_: 1)), rates=rates)
             for n in range(1, 65)}
    nodes[42]["devices"][6]["telemetry"]["pcie_lanes"] = 8
    for device in nodes[23]["devices"]:
        device["vbios"] = "96.00.74.00.0D"
    nodes[9]["probes"]["allreduce"]["values"].update(backend="opencl", bus_gb_per_second=24.1)
    return list(nodes.values())
