"""Opening a run from its folder alone, and writing one there. JAX is imported only for networks."""

import dataclasses
import io
import logging
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from ncgt_jax.config import Config
from ncgt_jax.config.registry import resolve, task_class
from ncgt_jax.errors import NcgtError
from ncgt_jax.learners import blend
from ncgt_jax.learners.interface import Run
from ncgt_jax.runs.folder import RunFolder
from ncgt_jax.runs.inputs import Inputs
from ncgt_jax.selector.interface import Selector
from ncgt_jax.tasks.interface import Predictor, Task

_log = logging.getLogger(__name__)


def save_run(run: Run, workdir: str | Path) -> None:
    """The folder appears whole or not at all."""
    path = Path(workdir).expanduser().resolve()
    if run.results is None:
        raise NcgtError(f"This run has not finished. Its progress is in {run.path}.")
    if path.exists() and (path.is_file() or any(path.iterdir())):
        raise NcgtError(f"{path} exists and is no empty folder. Choose another path.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as scratch:
        _write(run, folder := RunFolder(Path(scratch, path.name)))
        folder.path.replace(path)


def _write(run: Run, folder: RunFolder) -> None:
    folder.write_manifest(run.identity, run.predictor.config)
    run.predictor.save(folder)
    folder.write_history(run.history)
    if run.results is not None:
        folder.finish(run.results)


def packed(run: Run) -> bytes:
    """Its folder as one archive."""
    with tempfile.TemporaryDirectory() as scratch:
        _write(run, RunFolder(folder := Path(scratch, "run")))
        return Path(shutil.make_archive(f"{scratch}/packed", "zip", folder)).read_bytes()


def unpacked(archive: bytes, selector: Selector | None) -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        zipfile.ZipFile(io.BytesIO(archive)).extractall(scratch)
        return dataclasses.replace(open_run(scratch, selector), path=None)


def open_run(workdir: str | Path, selector: Selector | None = None) -> Run:
    """An unfinished run gives its best so far."""
    folder = RunFolder(workdir)
    manifest = folder.manifest()
    if not folder.has_inputs:
        raise NcgtError(
            f"{folder.path} has no model yet: its variants are still being compared. "
            "If that job has stopped, its command goes on with it."
        )
    if not (predictor := _predictor(folder, selector)):
        raise NcgtError(f"{folder.path} has no checkpoint of a finished epoch.")
    if (results := folder.results()) is None:
        _log.warning("This run has not finished: using its best weights so far.")
    is_calibrated = manifest.get("is_calibrated", True)
    return Run(
        manifest["identity"], predictor, folder.history(), results, folder.path, is_calibrated
    )


def stored_task(folder: RunFolder) -> tuple[Task, Config, Inputs]:
    manifest = folder.manifest()
    config, inputs = Config().updated(manifest["config"]), folder.read_inputs()
    if manifest["identity"]["kind"] == "encoder":
        return resolve("tasks.pretraining:Pretraining")(inputs.graph, config), config, inputs
    return task_class(inputs.graph.task, config.task.kind)(inputs.graph, config), config, inputs


def _predictor(folder: RunFolder, selector: Selector | None) -> Predictor | None:
    task, config, inputs = stored_task(folder)
    is_encoder = folder.manifest()["identity"]["kind"] == "encoder"

    def trees() -> Any:
        grown = resolve("learners.trees:Trees").stored(task, config, folder.part("trees"))
        return grown if grown.grown else None

    def networks(part: RunFolder, own: Config, own_inputs: Inputs) -> Any:
        from ncgt_jax.learners.networks import Networks, stored_setup

        best = {seed: best for seed, best in part.snapshot().best.items() if best.epoch}
        return best and Networks(stored_setup(folder, task, own, own_inputs, selector), best)

    def member(name: str) -> Any:
        if name == "trees":
            return trees()
        part = folder.part(name)
        own = Config().updated(part.read("config.json"))
        return networks(part, own, inputs._replace(fitted=part.read("fitted.npz")))

    if is_encoder or config.train.learner == "network":
        return networks(folder, config, inputs) or None
    if config.train.learner == "trees" or not (weights := folder.read(blend.FILE)):
        if folder.results() and config.train.learner == "blend":
            raise NcgtError(f"{folder.path / blend.FILE} is missing. Restore it from a copy.")
        return trees()
    members = [blend.Member(name, member(name), *own) for name, own in weights.items()]
    if missing := [each.name for each in members if not each.predictor]:
        raise NcgtError(f"{folder.part(missing[0]).path} has no model. Restore it from a copy.")
    return blend.Blend(config, tuple(members))
