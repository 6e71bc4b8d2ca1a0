"""The queries of NVIDIA's Grafana dashboard for dcgm-exporter, through real Prometheus with the scrape job
that docs/dcgm.md gives."""

import re
import subprocess
import tempfile
from contextlib import ExitStack, closing
from urllib.parse import urlencode

import yaml

from gpu_metrics import mi300x, write_table
from harness import SLOW, SOURCE, Machine, wait_until
from monitoring import Server
from nodes import TRAINING, address, amd_card, hgx, rocm

# Each panel's query, and its values for GPUs 0 and 1 of the NVIDIA node and then of the AMD one.
PANELS = [
    ("DCGM_FI_DEV_GPU_TEMP{}", [30, 31], [41, 44]),
    ("avg(DCGM_FI_DEV_GPU_TEMP{})", [30.5], [42.5]),
    ("DCGM_FI_DEV_POWER_USAGE{}", [71.5, 71.5], [140, 140]),
    ("sum(DCGM_FI_DEV_POWER_USAGE{})", [143], [280]),
    ("DCGM_FI_DEV_SM_CLOCK{} * 1000000", [1980e6, 1980e6], [1700e6, 1700e6]),
    ("DCGM_FI_DEV_GPU_UTIL{}", [97, 97], [3, 58]),
    ("DCGM_FI_DEV_FB_USED{}", [71234, 71234], [300, 300]),
    ("DCGM_FI_PROF_PIPE_TENSOR_ACTIVE{}", [0.625, 0.625], []),
]


def nvidia(machine):
    hgx(machine, 2, **TRAINING)


def amd(machine):
    for n, files in enumerate([{}, {"gpu_busy_percent": 58, "hwmon/hwmon4/temp2_input": 44000}]):
        write_table(amd_card(machine, address(n), **files), mi300x("1.7"))
    rocm(machine, [(0, 0x10 + n, 0, 0xABC + n, 304) for n in range(2)])


def start_node(stack, describe):
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="gpuwatch-"))
    machine = stack.enter_context(closing(Machine(folder, quick_gemm=True)))
    describe(machine)
    return machine.start({**SLOW, "telemetry.interval": "1s", "probe.correctness.interval": "off"})


def documented_job(targets):
    block = re.search(r"```yaml\n(scrape_configs:.*?)```", (SOURCE / "docs/dcgm.md").read_text(), re.S)[1]
    job, = yaml.safe_load(block)["scrape_configs"]
    return {**job, "scrape_interval": "500ms", "static_configs": [{"targets": targets}]}


def test_nvidias_dashboard_shows_an_nvidia_node_and_an_amd_one(tmp_path):
    with ExitStack() as stack:
        daemons = [start_node(stack, describe) for describe in (nvidia, amd)]
        instances = [f"127.0.0.1:{daemon.port}" for daemon in daemons]
        prometheus = stack.enter_context(
            Server(tmp_path, "prometheus", {"scrape_configs": [documented_job(instances)]},
                   f"--storage.tsdb.path={tmp_path}/tsdb"))
        wait_until(lambda: "ready to receive" in prometheus.log.read_text(), prometheus.log.read_text)

        def api(path, parameters):
            return prometheus.call(f"/api/v1/{path}?{urlencode(parameters)}")["data"]

        def panel(query, instance, gpu="0|1"):
            selector = f'{{instance=~"{instance}", gpu=~"{gpu}"}}'
            found = api("query", {"query": query.replace("{}", selector)})["result"]
            return [float(each["value"][1]) for each in sorted(found, key=lambda s: s["metric"].get("gpu"))]

        wait_until(lambda: len(panel(PANELS[0][0], ".*")) == 4 and len(panel(PANELS[-1][0], ".*")) == 2,
                   "a scrape of both nodes")
        for query, *expected in PANELS:
            assert [panel(query, instance) for instance in instances] == expected, query
        assert panel("sum(DCGM_FI_DEV_POWER_USAGE{})", "|".join(instances), gpu="1") == [211.5]

        # The dashboard's two variables.
        for label, choices in (("instance", sorted(instances)), ("gpu", ["0", "1"])):
            assert api(f"label/{label}/values", {"match[]": "DCGM_FI_DEV_GPU_TEMP"}) == choices

        # promtool's only objections are to dcgm-exporter's own names.
        lint = subprocess.run(["promtool", "check", "metrics"], input=daemons[0].get("/metrics/dcgm").text,
                              capture_output=True, text=True)
        assert [line for line in lint.stderr.splitlines()
                if not re.search("snake_case|_total. suffix|abbreviated units|type .counter", line)] == []
