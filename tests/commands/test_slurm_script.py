"""The SLURM scripts against a mock srun. tests/slurm_trial.sh uses a real SLURM."""

import os
import subprocess
from pathlib import Path

import pytest

LAUNCH = Path(__file__).resolve().parents[2] / "launch"
SRUN = '#!/bin/sh\necho "${NCGT_NUM_PROCESSES:-alone}" "${NCGT_PEER_TIMEOUT:-0}" "$@"\n'


@pytest.fixture
def submit(tmp_path):
    (tmp_path / "srun").write_text(SRUN)
    (tmp_path / "srun").chmod(0o755)

    def run(script, **given):
        job = {f"SLURM_{name}": str(value) for name, value in ({"JOB_ID": 7} | given).items()}
        job |= {"SLURMD_NODENAME": "localhost", "PATH": f"{tmp_path}:{os.environ['PATH']}"}
        command = ["bash", LAUNCH / f"slurm_{script}.sbatch"]
        return subprocess.run(command, env=job, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    ("given", "processes"),
    [
        ({"JOB_NUM_NODES": 1}, "alone"),
        ({"JOB_NUM_NODES": 3, "GPUS_ON_NODE": 4}, "3"),
        ({"JOB_NUM_NODES": 2, "NTASKS": 4}, "4"),
        ({"JOB_NUM_NODES": 2, "NTASKS_PER_NODE": 3}, "6"),
        ({"JOB_NUM_NODES": 1, "NTASKS": 4, "GPUS_ON_NODE": 4, "GPUS_PER_TASK": 1}, "4"),
    ],
)
def test_the_number_of_processes(submit, given, processes):
    result = submit("train", **given)
    assert (result.returncode, result.stdout.split()[0]) == (0, processes), result.stderr


def test_tasks_that_would_share_gpus_are_refused(submit):
    result = submit("train", JOB_NUM_NODES=1, NTASKS=4, GPUS_ON_NODE=4)
    assert (result.returncode, result.stdout) == (2, "") and "--ntasks-per-node=1" in result.stderr


def test_tasks_get_the_scripts_environment(submit):
    array = {f"ARRAY_TASK_{name}": 1 for name in ("MIN", "MAX", "COUNT", "ID")}
    for result in submit("train", JOB_NUM_NODES=2), submit("sweep", **array):
        assert "--export=ALL" in result.stdout.split()


def test_slurm_and_not_silence_tells_that_a_task_has_died(submit):
    _, seconds, *flags = submit("train", JOB_NUM_NODES=2).stdout.split()
    assert int(seconds) > 24 * 3600 and "--wait=120" in flags
