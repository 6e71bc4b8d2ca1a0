"""AMD's cards as amdgpu shows them: gpu_metrics, error counts, fans and memory."""

import subprocess

import pytest

from gpu_metrics import UNUSED, mi300x, table, write_table
from harness import SLOW, codes, write_files
from nodes import KFD, address, amd_card, rocm

OFTEN = {**SLOW, "telemetry.interval": "50ms"}
GIB = 1 << 30


def radeon(edge, hotspot, memory, activity, power, gfxclk, uclk, fan, **more):
    content = table("1.3", **{"edge": edge, "hotspot": hotspot, "memory": memory, "activity": activity,
                              "power": power, "gfxclk": gfxclk, "uclk": uclk, "fan": fan,
                              "throttle_status": 0, "indep_throttle_status": 0, **more})
    return content, {
        "temperature_celsius": edge, "hotspot_temperature_celsius": hotspot, "power_watts": power,
        "memory_temperature_celsius": memory, "utilization_ratio": activity / 100, "fan_rpm": fan or None,
        "clock_hertz": gfxclk * 1e6, "memory_clock_hertz": uclk * 1e6, "throttle_reasons": []}


# The values of six healthy cards, from the tables that LACT publishes as test data.
RADEONS = {
    "RX 6900 XT": radeon(56, 59, 54, 3, 36, 41, 1000, 0, current_gfxclk=500),
    "RX 7600S": radeon(53, 54, 60, 0, 1, 0, 96, 0, current_gfxclk=1200, throttle_status=2,
                       indep_throttle_status=1 << 36),
    "RX 7800 XT": radeon(24, 31, 48, 24, 32, 2011, 456, 868),
    "RX 9070": radeon(48, 52, 72, 25, 49, 900, 1124, 1944),
    "Phoenix": (table("2.1", apu_temperature=2500, activity=79, power=3401, gfxclk=800, uclk=400,
                      throttle_status=0),
                {"temperature_celsius": 25, "clock_hertz": 800e6, "memory_clock_hertz": 400e6}),
    "Strix Point": (table("3.0", apu_temperature=3812, activity=3, power=9839, gfxclk=849, uclk=836,
                          prochot=28, core_heat=1795),
                    {"temperature_celsius": 38.12, "utilization_ratio": 0.03, "power_watts": 9.839,
                     "clock_hertz": 849e6, "memory_clock_hertz": 836e6}),
}


def cards_with_tables(machine, tables, kind=0x120000, **board):
    """They have no hwmon, so every reading is the table's."""
    cards = [machine.add_pci(address(n), 0x1002, kind, driver="amdgpu") for n in range(len(tables))]
    for card, content in zip(cards, tables):
        write_table(card, content)
    rocm(machine, [(0, 0x10 + n, 0, n + 1, 304) for n in range(len(cards))], **board)
    return cards


def amd_cards(machine, *files):
    cards = [amd_card(machine, address(n), **own) for n, own in enumerate(files)]
    rocm(machine, [(0, 0x10 + n, 0, n + 1, 304) for n in range(len(cards))])
    return cards


def shown(device, expected):
    return {key: device["telemetry"][key] for key in expected}


def test_healthy_radeons_are_a_go_with_the_readings_of_their_tables(machine):
    tables = [content for content, _ in RADEONS.values()]
    tables[0] = tables[0].ljust(4096, b"\0")  # as that capture is
    cards_with_tables(machine, tables, 0x030000, target=110001, arch="gfx1101", board="AMD Radeon")
    code, report = machine.once("correctness")
    assert (code, [device["status"] for device in report["devices"]]) == (0, ["healthy"] * 6)
    for device, (name, (_, expected)) in zip(report["devices"], RADEONS.items()):
        assert shown(device, expected) == expected, name


def test_every_revision_of_an_mi300x_table_gives_the_same_sensors(machine):
    revisions = ("1.4", "1.5", "1.6", "1.7", "1.8", "1.9")
    cards_with_tables(machine, [mi300x(revision, energy=5000 << 16) for revision in revisions])
    code, report = machine.once("correctness")
    expected = {"hotspot_temperature_celsius": 71, "memory_temperature_celsius": 58, "power_watts": 748,
                "utilization_ratio": 1, "clock_hertz": 1700e6, "memory_clock_hertz": 1300e6,
                "pcie_replays": 7, "memory_utilization_ratio": 0.4, "energy_joules": 5000}
    assert (code, [shown(device, expected) for device in report["devices"]]) == (0, [expected] * 6)
    links = [{"kind": "xgmi", "index": 0, "state": "unused"}] + [
        {"kind": "xgmi", "index": n, "state": "up", "gb_per_second": 64} for n in range(1, 8)]
    assert [device["links"] for device in report["devices"]] == [[]] * 3 + [links] * 3


def wait_for_hotspot(daemon, celsius):
    return daemon.wait(lambda: all(device["telemetry"]["hotspot_temperature_celsius"] == celsius
                                   for device in daemon.devices()), "the new tables")


def test_an_mi300x_is_throttled_by_the_growth_of_any_residency_but_its_power_caps(machine):
    repeats = dict.fromkeys(("ppt", "socket_heat", "hbm_heat"), 900_000)
    cases = [("1.9", {}, {"ppt": 783_870}, ["power_cap"]),
             ("1.6", {}, {"prochot": 900}, ["hardware_slowdown"]),
             ("1.7", {"hbm_heat": 50_000}, {"hbm_heat": 50_000, "vr_heat": 600}, ["thermal"]),
             ("1.8", {}, {"hbm_heat": 600}, ["thermal"]),
             ("1.9", {}, {"socket_heat": 600}, ["thermal"]),
             ("1.6", repeats, dict.fromkeys(repeats, 901_000), []),
             ("1.8", {"counter": 2**32 - 500, "prochot": 9}, {"counter": 500, "prochot": 400}, [])]
    cards = cards_with_tables(machine, [mi300x(revision, **before) for revision, before, _, _ in cases])
    daemon = machine.start(OFTEN)
    daemon.wait_node("healthy")
    wait_for_hotspot(daemon, 71)
    for card, (revision, _, after, _) in zip(cards, cases):
        write_table(card, mi300x(revision, **{"counter": 901_000, "hotspot": 72, **after}))
    wait_for_hotspot(daemon, 72)
    for device, (*_, causes) in zip(daemon.devices(), cases):
        is_fault = causes not in ([], ["power_cap"])
        assert codes(device) == ["throttled"] * is_fault, device["index"]
        assert not is_fault or f"by {causes[0]};" in device["reasons"][0]["message"]
    assert machine.ctl("check", "--devices", "0").returncode == 0


def test_an_inactive_xgmi_link_is_down_unless_the_driver_cannot_know(machine):
    cards_with_tables(machine, [mi300x("1.7", xgmi_status=[UNUSED, 1, 1, 0, 1, 1, 1, 1]),
                                mi300x("1.9", xgmi_status=[1, 1, 1, 1, 1, 0, 0, UNUSED]),
                                mi300x("1.9", xgmi_status=2), mi300x("1.8", xgmi_status=UNUSED)])
    code, report = machine.once("correctness")
    assert (code, [codes(d) for d in report["devices"]]) == (1, [["link_down"]] * 2 + [[]] * 2)
    assert [d["reasons"][0]["message"].split(" down")[0] for d in report["devices"][:2]] == [
        "xGMI link 3 is", "xGMI links 5-6 are"]


def test_an_older_driver_calls_every_link_inactive_in_a_guest(machine):
    cards_with_tables(machine, [mi300x("1.7", xgmi_status=0)] * 2)
    code, report = machine.once("correctness")
    assert (code, [codes(device) for device in report["devices"]]) == (0, [[], []])


def test_deferred_errors_empty_sensors_a_stopped_fan_and_heat_under_a_job(machine):
    hwmon = "hwmon/hwmon4"
    fan = {f"{hwmon}/fan1_input": 1500, f"{hwmon}/pwm1": 128}
    clocks = {"pp_dpm_sclk": "0: 500Mhz\n1: 2100Mhz *", f"{hwmon}/freq1_input": 2_100_000_000}
    empty = {f"{hwmon}/{name}_input": "" for name in ("temp2", "temp3", "power1")}
    cases = [({"ras/umc_err_count": "ue: 0\nce: 2\nde: 3"}, {"ras/umc_err_count": "ue: 0\nce: 2\nde: 5"},
              "driver_warning"),
             ({"ras/aca_sdma": "ue: 0\nce: 0\nde: 0"}, {"ras/aca_sdma": "ue: 0\nce: 0\nde: 1"},
              "driver_warning"),
             ({}, empty, "sensors_silent"),
             (fan, {f"{hwmon}/fan1_input": 0, f"{hwmon}/temp2_input": 89000}, "throttled"),
             (clocks, {"gpu_busy_percent": 100, f"{hwmon}/freq1_input": 345_000_000,
                       f"{hwmon}/temp2_input": 95000}, "throttled")]
    cards = amd_cards(machine, *[before for before, _, _ in cases])
    write_files(machine.sysfs / KFD / "proc", {"1/vram_1011": GIB})  # a job, so that card gets no probe
    daemon = machine.start(OFTEN)
    daemon.wait(lambda: [(codes(d), d["telemetry"]["deferred_errors"] is None) for d in daemon.devices()]
                == [([], False)] * 4 + [(["not_probed"], False)], "a pass and a reading of each")
    for card, (_, after, _) in zip(cards, cases):
        write_files(card, after)
    daemon.wait(lambda: [codes(d)[-1:] for d in daemon.devices()] == [[code] for *_, code in cases],
                "the reasons")


def test_a_table_that_is_cut_short_or_unknown_costs_only_its_own_readings(machine):
    dead_link = {"xgmi_status": [0] + [1] * 7}
    whole, listed = mi300x("1.8", **dead_link), mi300x("1.9", **dead_link)
    tables = [whole[:270], listed[:400], whole[:3] + b"\x63" + whole[4:], b"\x01", b"\xff" * 400]
    for card, content in zip(amd_cards(machine, *[{}] * len(tables)), tables):
        write_table(card, content)
    code, report = machine.once("correctness")
    assert code == 0
    assert [(codes(d), d["telemetry"]["power_watts"], d["telemetry"]["pcie_replays"],
             d["telemetry"]["clock_hertz"]) for d in report["devices"]] == [
        ([], 140, replays, None) for replays in (7, 7, None, None, None)]


def test_what_each_throttle_bit_means(machine):
    def common(bit, hotspot):
        return radeon(80, hotspot, 80, 0, 300, 2000, 1000, 2000, indep_throttle_status=1 << bit)[0]
    cases = [(common(0, 90), ["power_cap"]), (common(16, 90), ["power_cap"]), (common(36, 95), []),
             (common(36, 109), ["thermal"]), (common(38, 90), ["thermal"]),
             (common(47, 60), ["hardware_slowdown"]),
             (mi300x("1.4", throttle_status=0b00011), ["power_cap", "hardware_slowdown"]),
             (mi300x("1.5", throttle_status=0b10000), ["thermal"])]
    cards_with_tables(machine, [content for content, _ in cases])
    devices = machine.once("correctness")[1]["devices"]
    assert [device["telemetry"]["throttle_reasons"] for device in devices] == [names for _, names in cases]


def test_fans_clock_ceiling_and_board(machine):
    amd_cards(machine,
              {"hwmon/hwmon4/fan1_input": 868, "hwmon/hwmon4/fan1_max": 3300, "hwmon/hwmon4/pwm1": 51,
               "pp_dpm_sclk": "0: 500Mhz \n1: 2011Mhz *\n2: 2124Mhz ", "vbios_version": "113-D7120600-102"},
              {"hwmon/hwmon4/fan1_input": 0, "hwmon/hwmon4/fan1_max": 0, "hwmon/hwmon4/pwm1": 0,
               "pp_dpm_sclk": "S: 132Mhz *\n0: 500Mhz \n1: 2100Mhz ", "vbios_version": "113-M3000100-102",
               "product_number": "102-G30211-0C", "serial_number": "692412001234"})
    devices = machine.once("correctness")[1]["devices"]
    assert [[d["telemetry"][key] for key in ("fan_rpm", "fan_speed_ratio", "max_clock_hertz")]
            for d in devices] == [[868, 0.2, 2124e6], [None, None, 2100e6]]
    assert [(d["vbios"], d["part_number"], d["serial"]) for d in devices] == [
        ("113-D7120600-102", None, None), ("113-M3000100-102", "102-G30211-0C", "692412001234")]


@pytest.mark.parametrize("parameter, limits", [(-1, [128, 1966]), (500, [128, 500])])
def test_the_bad_page_limit_is_the_one_in_force_or_else_follows_the_parameter(machine, parameter, limits):
    pages = "\n".join(f"{page:#010x} : 0x00001000 : R" for page in range(128))
    amd_cards(machine, *[{"mem_info_vram_total": 192 * GIB, f"drm/card{n}/dev": f"226:{n}",
                          "ras/gpu_vram_bad_pages": pages} for n in (1, 9)])
    write_files(machine.sysfs, {"module/amdgpu/parameters/bad_page_threshold": parameter,
                                "kernel/debug/dri/1/ras/bad_page_cnt_threshold": 128})
    devices = machine.once("correctness")[1]["devices"]
    assert [device["telemetry"]["bad_page_limit"] for device in devices] == limits
    assert [codes(device) for device in devices] == [["replace_required"], []]


def exited_pid():
    process = subprocess.Popen(["true"])
    process.wait()
    return process.pid


def test_memory_is_unowned_only_where_no_live_process_can_hold_it(machine):
    amd_cards(machine, *[{"mem_info_vram_used": 70 * GIB}] * 5)
    write_files(machine.sysfs / KFD / "proc", {f"{exited_pid()}/vram_1008": 69 * GIB, "1/vram_1009": GIB})
    machine.add_drm_client(900, "blender", address(3), f"drm-memory-vram:\t{69 << 20} KiB")
    machine.add_drm_client(901, "amd-smi", address(4), "drm-memory-vram:\t12 KiB")

    def unowned():
        devices = machine.once("correctness")[1]["devices"]
        found = [device["telemetry"]["memory_unowned_bytes"] for device in devices]
        assert ["memory_leaked" in codes(device) for device in devices] == list(map(bool, found))
        return found
    assert unowned() == [70 * GIB, 69 * GIB, 0, 0, 70 * GIB]
    (machine.procfs / "self/ns/pid").unlink()
    (machine.procfs / "self/ns/pid").symlink_to("pid:[4026532999]")  # a container's
    assert unowned() == [None, 0, 0, 0, None]
