"""Cards in MIG mode, and their instances."""

from cuda import use_cuda
from harness import FAST, FLIP, SLOW, TINY_THROUGHPUT, codes, gpu, gpu_id
from nodes import nvml

NAME = "NVIDIA H100 80GB HBM3 MIG 1g.10gb"
JOB = 4242
BUSY_SENSORS = {"telemetry.interval": "100ms"}
HARDWARE_SLOWDOWN = 0x8


def mig_id(number):
    return gpu_id(10 + number).replace("GPU", "MIG")


def instance(number, **changes):
    """NVML answers little else on an instance's handle."""
    return {"uuid": mig_id(number), "name": NAME, "total": 9984 << 20, "used": 13 << 20, "processes": [],
            **changes}


def partition(machine, instances, whole=0, faults=(), **card):
    """Card 0 has those of instances 0 to 2, and `whole` more cards are not in MIG mode."""
    machine.fake(*[gpu(10 + n, name=NAME, pci=gpu(0)["pci"], **({"fault": FLIP} if n in faults else {}))
                   for n in range(3)], *[gpu(1 + n) for n in range(whole)])
    machine.vendor(nvml=[nvml(0, mig=1, load=None, instances=instances, **card),
                         *[nvml(1 + n) for n in range(whole)]])
    machine.env["FAKE_CUDA_MIG"] = ",".join(map(mig_id, range(3)))


def states(devices):
    return {device["id"]: (device["status"], *codes(device)) for device in devices}


def wait_states(daemon, expected):
    daemon.wait(lambda: states(daemon.devices()) == expected, expected)


def test_instances_and_the_whole_card_that_cuda_hides_beside_them_are_probed(machine):
    partition(machine, [instance(0), None, instance(2)], whole=1)
    use_cuda(machine, 2)
    code, report = machine.once("correctness", "transfer", settings={"probe.transfer.size": "256KiB",
                                                                     "devices.expect": 2})
    assert code == 0 and states(report["devices"]) == {
        mig_id(0): ("healthy",), mig_id(2): ("healthy",), gpu_id(1): ("healthy",)}, report
    assert [device["parent"] for device in report["devices"]] == [gpu_id(0), gpu_id(0), None]
    for device in report["devices"]:
        assert device["probes"]["correctness"]["backend"] == "cuda"
        assert device["probes"]["transfer"]["values"]["peers"] == []
    assert machine.once("correctness", settings={"devices.expect": 3})[0] == 1, "an instance is no card"


def test_a_node_of_instances_leaves_out_only_what_needs_several_gpus(machine):
    partition(machine, [instance(0), instance(1)])
    use_cuda(machine)
    code, report = machine.once("correctness", "allreduce")
    assert code == 2 and report["probes"]["allreduce"]["outcome"] == "unsupported", report
    assert machine.once("--devices", mig_id(1), settings=TINY_THROUGHPUT)[0] == 0


def test_a_setting_takes_an_instances_id_or_the_start_of_it(machine):
    partition(machine, [instance(0), instance(1), instance(2)])
    use_cuda(machine)
    code, report = machine.once("correctness", settings={"devices.exclude": f"{mig_id(0)},{mig_id(2)[:12]}"})
    assert (code, list(states(report["devices"]))) == (0, [mig_id(1)]), report


def test_a_faulty_card_is_no_go_for_an_instance_that_is_named_alone(machine):
    partition(machine, [instance(0), instance(1)], rows=[0, 9, 0, 1])
    use_cuda(machine)
    code, report = machine.once("correctness", "--devices", mig_id(1))
    found = states(report["devices"])
    assert code == 1 and found[mig_id(1)][:2] == ("unhealthy", "replace_required"), report


def test_only_a_free_instance_is_probed_and_a_hold_on_the_card_holds_them_all(machine):
    partition(machine, [instance(0, processes=[JOB]), instance(1)])
    use_cuda(machine)
    (machine.procfs / str(JOB)).mkdir()
    daemon = machine.start({**SLOW, **BUSY_SENSORS})
    daemon.wait_status("healthy", 2)
    daemon.wait_device(lambda device: device["activity"] == "busy", 1)
    assert daemon.runs(mig_id(0)) == 0
    assert daemon.get("/v1/preflight?count=1").json["selected"] == [mig_id(1)]
    assert daemon.get(f"/v1/preflight?count=1&devices={gpu_id(0)}").json["selected"] == [mig_id(1)]
    assert daemon.control("PUT", f"/v1/holds/job?devices={gpu_id(0)}").status == 200
    assert [device["activity"] for device in daemon.devices()] == ["held"] * 3
    jobs = daemon.get(f"/v1/jobs?devices={gpu_id(0)}").json["jobs"]
    assert [(job["kind"], job["devices"]) for job in jobs] == [("hold", [mig_id(0), mig_id(1)]),
                                                               ("process", [mig_id(0)])]


def test_every_reason_of_the_card_counts_and_shows_on_its_instances(machine):
    partition(machine, [instance(0)])
    use_cuda(machine)
    daemon = machine.start({**SLOW, **BUSY_SENSORS})
    healthy = {gpu_id(0): ("unmonitored", "mig"), mig_id(0): ("healthy",)}
    wait_states(daemon, healthy)
    daemon.wait_device(lambda device: device["telemetry"], 0)

    partition(machine, [instance(0)], throttle=HARDWARE_SLOWDOWN, ecc=[20000, 0])
    wait_states(daemon, {gpu_id(0): ("degraded", "throttled", "corrected_errors", "mig"),
                         mig_id(0): ("degraded", "throttled", "corrected_errors")})
    assert f"on its card {gpu_id(0)}" in daemon.devices()[1]["reasons"][0]["message"]
    assert daemon.metrics()[f'gpuwatch_device_status{{device="{gpu_id(0)}",status="degraded"}}'] == 1
    assert daemon.get("/v1/preflight").json["selected"] == [mig_id(0)]

    partition(machine, [instance(0)], ecc=[20000, 0])
    daemon.wait_device(lambda device: "throttled" not in codes(device), 0)
    assert machine.ctl("clear", gpu_id(0)).returncode == 0
    wait_states(daemon, healthy)


def test_a_card_whose_instances_cannot_be_probed_still_degrades_the_node(machine):
    machine.fake(gpu(1))
    machine.vendor(nvml=[nvml(0, mig=1, instances=[instance(0)], throttle=HARDWARE_SLOWDOWN), nvml(1)])
    for number in range(2):
        machine.add_pci(f"0000:1{number}:00.0", driver="nvidia")
    daemon = machine.start({**SLOW, **BUSY_SENSORS})
    wait_states(daemon, {gpu_id(0): ("degraded", "throttled", "mig"), gpu_id(1): ("healthy",)})
    assert daemon.wait_node("degraded")["summary"].startswith("1 of 2")


def test_new_instances_are_found_and_a_condemned_one_leaves_its_fault_to_the_card(machine):
    partition(machine, [instance(0), instance(1)], faults=[1])
    use_cuda(machine)
    daemon = machine.start({**FAST, **BUSY_SENSORS})
    found = {gpu_id(0): ("unmonitored", "mig"), mig_id(0): ("healthy",),
             mig_id(1): ("unhealthy", "wrong_result")}
    wait_states(daemon, found)
    daemon.stop()
    daemon = machine.start({**SLOW, **BUSY_SENSORS})
    daemon.wait_status("healthy", 1)
    assert daemon.devices()[2]["reasons"][0]["code"] == "wrong_result"
    for method in ("PUT", "DELETE"):
        daemon.control(method, f"/v1/holds/job?devices={mig_id(1)}")
    assert daemon.get(f"/v1/jobs?devices={mig_id(0)}").json["jobs"] == []

    partition(machine, [None, None, instance(2)])
    wait_states(daemon, {gpu_id(0): ("unhealthy", "wrong_result", "mig"),
                         mig_id(2): ("unhealthy", "wrong_result")})
    assert f"in its former instance {mig_id(1)}" in daemon.devices()[0]["reasons"][0]["message"]
    (job,) = daemon.get("/v1/jobs?verdict=suspect&devices=0").json["jobs"]
    assert (job["devices"], job["cards"]) == ([mig_id(1)], [gpu_id(0)])
    (event,) = [each for each in daemon.events(f"devices={gpu_id(0)}")
                if (each["device"], each["code"]) == (gpu_id(0), "wrong_result")]
    for listing in (event, daemon.devices()[0], daemon.get("/v1/report?devices=0").json):
        assert listing["suspect_jobs"] == [job]
    assert "Suspect jobs" in machine.ctl("report", 0).stdout


def test_new_instances_are_found_though_a_listing_outlasts_the_readings_that_ask_for_it(machine):
    partition(machine, [instance(0)])
    use_cuda(machine)
    daemon = machine.start({**SLOW, **BUSY_SENSORS})
    daemon.wait_status("healthy", 1)
    machine.fake(gpu(10), fault={"do": "hang", "at": "enumerate"})
    machine.vendor(nvml=[nvml(0, mig=1, load=None, instances=[None, instance(1)])])
    daemon.wait(lambda: mig_id(1) in states(daemon.devices()), "the new instance")
