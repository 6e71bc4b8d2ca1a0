#!/bin/sh
# Tests each of a job's nodes, compares them, and names those to send back. docs/acceptance.md has more.
#
#     sbatch --nodelist='gpu[001-064]' --gpus-per-node=8 acceptance.sbatch all burn [OPTION]...
#
# The arguments are those of gpuwatchd --once. Submit it from a folder that every node can write.
# The job exits as gpuwatchctl compare does: with 0 only if every node is accepted.
#
#SBATCH --job-name=gpuwatch-acceptance
#SBATCH --output=gpuwatch-acceptance-%j.txt
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=120
# A node that dies is named as incomplete, and must not end the job.
#SBATCH --no-kill
#SBATCH --no-requeue
set -eu

reports=gpuwatch-acceptance-$SLURM_JOB_ID
mkdir "$reports"

# Each node's verdict is in its report. The deadline leaves time to compare them, even if a GPU hangs.
srun --kill-on-bad-exit=0 --wait=0 --no-kill --propagate=NONE --label --quiet \
    gpuwatchd --once --strict --deadline 110m --output "$reports/%h.json" --output "$reports/%h.html" "$@" \
    >/dev/null || true

exec gpuwatchctl compare "$reports" --expect "$SLURM_JOB_NODELIST" --output "$reports.html"
