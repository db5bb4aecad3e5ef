#!/usr/bin/env bash
#SBATCH --job-name=ncgt
#SBATCH --ntasks-per-node=1
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
#
# Trains on one node or several, with one process a node that uses all of its GPUs. Near the time
# limit it saves, requeues and resumes. The arguments go to ncgt_jax.train.
#
#   sbatch --gpus-per-node=4 launch/slurm_train.sbatch --config=configs/arxiv_skipgram.py
#   sbatch --nodes=2 --gpus-per-node=4 launch/slurm_train.sbatch --config=configs/arxiv_sbert.py
#
# docs/clusters.md lists the variables that this reads.
# shellcheck disable=SC1090  # The file is the site's own.
[[ -z ${NCGT_SETUP:-} ]] || source "$NCGT_SETUP" || exit
set -euo pipefail

command=("${PYTHON:-python}" -m "ncgt_jax.${NCGT_COMMAND:-train}")
[[ -z ${SLURM_GPUS_ON_NODE:-} ]] || command+=(--config.runtime.platform=gpu)
# Given only --ntasks-per-node, SLURM 23.02.0 to 23.02.4 set no SLURM_NTASKS.
tasks=${SLURM_NTASKS:-$((SLURM_JOB_NUM_NODES * ${SLURM_NTASKS_PER_NODE:-1}))}
if ((tasks > SLURM_JOB_NUM_NODES)) && [[ -n ${SLURM_GPUS_ON_NODE:-} && -z ${SLURM_GPUS_PER_TASK:-} ]]; then
    echo "Error: each task would take all of its node's GPUs. Use --ntasks-per-node=1." >&2
    exit 2
fi
if ((tasks > 1)); then
    export NCGT_COORDINATOR=${NCGT_HOST:-$SLURMD_NODENAME}:${NCGT_PORT:-$((20000 + SLURM_JOB_ID % 10000))}
    export NCGT_NUM_PROCESSES=$tasks
    # A suspended job is silent for long. If a task dies, srun's --wait ends the rest instead.
    export NCGT_PEER_TIMEOUT=${NCGT_PEER_TIMEOUT:-604800}
    # shellcheck disable=SC2016  # Each task expands its own number.
    command=(bash -c 'NCGT_PROCESS_ID=$SLURM_PROCID exec "$@"' task "${command[@]}")
fi

status=0
# Without --export=ALL, a step inherits sbatch's --export, and loses what was set here.
srun --export=ALL --wait=120 ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} \
    "${command[@]}" "$@" || status=$?
if ((status == 75 && ${SLURM_RESTART_COUNT:-0} < ${NCGT_MOST_REQUEUES:-20})); then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
