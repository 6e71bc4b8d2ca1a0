"""A node's HTML report in headless Chromium, and the container of the Kubernetes recipe."""

import json
import os
import shlex
import subprocess

import yaml

from browser import Browser, Tab
from harness import SOURCE, TINY_THROUGHPUT, gpu, write_files
from nodes import h100s, nvml

MARKUP = "H100 <img src=x onerror=alert(1)><b id=made>&amp;"


def test_a_nodes_html_report_shows_its_verdict_and_loads_nothing(machine):
    h100s(machine, 2)
    machine.fake(gpu(0, name=MARKUP, mflops=50), gpu(1, name=MARKUP, mflops=10))
    machine.vendor(nvml=[nvml(0), nvml(1, serial="</td><script>x()")])
    write_files(machine.folder, {"floors": "[H100]\nthroughput.gflops = 0.011"})
    done = machine.run("--once", "throughput", "--output", "r.html",
                       settings={**TINY_THROUGHPUT, "health.minimums": "floors"})
    assert done.returncode == 1
    browser = Browser()
    try:
        tab = Tab(browser, (machine.folder / "r.html").as_uri())
        tab.wait(lambda: tab.texts("h2:last-of-type"), "the page")
        assert tab.texts("h1") == [f"GPU test of {os.uname().nodename}"]
        assert tab.texts("h1 + p.bad")[0].startswith("no-go: not fit for use")
        assert f"Rates of {MARKUP}" in tab.texts("h2") and "</td><script>x()" in tab.texts("td")
        assert len([cell for cell in tab.texts("td.bad") if cell.endswith(" low")]) == 1
        assert (tab.texts("img, script, #made"), tab.requests(), tab.errors()) == ([], [tab.url], [])
        tab.resize(360, 740)
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    finally:
        browser.close()


def test_the_kubernetes_recipes_container_logs_only_a_report_that_names_its_node(machine):
    manifest = yaml.safe_load((SOURCE / "etc/kubernetes/examples/acceptance.yaml").read_text())
    (container,) = manifest["spec"]["template"]["spec"]["initContainers"]
    h100s(machine, 1, action=1)
    write_files(machine.folder, {"gpuwatchd": f'#!/bin/sh\nexec {shlex.join(machine.command())} "$@"'})
    (machine.folder / "gpuwatchd").chmod(0o755)
    assert container["args"][:2] == ["all", "burn"]
    words = [word.replace("/dev/termination-log", "log").replace("/usr/share/gpuwatchd", str(SOURCE / "etc"))
             for word in container["command"] + ["correctness"] + container["args"][2:]]
    env = {**machine.env, "NODE_NAME": "gpu002", "PATH": f"{machine.folder}:/usr/bin:/bin"}
    log = subprocess.check_output(words, cwd=machine.folder, stderr=subprocess.STDOUT, env=env)
    report = json.loads(log)
    assert (report["system"]["node_name"], report["acceptance"]["verdict"]) == ("gpu002", "no_go")
    assert report["acceptance"]["strict"] and "H100 80GB HBM3" in (machine.folder / "log").read_text()
