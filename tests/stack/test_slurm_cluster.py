"""Our batch scripts and --once cluster, under real Slurm, on four nodes whose names do not resolve."""

import json
import re
import shlex

import pytest

from cluster import SMALL, give_nccl, outcomes
from fleet import Servers
from harness import BUILD, FLIP, SOURCE, TINY_THROUGHPUT, Machine, gpu, gpu_id, write_files
from slurm import SlurmServers, replace

NAMES = ["n1", "n2", "n3", "n4"]
USEC, SLOW_USEC = 100_000, 1_200_000  # for each sum


class Nodes(SlurmServers, Servers):
    """The gpuwatchd on the job's PATH is that of the node's own machine."""

    def __init__(self):
        super().__init__()
        self.configure(NAMES)
        self.start_servers(NAMES)
        self.env["PATH"] = f"{self.folder}:{BUILD}:{self.env['PATH']}"
        write_files(self.folder, {"gpuwatchd": f'#!/bin/sh\n. "{self.folder}/$SLURMD_NODENAME/start"'})
        (self.folder / "gpuwatchd").chmod(0o755)
        self.machines = []
        for name in NAMES:
            (self.folder / name).mkdir()
            self.machines.append(Machine(self.folder / name, quick_gemm=True))

    def reset(self):
        for machine in self.machines:
            give_nccl(machine, usec=USEC)
        self.write_scripts()

    def write_scripts(self):
        for machine in self.machines:
            words = [f"{name}={value}" for name, value in machine.env.items() if name != "PATH"]
            words += machine.command("--socket", machine.folder / "control.sock",
                                     settings={**SMALL, **TINY_THROUGHPUT})
            write_files(machine.folder, {"start": f'exec env {shlex.join(words)} "$@"'})

    def srun(self, *flags):
        done = self.attempt("srun", "--nodes=4", "gpuwatchd", "--once", "cluster", "--json", *flags)
        assert done.stdout, self.logs()
        return done.returncode, json.loads(done.stdout)


@pytest.fixture(scope="module")
def started():
    nodes = Nodes()
    yield nodes
    nodes.close()


@pytest.fixture
def nodes(started):
    started.reset()
    return started


def findings(report):
    return report["probes"]["cluster"]["values"]["nodes"]


def test_srun_alone_is_enough(nodes):
    code, report = nodes.srun()
    assert (code, outcomes(report)) == (0, ["pass"] * 4), report
    assert [node["host"] for node in findings(report)] == NAMES and "over 4 nodes" in report["summary"]


def test_a_rank_that_computes_wrongly_is_named_alone(nodes):
    nodes.machines[2].fake(gpu(fault=FLIP))
    code, report = nodes.srun()
    assert (code, outcomes(report)) == (1, ["pass", "pass", "fail", "pass"]), report
    assert gpu_id() in findings(report)[2]["message"] and "over 3 nodes" in report["summary"]


def test_a_rank_with_a_slow_link_is_named_alone(nodes):
    give_nccl(nodes.machines[1], usec=SLOW_USEC)
    code, report = nodes.srun("--set=probe.cluster.min_percent=25", "--set=probe.cluster.iterations=3")
    assert (code, outcomes(report)) == (1, ["pass", "fail", "pass", "pass"]), report
    assert "slow" in findings(report)[1]["message"]


def test_the_shipped_script_names_a_rank_with_a_corrupting_link_alone(nodes):
    give_nccl(nodes.machines[3], do="flip")
    script = SOURCE / "etc/slurm/cluster-test.sbatch"
    done = nodes.attempt("sbatch", "--wait", "--parsable", "--nodes=4", script)
    text = (nodes.folder / f"gpuwatch-cluster-{done.stdout.strip()}.txt").read_text()
    assert done.returncode == 1 and "\nunhealthy: 3 of 4 nodes passed; at fault: n4 (rank 3); sums" in text
    assert "the all-reduce, round 2: 2 pairs" in text and "GPUWATCH_JOB_TOKEN" not in text


def test_the_documented_recipe_names_the_slow_node_and_the_one_that_died(nodes):
    """With this site's nodes and floors, and the one probe whose speed a fake can fix."""
    for machine, mflops in zip(nodes.machines, (60, 20, 60, 60)):
        machine.fake(gpu(0, mflops=mflops), gpu(1, mflops=mflops))
    nodes.write_scripts()
    write_files(nodes.folder, {"floors": "[H100]\nthroughput.gflops = 0.001", "n4/start": "exit 9"})
    (recipe,) = re.findall(r"```sh\n(sbatch .*?)```", (SOURCE / "docs/acceptance.md").read_text(), re.S)
    for theirs, ours in [("gpu[001-064]", "n[1-4]"), ("node=8", "node=2"), ("all burn", "throughput"),
                         ("/usr/share/gpuwatchd/minimums.conf", "floors"),
                         ("/usr/share/gpuwatchd", str(SOURCE / "etc"))]:
        recipe = replace(recipe, theirs, ours)
    text = nodes.attempt("sh", "-c", recipe).stdout
    (folder,) = [path for path in nodes.folder.glob("gpuwatch-acceptance-*") if path.is_dir()]
    assert text.splitlines()[-2:] == ["Send back: n2", "Test again: n4"], text
    assert "n2" in folder.with_suffix(".html").read_text()
    assert "ready for use" in (folder / "n1.html").read_text()
