"""The rdma probe, with a stand-in for perftest. tests/stack/test_soft_roce.py has the real one."""

import os

import pytest

from cluster import add_adapter, fake_perftest
from harness import BUILD, codes, gpu, write_files
from nodes import address

CUDA = ["bind_source_ip=", "use_cuda=", "use_cuda_bus_id=", "use_cuda_dmabuf"]


def rdma(machine, name="rdma", **settings):
    code, report = machine.once(name, settings=settings)
    return code, report["probes"]["rdma"]


def rows(result, *fields):
    return [tuple(entry[field] for field in ("port", "peer", *fields)) for entry in result["values"]["ports"]]


def add_cards(machine, vendor=0x10DE, driver="nvidia"):
    """Two GPUs on a PCIe switch each, and mlx5_0 on the second one's."""
    switches = ["0000:00:01.0/0000:01:00.0/0000:03", "0000:00:02.0/0000:02:00.0/0000:04"]
    machine.fake(*[gpu(number, vendor_id=vendor) for number in range(2)],
                 **{"platform": "AMD"} if driver == "amdgpu" else {})
    for number, switch in enumerate(switches):
        machine.add_pci(address(number), vendor, driver=driver, bridge=f"{switch}:00.0")
    add_adapter(machine, "mlx5_0", address="0000:40:00.0", bridge=f"{switches[1]}:01.0")


def test_each_port_that_is_up_writes_to_itself_and_to_a_peer(machine):
    for number in (0, 1, 10):
        add_adapter(machine, f"mlx5_{number}")
    add_adapter(machine, "mlx5_2", state="1: DOWN", layer="Ethernet")
    add_adapter(machine, "efa_0", layer="Unknown")
    write_files(add_adapter(machine, "roce0", layer="Ethernet"), {
        "gids/0": "fe80:0000:0000:0000:0000:00ff:fe00:0001", "gid_attrs/types/0": "RoCE v2",
        "gids/1": "0000:0000:0000:0000:0000:ffff:c000:0201", "gid_attrs/types/1": "RoCE v2"})
    log = fake_perftest(machine, adapters={"mlx5_1": {"mib": 23456.78}, "roce0": {"mib": 30000}})
    code, result = rdma(machine, "ib", **{"probe.rdma.size": "64KiB", "probe.rdma.duration": "3s"})
    slow, roce, fast = (pytest.approx(mib * 2**20 / 1e9) for mib in (23456.78, 30000, 47000))
    assert (code, result["outcome"]) == (0, "pass"), result
    assert rows(result, "gb_per_second") == [
        ("mlx5_0/1", "mlx5_0/1", fast), ("mlx5_1/1", "mlx5_1/1", slow), ("mlx5_10/1", "mlx5_10/1", fast),
        ("roce0/1", "roce0/1", roce), ("mlx5_0/1", "mlx5_1/1", slow), ("mlx5_10/1", "mlx5_0/1", fast)]
    values = result["values"]
    assert (values["loopback_gb_per_second"], values["between_adapters_gb_per_second"]) == (slow, slow)
    assert "on mlx5_1/1, the slowest of 4 ports, from host memory" in result["message"]
    assert [text.split(":")[0] for text in values["not_tested"]] == ["efa_0/1", "mlx5_2/1"]
    for line in log.read_text().splitlines():
        assert "--size=65536 --duration=3" in line and ("--gid-index=1" in line) == ("roce0" in line)


@pytest.mark.parametrize("needs, memory", [("--use_cuda_bus_id", "gpu"), ("--use_cuda_dmabuf", "gpu"),
                                           ("--what-no-driver-has", "host")])
def test_it_writes_from_the_nearest_gpu_where_perftest_and_the_driver_can(machine, needs, memory):
    add_cards(machine)
    log = fake_perftest(machine, offers=CUDA, gpu_needs=needs)
    code, result = rdma(machine)
    assert (code, rows(result, "memory")) == (0, [("mlx5_0/1", "mlx5_0/1", memory)]), result
    assert f"--use_cuda_bus_id={address(1)}" in log.read_text() and address(0) not in log.read_text()
    assert ("Couldn't allocate MR" in result["values"].get("fallback", "")) == (memory == "host")
    assert ("GPUDirect failed" in result["message"]) == (memory == "host")
    assert "--bind_source_ip=127.0.0.1" in log.read_text()


def test_each_end_runs_on_the_cpus_of_its_own_adapter(machine):
    allowed = sorted(os.sched_getaffinity(0))
    cpus = {"mlx5_0": allowed[0], "mlx5_1": allowed[-1]}
    for number, (name, cpu) in enumerate(cpus.items()):
        add_adapter(machine, name, address=f"0000:4{number}:00.0", files={"local_cpulist": cpu})
    log = fake_perftest(machine)
    assert rdma(machine)[0] == 0
    assert {(line.split()[0], line.split()[-1]) for line in log.read_text().splitlines()} == {
        (f"--ib-dev={name}", f"[{cpu}]") for name, cpu in cpus.items()}


def test_an_amd_gpu_is_named_by_its_number(machine):
    add_cards(machine, 0x1002, "amdgpu")
    log = fake_perftest(machine, offers=["use_rocm="])
    assert rows(rdma(machine)[1], "memory") == [("mlx5_0/1", "mlx5_0/1", "gpu")]
    assert all("--use_rocm=1" in line for line in log.read_text().splitlines())


def test_it_leaves_an_excluded_gpu_and_an_excluded_port_alone(machine):
    add_cards(machine)
    add_adapter(machine, "mlx5_1")
    log = fake_perftest(machine, offers=CUDA)
    assert rdma(machine, **{"devices.exclude": address(1), "ports.exclude": "mlx5_1"})[0] == 0
    assert "mlx5_1" not in log.read_text()
    assert address(0) in log.read_text() and address(1) not in log.read_text()


@pytest.mark.parametrize("fault, code, outcome, words", [
    ("fail", 1, "fail", "mlx5_1/1 in loopback: an RDMA write failed (Failed status 12)"),
    ("not_register", 2, "error", "ulimit -l"),
    ("vanish", 2, "unsupported", "/dev/infiniband"),
    ("isolate", 0, "pass", "1 of 1 pairs of adapters moved no data")])
def test_only_a_failed_write_in_loopback_is_a_fault(machine, fault, code, outcome, words):
    add_adapter(machine, "mlx5_0")
    add_adapter(machine, "mlx5_1")
    fake_perftest(machine, adapters={"mlx5_1": {"does": fault}})
    exit_code, report = machine.once("rdma")
    result = report["probes"]["rdma"]
    assert (exit_code, result["outcome"]) == (code, outcome) and words in result["message"], result
    assert codes(report) == (["probe_failed"] if fault == "fail" else [])
    assert "between_adapters_gb_per_second" not in result["values"]


def test_without_perftest_it_says_what_to_install(machine):
    add_adapter(machine, "mlx5_0")
    machine.env.update(LD_PRELOAD=str(BUILD / "tests/fakes/worker_preload.so"),
                       FAKE_SYSTEM=str(machine.folder))
    (machine.folder / "program_missing").touch()
    code, result = rdma(machine)
    assert (code, result["outcome"]) == (2, "unsupported")
    assert "install the perftest package" in result["message"]


def test_a_site_keeps_its_own_command_named_ib(machine):
    code, report = machine.once("ib", settings={"command.ib.run": "true"})
    assert (code, list(report["probes"])) == (0, ["ib"])
