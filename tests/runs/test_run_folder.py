import dataclasses
import errno
import gc
import json
import shutil
from unittest import mock

import numpy as np
import pytest

from ncgt_jax import NcgtError, fit, load
from ncgt_jax.learners.train import Train
from ncgt_jax.runs import claims, inputs
from ncgt_jax.runs.sweep_folder import SweepFolder, sweep_identity


@pytest.fixture
def workdir(tiny_run, tmp_path):
    return shutil.copytree(tiny_run, tmp_path / "run")


def contents(folder):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def test_other_jobs_are_refused_and_nothing_is_touched(workdir, tiny_graph, tiny_config):
    before = contents(workdir)
    with pytest.raises(NcgtError, match=r"context.k is 4 there and 5 here"):
        fit(tiny_graph, tiny_config.updated({"context.k": 5}), workdir=workdir)
    relabelled = dataclasses.replace(tiny_graph, labels=np.roll(tiny_graph.labels, 1))
    with pytest.raises(NcgtError, match="data fingerprint differs"):
        fit(relabelled, tiny_config, workdir=workdir)
    with claims.exclusive(workdir / ".lock"), pytest.raises(NcgtError, match="still working"):
        fit(tiny_graph, tiny_config, workdir=workdir)
    with pytest.raises(NcgtError, match=r"has files but no run.json"):
        fit(tiny_graph, tiny_config, workdir=workdir / "data")
    fit(tiny_graph, tiny_config.updated({"runtime.micro_batch": 3}), workdir=workdir)
    assert contents(workdir) == before


def test_the_default_folder_follows_what_decides_results(tiny_graph, tiny_config):
    def folder(settings):
        return Train(tiny_graph, tiny_config.updated(settings)).default_folder("tiny")

    assert folder({}) == folder({"runtime.cpu_devices": 2, "data.nodes": "moved.csv"})
    assert folder({}) != folder({"train.seed": 1})


# After one read of a checkpoint fails, Orbax abandons the others.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    "pattern",
    ["run.json", "results.json", "data/graph.*", "data/contexts.npz", "data/*.npy", "**/d/*"],
)
def test_damage_is_named(workdir, pattern):
    for path in workdir.glob(pattern):
        content = path.read_bytes()
        path.write_bytes(content[: len(content) // 2] + b"\xff" * (len(content) // 2 + 1))
    with pytest.raises(NcgtError, match=r"is damaged|not what the run was trained on"):
        load(workdir)
    gc.collect()


def test_a_newer_format_asks_for_an_upgrade(workdir):
    manifest = json.loads((workdir / "run.json").read_text())
    (workdir / "run.json").write_text(json.dumps(manifest | {"format_version": 99}))
    with pytest.raises(NcgtError, match=r"format version 99.*Upgrade"):
        load(workdir)


def test_huge_features_are_referred_to(tiny_graph, tiny_config, tiny_run, tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "MOST_COPIED_BYTES", 100)
    np.save(tmp_path / "huge.npy", tiny_graph.features)
    graph = dataclasses.replace(tiny_graph, features=np.load(tmp_path / "huge.npy", mmap_mode="r"))
    fit(graph, tiny_config, workdir=tmp_path / "run")
    assert not (tmp_path / "run/data/features.npy").exists()
    assert load(tmp_path / "run").evaluate() == load(tiny_run).evaluate()
    (tmp_path / "huge.npy").unlink()
    with pytest.raises(NcgtError, match=r"huge.npy, and that file is missing"):
        load(tmp_path / "run")


def test_a_file_system_without_locks_is_refused(tiny_graph, tiny_config, tmp_path, monkeypatch):
    sweep = SweepFolder(tmp_path / "sweep", sweep_identity(tiny_config, ["train"]))
    monkeypatch.setattr("fcntl.flock", mock.Mock(side_effect=OSError(errno.ENOSYS, "no")))
    with pytest.raises(NcgtError, match="has no file locks"):
        fit(tiny_graph, tiny_config, workdir=tmp_path / "run")
    for lock in sweep.try_to_take(tiny_config), sweep.tabulating():
        with pytest.raises(NcgtError, match="has no file locks"), lock:
            pass
