"""RDMA adapters in a machine's sysfs, laid out and worded as Linux 6.12 has them."""

import shutil

from harness import SLOW, write_files

OFTEN = {**SLOW, "probe.correctness.interval": "1h", "telemetry.interval": "100ms"}
ACTIVE = {"state": "4: ACTIVE", "phys_state": "5: LinkUp"}

# Those of a healthy H100 host. Its counters have never been reset, and one is at its maximum.
CONNECTX7 = {"hca_type": "MT4129", "fw_ver": "28.41.1000", "board_id": "MT_0000000838"}
BLUEFIELD3 = {"hca_type": "MT41692", "fw_ver": "32.38.3056", "board_id": "MT_0000000884"}
NDR = {"link_layer": "InfiniBand", "rate": "400 Gb/sec (4X NDR)"}
MLX5_COUNTERS = {
    **{f"counters/{name}": 0 for name in (
        "symbol_error", "link_error_recovery", "link_downed", "port_rcv_remote_physical_errors",
        "port_xmit_discards", "port_xmit_constraint_errors", "port_rcv_constraint_errors",
        "local_link_integrity_errors", "VL15_dropped")},
    "counters/excessive_buffer_overrun_errors": 15, "counters/port_rcv_errors": 14,
    "counters/port_rcv_switch_relay_errors": 1, "counters/port_xmit_wait": 2489603687,
    "counters/port_xmit_data": 230442669431839, "counters/port_rcv_data": 230539874932483,
    **{f"hw_counters/{name}": 0 for name in (
        "local_ack_timeout_err", "packet_seq_err", "implied_nak_seq_err", "rnr_nak_retry_err")},
    "hw_counters/lifespan": 12, "hw_counters/roce_adp_retrans": 3}


class Adapter:
    """One device with one port. Without an address it has no `device` link, as a software device."""

    def __init__(self, machine, name, address=None, card=CONNECTX7, port={**NDR, **MLX5_COUNTERS},
                 bridge=".", files=()):
        self.id, self.folder = f"{name}/1", machine.sysfs / "class/infiniband" / name
        self.port = self.folder / "ports/1"
        new = machine.folder / "new-adapter"  # it appears whole, since a daemon may be looking
        write_files(new, card)
        write_files(new / "ports/1", {**ACTIVE, **port})
        if address:
            link = machine.add_pci(address, 0x15B3, 0x020700, "mlx5_core", bridge, files)
            (new / "device").symlink_to(link.resolve())
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        new.rename(self.folder)

    def set(self, **files):
        write_files(self.port, files)

    def count(self, **counters):
        write_files(self.port / "counters", counters)

    def go_down(self):
        """A port with no link shows the lowest rate."""
        self.set(state="1: DOWN", phys_state="2: Polling", rate="10 Gb/sec (4X SDR)")

    def come_up(self):
        self.set(rate=NDR["rate"], **ACTIVE)

    def remove(self):
        shutil.rmtree(self.folder.rename(self.folder.parents[2] / "removed"))


def h100_adapters(machine):
    """Eight NDR ports and a BlueField's Ethernet bond, by their devices' names."""
    adapters = {f"mlx5_{n}": Adapter(machine, f"mlx5_{n}") for n in (0, 1, 4, 5, 6, 7, 8, 9)}
    adapters["mlx5_1"].count(link_downed=255, port_rcv_switch_relay_errors=2)
    bond = {"link_layer": "Ethernet", "rate": "200 Gb/sec (2X NDR)", **MLX5_COUNTERS}
    return {**adapters, "mlx5_bond_0": Adapter(machine, "mlx5_bond_0", card=BLUEFIELD3, port=bond)}


def boot_long_ago(machine):
    """Early in a boot, a port that has not come up is not yet at fault, and this host may be new."""
    machine.trouble("long_uptime").touch()


def ports_of(daemon):
    return {port["id"]: port for port in daemon.get("/v1/ports").json["ports"]}
