"""Three nodes, watched by real Prometheus and Alertmanager with the shipped rules and dashboards."""

import json
import re
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from harness import FLIP, SOURCE, TINY_THROUGHPUT, Machine, gpu, gpu_id, wait_until
from monitoring import Alertmanager, Prometheus, Webhook
from nodes import hgx
from ports import Adapter

AWKWARD = 'A "B" \\C\n\xff'
MAXWELL = [5, 0]  # its one number format needs no matrix engine, so PoCL can run the precision probe
EVERY_RATE = {
    "health.baseline_samples": 1, "probe.precision.size": 64, "probe.bandwidth.size": "1MB",
    "probe.transfer.size": "256KiB",
    **{f"probe.{name}.iterations": 2 for name in ("precision", "bandwidth", "transfer")},
}
DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in (SOURCE / "etc/grafana").glob("*.json")}


class Node:
    """Two GPUs of one model, with sensors, an RDMA port and a kernel log."""

    def __init__(self, stack, name, settings=()):
        self.name, self.lines = name, 0
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="gpuwatch-"))
        self.machine = stack.enter_context(closing(Machine(folder, quick_gemm=True)))
        hgx(self.machine, 2, sm=MAXWELL)
        Adapter(self.machine, "mlx5_0")
        self.set_faults()
        self.kmsg = self.machine.folder / "kmsg"
        self.kmsg.touch()
        self.daemon = self.machine.start({**TINY_THROUGHPUT, "paths.kmsg": self.kmsg, **dict(settings)})

    def set_faults(self, **of_second):
        self.machine.fake(gpu(0, name=AWKWARD, sm=MAXWELL), gpu(1, name=AWKWARD, sm=MAXWELL, **of_second))

    def log_xid(self, code):
        """On the first GPU."""
        self.lines += 1
        with self.kmsg.open("a") as log:
            log.write(f"4,{self.lines},{self.lines},-;NVRM: Xid (PCI:0000:10:00): {code}, pid=1, name=job\n")

    def ctl(self, *arguments, expect=0):
        done = self.machine.ctl(*arguments)
        assert done.returncode == expect, done.stdout + done.stderr


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """Each test has a node of its own. The first target has no node label, so it is named by its host."""
    folder = tmp_path_factory.mktemp("monitoring")
    with ExitStack() as stack:
        nodes = [Node(stack, "127.0.0.1", EVERY_RATE), Node(stack, "faulty"), Node(stack, "drilled")]
        targets = [{"targets": [f"127.0.0.1:{node.daemon.port}"],
                    "labels": {} if node is nodes[0] else {"node": node.name, "rack": "r1"}}
                   for node in nodes]
        webhook = stack.enter_context(Webhook())
        alertmanager = stack.enter_context(Alertmanager(folder, webhook))
        prometheus = stack.enter_context(Prometheus(folder, alertmanager, targets))
        for node in nodes:
            node.daemon.wait_node("healthy")
        nodes[0].ctl("run", "throughput", "precision", "bandwidth", "transfer", "--devices", "0")
        prometheus.wait_ready()
        yield SimpleNamespace(shown=nodes[0], faulty=nodes[1], drilled=nodes[2], webhook=webhook,
                              prometheus=prometheus)
        rules = [rule for group in prometheus.api("rules")["groups"] for rule in group["rules"]]
        assert {rule["health"] for rule in rules} == {"ok"}
        assert "Evaluating rule failed" not in prometheus.log.read_text()


def test_promtool_finds_nothing_wrong(machine):
    machine.fake(gpu(0, name=AWKWARD), gpu(1, fault=FLIP))
    Adapter(machine, "mlx5_0")
    daemon = machine.start({**TINY_THROUGHPUT, "health.baseline_samples": 1, "devices.expect": 3,
                            "ports.expect": 1})
    daemon.wait(lambda: "gpuwatch_port_errors_total" in daemon.get("/metrics").text, "the port")
    daemon.wait_reason("wrong_result", 1)
    daemon.wait_device(lambda device: len(device["probes"]) == 2)
    text = daemon.get("/metrics").text
    assert "gpuwatch_probe_baseline_ratio" in text and "gpuwatch_node_reason" in text
    done = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_a_wrong_result_pages_and_resolves_after_clear(fleet):
    node = fleet.faulty
    node.set_faults(fault=FLIP)
    node.daemon.wait_idle()  # or the run could share a probe that lacks the fault
    node.ctl("run", "correctness", "--devices", "1", expect=1)
    alert = fleet.webhook.wait("firing", alertname="GpuWrongResult", node=node.name)
    assert alert["receiver"] == "page"
    assert alert["labels"] == {
        "alertname": "GpuWrongResult", "severity": "critical", "status": "unhealthy",
        "reason": "wrong_result", "device": gpu_id(1), "node": "faulty", "rack": "r1", "job": "gpuwatchd",
        "instance": f"127.0.0.1:{node.daemon.port}"}
    assert alert["annotations"]["summary"] == f"faulty {gpu_id(1)} computes wrong results"

    node.set_faults()
    node.ctl("clear", "1")
    resolved = fleet.webhook.wait("resolved", alertname="GpuWrongResult", node=node.name)
    assert (resolved["receiver"], resolved["fingerprint"]) == ("page", alert["fingerprint"])
    assert {each["fingerprint"] for each in fleet.webhook.matching(node=node.name)} == {alert["fingerprint"]}


def test_a_drill_pages_as_a_drill_and_hides_no_fault(fleet):
    node = fleet.drilled
    node.ctl("drill", "--devices", "0")
    alert = fleet.webhook.wait("firing", alertname="GpuDrill", node=node.name)
    assert (alert["receiver"], alert["labels"]["drill"], alert["labels"]["device"]) == (
        "page", "true", gpu_id(0))
    assert alert["annotations"]["summary"].startswith("DRILL, not a fault")
    assert {each["labels"]["alertname"] for each in fleet.webhook.matching(node=node.name)} == {"GpuDrill"}
    assert not fleet.prometheus.query(f'node:gpuwatch_failing{{node="{node.name}"}}')

    node.log_xid(119)
    fault = fleet.webhook.wait("firing", alertname="GpuUnhealthy", node=node.name, device=gpu_id(0))
    assert fault["labels"]["reason"] == "reset_required" and "drill" not in fault["labels"]

    node.ctl("drill", "--end")
    fleet.webhook.wait("resolved", alertname="GpuDrill", node=node.name)
    assert fleet.prometheus.query(f'node:gpuwatch_failing{{node="{node.name}", status="unhealthy"}}')


def test_increase_sees_the_first_xid_of_a_code(fleet):
    """Xid 31 has a series from the start. Xid 69 has none, so its GPU's sum has to show it."""
    node, query = fleet.shown, fleet.prometheus.query
    labels = f'node="{node.name}", device="{gpu_id(0)}"'
    for code, series in [(69, f"gpuwatch_kernel_lines_total{{{labels}}}"),
                         (31, f'gpuwatch_kernel_events_total{{{labels}, code="31"}}')]:
        wait_until(lambda: query(series), series)
        node.log_xid(code)
        wait_until(lambda: query(f"increase({series}[1h]) >= 1"), f"Xid {code}")

    documented = re.search(r"```promql(.*?)```", (SOURCE / "docs/kernel-log.md").read_text(), re.S)[1]
    found = {row["metric"]["code"]: row["value"][1] for row in query(documented)}
    assert (found["31"], found["69"]) == ("1", "1") and "79" not in found


def test_a_drivers_text_survives_into_the_fleet_median(fleet):
    (median,) = wait_until(lambda: fleet.prometheus.query("model:gpuwatch_matmul_flops_per_second:median"),
                           "the median")
    assert median["metric"]["name"] == 'A "B" \\C ?' and float(median["value"][1]) > 0


def ask_as_grafana(prometheus, target, node):
    expression = target["expr"].replace("$node", node)
    if target.get("instant"):
        return prometheus.query(expression)
    now = time.time()
    return prometheus.api("query_range", query=expression, start=now - 10, end=now, step=5)["result"]


def columns_of(panel):
    """The labels that its table shows."""
    names = {name for step in panel.get("transformations", []) for name in step["options"]["indexByName"]}
    return names - {"Value"}


@pytest.mark.parametrize("name", ["fleet", "node"])
def test_every_query_of_a_dashboard_returns_what_its_panel_shows(fleet, name):
    node = fleet.shown
    node.log_xid(92)  # a warning, so that the tables of trouble have rows
    node.ctl("drill", "--devices", "1")
    for variable in DASHBOARDS[name]["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
        wait_until(lambda: fleet.prometheus.api(f"label/{label}/values", **{"match[]": series})
                   == ["127.0.0.1", "drilled", "faulty"], variable["query"])

    targets = [(panel, target) for panel in DASHBOARDS[name]["panels"] for target in panel.get("targets", [])]
    assert len(targets) > 20
    for panel, target in targets:
        wanted = columns_of(panel) | set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))

        def has_its_columns():
            rows = ask_as_grafana(fleet.prometheus, target, node.name)
            return rows and wanted - {"partitions"} <= {label for row in rows for label in row["metric"]}
        wait_until(has_its_columns, f"{panel['title']}: {target['expr']}")


@pytest.mark.parametrize("name", DASHBOARDS)
def test_a_dashboard_needs_no_editing_and_its_panels_do_not_overlap(name):
    dashboard = DASHBOARDS[name]
    variables, panels = dashboard["templating"]["list"], dashboard["panels"]
    assert (variables[0]["name"], variables[0]["type"]) == ("datasource", "datasource")
    for user in variables[1:] + [panel for panel in panels if panel["type"] != "row"]:
        assert user["datasource"] == {"type": "prometheus", "uid": "${datasource}"}
    text = json.dumps(dashboard)
    assert set(re.findall(r"\$\{?([a-z]\w*)", text)) == {variable["name"] for variable in variables}
    assert set(re.findall(r"/d/([\w-]+)", text)) <= {other["uid"] for other in DASHBOARDS.values()}

    assert len({panel["id"] for panel in panels}) == len(panels)
    cells = [(box["x"] + x, box["y"] + y) for box in (panel["gridPos"] for panel in panels)
             for x in range(box["w"]) for y in range(box["h"])]
    assert len(cells) == len(set(cells)) and max(x for x, _ in cells) < 24
