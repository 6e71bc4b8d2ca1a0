"""gpuwatchctl topology, and the doctor's advice on the paths between GPUs and adapters."""

import struct

import pytest

from harness import SLOW, gpu, gpu_id, strict_json, write_files
from nodes import HGX, address, amd_card, nvlinks, nvml
from ports import CONNECTX7, Adapter

SWITCH = "0000:00:01.0/0000:01:00.0"
DOWNSTREAM = ["0000:02:00.0", "0000:02:01.0", "0000:02:02.0", "0000:04:00.0"]
FAR = "../pci0000:80/0000:80:01.0"


@pytest.fixture
def node(machine):
    """GPU 0 shares a switch with a two-port adapter, and GPU 1 is below a second switch under that one.
    GPU 2 has a root port to itself, mlx5_10 another host bridge, and GPU 3 the other socket."""
    first, second, third, nested = DOWNSTREAM
    near, far = {"numa_node": 0, "local_cpulist": "0-55,112-167"}, {"numa_node": 1}
    for port, above in [(first, SWITCH), (second, SWITCH), (third, SWITCH),
                        (nested, f"{SWITCH}/{third}/0000:03:00.0")]:
        machine.add_pci(port, 0x1000, 0x060400, bridge=above)
    for number, above in enumerate([f"{SWITCH}/{first}", f"{SWITCH}/{third}/0000:03:00.0/{nested}",
                                    "0000:00:02.0", FAR]):
        machine.add_pci(address(number), driver="nvidia", bridge=above, files=far if above == FAR else near)
    for number in (0, 1):
        Adapter(machine, f"mlx5_{number + 2}", f"0000:40:00.{number}", bridge=f"{SWITCH}/{second}",
                files=near)
    Adapter(machine, "mlx5_10", "0000:50:00.0", bridge="../pci0000:4f/0000:4f:01.0", files=near)
    Adapter(machine, "rxe0", card={})
    return machine


def joins(document):
    return {(pair["a"], pair["b"]): (pair["pcie"], pair["link"]) for pair in document["pairs"]}


def test_it_shows_what_joins_each_pair_with_or_without_a_daemon(node):
    local = strict_json(node.ctl("topology", "--json", "--root", node.folder).stdout)
    assert [each["name"] for each in local["endpoints"]] == [
        "GPU0", "GPU1", "GPU2", "GPU3", "mlx5_2", "mlx5_3", "mlx5_10"]
    assert local["endpoints"][1] == {
        "name": "GPU1", "kind": "gpu", "id": None, "pci": address(1), "numa_node": 0, "cpus": "0-55,112-167",
        "root_port": "0000:00:01.0", "switches": ["0000:01:00.0", "0000:03:00.0"]}
    assert len(local["pairs"]) == 21 and joins(local)["mlx5_2", "mlx5_3"] == ("card", None)
    assert [joins(local)["GPU0", other][0] for other in ("mlx5_2", "GPU1", "GPU2", "mlx5_10", "GPU3")] == [
        "switch", "switches", "host_bridge", "numa_node", "system"]
    assert node.ctl("topology", "--root", node.folder / "absent").returncode == 64

    node.fake(*map(gpu, range(4)))
    node.vendor(nvml=[nvml(n, **({"links": nvlinks()} if n < 2 else {})) for n in range(4)])
    daemon = node.start({**SLOW, "probe.correctness.interval": "off"})
    daemon.wait(lambda: [bool(device["links"]) for device in daemon.devices()[:2]] == [True] * 2, "the links")
    rows = [line.split() for line in node.ctl("topology").stdout.splitlines()]
    assert ["GPU3", address(3), "1", "-", "0000:80:01.0", "-", gpu_id(3)] in rows
    assert "GPU0 - NVL PHB SYS PIX PIX NODE".split() in rows and "PIX one PCIe switch".split() in rows


def test_bridged_cards_are_joined_to_their_partner_alone(machine):
    machine.fake(*map(gpu, range(4)))
    for number in range(4):
        machine.add_pci(address(number), driver="nvidia")
    # NVML gives the domain eight digits. The second bridge has lost its links.
    machine.vendor(nvml=[
        nvml(n, links=[{**link, "peer": f"0000{address(n ^ 1)}".upper()}
                       for link in nvlinks(up=12 if n < 2 else 0, remote=0)]) for n in range(4)])
    daemon = machine.start({**SLOW, "probe.correctness.interval": "off"})
    daemon.wait(lambda: [bool(device["links"]) for device in daemon.devices()] == [True] * 4, "the links")
    found = joins(daemon.get("/v1/topology").json)
    assert {pair: link for pair, (_, link) in found.items() if link} == {("GPU0", "GPU1"): "nvlink"}


def test_amd_cards_of_one_hive_are_joined_by_xgmi(machine):
    for number, hive in enumerate([71, 71, 72]):
        amd_card(machine, address(number), **{"xgmi_hive_info/xgmi_hive_id": hive})
    found = joins(strict_json(machine.ctl("topology", "--json", "--root", machine.folder).stdout))
    assert (found["GPU0", "GPU1"], found["GPU0", "GPU2"]) == (("host_bridge", "xgmi"), ("host_bridge", None))


def advice(machine, *flags):
    """The (result, message) of each area that only advises."""
    findings = strict_json(machine.ctl("doctor", "--json", "--root", machine.folder, *flags).stdout)
    return {each["area"]: (each["result"], each["message"]) for each in findings["findings"]
            if each["area"] in ("acs", "iommu", "gpudirect", "fabric", "firmware", "rdma")}


def set_acs(machine, port, control):
    """The list of extended capabilities has AER, and then ACS."""
    config = bytearray(4096)
    struct.pack_into("<I", config, 0x100, 0x0001 | 1 << 16 | 0x148 << 20)
    struct.pack_into("<IHH", config, 0x148, 0x000D | 1 << 16, 0x005F, control)
    (machine.sysfs / "bus/pci/devices" / port / "config").write_bytes(config)


def test_the_doctor_advises_on_what_slows_jobs_and_calls_none_of_it_a_problem(node):
    node.add_pci("0000:07:00.0", kind=0x068000)
    for port in DOWNSTREAM:
        (node.sysfs / "bus/pci/devices" / port / "config").write_bytes(bytes(64))
    write_files(node.sysfs, {f"bus/pci/devices/{address(2)}/iommu_group/type": "DMA-FQ",
                             "class/infiniband/mlx5_10/fw_ver": "28.39.1002"})
    found = advice(node, "--no-daemon")
    assert {result for result, _ in found.values()} == {"note"}
    for area, words in [("acs", "4 switch ports is unknown"), ("iommu", f"It does so for {address(2)}"),
                        ("gpudirect", "modprobe nvidia-peermem"), ("fabric", "nvidia-fabricmanager"),
                        ("firmware", "28.41.1000 on mlx5_2/1,mlx5_3/1; 28.39.1002 on mlx5_10/1"),
                        ("rdma", "ib_uverbs for mlx5_2, mlx5_3, mlx5_10, rxe0")]:
        assert words in found[area][1]

    for port, control in zip(DOWNSTREAM, (0x0001, 0x001D, 0, 0)):  # source validation redirects nothing
        set_acs(node, port, control)
    assert advice(node, "--no-daemon")["acs"][1].endswith(f" on {DOWNSTREAM[1]}")
    write_files(node.procfs, {"cpuinfo": "flags\t\t: fpu avx hypervisor lahf_lm"})
    assert not {"acs", "iommu"} & set(advice(node, "--no-daemon"))

    set_acs(node, DOWNSTREAM[1], 0)
    write_files(node.procfs, {"cpuinfo": "flags\t\t: fpu avx", "4242/comm": "nv-fabricmanage"})
    write_files(node.sysfs, {
        f"bus/pci/devices/{address(2)}/iommu_group/type": "identity",
        "module/nvidia_peermem/version": "565.57.01", "class/infiniband/mlx5_10/fw_ver": CONNECTX7["fw_ver"],
        **{f"class/infiniband_verbs/uverbs{n}/ibdev": name
           for n, name in enumerate(["mlx5_2", "mlx5_3", "mlx5_10", "rxe0"])}})
    assert {area: result for area, (result, _) in advice(node, "--no-daemon").items()} == dict.fromkeys(
        ["acs", "iommu", "gpudirect", "fabric"], "ok")


def test_the_doctor_compares_the_vbios_of_cards_with_one_part_number(machine):
    machine.fake(*map(gpu, range(3)))
    machine.vendor(nvml=[nvml(0, **HGX), nvml(1, **{**HGX, "vbios": "96.00.74.00.01"}),
                         nvml(2, **{**HGX, "vbios": "96.00.99.00.01", "part_number": "another"})])
    for number in range(3):
        machine.add_pci(address(number), driver="nvidia")
    machine.start({**SLOW, "probe.correctness.interval": "off"}).wait_ready()
    result, message = advice(machine)["firmware"]
    assert result == "note" and message.endswith(f"on {gpu_id(0)}; 96.00.74.00.01 on {gpu_id(1)}")
