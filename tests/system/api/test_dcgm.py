"""/metrics/dcgm: dcgm-exporter's series, units and labels, for every vendor."""

import re
import socket

import pytest

from cuda import use_cuda
from gpu_metrics import mi300x, write_table
from harness import SLOW, gpu, gpu_id
from kmsg import Log, xid
from nodes import TRAINING, address, amd_card, hgx, nvml, rocm

OFTEN = {**SLOW, "telemetry.interval": "200ms"}


def scrape(daemon):
    """Each family's samples, as (labels, value), by its name after DCGM_FI_."""
    lines = daemon.get("/metrics/dcgm").text.splitlines()
    assert len(lines) == len({line.rpartition(" ")[0] for line in lines})
    families = {line.split()[2]: [] for line in lines if line.startswith("# TYPE")}
    for name, labels, value in re.findall(r"^(\w+)\{(.*)\} (\S+)$", "\n".join(lines), re.M):
        pairs = re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)
        families[name].append(({key: re.sub(r"\\(.)", r"\1", text) for key, text in pairs}, float(value)))
    assert sum(map(len, families.values())) + 2 * len(families) == len(lines)
    return {name.removeprefix("DCGM_FI_"): samples for name, samples in families.items()}


def wait_for(daemon, family, count):
    return daemon.wait(lambda: len((found := scrape(daemon)).get(family, ())) == count and found, family)


def values(families, **wanted):
    return {name: value for name, samples in families.items() for labels, value in samples
            if wanted.items() <= labels.items()}


def test_an_h100_has_every_default_series_and_follows_its_xids_and_jobs(machine):
    hgx(machine, 2, **{**TRAINING, "used": 1234 << 20}, rows=[4, 2, 0, 0], replays=150)
    machine.env["NODE_NAME"] = "gpu017"
    log = Log(machine)
    daemon = machine.start({**OFTEN, **log.settings})
    wait_for(daemon, "DEV_XID_ERRORS", 2)
    found = wait_for(daemon, "PROF_DRAM_ACTIVE", 2)
    assert values(found, gpu="1") == {
        "DEV_SM_CLOCK": 1980, "DEV_MEM_CLOCK": 2619, "DEV_MEMORY_TEMP": 45, "DEV_GPU_TEMP": 31,
        "DEV_POWER_USAGE": 71.5, "DEV_TOTAL_ENERGY_CONSUMPTION": 987_654_321_012,
        "DEV_PCIE_REPLAY_COUNTER": 150, "DEV_GPU_UTIL": 97, "DEV_MEM_COPY_UTIL": 29, "DEV_ENC_UTIL": 0,
        "DEV_DEC_UTIL": 7, "DEV_XID_ERRORS": 0, "DEV_FB_FREE": 81559 - 1234 - 480, "DEV_FB_USED": 1234,
        "DEV_FB_RESERVED": 480, "DEV_ECC_SBE_VOL_TOTAL": 3, "DEV_ECC_DBE_VOL_TOTAL": 0,
        "DEV_NVLINK_BANDWIDTH_TOTAL": pytest.approx(100_000, rel=0.5), "DEV_VGPU_LICENSE_STATUS": 0,
        "DEV_UNCORRECTABLE_REMAPPED_ROWS": 2, "DEV_CORRECTABLE_REMAPPED_ROWS": 4, "DEV_ROW_REMAP_FAILURE": 0,
        "PROF_GR_ENGINE_ACTIVE": 1, "PROF_SM_ACTIVE": 0.855, "PROF_SM_OCCUPANCY": 0.3125,
        "PROF_PIPE_TENSOR_ACTIVE": 0.625, "PROF_DRAM_ACTIVE": 0.41, "PROF_PCIE_TX_BYTES": 1536.5 * 2**20,
        "PROF_PCIE_RX_BYTES": 12288 << 20}
    identity = {"gpu": "1", "UUID": gpu_id(1), "pci_bus_id": "00000000:11:00.0", "device": "nvidia1",
                "modelName": daemon.devices()[1]["name"], "Hostname": "gpu017", "hostname": "gpu017",
                "DCGM_FI_DRIVER_VERSION": "565.57.01"}
    assert found["DEV_GPU_TEMP"][1][0] == identity
    assert found["DEV_XID_ERRORS"][1][0] == {**identity, "err_code": "0", "err_msg": "No Error"}

    log.write(xid(43, 1), xid(13, 1))
    daemon.wait(lambda: values(scrape(daemon), gpu="1", err_code="13") == {"DEV_XID_ERRORS": 13}, "the Xid")
    assert values(scrape(daemon), gpu="0")["DEV_XID_ERRORS"] == 0

    daemon.wait_status("healthy", 0)
    assert daemon.control("POST", "/v1/preflight?devices=0&hold=slurm-4711").status == 200
    daemon.wait(lambda: "DEV_POWER_USAGE" in values(scrape(daemon), gpu="0", hpc_job="4711"), "the job")
    assert scrape(daemon)["DEV_GPU_TEMP"][1][0] == identity
    assert daemon.control("DELETE", "/v1/holds/slurm-4711").status == 200
    daemon.wait(lambda: not values(scrape(daemon), hpc_job="4711"), "the job's end")
    assert daemon.control("PUT", "/v1/pause?devices=1&reason=work").status == 200
    daemon.wait(lambda: values(scrape(daemon), gpu="1") == {"DEV_XID_ERRORS": 13}, "the Xid alone")
    assert daemon.control("DELETE", "/v1/pause").status == 200
    daemon.stop()

    daemon = machine.start({**OFTEN, "telemetry.profiling": "off", "paths.kmsg": "off"})
    wait_for(daemon, "DEV_GPU_TEMP", 2)
    assert not [name for name in scrape(daemon) if re.search("PROF|NVLINK", name)]


def test_mig_instances_stand_in_for_their_card_as_in_dcgm_exporter(machine):
    def instance(number, gpu_instance, profile):
        return {"uuid": gpu_id(10 + number).replace("GPU", "MIG"), "gpu_instance": gpu_instance,
                "name": f"NVIDIA H100 80GB HBM3 MIG {profile}", "total": 9984 << 20, "processes": [],
                "used": gpu_instance << 20, "gpm": {1: 10 * gpu_instance}}
    machine.fake(*[gpu(10 + n, pci=gpu(0)["pci"]) for n in range(3)], gpu(1))
    use_cuda(machine, 2)
    instances = [instance(0, 9, "1g.10gb"), instance(1, 2, "1c.3g.40gb"), instance(2, 2, "2c.3g.40gb")]
    machine.vendor(nvml=[nvml(0, mig=1, load=None, gpm={}, instances=instances), nvml(1)])
    machine.env["FAKE_CUDA_MIG"] = ",".join(each["uuid"] for each in instances)
    daemon = machine.start({**OFTEN, "probe.correctness.interval": "off"})
    wait_for(daemon, "DEV_GPU_TEMP", 3)
    found = wait_for(daemon, "PROF_GR_ENGINE_ACTIVE", 2)
    assert [(labels["gpu"], labels["UUID"], labels.get("GPU_I_PROFILE"), labels.get("GPU_I_ID"), value)
            for labels, value in found["DEV_FB_USED"]] == [
        ("0", gpu_id(0), "1g.10gb", "9", 9), ("0", gpu_id(0), "3g.40gb", "2", 2),
        ("1", gpu_id(1), None, None, 1)]
    own = values(found, GPU_I_ID="9")
    assert (own["PROF_GR_ENGINE_ACTIVE"], own["DEV_GPU_TEMP"]) == (0.9, 30) and "DEV_GPU_UTIL" not in own


def test_a_partitioned_mi300x_counts_once_in_a_sum_and_lacks_what_only_nvidia_has(machine):
    card = amd_card(machine, address(10), mem_info_vram_total=192 << 30, mem_busy_percent=57)
    write_table(card, mi300x("1.7", energy=5000 << 16))
    rocm(machine, [(0, 0x1A, partition, 0xABC, 152) for partition in range(2)])
    daemon = machine.start({**OFTEN, **Log(machine).settings})
    found = wait_for(daemon, "DEV_GPU_TEMP", 2)
    shared = {"DEV_SM_CLOCK": 1700, "DEV_MEM_CLOCK": 1300, "DEV_MEMORY_TEMP": 36, "DEV_GPU_TEMP": 41,
              "DEV_GPU_UTIL": 3, "DEV_MEM_COPY_UTIL": 57}
    assert values(found, gpu="1", pci_bus_id="00000000:1A:00.0", hostname=socket.gethostname()) == shared
    assert values(found, gpu="0") == {
        **shared, "DEV_POWER_USAGE": 140, "DEV_TOTAL_ENERGY_CONSUMPTION": 5_000_000, "DEV_FB_USED": 300,
        "DEV_FB_FREE": 192 * 1024 - 300, "DEV_PCIE_REPLAY_COUNTER": 7, "DEV_ECC_SBE_VOL_TOTAL": 3,
        "DEV_ECC_DBE_VOL_TOTAL": 0}
