#!/usr/bin/env bash
#SBATCH --job-name=ncgt-sweep
#SBATCH --array=0-7
#SBATCH --ntasks=1
#SBATCH --signal=USR1@60
#SBATCH --requeue
#SBATCH --open-mode=append
#
# Shares a sweep's cells among the jobs of an array. They fill one folder, and the last to finish
# writes the whole tables. The arguments go to ncgt_jax.sweep.
#
#   sbatch --array=0-15 --gpus=1 launch/slurm_sweep.sbatch --config=configs/sweeps/ncgt_table2.py
#
# docs/clusters.md lists the variables that this reads.
# shellcheck disable=SC1090  # The file is the site's own.
[[ -z ${NCGT_SETUP:-} ]] || source "$NCGT_SETUP" || exit
set -euo pipefail

if ((SLURM_ARRAY_TASK_MAX - SLURM_ARRAY_TASK_MIN + 1 != SLURM_ARRAY_TASK_COUNT)); then
    echo "Error: --array must be a range with no gaps, such as 0-15." >&2
    exit 2
fi
shard=$((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN))/$SLURM_ARRAY_TASK_COUNT
command=("${PYTHON:-python}" -m ncgt_jax.sweep "--shard=$shard")
[[ -z ${SLURM_GPUS_ON_NODE:-} ]] || command+=(--config.runtime.platform=gpu)

status=0
# Without --export=ALL, a step inherits sbatch's --export, and loses what was set here.
srun --export=ALL ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} \
    "${command[@]}" "$@" || status=$?
if ((status == 75 && ${SLURM_RESTART_COUNT:-0} < ${NCGT_MOST_REQUEUES:-20})); then
    scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
fi
exit "$status"
