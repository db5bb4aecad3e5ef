import shutil
import subprocess
import sys

import pytest


def assert_one_error(result, *parts):
    assert result.returncode == 1
    assert "Traceback" not in result.stderr and result.stderr.splitlines()[-1].startswith("Error:")
    assert all(part in result.stderr.splitlines()[-1] for part in parts), result.stderr


CORA = "--config=configs/cora_hybrid.py"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--config is required"),
        (["--config=configs/cora_hybird.py"], "Did you mean 'cora_hybrid'?"),
        ([CORA, "--config.train.epoch=3"], "Did you mean 'train.epochs'?"),
        ([CORA, "--config.context.method=hybird"], "Did you mean 'hybrid'?"),
        ([CORA, "--config.data.source=corra"], "Did you mean 'cora'?"),
        ([CORA, "config.context.k=3"], "Did you mean '--config.context.k=3'?"),
        ([CORA, "--wokdir=x"], "Did you mean '--workdir'?"),
        ([CORA, "--config.context.k=0"], "context.k must be at least 1, not 0"),
        ([CORA, "--config.context.k=many"], "--config.context.k=many"),
        ([CORA, "--config.model.heads=5"], "must be a multiple of model.heads (5)"),
    ],
)
def test_bad_flags(run_command, tmp_path, arguments, message):
    assert_one_error(run_command("train", *arguments, cwd=tmp_path), message)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return {'context': {'metrik': 'cosine'}}", "Did you mean 'context.metric'?"),
        ("return {'train': {'epochs': '5'}}", "train.epochs must be a whole number"),
        ("return 1 / 0", "line 2: ZeroDivisionError"),
    ],
)
def test_bad_config_files(run_command, tmp_path, body, message):
    (tmp_path / "mine.py").write_text(f"def get_config():\n    {body}\n")
    assert_one_error(run_command("train", "--config=mine.py", cwd=tmp_path), "mine.py", message)


def test_a_corrupt_checkpoint(run_command, tiny_run, tmp_path):
    workdir = shutil.copytree(tiny_run, tmp_path / "run")
    for path in workdir.glob("checkpoints/**/d/*"):
        path.write_bytes(path.read_bytes()[:50])
    assert_one_error(run_command("evaluate", f"--workdir={workdir}"), "checkpoint", "is damaged")


def test_half_a_job_of_several_processes(run_command, tmp_path):
    result = run_command("train", CORA, cwd=tmp_path, NCGT_NUM_PROCESSES="2")
    assert_one_error(result, "NCGT_COORDINATOR=''")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict --workdir=run --nodes=mine.csv --output=./mine.csv", "one of the inputs"),
        ("cluster --config=tiny.py --config.data.nodes=mine.csv --output=mine.csv", "the inputs"),
        ("evaluate --workdir=run --output=mine.csv", "must end in .json"),
        ("evaluate --workdir=run --output=run/run.json", "part of a run folder"),
        ("contexts --config=cora_hybrid --output=run/data/graph.npz", "part of a run folder"),
    ],
)
def test_an_output_never_replaces_an_input(
    run_command, tiny_files, tiny_run, tmp_path, arguments, message
):
    shutil.copytree(tiny_run, tmp_path / "run")
    shutil.copy(tiny_files / "tiny.py", tmp_path)
    # Not training's table, so that only the flag that names it shows it to be an input.
    mine = (tiny_files / "nodes.csv").read_bytes().replace(b"x0", b"mine")
    (tmp_path / "mine.csv").write_bytes(mine)
    assert_one_error(run_command(*arguments.split(), cwd=tmp_path), message)
    assert (tmp_path / "mine.csv").read_bytes() == mine


def run_after(setup, name, *arguments):
    """Runs a command in a process where the Python in `setup` has run first."""
    program = f"{setup}\nimport runpy\nrunpy.run_module('ncgt_jax.{name}', run_name='__main__')"
    command = [sys.executable, "-c", program, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


# A limit on the size of files fails Orbax's writes as a full disk does.
NO_ROOM_TO_SAVE = """
import resource
from ncgt_jax.runs import checkpoints
def save(*arguments, save=checkpoints.save):
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
    save(*arguments)
checkpoints.save = save
"""


def test_a_full_disk_at_a_checkpoint(run_command, tiny_files, tmp_path):
    flags = f"--config={tiny_files / 'tiny.py'}", f"--workdir={tmp_path}"
    result = run_after(NO_ROOM_TO_SAVE, "train", *flags)
    assert_one_error(result, str(tmp_path / "checkpoints"), "File too large", "resumes")
    assert run_command("train", *flags).returncode == 0


FAILING_COMMAND = """
import sys, jax
from ncgt_jax.commands import cli
from ncgt_jax.commands import peers
cause = sys.argv.pop()
peers._is_joined = lambda: True
def main(command):
    raise jax.errors.JaxRuntimeError(cause)
cli.Command("").run(main)
"""


@pytest.mark.parametrize(
    ("cause", "is_lost"),
    [
        ("INTERNAL: NCCL operation ncclCommInitRank failed: unhandled system error", False),
        ("UNKNOWN: Gloo context initialization failed: Connection refused", False),
        ("INTERNAL: NCCL operation failed: remote process exited or there was a network", True),
        ("UNKNOWN: Gloo all-reduce failed: Connection closed by peer", True),
        ("UNAVAILABLE: failed to connect to all addresses\n/CoordinationService/Barrier", True),
    ],
)
def test_only_a_lost_peer_is_a_reason_to_resume(cause, is_lost):
    command = [sys.executable, "-c", FAILING_COMMAND, cause]
    result = subprocess.run(command, capture_output=True, text=True)
    assert_one_error(result, *cause.splitlines())
    assert ("resume" in result.stderr) == is_lost


ASK_FOR_TOO_MUCH = """
import jax.numpy as jnp
from ncgt_jax.commands import startup
startup.start_jax = lambda *_: jnp.zeros((2**30, 2**28)).block_until_ready()
"""


def test_a_device_out_of_memory():
    result = run_after(ASK_FOR_TOO_MUCH, "train", "--config=cora_hybrid")
    assert_one_error(result, "out of memory", "runtime.micro_batch", "runtime.seeds_per_device")
