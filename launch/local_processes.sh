#!/usr/bin/env bash
# Trains with several processes on this machine. The other arguments go to ncgt_jax.train.
#
#   launch/local_processes.sh 2 --config=configs/pubmed_hybrid.py
#
# NCGT_GPUS gives each process its GPUs, such as "0,1 2,3"; without it they train on the CPU.
# NCGT_COMMAND=pretrain pre-trains instead, and PYTHON names the interpreter.
set -euo pipefail

count=${1:-}
read -ra gpus <<<"${NCGT_GPUS:-}"
if [[ ! $count =~ ^[1-9][0-9]*$ ]]; then
    echo "Usage: $0 PROCESSES --config=FILE [flags of ncgt_jax.train]" >&2
    exit 2
elif ((${#gpus[@]} && ${#gpus[@]} != count)); then
    echo "Error: NCGT_GPUS has GPUs for ${#gpus[@]} processes, not for $count." >&2
    exit 2
fi
shift

python=${PYTHON:-python}
port=$("$python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
export NCGT_COORDINATOR=127.0.0.1:$port NCGT_NUM_PROCESSES=$count
platform=${NCGT_GPUS:+gpu}

ids=()
trap 'kill -TERM "${ids[@]}" 2>/dev/null || true' INT TERM USR1
for ((number = 0; number < count; number++)); do
    NCGT_PROCESS_ID=$number CUDA_VISIBLE_DEVICES=${gpus[number]:-} "$python" \
        -m "ncgt_jax.${NCGT_COMMAND:-train}" "--config.runtime.platform=${platform:-cpu}" "$@" &
    ids+=($!)
done

worst=0
for id in "${ids[@]}"; do
    # A signal ends `wait` early, while the process is still saving.
    while kill -0 "$id" 2>/dev/null; do wait "$id" || true; done
    wait "$id" || worst=$?
done
exit "$worst"
