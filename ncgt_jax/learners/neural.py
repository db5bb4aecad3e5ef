"""The neural learner: it selects contexts, runs the one loop, and restores what that left."""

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
from ncgt_jax.learners.interface import Learner, Run
from ncgt_jax.learners.networks import Networks, Setup, select
from ncgt_jax.learners.variants import summary
from ncgt_jax.progress import timed
from ncgt_jax.runs.checkpoints import Snapshot
from ncgt_jax.runs.folder import RunFolder, VariantScores
from ncgt_jax.selector.interface import Selector
from ncgt_jax.tasks.interface import Task
from ncgt_jax.tasks.pretraining import Pretraining
from ncgt_jax.training.loop import InMemory, Loop
from ncgt_jax.training.processes import together

_log = logging.getLogger(__name__)
_RESELECTED_ROWS = 32


class NeuralLearner(Learner):
    def __init__(
        self, task: Task, given: Config, config: Config, selector: Selector | None
    ) -> None:
        super().__init__(task, given, config)
        self.selector, self.configs = selector, [config]  # Every variant that it may train.

    def rows(self) -> Rows:
        """The nodes that need contexts."""
        raise NotImplementedError

    def loop(self, setup: Setup) -> Loop:
        raise NotImplementedError

    def results(self, networks: Networks) -> dict[str, Any]:
        return networks.task.evaluate(networks)

    @property
    def needs_contexts(self) -> bool:
        return any(self.task.architecture(config).needs_contexts for config in self.configs)

    def identity(self) -> dict[str, Any]:
        identity, kinds = super().identity(), map(self.task.architecture, self.configs)
        if self.graph.columns and any(kind.reads_raw_columns for kind in kinds):
            identity["columns_fingerprint"] = self.graph.columns_fingerprint
        own = {"selector": [self.selector.name, self.selector.version]} if self.selector else {}
        return identity | own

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

    def fit(
        self, identity: dict[str, Any], folder: RunFolder | None, setup: Setup | None = None
    ) -> Run:
        """A sweep gives the `setup`, whose contexts its cells share."""

        def save(scores: VariantScores) -> None:
            if folder:
                with together():
                    folder.write_manifest(identity, self.config)
                    folder.write_variant_scores(scores)

        with together():
            scores = folder.variant_scores() if folder else {}
            is_begun = bool(folder and folder.has_inputs)
        if folder and is_begun:
            setup, trial = _stored_setup(folder, self.selector), None
        else:
            setup, trial = self.choose(setup or self.select(), scores, save)
        loop = self.loop(setup)  # One that cannot fit is refused before it writes.
        memory = InMemory()
        if folder:
            with together(), timed("save"):
                # A resumed run's too: what is saved from now on is in today's format.
                folder.write_manifest(identity, setup.config)
                if not is_begun:
                    folder.write_inputs(setup.inputs)
        networks = Networks(setup, loop.run(folder or memory, trial))
        results = self.results(networks) | summary(self.task.choice, scores)
        history, path = (folder.history(), folder.path) if folder else (memory.history, None)
        return Run(identity, networks, history, results, path)

    def open(self, folder: RunFolder) -> Run:
        return open_run(folder.path, self.selector)


def save_run(run: Run, workdir: str | Path) -> None:
    """The folder appears whole or not at all."""
    path, networks = Path(workdir).expanduser().resolve(), run.predictor
    assert isinstance(networks, Networks)
    if run.results is None:
        raise NcgtError(f"This run has not finished. Its progress is in {run.path}.")
    if path.exists() and (path.is_file() or any(path.iterdir())):
        raise NcgtError(f"{path} exists and is no empty folder. Choose another path.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as scratch:
        folder = RunFolder(Path(scratch, path.name))
        folder.write_manifest(run.identity, networks.setup.config)
        folder.write_inputs(networks.setup.inputs)
        folder.record(run.history)
        folder.save(Snapshot(networks.best))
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
    networks = Networks(_stored_setup(folder, selector), best)
    is_calibrated = folder.manifest().get("is_calibrated", True)
    return Run(identity, networks, folder.history(), results, folder.path, is_calibrated)


def _stored_setup(folder: RunFolder, selector: Selector | None) -> Setup:
    manifest = folder.manifest()
    config, inputs = Config().updated(manifest["config"]), folder.read_inputs()
    identity = manifest["identity"]
    kind = Pretraining if identity["kind"] == "encoder" else TASKS[config.task.kind].load()
    matching = _matching(selector, identity.get("selector"))
    setup = Setup.of(kind(inputs.graph, config), config, inputs.contexts, matching, inputs.fitted)
    # A name says little: every lambda has the same, and an edited function keeps its own.
    sample = inputs.contexts.take(np.arange(min(len(inputs.contexts.nodes), _RESELECTED_ROWS)))
    if selector and len(sample.nodes) and not _selects(selector, inputs.graph.visible, sample):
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
