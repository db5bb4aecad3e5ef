"""Real processes, stopped by real signals, on one device, several, and several processes."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from signal import SIGABRT, SIGKILL, SIGTERM, SIGUSR1

import numpy as np
import pytest
from synthetic import PROPAGATED_SETTINGS, RECIPE_SETTINGS

from ncgt_jax import fit, load, processes
from ncgt_jax.config.schema import flatten
from ncgt_jax.errors import Interrupted
from ncgt_jax.learners import networks
from ncgt_jax.runs.folder import RunFolder
from ncgt_jax.training.signals import deferred_signals

LAUNCH = Path(__file__).resolve().parents[2] / "launch"
ON_CPU = {"JAX_PLATFORMS": "cpu"}  # Only a CPU can be made into several devices.
EVERY_EPOCH = {"runtime.checkpoint_seconds": 0}
MLP = {"model.architecture": "mlp"}  # Each of several processes compiles afresh, and this soonest.
BALANCED = {"consistency.balance": 1.0, "model.normalize": "rows"}


def outcome(workdir):
    return [(workdir / name).read_text() for name in ("results.json", "metrics.jsonl")]


def first_losses(workdir):
    history = RunFolder(workdir).history()
    early = sorted((e["seed"], e["epoch"], e["train_loss"], e["val_loss"]) for e in history)
    return [row for row in early if row[1] <= 6]


def epochs_logged(workdir):
    path = workdir / "metrics.jsonl"
    return path.read_text().count("\n") if path.exists() else 0


def flags_for(tiny_files, workdir, settings):
    flags = (f"--config.{name}={value}" for name, value in settings.items())
    return f"--config={tiny_files / 'tiny.py'}", f"--workdir={workdir}", *flags


@pytest.fixture
def train(start, tiny_files):
    def start_one(workdir, settings, **named):
        return start("train", *flags_for(tiny_files, workdir, settings), **named)

    return start_one


@pytest.fixture
def train_pair(train):
    def start_both(workdir, settings, before=("", "")):
        with socket.create_server(("127.0.0.1", 0)) as free:
            job = ON_CPU | {"NCGT_COORDINATOR": f"127.0.0.1:{free.getsockname()[1]}"}
        job |= {"NCGT_NUM_PROCESSES": "2", "NCGT_PEER_TIMEOUT": "15"}
        settings = settings | {"runtime.cpu_devices": 2}
        return [
            train(workdir, settings, before=program, NCGT_PROCESS_ID=str(number), **job)
            for number, program in enumerate(before)
        ]

    return start_both


@pytest.fixture
def train_here(tiny_graph, tiny_config):
    def finished(workdir, settings):
        fit(tiny_graph, tiny_config.updated(settings), workdir=workdir)
        return workdir

    return finished


def test_three_devices_give_one_devices_losses(train, tiny_run, tmp_path):
    assert "3 × cpu" in train(tmp_path, {"runtime.cpu_devices": 3}, **ON_CPU).finish().stderr
    np.testing.assert_allclose(first_losses(tmp_path), first_losses(tiny_run), atol=1e-5)


def test_shards_agree_on_the_balanced_consistency_loss(train, train_here, tmp_path):
    settings = flatten(RECIPE_SETTINGS) | BALANCED | {"train.num_seeds": 1}
    train(tmp_path / "three", settings | {"runtime.cpu_devices": 3}, **ON_CPU).finish()
    train_here(tmp_path / "one", settings)
    np.testing.assert_allclose(*map(first_losses, tmp_path.iterdir()), atol=1e-5)


def test_sigkill_at_any_point_resumes_to_the_same_result(train, tiny_run, tmp_path):
    def is_saving():
        return epochs_logged(tmp_path) > 2 and any(tmp_path.glob("checkpoints/*tmp*"))

    for moment in (tmp_path / "run.json").exists, is_saving, lambda: epochs_logged(tmp_path) > 31:
        job = train(tmp_path, EVERY_EPOCH)
        job.wait_until(moment)
        job.send(SIGKILL)
        job.finish(-SIGKILL)
    assert "Resuming" in train(tmp_path, {}).finish().stderr
    assert outcome(tmp_path) == outcome(tiny_run)
    assert load(tmp_path).evaluate() == json.loads(outcome(tmp_path)[0])


SIGNAL_WHILE_READING = """
import signal
from ncgt_jax.commands import startup
def plainly():
    signal.raise_signal(signal.SIGUSR1)
class in_a_finaliser:
    def __del__(self):
        plainly()
def as_another_error():
    try:
        plainly()
    except BaseException as error:
        raise ImportError("initialization failed") from error
def read_graph(config, read=startup.read_graph):
    {}()
    return read(config)
startup.read_graph = read_graph
"""


@pytest.mark.parametrize("how", ["plainly", "in_a_finaliser", "as_another_error"])
def test_a_signal_before_training_is_never_lost(train, how, tmp_path):
    log = train(tmp_path, MLP, before=SIGNAL_WHILE_READING.format(how)).finish(75).stderr
    assert log == "Stopped by a signal. Run the same command to resume.\n"


def test_long_work_heeds_a_signal_that_was_only_noted(
    train_here, tiny_graph, tiny_config, tmp_path, monkeypatch, request
):
    request.addfinalizer(processes.stop_signals.clear)
    finish = RunFolder.write

    def write(folder, name, *rest):
        if folder.path.name == "trees":
            processes.stop_signals.append(SIGUSR1)
        return finish(folder, name, *rest)

    monkeypatch.setattr(RunFolder, "write", write)
    with pytest.raises(Interrupted) as raised:
        train_here(tmp_path, {"train.learner": "trees", "trees.rounds": 2})
    assert "grow" in [frame.name for frame in raised.traceback]

    monkeypatch.setattr("jax.process_count", lambda: 2)
    with pytest.raises(Interrupted) as raised:
        networks.select(tiny_graph, tiny_config, tiny_graph.train, None)
    assert "build_blocks" in [frame.name for frame in raised.traceback]

    monkeypatch.setattr("signal.raise_signal", lambda _: None)
    with deferred_signals() as received:
        assert SIGUSR1 in received


@pytest.fixture(scope="module")
def undisturbed_pair(tiny_files, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("pair")
    result = subprocess.run(
        [LAUNCH / "local_processes.sh", "2", *flags_for(tiny_files, workdir, MLP)],
        env=os.environ | ON_CPU | {"PYTHON": sys.executable, "JAX_NUM_CPU_DEVICES": "2"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    assert "4 × cpu, in 2 processes" in result.stderr
    assert result.stdout.count("Test accuracy") == 1
    return workdir


def test_two_processes_give_the_losses_of_one(undisturbed_pair, train_here, tmp_path):
    alone = train_here(tmp_path, MLP)
    np.testing.assert_allclose(first_losses(undisturbed_pair), first_losses(alone), atol=1e-5)
    reported = json.loads(outcome(undisturbed_pair)[0])["test_accuracy"]
    assert load(undisturbed_pair).evaluate()["test_accuracy"] == reported


def test_two_processes_stop_together_if_one_is_signalled_before_they_meet(train_pair, tmp_path):
    for job in train_pair(tmp_path, MLP, before=("", SIGNAL_WHILE_READING.format("plainly"))):
        assert "resume" in job.finish(75).stderr


def test_two_processes_resume_after_sigterm_and_sigkill(train_pair, undisturbed_pair, tmp_path):
    pair = train_pair(tmp_path, MLP | EVERY_EPOCH)
    pair[0].wait_until(lambda: epochs_logged(tmp_path) > 1)
    pair[1].send(SIGTERM)
    assert all("resume" in job.finish(75).stderr for job in pair)

    for victim in 1, 0:
        done, pair = epochs_logged(tmp_path), train_pair(tmp_path, MLP | EVERY_EPOCH)
        pair[0].wait_until(lambda done=done: epochs_logged(tmp_path) > done + 1)
        pair.pop(victim).send(SIGKILL)
        log = pair[0].finish(1, -SIGABRT).stderr
        assert "Traceback" not in log
        assert "another process of this job has stopped" in log or "another task died" in log

    for job in train_pair(tmp_path, MLP):
        job.finish()
    assert outcome(tmp_path) == outcome(undisturbed_pair)


def test_two_processes_feed_mini_batches_and_one_can_take_over(train_pair, train_here, tmp_path):
    settings = MLP | {"train.batch_size": 16, "train.epochs": 4}
    pair = train_pair(tmp_path / "pair", settings | EVERY_EPOCH)
    pair[0].wait_until(lambda: epochs_logged(tmp_path / "pair") > 1)
    pair[0].send(SIGUSR1)
    for job in pair:
        job.finish(75)
    runs = (train_here(tmp_path / name, settings) for name in ("pair", "alone"))
    np.testing.assert_allclose(*map(first_losses, runs), atol=1e-4)


def test_two_processes_go_on_comparing_variants_as_one_does(
    train_pair, train_here, tmp_path, monkeypatch
):
    settings = flatten(PROPAGATED_SETTINGS) | BALANCED
    settings |= {"train.learning_rate": 0, "train.alternatives": "train.learning_rate=0.03"}

    def write_and_stop(*given, write=RunFolder.write_variant_scores):
        write(*given)
        raise Interrupted

    with monkeypatch.context() as patched, pytest.raises(Interrupted):
        patched.setattr(RunFolder, "write_variant_scores", write_and_stop)
        train_here(tmp_path / "pair", settings)
    first, _ = (job.finish() for job in train_pair(tmp_path / "pair", settings))
    assert "An earlier start has scored it" in first.stderr
    train_here(tmp_path / "alone", settings)
    pair, alone = (json.loads(outcome(tmp_path / name)[0]) for name in ("pair", "alone"))
    assert pair["variants"] == alone["variants"] and pair["variants"][1]["kept"]
    np.testing.assert_allclose(*map(first_losses, tmp_path.iterdir()), atol=1e-4)
