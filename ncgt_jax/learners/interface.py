"""A learner, the run that it leaves, and how one is carried out in a folder."""

import contextlib
import dataclasses
import functools
import logging
from pathlib import Path
from typing import Any

from ncgt_jax.config import Config
from ncgt_jax.deadline import Deadline
from ncgt_jax.graph.record import Contexts
from ncgt_jax.processes import together
from ncgt_jax.progress import timed
from ncgt_jax.runs.claims import METHOD
from ncgt_jax.runs.folder import RunFolder
from ncgt_jax.runs.inputs import Inputs
from ncgt_jax.selector.interface import Selector
from ncgt_jax.storage import fingerprint
from ncgt_jax.tasks.interface import Calibration, Predictor, Task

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

    selector: Selector | None = None

    @property
    def reads_raw_columns(self) -> bool:
        raise NotImplementedError

    def fit(self, identity: dict[str, Any], folder: RunFolder | None, deadline: Deadline) -> Run:
        """With a folder, it keeps its progress there, and goes on from any that it finds."""
        raise NotImplementedError

    def begin(self, identity: dict[str, Any], folder: RunFolder | None) -> None:
        """Writes the settings and the data, where the models keep their own parts."""
        if folder:
            with together(), timed("save"):
                folder.write_manifest(identity, self.config)
                if not folder.has_inputs:
                    folder.write_inputs(Inputs(self.graph, Contexts.none(), {}))

    def identity(self) -> dict[str, Any]:
        """All that decides the results. The data's fingerprint stands for the `data` settings."""
        data = {"kind": self.kind, "method": METHOD, "data_fingerprint": self.graph.fingerprint}
        if self.graph.columns and self.reads_raw_columns:
            data["columns_fingerprint"] = self.graph.columns_fingerprint
        return data | self._given.changed(*self.sections)

    def default_folder(self, name: str) -> Path:
        return Path("runs") / f"{name}-{fingerprint(self.identity())[:10]}"

    def run_in(self, workdir: str | Path | None, spent: float = 0.0) -> Run:
        """Starts, resumes or, if it has finished, just opens this learner's run.

        The seconds already `spent` count towards `train.seconds`.
        """
        from ncgt_jax.learners.stored import open_run

        identity, deadline = self.identity(), Deadline(self.config.train.seconds, spent)
        if workdir is None:
            return self.fit(identity, None, deadline)
        folder = RunFolder(workdir)
        with contextlib.ExitStack() as held:
            with together():
                identity = self._as_stored(identity, folder)
                held.enter_context(folder.claim(identity))
                is_finished = folder.results() is not None
            if is_finished:
                _log.info("This run has already finished.")
                return open_run(folder.path, self.selector)
            run = self.fit(identity, folder, deadline)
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
