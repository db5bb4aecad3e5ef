#!/usr/bin/env bash
# Trains on all of this machine's GPUs, in one process. The arguments go to ncgt_jax.train.
#
#   launch/local_gpus.sh --config=configs/pubmed_hybrid.py --config.train.num_seeds=8
#
# CUDA_VISIBLE_DEVICES chooses among the GPUs, and PYTHON names the interpreter.
set -euo pipefail
exec "${PYTHON:-python}" -m ncgt_jax.train --config.runtime.platform=gpu "$@"
