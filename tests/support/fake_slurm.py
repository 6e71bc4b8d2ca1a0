"""Slurm's commands for one node, n1, in the words of Slurm 22.05. tests/stack has real Slurm."""

from harness import write_files

PREAMBLE = """#!/bin/sh
cd "${0%/*}" && name=${0##*/} && echo "$name $*" >>calls
[ -e "$name.hangs" ] && exec sleep 60
if [ -e "$name.failures" ] && [ "$(grep -c "^$name " calls)" -le "$(cat "$name.failures")" ]; then
    echo "$name: error: Unable to contact slurm controller (connect failure)" >&2
    exit 1
fi
"""
COMMANDS = {
    "sinfo": """if [ -e reason ]; then echo "n1|drained|gpu:2|$(cat reason)"
                else echo 'n1|idle|gpu:2|none'; fi""",
    "squeue": """for word; do case $word in --jobs=*) job=${word#*=} ;; esac; done
                 [ -e "job-$job" ] && echo "$job $(cat "job-$job")" && exit
                 echo 'slurm_load_jobs error: Invalid job id specified' >&2; exit 1""",
    "scontrol": """for word; do case $word in
                       Reason=*) printf '%s\\n' "${word#*=}" >reason ;;
                       State=RESUME) rm reason ;;
                   esac; done""",
    "sacct": """[ -e accounts ] && exec cat accounts
                echo 'Slurm accounting storage is disabled' >&2; exit 1""",
    "sacctmgr": "echo ' Modified jobs...'",
}


class FakeSlurm:
    def __init__(self, machine):
        self.machine, self.folder = machine, machine.folder / "slurm"
        write_files(self.folder, {name: PREAMBLE + script for name, script in COMMANDS.items()})
        for name in COMMANDS:
            (self.folder / name).chmod(0o755)
        (self.folder / "calls").touch()

    def hook(self, step, *flags, job=7, gpus="0,1"):
        return self.machine.ctl("slurm", step, "--enforce", "--slurm-bin", self.folder, *flags,
                                SLURMD_NODENAME="n1", SLURM_JOB_ID=str(job), SLURM_JOB_GPUS=gpus,
                                SLURM_JOB_USER="ada")

    def set_job(self, job, state):
        write_files(self.folder, {f"job-{job}": state})

    def set_accounts(self, *lines):
        """What sacct prints, as JobIDRaw|JobID|NNodes|COMMENT."""
        write_files(self.folder, {"accounts": "\n".join(lines)})

    def fail(self, command, times=10**6):
        """Its first calls fail, counted from the start of the test."""
        write_files(self.folder, {f"{command}.failures": times})

    def hang(self, command):
        (self.folder / f"{command}.hangs").touch()

    @property
    def calls(self):
        return (self.folder / "calls").read_text().splitlines()

    @property
    def reason(self):
        """Why the node is drained, or None."""
        path = self.folder / "reason"
        return path.read_text().strip() if path.exists() else None
