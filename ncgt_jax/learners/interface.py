"""A learner, the run that it leaves, and how one is carried out in a folder."""

import contextlib
import dataclasses
import functools
import logging
from pathlib import Path
from typing import Any

from ncgt_jax.config import Config
from ncgt_jax.runs.claims import METHOD
from ncgt_jax.runs.folder import RunFolder
from ncgt_jax.storage import fingerprint
from ncgt_jax.tasks.interface import Calibration, Predictor, Task
from ncgt_jax.training.processes import together

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Run:
    identity: dict[str, Any]
    predictor: Predictor
    history: list[dict]
    results: dict[str, Any] | None  # None if it has not finished.
    path: Path | None = None
    is_calibrated: bool = True  # An old run may not be.

    @property
    def task(self) -> Task:
        return self.predictor.task

    @functools.cached_property
    def calibration(self) -> Calibration:
        results = self.results or self.task.evaluate(self.predictor, 0, self.is_calibrated)
        return results.get("calibration", {})


class Learner:
    """Fits a predictor to a task. Everything after that knows only the predictor."""

    kind: str
    sections: tuple[str, ...]  # The settings that decide its results, as prefixes of their names.

    def __init__(self, task: Task, given: Config, config: Config) -> None:
        """`config` is the `given` one, with what that leaves to the data spelt out."""
        self.task, self.graph, self._given, self.config = task, task.graph, given, config

    def fit(self, identity: dict[str, Any], folder: RunFolder | None) -> Run:
        """With a folder, it keeps its progress there, and goes on from any that it finds."""
        raise NotImplementedError

    def open(self, folder: RunFolder) -> Run:
        raise NotImplementedError

    def identity(self) -> dict[str, Any]:
        """All that decides the results. The data's fingerprint stands for the `data` settings."""
        data = {"kind": self.kind, "method": METHOD, "data_fingerprint": self.graph.fingerprint}
        return data | self._given.changed(*self.sections)

    def default_folder(self, name: str) -> Path:
        return Path("runs") / f"{name}-{fingerprint(self.identity())[:10]}"

    def run_in(self, workdir: str | Path | None) -> Run:
        """Starts, resumes or, if it has finished, just opens this learner's run."""
        identity = self.identity()
        if workdir is None:
            return self.fit(identity, None)
        folder = RunFolder(workdir)
        with contextlib.ExitStack() as held:
            with together():
                identity = self._as_stored(identity, folder)
                held.enter_context(folder.claim(identity))
                is_finished = folder.results() is not None
            if is_finished:
                _log.info("This run has already finished.")
                return self.open(folder)
            run = self.fit(identity, folder)
            with together():
                folder.finish(run.results or {})
        return run

    def _as_stored(self, identity: dict[str, Any], folder: RunFolder) -> dict[str, Any]:
        """A task may have drawn its examples otherwise when the run began."""
        if not folder.has_inputs:
            return identity
        stored = folder.manifest()["identity"]["data_fingerprint"]
        if stored != self.graph.fingerprint and self.task.has_data_of(folder.read_inputs().graph):
            return identity | {"data_fingerprint": stored}
        return identity
