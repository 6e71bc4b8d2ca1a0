"""The shipped rules under promtool, with the cases that are too large to write out, and the inhibitions."""

import re
import subprocess

import pytest
import yaml

from harness import SOURCE, wait_until
from monitoring import SHIPPED, Alertmanager, Webhook, shipped

ALERTS = {rule["alert"]: rule for group in shipped("gpuwatchd-alerts.yml")["groups"]
          for rule in group["rules"] if "alert" in rule}


def promtool(*arguments):
    done = subprocess.run(["promtool", *arguments], cwd=SHIPPED, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def braces(labels):
    return "{" + ",".join(f'{name}="{value}"' for name, value in labels.items()) + "}"


def series(metric, node, values, **labels):
    return {"series": metric + braces({"job": "gpuwatchd", "instance": node, "node": node, **labels}),
            "values": str(values)}


def expect(time, expression, *samples):
    """Samples are (labels, value)."""
    return {"eval_time": time, "expr": expression,
            "exp_samples": [{"labels": braces(labels), "value": value} for labels, value in samples]}


@pytest.fixture
def check(tmp_path):
    """One sample and one evaluation every four minutes, near the most that the rules allow."""
    def run(inputs, *expectations):
        base = shipped("gpuwatchd-tests.yml")
        (tmp_path / "test.yml").write_text(yaml.safe_dump({
            **base, "rule_files": [str(SHIPPED / name) for name in base["rule_files"]],
            "evaluation_interval": "4m",
            "tests": [{"interval": "4m", "input_series": inputs, "promql_expr_test": list(expectations)}]}))
        promtool("test", "rules", tmp_path / "test.yml")
    return run


def test_the_shipped_files_are_valid_and_pass_their_tests():
    promtool("check", "config", "--lint-fatal", "prometheus.yml")
    promtool("test", "rules", "gpuwatchd-tests.yml")


def test_alerts_tests_and_runbook_agree():
    cases = [case for test in shipped("gpuwatchd-tests.yml")["tests"] for case in test["alert_rule_test"]]
    assert {case["alertname"] for case in cases if case["exp_alerts"]} == set(ALERTS)
    assert {case["alertname"] for case in cases if not case["exp_alerts"]} == set(ALERTS)

    page = (SOURCE / "docs/alerts.md").read_text()
    entries = re.findall(r"^### (\w+)\n\n(\w+), (?:at once|after (\w+))\.", page, re.M)
    assert entries == [(name, rule["labels"]["severity"].title(), rule.get("for", ""))
                       for name, rule in ALERTS.items()]
    for name, rule in ALERTS.items():
        assert rule["annotations"]["runbook"] == f"docs/alerts.md#{name.lower()}"
    for text in (page, (SHIPPED / "alertmanager.yml").read_text()):
        assert set(re.findall(r"\bGpu[a-z]*[A-Z]\w+", text)) <= set(ALERTS)


def test_every_reason_of_the_daemons_raises_one_alert_even_in_a_drill(check):
    table = re.findall(r'= \{"(\w+)", STATUS_(\w+)', (SOURCE / "daemon/model/reason.c").read_text())
    reasons = [(code, status.lower()) for code, status in table
               if status != "UNMONITORED" and code != "drill"]
    assert len(reasons) > 20
    inputs, expected = [], []
    for code, status in reasons:
        node = f"{code}-{status}"
        inputs.append(series("gpuwatch_node_status", node, "1x15", status="unhealthy"))
        if (code, status) == ("probe_failed", "unhealthy"):
            inputs += [series("gpuwatch_node_reason", node, "1x15", reason=code),
                       series("gpuwatch_node_own_status", node, "1x15", status=status)]
        else:
            inputs += [series("gpuwatch_device_reason", node, "1x15", device="g0", reason=reason)
                       for reason in (code, "drill")]
            inputs.append(series("gpuwatch_device_status", node, "1x15", device="g0", status="unhealthy"))
        expected.append(({"node": node, "reason": code, "status": status}, 1))
    firing = 'count by (node, reason, status) (ALERTS{alertstate="firing", reason!~"drill|"})'
    check(inputs, expect("60m", firing, *expected))


def test_among_600_nodes_only_a_wave_or_a_tenth_is_many(check):
    """Every 40 minutes more fail: 5, 5 again, a hundredth, and the rest of a tenth."""
    starts = [0] * 5 + [10] * 5 + [20] * 6 + [30] * 44
    inputs = [series("up", f"n{n}", "1x40") for n in range(600)]
    inputs += [series("gpuwatch_device_reason", f"n{n}", "_ " * start + f"1x{40 - start}", device="g0",
                      reason="hung") for n, start in enumerate(starts)]
    many = 'count by (status) (ALERTS{alertname="GpuManyNodesFailing"})'
    firing = ({"status": "unhealthy"}, 1)
    check(inputs, expect("4m", many), expect("44m", many), expect("80m", many, firing),
          expect("116m", many), expect("160m", many, firing))


def test_a_gpu_is_compared_only_with_enough_fresh_measurements_of_its_own_kind(check):
    def devices(node, name, *speeds, kind="gpu", one_card=False, measured=0):
        for n, speed in enumerate(speeds):
            device = {"device": f"g{n}"}
            yield series("gpuwatch_device_info", node, 1, **device, name=name, type=kind,
                         pci=f"0000:1{0 if one_card else n}:00.0" if kind == "gpu" else "")
            yield series("gpuwatch_matmul_flops_per_second", node, speed, **device, probe="throughput")
            yield series("gpuwatch_probe_last_success_timestamp_seconds", node, measured, **device,
                         probe="throughput")

    inputs = [*devices("slow", "MI300X", 50), *devices("old", "MI300X", 10, 10, 10, measured=-90000),
              *devices("a", "two-nodes", 9, 9, 9, 9), *devices("b", "two-nodes", 9, 9, 9, 1)]
    for n in range(3):
        inputs += [*devices(f"whole{n}", "MI300X", 100, 100), *devices(f"few{n}", "three-cards", 9 - 4 * n),
                   *devices(f"split{n}", "MI300X", 25, 25, 25, 25, one_card=True),
                   *devices(f"cpu{n}", "EPYC", 9, 9 - 4 * n, kind="cpu")]
    check(inputs,
          expect("0m", "model:gpuwatch_matmul_flops_per_second:median * 1", ({"name": "MI300X"}, 100),
                 ({"name": "MI300X", "partitions": 4}, 25)),
          expect("0m", "sum by (node) (device:gpuwatch_matmul_flops_per_second:fleet_ratio != 1)",
                 ({"node": "slow"}, 0.5)))


def test_a_missed_scrape_does_not_acquit_a_slow_gpu_that_is_now_busy(check):
    inputs = [series("up", "n0", "1x9 0 1x9")]
    for n in range(6):
        def values(before, after):
            return f"{before} {'stale' if n == 0 else after} {after}x9"
        speed, device = 100 if n else 50, {"device": "g0"}
        inputs += [series("gpuwatch_device_info", f"n{n}", values("1x9", 1), **device, name="H", type="gpu"),
                   series("gpuwatch_matmul_flops_per_second", f"n{n}", values(f"{speed}x9", speed), **device,
                          probe="throughput"),
                   series("gpuwatch_probe_last_success_timestamp_seconds", f"n{n}", values("0+200x9", 1800),
                          **device, probe="throughput")]
    firing = 'count by (node) (ALERTS{alertname="GpuSlowerThanFleet"})'
    check(inputs, *[expect(time, firing, ({"node": "n0"}, 1)) for time in ("36m", "76m")])


def test_the_fleets_count_tells_a_drill_from_a_fault(check):
    inputs = []
    for node, status, *reasons in [("a", "healthy"), ("b", "unhealthy", "drill"),
                                   ("c", "unhealthy", "drill", "hung")]:
        inputs += [series("gpuwatch_device_status", node, int(each == status), device="g0", status=each)
                   for each in ("healthy", "unhealthy", "unknown")]
        inputs += [series("gpuwatch_device_reason", node, 1, device="g0", reason=code) for code in reasons]
    counts = {"healthy": 1, "drill": 1, "unhealthy": 1, "unknown": 0}
    check(inputs, expect("0m", "sum by (status) (status:gpuwatch_devices:count)",
                         *[({"status": status}, count) for status, count in counts.items()]))


def test_nodes_are_ranked_and_counted_as_gpuwatchctl_fleet_does(check):
    source = (SOURCE / "daemon/ctl/fleet/poll.c").read_text()
    worst_first = re.findall(r'"(\w+)"', re.search(r"fleet_status_names\[\w+\] = \{(.*?)\}", source, re.S)[1])
    inputs = [series("up", node, "1 0" if node == "unreachable" else "1 1") for node in worst_first]
    for status in set(worst_first) - {"unreachable"}:
        inputs += [series("gpuwatch_node_status", node, f"{int(node == status)}x1", status=status)
                   for node in worst_first if node != "unreachable"]
    counts = "sum by (status) (status:gpuwatch_nodes:count)"
    check(inputs,
          expect("4m", "sum by (node, status) (node:gpuwatch_status:rank)",
                 *[({"node": name, "status": name}, 5 - n) for n, name in enumerate(worst_first)]),
          expect("0m", counts, *[({"status": name}, int(name != "unreachable")) for name in worst_first]),
          expect("4m", counts, *[({"status": name}, 1) for name in worst_first]))


def alert(name, instance=None, device=None, status=None):
    labels = {"alertname": name, "instance": instance, "device": device, "status": status,
              **ALERTS[name]["labels"]}
    return {label: value for label, value in labels.items() if value}


@pytest.mark.parametrize("sent, inhibited", [
    ([alert("GpuManyNodesFailing", status="unhealthy"), alert("GpuWrongResult", "a", "g0", "unhealthy"),
      alert("GpuDrill", "a", "g1"), alert("GpuwatchDown", "c")],
     [alert("GpuHung", "b", "g0", "unhealthy")]),
    ([alert("GpuHung", "a", "g0", "unhealthy"), alert("GpuDrill", "a", "g0"), alert("GpuDrill", "a", "g1"),
      alert("GpuSlow", "a", "g1", "degraded"), alert("GpuSlowerThanFleet", "a", "g2"),
      alert("GpuMissing", "a", "node", "unhealthy"), alert("GpuDegraded", "a", "node", "degraded"),
      alert("GpuCannotProbe", "b", "g0", "unknown"), alert("GpuStale", "b", "g1", "unknown"),
      alert("GpuwatchDown", "c"), alert("GpuHung", "c", "g0", "unhealthy")],
     [alert("GpuSlow", "a", "g0", "degraded"), alert("GpuSlowerThanFleet", "a", "g1"),
      alert("GpuStale", "b", "g0", "unknown"), alert("GpuDegraded", "c", "g1", "degraded")]),
], ids=["many", "few"])
def test_alertmanager_holds_back_only_what_another_alert_explains(tmp_path, sent, inhibited):
    def as_set(alerts):
        return {frozenset(labels.items()) for labels in alerts}

    def active():
        return [each["labels"] for each in alertmanager.call("/api/v2/alerts?inhibited=false")]

    with Webhook() as webhook, Alertmanager(tmp_path, webhook) as alertmanager:
        alertmanager.call("/api/v2/alerts", [{"labels": labels} for labels in sent + inhibited])
        wait_until(lambda: as_set(sent) <= as_set(each["labels"] for each in webhook.alerts), active)
        wait_until(lambda: as_set(active()) == as_set(sent), active)
