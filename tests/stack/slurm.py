"""A real slurmctld and its slurmds, and three nodes that run the files of etc/slurm."""

import os
import shutil
import signal
import stat
import subprocess

from fleet import NAMES, Fleet
from harness import BUILD, PATIENCE, SOURCE, wait_until, write_files
from nodes import address

CONFIG = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={4}
SlurmUser=root
AuthInfo=socket={0}/munge.sock
StateSaveLocation={0}/controller
SlurmctldPidFile={0}/controller.pid
SlurmdSpoolDir={0}/spool-%n
SlurmdPidFile={0}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
GresTypes=gpu
MailProg=/bin/true
NodeName=n[1-{1}] NodeHostname=localhost NodeAddr=127.0.0.1 Port=[{2}-{3}] CPUs=2 Gres=gpu:2
PartitionName=all Nodes=ALL Default=YES
PartitionName=again Nodes=ALL
"""


def replace(text, old, new):
    assert old in text
    return text.replace(old, new)


class SlurmServers:
    """For a subclass of fleet.Servers."""

    def configure(self, names, more=""):
        """Clusters of different sizes take different ports, and so can run side by side."""
        folder, port = self.folder, 17000 + 100 * len(names)
        self.env = {"PATH": "/usr/sbin:/usr/bin", "SLURM_CONF": str(folder / "slurm.conf")}
        (folder / "slurm.conf").write_text(
            CONFIG.format(folder, len(names), port + 1, port + len(names), port) + more)
        for number in range(2):
            os.mknod(folder / f"nvidia{number}", stat.S_IFCHR | 0o666, os.makedev(1, 3))
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/nvidia[0-1]\n")

    def start_servers(self, names):
        folder = self.folder
        self.run("mungekey", "-c", "-k", folder / "munge.key")
        self.serve("munge", "munged", "-F", "-f", f"--key-file={folder}/munge.key",
                   f"--socket={folder}/munge.sock", f"--pid-file={folder}/munge.pid",
                   f"--seed-file={folder}/munge.seed", env=self.env)
        self.wait(lambda: (folder / "munge.sock").exists(), "munge")
        self.controller = self.serve("controller", "slurmctld", "-D", env=self.env)
        self.slurmds = {name: self.serve(f"slurmd-{name}", "slurmd", "-D", "-N", name, env=self.env)
                        for name in names}
        self.wait(lambda: self.run("sinfo", "-h", "-p", "all", "-o", "%D %T") == f"{len(names)} idle",
                  "the nodes")

    def attempt(self, *command):
        return subprocess.run([str(word) for word in command], env=self.env, cwd=self.folder,
                              stdout=subprocess.PIPE, text=True, timeout=PATIENCE)

    def run(self, *command):
        done = self.attempt(*command)
        done.check_returncode()
        return done.stdout.strip()

    def wait(self, condition, what):
        return wait_until(condition, lambda: f"{what}\n{self.logs()}")


class Slurm(SlurmServers, Fleet):
    def __init__(self):
        super().__init__()
        shipped = replace((SOURCE / "etc/slurm/gpuwatch.conf").read_text(), "/etc/slurm", str(self.folder))
        shipped = replace(replace(shipped, "Interval=90", "Interval=1"), ",CYCLE", "")
        self.configure(NAMES, replace(shipped, "=nohold", "=batch_sched_delay=0,nohold"))
        for machine in self.machines.values():  # the minors are not in PCI order, as on many real nodes
            write_files(machine.procfs / "driver/nvidia/gpus", {
                f"{address(n)}/information": f"Model: \t\t H100\nDevice Minor: \t {1 - n}" for n in range(2)})
        self.set_flags("")
        self.start_servers(NAMES)
        self.wait_in_service()

    def set_flags(self, flags):
        """The shipped hook, told where things are here. Returns once every earlier run of it has ended."""
        self.flags = flags
        hook = (SOURCE / "etc/slurm/gpuwatch-hook").read_text()
        hook = replace(hook, "--syslog --gpu-map=auto --budget=10%",
                       f"--socket={self.folder}/$SLURMD_NODENAME/control.sock "
                       f"--root={self.folder}/$SLURMD_NODENAME {flags}")
        sanitizers = "".join(f"export {k}={v}\n" for k, v in os.environ.items() if k.endswith("SAN_OPTIONS"))
        hook = replace(hook, "PATH=/usr/local/bin:/usr/bin", f"PATH={BUILD}\n{sanitizers}"
                       f"export SLURM_CONF={self.folder}/slurm.conf\n"
                       f"exec >>{self.folder}/${{SLURM_SCRIPT_CONTEXT:-hook}}.log 2>&1")
        (self.folder / "hook.new").write_text(hook)
        (self.folder / "hook.new").chmod(0o755)
        (self.folder / "hook.new").rename(self.folder / "gpuwatch-hook")
        # A shell keeps its script open.
        find = ["find", "/proc", "-maxdepth", "3", "-lname", f"{self.folder}/gpuwatch-hook (deleted)"]
        self.wait(lambda: not subprocess.run(find, capture_output=True).stdout, "the earlier hooks")

    def fix_gpu(self, name):
        super().fix_gpu(name)
        self.set_flags(self.flags)  # or a health check that saw the fault could drain after the resume

    def hook(self, step, name, *flags, **env):
        """By hand, with no more in its environment than Slurm gives."""
        command = self.machines[name].ctl_command("slurm", step, *flags)
        return subprocess.run(command,
                              env={"SLURM_CONF": self.env["SLURM_CONF"], "SLURMD_NODENAME": name, **env},
                              capture_output=True, text=True, timeout=PATIENCE)

    def drains(self):
        lines = self.run("sinfo", "-h", "-N", "-p", "all", "-o", "%N|%T|%E").splitlines()
        return {name: reason for name, state, reason in (line.split("|", 2) for line in lines)
                if "drain" in state}

    def wait_in_service(self):
        """A resumed node takes no job until Slurm next hears from it, which a SIGHUP brings about."""
        for line in self.run("sinfo", "-h", "-N", "-p", "all", "-o", "%N %T").splitlines():
            if line.endswith("idle*"):
                self.slurmds[line.split()[0]].send_signal(signal.SIGHUP)
        self.wait(lambda: self.run("sinfo", "-h", "-p", "all", "-o", "%D %T") == "3 idle", "idle nodes")
        for daemon in self.daemons.values():
            daemon.wait_node("healthy")

    def submit(self, *flags):
        """A job that runs until end() is called."""
        script = "touch started-$SLURM_JOB_ID; while ! [ -e ended-$SLURM_JOB_ID ]; do sleep 0.1; done"
        return self.run("sbatch", "--parsable", "-o", "/dev/null", "--wrap", script, *flags)

    def start_job(self, *flags):
        job = self.submit(*flags)
        self.wait(lambda: (self.folder / f"started-{job}").exists(), "the job")
        return job

    def end(self, job):
        (self.folder / f"ended-{job}").touch()
        self.wait(lambda: job not in self.run("squeue", "-h", "-o", "%A").split(), "the job's end")

    def running(self):
        """The jobs that have started and not been told to end, oldest first."""
        started = sorted(int(path.name.split("-")[1]) for path in self.folder.glob("started-*"))
        return [str(job) for job in started if not (self.folder / f"ended-{job}").exists()]

    def restart_daemon(self, name, **settings):
        """With no memory of earlier tests."""
        self.daemons[name].stop()
        shutil.rmtree(self.machines[name].state)
        daemon = self.start_daemon(name, **settings)
        daemon.wait_node("healthy")
        return daemon

    def said(self, step):
        return (self.folder / f"{step}.log").read_text()
