"""The files of etc/kubernetes under a real API server, scheduler and controller manager. With no
kubelet, pods are placed and never start, so the sidecars run here, each with its pod's own token."""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from cluster import Cluster, finish, outcomes, report_of
from control_plane import ControlPlane, node
from fleet import NAMES, SLOW_MFLOPS, Fleet, gpus
from harness import BUILD, PATIENCE, SOURCE, Daemon, gpu_id, wait_until, write_files
from nodes import nvml

MANIFESTS = SOURCE / "etc/kubernetes"
PORT = 6443
OURS = {"key": "gpuwatchd/unhealthy", "value": "wrong_result", "effect": "NoSchedule"}
THEIRS = {"key": "team", "value": "a", "effect": "PreferNoSchedule"}


class Kubernetes(Fleet, ControlPlane):
    def __init__(self):
        super().__init__()
        folder = self.folder
        self.start(PORT)
        self.create(*(node(name, {"gpuwatchd/watch": "true", "name": name}, [THEIRS]) for name in NAMES))
        self.applied = self.try_kubectl("apply", "--validate=strict", "-k", MANIFESTS)
        assert self.applied.returncode == 0, self.applied.stderr
        self.pods = self.wait_for_pods(*NAMES)
        for name, pod in self.pods.items():
            write_files(folder / name / "credentials", {
                "namespace": "gpuwatchd", "ca.crt": (folder / "apiserver.crt").read_text(),
                "token": self.kubectl("create", "token", "-n", "gpuwatchd", "gpuwatchd",
                                      "--bound-object-kind=Pod",
                                      f"--bound-object-name={pod['metadata']['name']}")})
        # A policy takes a moment to come into force.
        self.wait(lambda: "own node" in self.patch_as("n1", "n2", {"spec": {"unschedulable": False}}),
                  "the policy")

    def token_flag(self, name):
        return "--token=" + (self.folder / name / "credentials/token").read_text().strip()

    def patch_as(self, name, target, patch, *flags):
        """Returns the refusal."""
        return self.try_kubectl(self.token_flag(name), "patch", "node", target, "-p", json.dumps(patch),
                                *flags).stderr

    def sidecar(self, name, *flags):
        """The DaemonSet's own command, with the environment of a pod."""
        (shipped,) = [c["command"] for c in self.pods[name]["spec"]["containers"]
                      if c["name"] == "node-condition"]
        kept = [word for word in shipped[1:] if not (word.startswith("--budget") and "--budget" in flags)]
        machine = self.machines[name]
        return (machine.ctl_command(*kept, "--credentials", machine.folder / "credentials", *flags),
                {**machine.env, "NODE_NAME": name, "KUBERNETES_SERVICE_HOST": "127.0.0.1",
                 "KUBERNETES_SERVICE_PORT": str(PORT)})

    def one_round(self, name, *flags):
        command, env = self.sidecar(name, "--once", *flags)
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def taints(self, name):
        return self.get("node", name)["spec"].get("taints", [])

    def conditions(self, name):
        return {each["type"]: each for each in self.get("node", name)["status"]["conditions"]}

    def slots(self):
        return sorted(lease["spec"]["holderIdentity"]
                      for lease in self.get("-n", "gpuwatchd", "leases")["items"])


@pytest.fixture(scope="module")
def kube():
    cluster = Kubernetes()
    for daemon in cluster.daemons.values():
        daemon.wait_node("healthy")
    yield cluster
    cluster.close()


def test_the_manifests_validate_strictly(kube):
    assert kube.applied.stderr == ""
    kube.kubectl("apply", "-f", SOURCE / "tests/fixtures/podmonitor-crd.yaml")
    # Discovery lists a new kind some time after it is established.
    kube.wait(lambda: kube.try_kubectl("get", "podmonitors").returncode == 0, "the new kind")
    files = sorted({*MANIFESTS.glob("base/*.yaml"), *MANIFESTS.glob("examples/*.yaml")} -
                   {MANIFESTS / "base/kustomization.yaml"})
    assert len(files) == 7
    for path in files:
        kube.kubectl("apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f", path)


def test_a_fault_taints_the_node_keeps_a_pod_off_and_recovery_removes_only_our_taint(kube):
    kube.break_gpu("n1")
    kube.one_round("n1")
    condition = kube.conditions("n1")["GPUUnhealthy"]
    assert (condition["status"], condition["reason"]) == ("True", "WrongResult")
    assert gpu_id(1) in condition["message"]
    assert kube.taints("n1") == [THEIRS]

    command, env = kube.sidecar("n1", "--enforce", "--interval=100ms")
    sidecar = kube.serve("sidecar", *command, env=env)
    kube.wait(lambda: kube.taints("n1") == [THEIRS, OURS], "the taint")
    # The scheduler may hear of the pod before the taint, but not of a label that came after it.
    kube.kubectl("label", "node", "n1", "job=here")
    kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "job"},
                 "spec": {"nodeSelector": {"job": "here"}, "containers": [{"name": "job", "image": "job"}]}})
    (refusal,) = kube.wait(lambda: [each for each in kube.get("pod", "job")["status"].get("conditions", [])
                                    if "untolerated taint" in each.get("message", "")], "the scheduler")
    assert refusal["reason"] == "Unschedulable"

    kube.daemons["n1"].stop()  # not knowing changes no taint
    kube.wait(lambda: kube.conditions("n1")["GPUUnhealthy"]["status"] == "Unknown", "the condition")
    assert kube.taints("n1") == [THEIRS, OURS]
    kube.start_daemon("n1")
    kube.kubectl("taint", "node", "n1", "later=b:PreferNoSchedule")
    kube.fix_gpu("n1")
    kube.wait(lambda: kube.get("pod", "job")["spec"].get("nodeName") == "n1", "the pod")
    assert sorted(taint["key"] for taint in kube.taints("n1")) == ["later", "team"]
    kube.wait(lambda: kube.conditions("n1")["GPUUnhealthy"]["status"] == "False", "the condition")
    assert kube.conditions("n1")["Ready"]["status"] == "True" and kube.slots() == []
    sidecar.terminate()
    assert sidecar.wait(PATIENCE) == 0


def test_the_shipped_sidecar_taints_a_paused_node_and_lifts_that_only_after_validation(kube):
    machine = kube.machines["n3"]
    machine.ctl("pause")
    kube.one_round("n3", "--enforce")
    assert kube.taints("n3") == [THEIRS, {**OURS, "value": "paused"}]

    machine.fake(*gpus(mflops=SLOW_MFLOPS))
    machine.ctl("resume")
    kube.daemons["n3"].wait_node("healthy")
    assert kube.one_round("n3", "--enforce").startswith("tainted")
    assert f"still tainted: it did not pass validation: {gpu_id(1)} is too slow" in (
        kube.conditions("n3")["GPUUnhealthy"]["message"])
    machine.fake(*gpus())
    assert kube.one_round("n3", "--enforce").startswith("untainted")
    assert kube.taints("n3") == [THEIRS] and kube.slots() == []


def test_a_pod_may_touch_nothing_but_its_own_marks(kube):
    mine = {"status": {"conditions": [{"type": "GPUUnhealthy", "status": "True"}]}}
    ready = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    for target, patch, flags, words in [
        ("n3", {"spec": {"taints": [THEIRS, OURS]}}, [], "own node"),
        ("n3", mine, ["--subresource=status"], "own node"),
        ("n2", {"spec": {"taints": [OURS]}}, [], "own taint"),
        ("n2", {"spec": {"taints": [THEIRS, {**OURS, "effect": "NoExecute"}]}}, [], "own taint"),
        ("n2", ready, ["--subresource=status"], "own condition"),
        ("n2", {"spec": {"unschedulable": True}}, [], "nothing but"),
        ("n2", {"metadata": {"labels": {"a": "b"}}}, [], "nothing but"),
    ]:
        assert words in kube.patch_as("n2", target, patch, *flags), patch
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "spec": {"holderIdentity": "n3"},
             "metadata": {"name": "gpuwatchd-taint-0", "namespace": "gpuwatchd"}}
    assert "own node" in kube.try_kubectl(kube.token_flag("n2"), "create", "-f", "-",
                                          text=json.dumps(lease)).stderr


def test_the_sidecar_names_the_pods_that_use_a_gpu_even_once_they_have_ended(kube):
    def pod(name, **metadata):
        return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, **metadata},
                "spec": {"nodeName": "n3", "containers": [{"name": "main", "image": "none"}]}}

    def jobs():
        return {job["name"]: (job["namespace"], job["pod"], bool(job["ended_at"]))
                for job in daemon.get("/v1/jobs").json["jobs"]}

    machine, container, static, deleted = kube.machines["n3"], "c0" * 32, "5" * 32, "d" * 32
    mirror = pod("static-n3", annotations={"kubernetes.io/config.mirror": static})
    kube.create(*(pod(f"idle-{n}") for n in range(20)), pod("train"), pod("short"), mirror)  # over a page
    kube.kubectl("patch", "pod", "train", "--subresource=status", "-p", json.dumps({"status": {
        "containerStatuses": [{"name": "main", "containerID": f"containerd://{container}"}]}}))
    uids = [kube.get("pod", name)["metadata"]["uid"] for name in ("train", "short")]
    for pid, uid in enumerate([*uids, static, deleted], 11):
        write_files(machine.procfs / str(pid), {"cgroup": f"0::/kubepods/besteffort/pod{uid}/{container}"})
    kube.daemons["n3"].stop()
    machine.vendor(nvml=[nvml(0, processes=[11]), nvml(1, processes=[12, 13, 14])])
    daemon = kube.start_daemon("n3", **{"telemetry.interval": "100ms"})
    kube.wait(lambda: len(jobs()) == 4, "the jobs")
    machine.vendor(nvml=[nvml(0, processes=[11]), nvml(1)])
    kube.wait(lambda: jobs()[uids[1]][2], "the short one's end")

    assert "error" not in kube.one_round("n3")
    assert jobs() == {"train": ("default", "train", False), "short": ("default", "short", True),
                      "static-n3": ("default", "static-n3", True), deleted: (None, None, True)}
    assert 'container="main"' in daemon.get("/metrics/dcgm").text
    kube.kubectl("delete", "pods", "--all", "--force", "--wait=false")
    daemon.stop()
    machine.vendor()
    shutil.rmtree(machine.state)
    kube.start_daemon("n3").wait_node("healthy")


def needs_ipv6():
    if not os.path.exists("/proc/net/if_inet6"):
        pytest.skip("this machine has no IPv6")


@pytest.mark.parametrize("setup, hosts", [
    ("echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6", ["127.0.0.1"]),
    ("true", ["127.0.0.1", "[::1]"]),
    ("ip address del 127.0.0.1/8 dev lo", ["[::1]"]),
], ids=["IPv4 only", "dual stack", "IPv6 only"])
def test_the_shipped_daemon_answers_the_kubelet_on_each_address_of_its_pod(kube, machine, setup, hosts):
    needs_ipv6()
    container = kube.pods["n1"]["spec"]["containers"][0]
    machine.fake(*gpus())
    flags = [*container["command"][1:], "--state-dir", machine.state, "--socket", "control.sock"]
    daemon = Daemon(machine, ["unshare", "--net", "sh", "-ec", f'ip link set lo up; {setup}; exec "$@"', "sh",
                              *machine.command(*flags)])
    machine.daemons.append(daemon)
    wait_until(lambda: "is running" in daemon.log, lambda: daemon.log)
    assert machine.ctl("check", "--wait", "2m").returncode == 0
    in_pod = ["nsenter", f"--target={daemon.pid}", "--net"]
    for host in hosts:
        url = f"http://{host}:{container['ports'][0]['containerPort']}"
        health = url + container["livenessProbe"]["httpGet"]["path"]
        assert subprocess.check_output([*in_pod, "curl", "-sSfg", health], env=machine.env) == b"ok\n"
        subprocess.run([*in_pod, BUILD / "gpuwatchctl", "--url", url, "check"], env=machine.env, check=True,
                       timeout=PATIENCE)


def test_the_sidecar_reaches_an_api_server_by_ipv6(kube):
    needs_ipv6()
    kube.kubectl("patch", "node", "n2", "--subresource=status", "-p",
                 json.dumps({"status": {"conditions": [{"type": "GPUUnhealthy", "status": "Unknown"}]}}))
    command, env = kube.sidecar("n2", "--once")
    subprocess.run(command, env={**env, "KUBERNETES_SERVICE_HOST": "::1"}, check=True, timeout=PATIENCE)
    assert kube.conditions("n2")["GPUUnhealthy"]["status"] == "False"


def test_the_init_container_stops_only_on_a_no_go(kube):
    job = json.loads(kube.kubectl("create", "--dry-run=client", "-o", "json", "-f",
                                  MANIFESTS / "examples/init-container.yaml"))
    *shell, script = job["spec"]["template"]["spec"]["initContainers"][0]["command"]
    machine = kube.machines["n2"]

    def start(devices, port=kube.daemons["n2"].port):
        here = script.replace(":10447", f":{port}").replace("gpuwatchctl",
                                                            shlex.quote(machine.ctl_command()[0]))
        return subprocess.run([*shell, here], capture_output=True, env={
            **machine.env, "HOST_IP": "127.0.0.1", "NVIDIA_VISIBLE_DEVICES": devices}).returncode
    kube.break_gpu("n2")
    assert [start(gpu_id(0)), start(gpu_id(1)), start("void"), start(gpu_id(1), 1)] == [0, 1, 1, 0]
    kube.fix_gpu("n2")


def test_three_nodes_failing_at_once_stop_at_the_budget(kube):
    def tainted():
        return [each["metadata"]["name"] for each in kube.get("nodes")["items"]
                if OURS in each["spec"]["taints"]]

    def all_rounds(*flags):
        with ThreadPoolExecutor(3) as pool:
            return sorted(line.split(":")[0] for line in pool.map(lambda n: kube.one_round(n, *flags), NAMES))

    for name in NAMES:
        kube.break_gpu(name)
    assert all_rounds("--enforce") == ["over_budget"] * 2 + ["tainted"] and len(tainted()) == 1
    assert all_rounds("--enforce", "--budget", "67%") == ["over_budget"] + ["tainted"] * 2
    first, second = tainted()
    (left,) = set(NAMES) - {first, second}
    assert kube.slots() == [first, second]
    assert "budget is spent" in kube.conditions(left)["GPUUnhealthy"]["message"]
    assert kube.daemons[left].metrics()['gpuwatch_node_warning{warning="drain_budget_spent"}'] == 1

    kube.kubectl("delete", "node", first)  # and its slot goes with it
    kube.wait(lambda: kube.slots() == [second], "the garbage collector")
    kube.one_round(left, "--enforce", "--budget", "2")
    assert tainted() == sorted([second, left])


def test_the_cluster_job_is_accepted_and_its_ranks_find_their_places(kube, tmp_path):
    applied = kube.try_kubectl("apply", "--validate=strict", "-f", MANIFESTS / "examples/cluster-test.yaml")
    assert (applied.returncode, applied.stderr) == (0, "")
    job, service = (kube.get(kind, "gpuwatch-cluster") for kind in ("job", "service"))
    spec, pod = job["spec"], job["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    given = {variable["name"]: variable.get("value") for variable in container["env"]}
    assert (spec["completionMode"], spec["backoffLimitPerIndex"]) == ("Indexed", 0)
    assert spec["completions"] == spec["parallelism"] == int(given["WORLD_SIZE"])
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    assert given["MASTER_ADDR"] == f"{job['metadata']['name']}-0.{pod['spec']['subdomain']}"
    assert pod["spec"]["subdomain"] == service["metadata"]["name"]

    # As the kubelets would start them, but for the name. This address makes rank 0 listen on all.
    with contextlib.closing(Cluster(tmp_path, spec["completions"])) as cluster:
        first, *others = [
            cluster.start(index, *container["command"][1:], "--json", RANK=None, JOB_COMPLETION_INDEX=index,
                          WORLD_SIZE=given["WORLD_SIZE"], MASTER_ADDR="192.0.2.1", MASTER_PORT=None)
            for index in range(spec["completions"])]
        code, report = report_of(first)
        assert (code, outcomes(report), [finish(other)[0] for other in others]) == (0, ["pass"] * 4, [0] * 3)
