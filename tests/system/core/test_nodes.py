"""Whole nodes of each vendor: their devices, ids, capabilities and sensors."""

import contextlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, FLIP, POCL_ICD, SLOW, codes, gpu, gpu_id, write_files
from nodes import KFD, address, amd_card, h100s, nvml, rocm

RESCAN = {**SLOW, "devices.rescan": "50ms"}
BIG = 0xF123456789ABCDE0  # above 2^63


def settled(machine, settings=SLOW):
    daemon = machine.start(settings)
    daemon.wait_ready()
    daemon.wait(lambda: all("not_probed" not in codes(d) for d in daemon.devices()) and
                not daemon.workers(), "every probe")
    return daemon


def states(daemon):
    return [(device["id"], device["status"], *codes(device)) for device in daemon.devices()]


def known(device):
    return {k: v for k, v in device["telemetry"].items() if v is not None and k != "age_seconds"}


def test_eight_h100s_in_three_orders_and_the_faulty_one_is_blamed(machine):
    h100s(machine, 8)
    machine.add_pci("0000:05:00.0", kind=0x068000)  # an NVSwitch
    machine.add_pci("0000:10:00.1", kind=0x040300)  # audio
    machine.vendor(nvml=[nvml(n) for n in (7, 6, 5, 4, 3, 2, 1, 0)])
    machine.fake(*[gpu(n, fault=FLIP) if n == 2 else gpu(n) for n in (2, 0, 1, 3, 5, 4, 7, 6)])
    daemon = settled(machine)
    daemon.wait_reason("wrong_result", 2)
    assert [s for s in states(daemon) if s[1] != "healthy"] == [(gpu_id(2), "unhealthy", "wrong_result")]
    assert [(d["id"], d["serial"], d["telemetry"]["temperature_celsius"]) for d in daemon.devices()] == [
        (gpu_id(n), f"165000{n}", 30 + n) for n in range(8)]

    device = daemon.devices()[0]
    assert device["capabilities"] == ["fp64", "fp16", "bf16", "tf32", "int8", "fp8", "fp8_ocp",
                                      "matrix_engine"]
    assert device["occupancy"] == "free" and known(device) == {
        "temperature_celsius": 30, "memory_temperature_celsius": 45, "power_watts": 71.5,
        "power_limit_watts": 700, "default_power_limit_watts": 700,
        "clock_hertz": 1980e6, "memory_clock_hertz": 2619e6,
        "utilization_ratio": 0, "memory_used_bytes": 1 << 20, "memory_free_bytes": (80 << 30) - (1 << 20),
        "memory_unowned_bytes": 1 << 20, "corrected_errors": 3,
        "uncorrected_errors": 0, "remapped_rows": 1, "remap_pending": 0, "remap_failed": 0,
        "correctable_remapped_rows": 1, "uncorrectable_remapped_rows": 0, "memory_reserved_bytes": 0,
        "memory_utilization_ratio": 0, "recovery_action": 0, "throttle_reasons": [], "asleep": False}
    metrics, who = daemon.metrics(), f'device="{gpu_id()}"'
    assert metrics[f'gpuwatch_device_temperature_celsius{{{who},sensor="core"}}'] == 30
    assert metrics[f'gpuwatch_device_capability{{{who},capability="fp8"}}'] == 1
    assert metrics['gpuwatch_source_up{source="nvml"}'] == 1

    daemon.wait(lambda: not daemon.workers(), "the workers to end")
    assert not re.search("nvidia|hsa|vendor|OpenCL|pocl", Path(f"/proc/{daemon.pid}/maps").read_text())
    for fd in Path(f"/proc/{daemon.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):  # our last connection may just be closing
            assert not re.match(r"/dev/(nvidia|dri|kfd)|.*/sys/", os.readlink(fd))


def test_eight_mi300x_whole_then_partitioned_leave_nothing_missing(machine):
    for n in range(8):
        amd_card(machine, address(n))
    whole = [(0, 0x10 + n, 0, BIG + n, 304) for n in range(8)]
    rocm(machine, whole)
    daemon = settled(machine)
    assert states(daemon) == [(f"GPU-{BIG + n:016x}", "healthy") for n in range(8)]
    device = daemon.devices()[3]
    assert (device["pci"], device["arch"], device["name"]) == (address(3), "gfx942", "AMD Instinct MI300X")
    assert {"fp8_fnuz", "tf32"} <= set(device["capabilities"]) and "fp8" not in device["capabilities"]
    assert known(device) == {
        "temperature_celsius": 41, "hotspot_temperature_celsius": 41, "memory_temperature_celsius": 36,
        "power_watts": 140, "power_limit_watts": 750, "utilization_ratio": 0.03, "asleep": False,
        "memory_used_bytes": 300 << 20, "corrected_errors": 3, "uncorrected_errors": 0, "bad_pages": 1,
        "deferred_errors": 0, "memory_unowned_bytes": 0, "default_power_limit_watts": 750,
        "memory_utilization_ratio": 0}
    daemon.stop()

    rocm(machine, [(0, 0x10 + n, p, BIG + n, 38) for n in range(8) for p in range(8)], fault5=FLIP)
    daemon = settled(machine)
    daemon.wait_reason("wrong_result", 5)
    assert [s[0] for s in states(daemon)] == [f"pci-{address(n)}-p{p}" for n in range(8) for p in range(8)]
    assert [s[1] for s in states(daemon)] == ["healthy"] * 5 + ["unhealthy"] + ["healthy"] * 2 + [
        "unknown"] * 56
    daemon.stop()

    rocm(machine, whole)
    assert settled(machine).health()["status"] == "healthy"


@pytest.mark.parametrize("unique", [True, False], ids=["uuids", "zero uuids"])
def test_four_mi300a_that_differ_only_in_domain(machine, unique):
    for domain in range(4):
        amd_card(machine, f"{domain:04x}:02:00.0")
    rocm(machine, [(domain, 2, 0, unique * (domain + 1), 228) for domain in range(4)], fault2=FLIP)
    daemon = settled(machine)
    daemon.wait_reason("wrong_result", 2)
    assert [(d["id"], d["pci"], d["status"]) for d in daemon.devices()] == [
        (f"GPU-{n + 1:016x}" if unique else f"pci-{n:04x}:02:00.0", f"{n:04x}:02:00.0",
         "unhealthy" if n == 2 else "healthy") for n in range(4)]
    assert {device["pci_is_guess"] for device in daemon.devices()} == {not unique}


def test_partitions_keep_their_ids_without_kfd(machine):
    amd_card(machine, address(0))
    rocm(machine, [(0, 0x10, p, BIG, 152) for p in range(2)])
    before = states(settled(machine))
    machine.daemons[-1].stop()
    shutil.rmtree(machine.sysfs / KFD)
    machine.vendor()
    assert states(settled(machine)) == before == [(f"pci-{address(0)}-p{p}", "healthy") for p in range(2)]


def test_a_gpu_lost_from_the_start_or_a_masked_sysfs_costs_no_other(machine):
    h100s(machine, 2)
    machine.vendor(nvml=[nvml(0, status=15), nvml(1)])
    machine.fake(gpu(0, hidden=True), gpu(1))
    daemon = settled(machine)
    daemon.wait_reason("reboot_required")
    assert [s[1:3] for s in states(daemon)] == [("unhealthy", "reboot_required"), ("healthy",)]
    daemon.stop()
    daemon = settled(machine, {**SLOW, "paths.sysfs": "nowhere"})
    assert states(daemon)[1] == (gpu_id(1), "healthy") and "missing" not in daemon.log


def test_libhsa_stands_in_for_kfd_if_it_was_built_in(machine):
    amd_card(machine, address(0))
    rocm(machine, [(0, 0x10, 0, BIG, 304)])
    shutil.rmtree(machine.sysfs / KFD)
    built_in = b"hsa_iterate_agents" in (BUILD / "gpuwatch-worker").read_bytes()
    assert states(settled(machine)) == [(f"GPU-{BIG:016x}" if built_in else f"pci-{address(0)}", "healthy")]


def test_a_missing_libhsa_is_no_blind_source_while_kfd_answers(machine):
    amd_card(machine, address(0))
    rocm(machine, [(0, 0x10, 0, BIG, 304)])
    machine.vendor()
    daemon = machine.start(SLOW)
    daemon.wait_ready()
    sources = {source["name"]: source["up"] for source in daemon.get("/v1/system").json["sources"]}
    assert sources["kfd"] and "hsa" not in sources


def test_a_desktop_with_a_radeon_beside_an_integrated_gpu(machine):
    amd_card(machine, "0000:03:00.0", 0x030000, **{
        "hwmon/hwmon4/temp1_input": 33000, "hwmon/hwmon4/temp1_label": "edge",
        "hwmon/hwmon4/power1_average": 21000000, "mem_info_vram_used": 3 << 30, "boot_vga": 1})
    machine.add_pci("0000:00:02.0", 0x8086, 0x030000, driver="i915")
    rocm(machine, [(0, 3, 0, 7, 64)], 120001, "gfx1201", "AMD Radeon RX 9070 XT")
    machine.add_drm_client(900, "gnome-shell", "0000:03:00.0", "drm-engine-compute:\t5000 ns")
    daemon = settled(machine)
    assert states(daemon) == [("pci-0000:00:02.0", "unmonitored", "display_only"),
                              (f"GPU-{7:016x}", "healthy")]
    radeon = daemon.devices()[1]
    assert [name for name in radeon["capabilities"] if "fp8" in name] == ["fp8_ocp"]
    assert (known(radeon)["temperature_celsius"], known(radeon)["power_watts"]) == (33, 21)
    assert daemon.health()["status"] == "healthy"
    daemon.stop()

    (machine.vendors / "pocl.icd").unlink()
    machine.start(SLOW).wait_reason("no_runtime", 1)


@pytest.mark.parametrize("driver, files", [
    ("i915", {"drm/card1/gt/gt0/rps_act_freq_mhz": 2400, "drm/card1/gt/gt0/throttle_reason_pl1": 1,
              "hwmon/hwmon2/temp1_input": 47000}),
    ("xe", {"tile0/gt0/freq0/act_freq": 2400, "tile0/gt0/freq0/throttle/reason_pl1": 1,
            "hwmon/hwmon2/temp2_input": 47000, "hwmon/hwmon2/temp2_label": "pkg"}),
])
def test_an_arc(machine, driver, files):
    machine.add_pci(address(0), 0x8086, 0x030000, driver=driver,
                    files={**files, "hwmon/hwmon2/power1_max": 190000000})
    machine.fake(gpu(name="Intel(R) Arc(TM) A770 Graphics", vendor_id=0x8086, extensions=(
        "cl_khr_device_uuid cl_khr_pci_bus_info cl_intel_subgroup_matrix_multiply_accumulate")),
        platform="Intel(R) OpenCL Graphics")
    daemon = settled(machine)
    (device,) = daemon.devices()
    assert (device["id"], device["vendor"], device["status"]) == (gpu_id(), "Intel", "healthy")
    assert device["capabilities"] == ["fp16", "bf16", "int8", "matrix_engine"]
    assert known(device) == {"temperature_celsius": 47, "power_limit_watts": 190, "clock_hertz": 2.4e9,
                             "throttle_reasons": ["power_cap"], "asleep": False}


def test_cards_that_opencl_does_not_offer_are_listed_with_the_reason(machine):
    h100s(machine, 4)
    machine.add_pci(address(4), driver="vfio-pci")
    machine.fake(gpu(2), gpu(0))
    machine.vendor(nvml=[nvml(0), nvml(1), nvml(2), nvml(3, mig=1)])
    daemon = settled(machine, {**SLOW, "devices.expect": 5, "telemetry.interval": "1s"})
    assert states(daemon) == [
        (gpu_id(0), "healthy"), (gpu_id(1), "unknown", "no_runtime"), (gpu_id(2), "healthy"),
        (gpu_id(3), "unmonitored", "mig"), (f"pci-{address(4)}", "unmonitored", "passed_through")]
    assert "nvidia-opencl-icd" in daemon.devices()[1]["reasons"][0]["message"]
    daemon.wait_node("unknown")

    machine.vendor(nvml=[nvml(0, status=15), nvml(1), nvml(2), nvml(3, mig=1, rows=[0, 9, 0, 1])])
    daemon.wait_reason("reboot_required", 0)
    assert daemon.wait_status("unhealthy", 3)["reasons"][0]["code"] == "replace_required"
    assert daemon.devices()[2]["status"] == "healthy"


def test_a_driver_that_is_down_and_a_swapped_card_leave_nothing_missing(machine):
    h100s(machine, 2)
    settled(machine).stop()
    machine.vendor(nvml=[], init=9)
    machine.fake(gpu(0, hidden=True), gpu(1, hidden=True))
    daemon = settled(machine, RESCAN)
    assert states(daemon) == [(gpu_id(n), "unknown", "no_runtime") for n in range(2)]
    assert "modprobe nvidia" in daemon.log

    machine.fake(gpu(0), gpu(1, uuid="ee" * 16))
    new = "GPU-eeeeeeee-eeee-eeee-eeee-eeeeeeeeeeee"
    machine.vendor(nvml=[nvml(0), nvml(1, uuid=new)])
    daemon.wait(lambda: states(daemon) == [(gpu_id(0), "healthy"), (new, "healthy")], "the new card")
    assert "missing" not in daemon.log


def test_a_fault_follows_its_card_to_another_runtime(machine):
    amd_card(machine, address(0))
    rocm(machine, [(0, 0x10, 0, BIG, 304)], fault0=FLIP)
    daemon = machine.start(SLOW)
    daemon.wait_reason("wrong_result")
    daemon.stop()
    shutil.rmtree(machine.sysfs / KFD)
    machine.vendor()
    machine.fake(gpu(name="radeonsi", vendor_id=0x1002), platform="rusticl")
    daemon = machine.start(SLOW)
    daemon.wait_runs(f"GPU-{BIG:016x}", 1)
    assert states(daemon) == [(f"GPU-{BIG:016x}", "unhealthy", "wrong_result")]


def test_an_amd_card_that_leaves_and_returns_leaves_no_phantom(machine):
    card = amd_card(machine, address(0))
    rocm(machine, [(0, 0x10, 0, BIG, 304)])
    daemon = settled(machine, RESCAN)
    card.rename(machine.folder / "away")
    daemon.wait_reason("missing")
    (machine.folder / "away").rename(card)
    daemon.wait_node("healthy")
    assert len(daemon.devices()) == 1


def test_nvidias_library_is_used_without_its_icd_file(machine):
    h100s(machine, 1)
    (machine.vendors / "pocl.icd").unlink()
    assert machine.once("correctness", settings={"devices.expect": 1})[0] == 2
    # A library of that name which leads to PoCL. A link would not do: PoCL finds its parts by its path.
    (machine.libraries / "libnvidia-opencl.so.1").unlink()
    subprocess.run(["cc", "-shared", "-o", machine.libraries / "libnvidia-opencl.so.1", "-Wl,--no-as-needed",
                    f"-l:{Path(POCL_ICD.read_text().strip()).name}"], check=True)
    assert machine.once("correctness")[0] == 0


def test_with_no_usable_libopencl_the_cards_are_still_listed_with_the_cause(machine):
    h100s(machine, 1)
    (machine.libraries / "libOpenCL.so.1").write_text("not a library")
    code, report = machine.once("correctness")
    assert code == 2 and [codes(device) for device in report["devices"]] == [["no_runtime"]]
    assert "libOpenCL.so.1" in report["system"]["sources"][0]["message"]


def test_the_system_document(machine):
    h100s(machine, 1)
    write_files(machine.procfs, {"cpuinfo": "model name\t: Chip 9\nmicrocode\t: 0x2b", "meminfo": "x"})
    write_files(machine.folder / "rocm", {".info/version": "6.4.3"})
    machine.env["ROCM_PATH"] = str(machine.folder / "rocm")
    machine.fake(gpu(hidden=True))
    system = machine.once("correctness")[1]["system"]
    assert [system[key] for key in ("cpu_model", "microcode", "rocm_version", "cuda_version",
                                    "driver_version", "opencl_version", "memory_bytes", "machine")] == [
        "Chip 9", "0x2b", "6.4.3", "12.7", "565.57.01", None, None, None]
