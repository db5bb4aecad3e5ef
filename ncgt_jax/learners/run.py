"""Carrying a job out, in memory or in a run folder, and opening what it left."""

import contextlib
import dataclasses
import functools
import logging
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ncgt_jax.config import Config
from ncgt_jax.config.registry import TASKS
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Contexts, Graph, Rows
from ncgt_jax.learners.scoring import evaluate
from ncgt_jax.learners.setup import Setup, architecture_of, select
from ncgt_jax.learners.variants import summary
from ncgt_jax.links.task import Links
from ncgt_jax.progress import timed
from ncgt_jax.runs.checkpoints import Best, Snapshot
from ncgt_jax.runs.folder import RunFolder, VariantScores
from ncgt_jax.selector.interface import Selector
from ncgt_jax.storage import fingerprint
from ncgt_jax.tasks.interface import Calibration, NodeTask, Task
from ncgt_jax.tasks.pretraining import Pretraining
from ncgt_jax.training.loop import InMemory, Loop
from ncgt_jax.training.processes import together

_log = logging.getLogger(__name__)
_RESELECTED_ROWS = 32


@dataclasses.dataclass(frozen=True)
class Run:
    identity: dict[str, Any]
    setup: Setup
    best: dict[int, Best]
    history: list[dict]
    results: dict[str, Any] | None  # None if it has not finished.
    path: Path | None = None

    @functools.cached_property
    def calibration(self) -> Calibration:
        task = self.setup.task
        if self.results is None and isinstance(task, NodeTask):
            return evaluate(self.setup, self.best, task.rows["test"][:0])["calibration"]
        if self.results is None and isinstance(task, Links):
            return evaluate(self.setup, self.best)["calibration"]
        return (self.results or {}).get("calibration", {})


class Job:
    """What differs between training and pre-training."""

    kind: str
    sections: tuple[str, ...]  # The settings that decide its results, as prefixes of their names.

    def __init__(
        self, task: Task, given: Config, config: Config, selector: Selector | None
    ) -> None:
        """`config` is the `given` one, with what that leaves to the data spelt out."""
        self.task, self.graph, self.selector = task, task.graph, selector
        self._given, self.config = given, config
        self.configs = [config]  # Every variant that it may train.

    def rows(self) -> Rows:
        """The nodes that need contexts."""
        raise NotImplementedError

    def loop(self, setup: Setup) -> Loop:
        raise NotImplementedError

    def results(self, setup: Setup, best: dict[int, Best]) -> dict[str, Any]:
        return evaluate(setup, best)

    @property
    def needs_contexts(self) -> bool:
        """A pair's context is selected with its batch."""
        wanted = any(architecture_of(config).needs_contexts for config in self.configs)
        return wanted and self.task.head.arity == 1

    def identity(self) -> dict[str, Any]:
        """All that decides the results. The data's fingerprint stands for the `data` settings."""
        data = {"kind": self.kind, "data_fingerprint": self.graph.fingerprint}
        if self.graph.columns and any(
            architecture_of(each).reads_raw_columns for each in self.configs
        ):
            data["columns_fingerprint"] = self.graph.columns_fingerprint
        own = {"selector": [self.selector.name, self.selector.version]} if self.selector else {}
        return data | self._given.changed(*self.sections) | own

    def default_folder(self, name: str) -> Path:
        return Path("runs") / f"{name}-{fingerprint(self.identity())[:10]}"

    def select(self) -> Setup:
        config, contexts = self.config, Contexts.none()
        if self.needs_contexts:
            config, contexts = select(self.graph, config, self.rows(), self.selector)
        return Setup.of(self.task, config, contexts, self.selector)

    def choose(
        self, setup: Setup, known: VariantScores, save: Callable[[VariantScores], None]
    ) -> tuple[Setup, InMemory | None]:
        """The setup to carry out, and any training that went into choosing it.

        The score of each variant that it tries is added to `known`, and saved.
        """
        return setup, None

    def run_in_memory(self, setup: Setup | None = None) -> Run:
        scores: VariantScores = {}
        setup, trial = self.choose(setup or self.select(), scores, lambda _: None)
        best = self.loop(setup).run(store := InMemory(), trial)
        results = self.results(setup, best) | summary(self.task.choice, scores)
        return Run(self.identity(), setup, best, store.history, results)

    def run_in(self, workdir: str | Path) -> Run:
        """Starts, resumes or, if it has finished, just opens this job's run."""
        folder, identity = RunFolder(workdir), self.identity()

        def save(scores: VariantScores) -> None:
            with together():
                folder.write_manifest(identity, self.config)
                folder.write_variant_scores(scores)

        with contextlib.ExitStack() as held:
            with together():
                held.enter_context(folder.claim(identity))
                is_finished, is_begun = folder.results() is not None, folder.has_inputs
                scores = folder.variant_scores()
            if is_finished:
                _log.info("This run has already finished.")
                return open_run(workdir, self.selector)
            if is_begun:
                setup, trial = _stored_setup(folder, self.selector), None
            else:
                setup, trial = self.choose(self.select(), scores, save)
            loop = self.loop(setup)  # A job that cannot fit is refused before its data is written.
            with together(), timed("save"):
                # A resumed run's too: what is saved from now on is in today's format.
                folder.write_manifest(identity, setup.config)
                if not is_begun:
                    folder.write_inputs(setup.inputs)
            best = loop.run(folder, trial)
            results = self.results(setup, best) | summary(self.task.choice, scores)
            with together():
                folder.finish(results)
        return Run(identity, setup, best, folder.history(), results, folder.path)


def save_run(run: Run, workdir: str | Path) -> None:
    """The folder appears whole or not at all."""
    path = Path(workdir).expanduser().resolve()
    if run.results is None:
        raise NcgtError(f"This run has not finished. Its progress is in {run.path}.")
    if path.exists() and (path.is_file() or any(path.iterdir())):
        raise NcgtError(f"{path} exists and is no empty folder. Choose another path.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as scratch:
        folder = RunFolder(Path(scratch, path.name))
        folder.write_manifest(run.identity, run.setup.config)
        folder.write_inputs(run.setup.inputs)
        folder.record(run.history)
        folder.save(Snapshot(run.best))
        folder.finish(run.results)
        folder.path.replace(path)


def open_run(workdir: str | Path, selector: Selector | None = None) -> Run:
    """Restores a run from its folder alone. An unfinished one gives its best so far."""
    folder = RunFolder(workdir)
    identity = folder.manifest()["identity"]
    best = {seed: best for seed, best in folder.snapshot().best.items() if best.epoch}
    if not best and not folder.has_inputs and folder.variant_scores():
        raise NcgtError(
            f"{folder.path} has no model yet: its variants are still being compared. "
            "If that job has stopped, its command goes on with it."
        )
    if not best:
        raise NcgtError(f"{folder.path} has no checkpoint of a finished epoch.")
    if (results := folder.results()) is None:
        _log.warning("This run has not finished: using its best weights so far.")
    setup = _stored_setup(folder, selector)
    return Run(identity, setup, best, folder.history(), results, folder.path)


def _stored_setup(folder: RunFolder, selector: Selector | None) -> Setup:
    manifest = folder.manifest()
    config, inputs = Config().updated(manifest["config"]), folder.read_inputs()
    identity = manifest["identity"]
    kind = Pretraining if identity["kind"] == "encoder" else TASKS[config.task.kind].load()
    matching = _matching(selector, identity.get("selector"))
    setup = Setup.of(kind(inputs.graph, config), config, inputs.contexts, matching, inputs.fitted)
    # A name says little: every lambda has the same, and an edited function keeps its own.
    sample = inputs.contexts.take(np.arange(min(len(inputs.contexts.nodes), _RESELECTED_ROWS)))
    if selector and len(sample.nodes):
        # The first release showed a selector every label.
        graphs = inputs.graph.visible, inputs.graph
        if not any(_selects(selector, graph, sample) for graph in graphs):
            raise NcgtError(f"Selector {selector.name!r} does not give {folder.path}'s contexts.")
    return setup


def _selects(selector: Selector, graph: Graph, stored: Contexts) -> bool:
    nodes, _, mask = selector(graph, stored.targets, stored.nodes.shape[1] - 1)
    return np.array_equal(np.where(mask, nodes, stored.nodes[:, :1]), stored.nodes[:, 1:])


def _matching(selector: Selector | None, stored: list | None) -> Selector | None:
    """A user's selector is never stored. Without it, a run serves the contexts that it holds."""
    if selector and [selector.name, selector.version] != stored:
        used = f"selector {stored[0]!r}, version {stored[1]}" if stored else "a built-in selector"
        raise NcgtError(f"The run used {used}, not {selector.name!r}, version {selector.version}.")
    if selector or not stored:
        return selector

    def missing(graph: Graph, rows: Rows, k: int) -> None:
        raise NcgtError(
            f"These nodes need contexts from the run's own selector, {stored[0]!r}: "
            "pass it to ncgt_jax.load(workdir, selector=...)."
        )

    return Selector(missing, stored[0])
