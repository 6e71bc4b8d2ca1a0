"""A real Prometheus and promtool read the metrics."""

import json
import re
import subprocess
from urllib.parse import quote
from urllib.request import ProxyHandler, build_opener

from harness import FLIP, TINY_THROUGHPUT, gpu, gpu_id, wait_until

AWKWARD = 'A "B" \\C\n\xff'


def start_with_every_family(machine):
    machine.fake(gpu(0, name=AWKWARD), gpu(1, fault=FLIP))
    daemon = machine.start({**TINY_THROUGHPUT, "health.baseline_samples": 1, "devices.expect": 3})
    daemon.wait_reason("wrong_result", 1)
    daemon.wait_device(lambda device: len(device["probes"]) == 2)
    return daemon


def test_promtool_finds_nothing_wrong(machine):
    text = start_with_every_family(machine).get("/metrics").text
    assert "gpuwatch_probe_baseline_ratio" in text and "gpuwatch_node_reason" in text
    done = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_prometheus_scrapes_it(machine):
    daemon = start_with_every_family(machine)
    config, log = machine.folder / "prometheus.yml", machine.folder / "prometheus.log"
    config.write_text(json.dumps({"scrape_configs": [{
        "job_name": "gpuwatchd", "scrape_interval": "1s",
        "static_configs": [{"targets": [f"127.0.0.1:{daemon.port}"]}]}]}))
    with log.open("w") as output:
        prometheus = subprocess.Popen(
            ["prometheus", f"--config.file={config}", f"--storage.tsdb.path={machine.folder}/tsdb",
             "--web.listen-address=127.0.0.1:0"], stdout=output, stderr=output)
    try:
        wait_until(lambda: "ready to receive" in log.read_text(), log.read_text)
        address = re.search(r'"Listening on" address=(\S+)', log.read_text())[1]

        def query(expression):
            url = f"http://{address}/api/v1/query?query={quote(expression)}"
            with build_opener(ProxyHandler({})).open(url) as reply:
                return json.load(reply)["data"]["result"]

        wait_until(lambda: query("up == 1"), "a scrape")
        (faulty,) = query('gpuwatch_device_reason{reason="wrong_result"}')
        assert faulty["metric"]["device"] == gpu_id(1)
        (fast,) = query("(gpuwatch_matmul_flops_per_second > 0) * on(device) group_left(name) "
                        "gpuwatch_device_info")
        assert fast["metric"]["name"] == 'A "B" \\C ?'
    finally:
        prometheus.kill()
        prometheus.wait()
