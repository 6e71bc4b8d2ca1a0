"""Fixture nodes: a sysfs tree, the vendors' libraries and the OpenCL layer, all telling one story."""

import re

from harness import gpu, gpu_id, write_files

ROCM = "AMD Accelerated Parallel Processing"
KFD = "class/kfd/kfd"
LINK = {"current_link_speed": "32.0 GT/s PCIe", "max_link_speed": "32.0 GT/s PCIe",
        "current_link_width": 16, "max_link_width": 16}
HGX = {"fabric": [3, 0, 7, 0, 1], "vbios": "96.00.89.00.01", "part_number": "692-2G520-0200-000", "fan": 40,
       "max_clocks": [1980, 2619], "replays": 0, "ecc_mode": 1, "ecc_default": 1, "sram_threshold": 0,
       "repair": [0, 0], "unrepairable": 0, "inforom": 0}
# An H100 in a training job: the answers that only /metrics/dcgm shows. GPM's are by their metric ids.
TRAINING = {"load": 97, "memory_load": 29, "used": 71234 << 20, "reserved": 480 << 20, "total": 81559 << 20,
            "energy": 987_654_321_012, "video": [0, 7], "license": [0, 0],
            "nvlink_kib_per_second": [40_000_000, 60_000_000],
            "gpm": {1: 100.2, 2: 85.5, 3: 31.25, 5: 62.5, 10: 41.0, 20: 1536.5, 21: 12288.0}}
AER = {"aer_dev_correctable": "RxErr 0\nTOTAL_ERR_COR 0", "aer_dev_nonfatal": "DLP 0\nTOTAL_ERR_NONFATAL 0",
       "aer_dev_fatal": "DLP 0\nTOTAL_ERR_FATAL 0"}


def address(number):
    return f"0000:{number + 0x10:02x}:00.0"


def nvml(number=0, **changes):
    """NVML's view of harness.gpu(number). A change to None makes that query unsupported."""
    view = {"bus_id": f"00000000:{number + 0x10:02X}:00.0", "uuid": gpu_id(number), "sm": [9, 0],
            "serial": f"165000{number}", "name": "NVIDIA H100 80GB HBM3", "mig": 0, "mode": 0,
            "total": 80 << 30, "used": 1 << 20, "temperature": 30 + number, "memory_temperature": 45,
            "power": 71500, "limit": 700000, "default_limit": 700000, "clocks": [1980, 2619], "load": 0,
            "throttle": 1, "ecc": [3, 0], "rows": [1, 0, 0, 0], "action": 0, "processes": [], "displays": [],
            **changes}
    return {key: value for key, value in view.items() if value is not None}


def nvlinks(up=18, of=18, remote=2, fields=None, **changed):
    """An H100's, to switches (2) or GPUs (0). `link3={...}` changes some fields of link 3, by their ids."""
    fields = {161: 0, 162: 0, 163: 0, 164: 26562} if fields is None else fields
    return [{"up": int(n < up), "remote": remote, "fields": {**fields, **changed.get(f"link{n}", {})}}
            if n < up else {"up": 0} for n in range(of)]


def h100s(machine, count, **changes):
    """Returns the cards' folders."""
    machine.fake(*map(gpu, range(count)))
    machine.vendor(nvml=[nvml(n, **changes) for n in range(count)])
    return [machine.add_pci(address(n), driver="nvidia", bridge=f"0000:00:{n + 1:02x}.0", files=LINK)
            for n in range(count)]


def hgx(machine, count=8, **changes):
    """H100s on a switched board, which answer every query that we make. Returns the cards' folders."""
    cards = h100s(machine, count, **{**HGX, "links": nvlinks(), **changes})
    for card in cards:
        write_files(card, AER)
    return cards


def hardware_series(daemon):
    """Those of links, the fabric, cooling, PCIe errors and memory health, which share a budget."""
    families = (r"gpuwatch_(link|device_(fabric|fan|pcie_errors|max_clock|memory_unowned|ecc|deferred|"
                r"repair|unrepairable|sram|inforom))_")
    return [name for name in daemon.metrics() if re.match(families, name)]


def amd_card(machine, pci, kind=0x120000, **files):
    return machine.add_pci(pci, 0x1002, kind, driver="amdgpu", files={
        "gpu_busy_percent": 3, "mem_busy_percent": 0, "mem_info_vram_used": 300 << 20,
        "hwmon/hwmon4/temp2_input": 41000, "hwmon/hwmon4/temp2_label": "junction",
        "hwmon/hwmon4/temp3_input": 36000, "hwmon/hwmon4/temp3_label": "mem",
        "hwmon/hwmon4/power1_input": 140000000, "hwmon/hwmon4/power1_cap": 750000000,
        "hwmon/hwmon4/power1_cap_default": 750000000,
        "ras/umc_err_count": "ue: 0\nce: 2\nde: 0", "ras/gfx_err_count": "ue: 0\nce: 1",
        "ras/gpu_vram_bad_pages": "0x0001a2b3 : 0x00001000 : R", **files})


def rocm(machine, units, target=90402, arch="gfx942", board="AMD Instinct MI300X", offered=None, **faults):
    """`units` are (domain, bus, function, unique_id, compute units). OpenCL gets the first eight,
    which is all that PoCL can be, or those in `offered`."""
    for node in (machine.sysfs / KFD / "topology/nodes").glob("*/properties"):
        node.write_text("simd_count 0\n")
    (machine.sysfs / KFD / "proc").mkdir(parents=True, exist_ok=True)
    for node, (domain, bus, function, unique_id, units_count) in enumerate(units, 7):
        write_files(machine.sysfs / KFD / f"topology/nodes/{node}", {"gpu_id": 1000 + node, "properties": (
            f"simd_count {4 * units_count}\nsimd_per_cu 4\ngfx_target_version {target}\n"
            f"location_id {bus << 8 | function}\ndomain {domain}\nunique_id {unique_id}")})
    machine.vendor(hsa=[{"11": 0}] + [
        {"11": 1, "0": arch, "a009": board, "a006": bus << 8 | function, "a00f": domain, "a002": count,
         "a011": f"GPU-{unique_id:016x}" if unique_id else "GPU-XX"}
        for domain, bus, function, unique_id, count in units])
    machine.fake(*[{
        "name": f"{arch}:sramecc+:xnack-", "board": board, "vendor_id": 0x1002, "compute_units": 1,
        "amd_pci": [0, bus, 0, function], "extensions": "cl_amd_device_attribute_query cl_khr_fp16",
        "rocr_uuid": f"GPU-{unique_id:016x}", "hidden": offered is not None and n not in offered,
        **({"fault": faults[f"fault{n}"]} if f"fault{n}" in faults else {}),
    } for n, (_, bus, function, unique_id, _) in enumerate(units[:8])], platform=ROCM)
