"""How much each column, the graph and the known labels matter, by permutation on validation."""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from ncgt_jax.analysis.predict import leading_seed
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph, Rows
from ncgt_jax.graph.sources import Source, mixed, sources
from ncgt_jax.learners.run import Run
from ncgt_jax.progress import Progress
from ncgt_jax.tasks.interface import NodeTask

if TYPE_CHECKING:
    import pandas as pd

_MOST_NODES, _REPEATS = 3000, 3
_MANY_SOURCES = 30  # Beyond it, each is permuted once.


def importance(run: Run) -> "pd.DataFrame":
    """What the deciding metric loses, for the seed that did best on validation."""
    import pandas as pd

    if not isinstance(run.setup.task, NodeTask):
        raise NcgtError("A pre-trained encoder predicts nothing to explain. Train from it first.")
    trials, columns = _Trials(run, run.setup.task), sources(run.setup.graph)
    repeats, best = range(_REPEATS if len(columns) <= _MANY_SOURCES else 1), trials.merit()
    found = []
    with Progress("Permuting", len(columns), "columns") as progress:
        for source in columns:
            found.append(
                (source.name, "column", [best - trials.without(source, seed) for seed in repeats])
            )
            progress.advance(1)
    unlabelled = [best] * len(repeats)
    if run.setup.reads_labels:
        unlabelled = [trials.merit(labels_seed=seed) for seed in repeats]
        found.append(("known labels", "labels", [best - merit for merit in unlabelled]))
    # Labels reach a node along its edges too, and are not to count twice.
    if run.setup.config.model.architecture != "mlp" or not columns:
        moved = [unlabelled[seed] - trials.moved(seed) for seed in repeats]
        found.append(("the graph", "graph", moved))
    rows = [(name, kind, np.mean(losses), pd.Series(losses).std()) for name, kind, losses in found]
    table = pd.DataFrame(rows, columns=["source", "kind", "importance", "deviation"])
    return table.sort_values("importance", ascending=False, ignore_index=True, kind="stable")


class _Trials:
    """Contexts stay as they were selected, whatever is permuted."""

    def __init__(self, run: Run, task: NodeTask) -> None:
        self._run, self._task, self._graph = run, task, task.visible(task.graph)
        rows = np.random.default_rng(0).permutation(task.rows["val"])[:_MOST_NODES]
        is_defined = task.choice.name in self._scores(np.tile(task.guess(), (len(rows), 1)), rows)
        self._rows = rows if is_defined else task.rows["val"]
        self._setup = run.setup.covering(task.graph, self._rows)

    def merit(
        self, graph: Graph | None = None, labels_seed: int | None = None, truths: Rows | None = None
    ) -> float:
        setup, weights = self._setup, list(self._run.best.values())[leading_seed(self._run)].weights
        known = setup.known(None if labels_seed is None else np.random.default_rng(labels_seed))
        feed = setup.architecture.feed(graph or self._graph, setup.contexts, known)
        logits = np.concatenate(
            [chunk.logits[0] for chunk in setup.outputs([weights], self._rows, feed)]
        )
        scores = self._scores(logits, self._rows if truths is None else truths)
        return self._task.choice.merit(scores[self._task.choice.name])

    def without(self, source: Source, seed: int) -> float:
        """Every node gets another's value, so neighbours' values go too."""
        return self.merit(self._dealt(source, np.random.default_rng(seed).permutation))

    def moved(self, seed: int) -> float:
        """Validation nodes take each other's places in the graph, with their own columns."""
        arrivals = np.random.default_rng(seed).permutation(self._rows)

        def swap(rows: Rows) -> Rows:
            donors = rows.copy()
            donors[self._rows] = arrivals
            return donors

        width = self._graph.num_features if sources(self._graph) else 0
        everything = Source("", range(width), tuple(self._graph.columns))
        return self.merit(self._dealt(everything, swap), seed, arrivals)

    def _dealt(self, source: Source, deal: Callable[[Rows], Rows]) -> Graph:
        rows = np.arange(self._graph.num_nodes)
        features, columns = mixed(self._graph, rows, deal(rows), source)
        dealt = dataclasses.replace(self._graph, features=features, columns=columns)
        vars(dealt)["undirected"] = self._graph.undirected
        return dealt

    def _scores(self, logits: np.ndarray, rows: Rows) -> dict[str, float]:
        return self._task.scores(logits, rows, self._run.calibration)
