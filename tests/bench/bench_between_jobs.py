"""What the Slurm prolog and epilog add to a job, and whether a node's GPUs are checked side by side."""

import getpass
import shutil
import statistics
import time

from bench import run, show
from harness import SLOW, gpu, write_files
from nodes import address, h100s

JOBS = 21
GPUS = 3  # so that a job has only some, and the prolog must ask slurmd which


def configure_slurmd(machine):
    """Enough for `slurmd -G`, which starts no server and contacts none."""
    folder = machine.folder
    write_files(folder, {
        "slurm.conf": f"ClusterName=bench\nSlurmctldHost=localhost\nSlurmdUser={getpass.getuser()}\n"
                      f"SlurmdSpoolDir={folder}\nSelectType=select/cons_tres\nGresTypes=gpu\n"
                      f"ProctrackType=proctrack/linuxproc\n"
                      f"NodeName=n1 NodeHostname=localhost Gres=gpu:{GPUS}",
        "gres.conf": f"Name=gpu File={folder}/nvidia[0-{GPUS - 1}]"})
    for n in range(GPUS):
        (folder / f"nvidia{n}").symlink_to("/dev/null")
        write_files(machine.procfs, {f"driver/nvidia/gpus/{address(n)}/information": f"Device Minor: \t {n}"})


def seconds_added(machine, job, gpus, gpu_map):
    start = time.monotonic()
    for step, word in (("prolog", "held"), ("epilog", "released")):
        said = machine.ctl("slurm", step, "--gpu-map", gpu_map, "--root", machine.folder, "--node=n1",
                           "--drain-on=no_runtime,cannot_probe:30s,paused", SLURM_JOB_ID=str(job),
                           SLURM_JOB_GPUS=gpus, SLURM_CONF=str(machine.folder / "slurm.conf")).stdout
        assert said.startswith(word) and f": ok: {len(gpus.split(','))} device" in said, said
    return time.monotonic() - start


def median_added(machine, gpus, gpu_map="pci", jobs=JOBS):
    return statistics.median(seconds_added(machine, job, gpus, gpu_map) for job in range(jobs))


def main(machine):
    h100s(machine, GPUS)
    machine.fake(*(gpu(n, sm=[5, 0]) for n in range(GPUS)))  # PoCL has no matrix engine
    configure_slurmd(machine)
    daemon = machine.start(SLOW)
    daemon.wait_node("healthy")
    seconds = median_added(machine, "0,1")
    show("prolog and epilog, two devices, --gpu-map=pci", f"{seconds:.2f} s", "under 1 s", seconds < 1)
    if shutil.which("slurmd", path="/usr/sbin:/usr/local/sbin"):
        seconds = median_added(machine, "0,1", "auto")
        show("  with the default map, which runs slurmd -G", f"{seconds:.2f} s", "under 1 s", seconds < 1)
    else:
        print("  the default map is not measured: it needs slurmd and scontrol", flush=True)

    # The CPU now does the 200 ms of each device too, which on a GPU would not be the host's.
    daemon.control("POST", "/v1/runs?probes=precision,instructions&wait=10m")
    seconds = median_added(machine, "0", jobs=7)
    show("  one device, once more than fp32 has qualified", f"{seconds:.2f} s", "under 1 s", seconds < 1)
    daemon.stop()
    daemon = machine.start({**SLOW, "probes.after_job": "off"})
    daemon.wait_node("healthy")

    # The launches now wait, as they do on a GPU, rather than share this machine's cores.
    machine.fake(*(gpu(n, mflops=300) for n in range(GPUS)))
    ratio = median_added(machine, "0,1", jobs=3) / median_added(machine, "0", jobs=3)
    show("  two slow devices, over one", f"{ratio:.2f}x", "under 1.5x", ratio < 1.5)


if __name__ == "__main__":
    run(main)
