#!/bin/sh
# Tests a job's nodes and the links between them, and names those at fault. docs/links.md has more.
#
#     sbatch --nodes=64 --gpus-per-node=8 cluster-test.sbatch [PROBE]... [OPTION]...
#
# The report is in the job's output. The job exits with 0 for go, 1 for no-go and 2 if it cannot tell.
#
#SBATCH --job-name=gpuwatch-cluster
#SBATCH --output=gpuwatch-cluster-%j.txt
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=60
# A node that dies is named in the report, and must not end the job.
#SBATCH --no-kill
#SBATCH --no-requeue
set -eu

GPUWATCH_JOB_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
export GPUWATCH_JOB_TOKEN

# Nor must a rank that exits early. The ranks keep slurmd's limit on locked memory, which RDMA needs.
exec srun --kill-on-bad-exit=0 --wait=0 --no-kill --propagate=NONE gpuwatchd --once cluster "$@"
