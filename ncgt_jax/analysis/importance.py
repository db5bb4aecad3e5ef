"""How much each column, the graph and the known labels matter, by permutation on validation."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ncgt_jax.analysis.predict import leading_seed
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph, Rows
from ncgt_jax.graph.sources import Input, inputs_of, mixed
from ncgt_jax.learners.interface import Run
from ncgt_jax.progress import Progress
from ncgt_jax.tasks.interface import NodeTask

_MOST_NODES, _REPEATS = 3000, 3
_MANY_SOURCES = 30  # Beyond it, each is permuted once.


def importance(run: Run) -> pd.DataFrame:
    """What the deciding metric loses, for the seed that did best on validation."""
    if not isinstance(run.task, NodeTask):
        raise NcgtError("A pre-trained encoder predicts nothing to explain. Train from it first.")
    trials, columns = _Trials(run, run.task), inputs_of(run.task.graph)
    repeats, best = range(_REPEATS if len(columns) <= _MANY_SOURCES else 1), trials.signed()
    found = []
    with Progress("Permuting", len(columns), "columns") as progress:
        for source in columns:
            found.append(
                (source.name, "column", [best - trials.without(source, seed) for seed in repeats])
            )
            progress.advance(1)
    unlabelled = [best] * len(repeats)
    if run.predictor.reads_labels:
        unlabelled = [trials.signed(labels_seed=seed) for seed in repeats]
        found.append(("known labels", "labels", [best - each for each in unlabelled]))
    # Labels reach a node along its edges too, and are not to count twice.
    if run.predictor.config.model.architecture != "mlp" or not columns:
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
        self._predictor = run.predictor.only(leading_seed(run))

    def signed(
        self, graph: Graph | None = None, labels_seed: int | None = None, truths: Rows | None = None
    ) -> float:
        graph = graph or self._graph
        if labels_seed is not None:  # The training nodes get each other's targets.
            donors = np.arange(graph.num_nodes)
            donors[graph.train] = np.random.default_rng(labels_seed).permutation(graph.train)
            targets = graph.targets and graph.targets._replace(values=graph.targets.values[donors])
            graph = graph.changed(labels=graph.labels[donors], targets=targets)
        chunks = self._predictor.outputs(graph, self._rows[:, None], is_moved=False)
        logits = np.concatenate([chunk.logits[0] for chunk in chunks])
        scores = self._scores(logits, self._rows if truths is None else truths)
        return self._task.choice.signed(scores[self._task.choice.name])

    def without(self, source: Input, seed: int) -> float:
        """Every node gets another's value, so neighbours' values go too."""
        return self.signed(self._dealt(source, np.random.default_rng(seed).permutation))

    def moved(self, seed: int) -> float:
        """Validation nodes take each other's places in the graph, with their own columns."""
        arrivals = np.random.default_rng(seed).permutation(self._rows)

        def swap(rows: Rows) -> Rows:
            donors = rows.copy()
            donors[self._rows] = arrivals
            return donors

        width = self._graph.num_features if inputs_of(self._graph) else 0
        everything = Input("", range(width), tuple(self._graph.columns))
        return self.signed(self._dealt(everything, swap), seed, arrivals)

    def _dealt(self, source: Input, deal: Callable[[Rows], Rows]) -> Graph:
        rows = np.arange(self._graph.num_nodes)
        features, columns = mixed(self._graph, rows, deal(rows), source)
        return self._graph.changed(features=features, columns=columns)

    def _scores(self, logits: np.ndarray, rows: Rows) -> dict[str, float]:
        return self._task.scores(logits, rows, self._run.calibration)
