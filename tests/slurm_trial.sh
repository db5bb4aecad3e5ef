#!/usr/bin/env bash
# Runs the SLURM scripts through a real, private SLURM: two CPU nodes on this machine's loopback.
# It needs root, Debian's slurm-wlm and munge, and a `python` that imports ncgt_jax.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
cluster=$(mktemp -d)
chmod 755 "$cluster"
cd "$cluster"

daemons=()
clean_up() {
    local status=$?
    ((status == 0)) || tail -n 25 ./*.log ./*.out
    timeout 10 scancel --me || true
    kill "${daemons[@]}"
    wait
    rm -rf "$cluster"
}
trap clean_up EXIT

eventually() {
    for _ in $(seq 600); do
        "$@" 2>/dev/null && return
        sleep 1
    done
    echo "Gave up waiting for: $*" >&2
    return 1
}

start_slurm() {
    cat >slurm.conf <<END
ClusterName=trial
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=16817
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$cluster/munge.socket,cred_expire=10
StateSaveLocation=$cluster/state
SlurmdSpoolDir=$cluster/spool_%n
SlurmctldPidFile=$cluster/slurmctld.pid
SlurmdPidFile=$cluster/slurmd_%n.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=2
MinJobAge=3600
NodeName=n1 NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 Port=16818 CPUs=1
NodeName=n2 NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 Port=16819 CPUs=1
PartitionName=trial Nodes=n1,n2 Default=YES
END
    export SLURM_CONF=$cluster/slurm.conf
    mungekey --create --keyfile=munge.key
    munged --foreground --force --socket="$cluster/munge.socket" --key-file=munge.key \
        --pid-file=munge.pid --seed-file=munge.seed &>munged.log &
    daemons+=($!)
    eventually test -S munge.socket
    slurmctld -D &>slurmctld.log &
    daemons+=($!)
    for node in n1 n2; do
        slurmd -D -N $node &>$node.log &
        daemons+=($!)
    done
}

has_left() { [[ -z $(squeue --noheader --jobs="$1") ]]; }

# Waits for a job, and checks that each of its parts completed and that one restarted this often.
expect() {
    eventually has_left "$1"
    scontrol --oneliner show job "$1" >job.txt
    grep -q "Restarts=$2 " job.txt
    if grep -v JobState=COMPLETED job.txt; then return 1; fi
}

submit() { sbatch --parsable --export=ALL,NCGT_SETUP="$cluster/site.sh" "$@"; }

start_slurm
PYTHONPATH=$root/tests python -c 'import pathlib, synthetic; synthetic.write_tiny(pathlib.Path())'
echo "export NCGT_HOST=127.0.0.1 NCGT_CACHE_DIR=$cluster/cache JAX_NUM_CPU_DEVICES=2" >site.sh
train=("$root/launch/slurm_train.sbatch" --config=tiny.py --config.train.epochs=1500)

job=$(submit "${train[@]}" --workdir=one)
expect "$job" 0
grep -q "Test accuracy" "slurm-$job.out"
echo "Passed: one node."

job=$(submit --nodes=2 "${train[@]}" --workdir=two)
expect "$job" 0
grep -q "4 × cpu, in 2 processes" "slurm-$job.out"
echo "Passed: two nodes."

job=$(submit --nodes=2 "${train[@]}" --workdir=requeued)
eventually test -s requeued/metrics.jsonl
scancel --signal=USR1 "$job" # What SLURM sends near the time limit.
expect "$job" 1
grep -q Resuming "slurm-$job.out"
cmp two/metrics.jsonl requeued/metrics.jsonl
cmp two/results.json requeued/results.json
echo "Passed: two nodes saved, requeued, and resumed to the undisturbed result."

grid=(--config=tiny.py "--grid=context.k=2,3,4" "--grid=context.m=2,3" --workdir=sweep)
job=$(submit --array=1-3 "$root/launch/slurm_sweep.sbatch" "${grid[@]}")
eventually grep -q "Cell 1" "slurm-${job}_1.out"
scancel --signal=USR1 "${job}_1"
expect "$job" 1
grep -q "Cells: 6 done" "slurm-${job}"_*.out
echo "Passed: a sweep as a job array, with one job requeued."
