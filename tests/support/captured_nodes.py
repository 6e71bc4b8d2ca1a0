"""Healthy NVIDIA machines, with the values that `nvidia-smi -q` shows on them.

The values are from the captures in NVIDIA/k8s-test-infra (Apache-2.0). Those show no NVLinks or sysfs, so
the links follow each model's data sheet (a guest's lone A100 has none up), and sysfs is taken to agree with
nvidia-smi.
"""

from collections import namedtuple

from harness import gpu
from nodes import nvlinks, nvml

JOINED = [3, 0]
NO_ERRORS = 15 << 8 | 255  # a bit error rate of 15e-255
NVLINK_5 = {164: 53125, **dict.fromkeys([*range(206, 212), 215, 219, 221], 0), 220: NO_ERRORS}
AMPERE_ON = {"rows": [0, 0, 0, 0], "sram_threshold": 0}
FULL_BANDWIDTH_AND_HEALTHY_ROUTES = 0b10101010
RATES = {3: 8, 4: 16, 5: 32, 6: 64}

# `pcie` is the generation and lanes now, and then the card's best. A guest sees no port above the card.
Captured = namedtuple("Captured", "addresses pcie port view")


def model(name, vbios, part_number, mebibytes, celsius, watts, limit, clocks, max_clock, **more):
    return {"name": name, "vbios": vbios, "part_number": part_number, "total": mebibytes << 20, "used": 0,
            "temperature": celsius[0], "memory_temperature": celsius[1], "power": round(watts * 1000),
            "limit": limit * 1000, "default_limit": limit * 1000, "clocks": clocks,
            "max_clocks": [max_clock], "ecc": [0, 0], "ecc_mode": 1,
            "ecc_default": 1, "inforom": 0, "replays": 0, **more}


MACHINES = {
    "t4": Captured(["0000:00:1e.0"], (3, 8, 3, 16), None, model(
        "Tesla T4", "90.04.96.00.02", "900-2G183-A800-001", 15360, (33, None), 33.51, 70, [1590, 5000],
        1590, sm=[7, 5], mig=None, rows=None, retired=[0, 0])),
    "l40s": Captured(["0000:30:00.0"], (4, 8, 4, 16), None, model(
        "NVIDIA L40S", "95.02.66.00.15", "900-2G133-A880-000", 46068, (29, None), 65.64, 350, [2040, 9001],
        2520, sm=[8, 9], mig=None, repair=[0, 0], **AMPERE_ON)),
    "a100": Captured(["0000:06:00.0"], (4, 16, 4, 16), None, model(
        "NVIDIA A100-SXM4-40GB", "92.00.45.00.03", "692-2G506-0200-003", 40960, (33, 34), 49.68, 400,
        [210, 1215], 1410, sm=[8, 0], fabric=[0], links=nvlinks(0, 12), **AMPERE_ON)),
    "h100": Captured(["0000:53:00.0", "0000:64:00.0"], (5, 16, 5, 16), None, model(
        "NVIDIA H100 80GB HBM3", "96.00.99.00.01", "692-2G520-0200-000", 81559, (29, 37), 68.57, 700,
        [345, 2619], 1980, replays=150, repair=[0, 0], fabric=JOINED + [0, 0, 0], links=nvlinks(),
        **AMPERE_ON)),
    "b200": Captured(["0000:8f:00.0", "0000:90:00.0"], (5, 16, 5, 16), None, model(
        "NVIDIA B200", "97.00.FA.00.09", "692-2G525-0220-500", 183359, (39, 39), 195.68, 1000, [120, 3996],
        1965, sm=[10, 0], repair=[0, 0], fabric=JOINED + [0, 0b10 << 6, 1], links=nvlinks(fields=NVLINK_5),
        **AMPERE_ON)),
    "gb200": Captured(["0000:29:00.0", "0000:3f:00.0"], (5, 16, 6, 16), None, model(
        "NVIDIA GB200", "97.00.B9.00.69", "900-2G548-A801-000", 189471, (27, 27), 165.93, 1200, [120, 3996],
        2062, sm=[10, 0], repair=[0, 0], unrepairable=0, numa_node=2, links=nvlinks(fields=NVLINK_5),
        fabric=JOINED + [2, FULL_BANDWIDTH_AND_HEALTHY_ROUTES, 1, 1], **AMPERE_ON)),
    "gb300": Captured(["0008:06:00.0", "0009:06:00.0"], (6, 16, 6, 16), 4, model(
        "NVIDIA GB300", "97.10.4A.00.1A", "900-2G548-0081-000", 284208, (38, 38), 180.36, 1400, [120, 3996],
        2070, sm=[10, 3], repair=[0, 0], unrepairable=0, numa_node=2, links=nvlinks(fields=NVLINK_5),
        fabric=JOINED + [32766, 1 << 8 | FULL_BANDWIDTH_AND_HEALTHY_ROUTES, 1, 1], **AMPERE_ON)),
    # These two follow public reports, and their other values are of no particular card.
    "bridged h100 pcie": Captured(["0001:00:00.0", "0002:00:00.0"], (5, 16, 5, 16), None, model(
        "NVIDIA H100 PCIe", "96.00.74.00.1C", "900-21010-0000-000", 81559, (35, 48), 48, 350, [345, 1593],
        1755, fabric=[0], links=nvlinks(12, 18, remote=0), **AMPERE_ON)),
    "unbridged a100 pcie": Captured(["0001:00:00.0", "0002:00:00.0"], (4, 16, 4, 16), None, model(
        "NVIDIA A100 80GB PCIe", "92.00.68.00.01", "900-21001-0020-100", 81920, (31, 45), 43, 300,
        [210, 1512], 1410, sm=[8, 0], links=nvlinks(0, 12), **AMPERE_ON)),
}


def pcie_files(generation, lanes, best_generation, best_lanes):
    return {"current_link_speed": f"{RATES[generation]}.0 GT/s PCIe", "current_link_width": lanes,
            "max_link_speed": f"{RATES[best_generation]}.0 GT/s PCIe", "max_link_width": best_lanes}


def build(machine, captured):
    """Two of its GPUs stand for all of them."""
    gpus, views = [], []
    for n, address in enumerate(captured.addresses):
        domain, bus, device = (int(part, 16) for part in address[:-2].split(":"))
        port = f"{domain:04x}:00:00.0" if captured.port else "."
        if captured.port:
            machine.add_pci(port, kind=0x060400, files=pcie_files(captured.port, 16, captured.port, 16))
        machine.add_pci(address, driver="nvidia", bridge=port, files=pcie_files(*captured.pcie))
        gpus.append(gpu(n, name=captured.view["name"], pci=[domain, bus, device, 0]))
        views.append(nvml(n, bus_id=f"0000{address.upper()}", **captured.view))
    machine.fake(*gpus)
    machine.vendor(nvml=views)
