"""What a trained run says about nodes, of its own graph or a changed one."""

import dataclasses
import logging
import numbers
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Float

from ncgt_jax.architectures.interface import Feed
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.encoding import Encoding
from ncgt_jax.graph.record import SPLITS, Graph, Rows
from ncgt_jax.graph.related import training_rows
from ncgt_jax.graph.transforms import transform_features
from ncgt_jax.learners.run import Run
from ncgt_jax.learners.setup import Setup
from ncgt_jax.tasks.interface import NodeTask

if TYPE_CHECKING:
    import pandas as pd

_log = logging.getLogger(__name__)
_ROWS_AT_ONCE = 2**17  # Bounds the memory that contexts take.
_MOST_TOP, _MOST_LISTED = 1000, 50_000_000


class Prediction(NamedTuple):
    estimates: Float[np.ndarray, "rows estimates"]  # The mean over seeds, not yet calibrated.
    embeddings: Float[np.ndarray, "rows hidden"]  # Of one seed: spaces of two do not align.


def compatible(run: Run, graph: Graph | None) -> Graph:
    """The graph to predict on, if its features mean what the run's did."""
    trained = run.setup.graph
    if graph is None:
        return trained
    theirs, ours = Encoding.of(graph), Encoding.of(trained)
    if theirs.differences(ours) or graph.num_features != trained.num_features:
        raise NcgtError(
            f"This graph's {graph.num_features} features are not encoded as the model's "
            f"{trained.num_features} were. Build it with like=model.graph."
        )
    if theirs.transform not in ("none", ours.transform):
        raise NcgtError(f"This graph's features are {theirs.transform}, and the model's were not.")
    if graph.adjacency.nnz and _is_weighted(trained) and not _is_weighted(graph):
        _log.warning("The model was trained with edge weights, and this graph has none.")
    return transform_features(graph, ours.transform)


def _is_weighted(graph: Graph) -> bool:
    return bool((graph.adjacency.data != 1).any())


def rows_of(graph: Graph, ids: Iterable[Any] | None) -> Rows:
    if ids is None:
        return np.arange(graph.num_nodes, dtype=np.int32)
    is_one = isinstance(ids, str) or not isinstance(ids, Iterable)
    wanted = [str(each) for each in ([ids] if is_one else ids)]
    places = graph.rows_by_id
    if unknown := [name for name in wanted if name not in places]:
        examples = ", ".join(map(repr, unknown[:5]))
        raise NcgtError(
            f"Ids that are not nodes of the graph: {len(unknown)}, such as {examples}. "
            "A new node needs the changed graph that holds it."
        )
    if not wanted:
        raise NcgtError("The list of ids is empty.")
    return np.array([places[name] for name in wanted], np.int32)


def require_top(top: int, nodes: int) -> None:
    if not isinstance(top, numbers.Integral) or not 1 <= top <= _MOST_TOP:
        raise NcgtError(f"top must be a whole number from 1 to {_MOST_TOP:,}, not {top!r}.")
    if top * nodes > _MOST_LISTED:
        raise NcgtError(
            f"{top:,} for each of {nodes:,} nodes is past the limit of {_MOST_LISTED:,} rows. "
            "Ask about some of the nodes at a time."
        )


def leading_seed(run: Run) -> int:
    """The place of the seed that did best on validation, or else the first."""
    metric = run.setup.task.choice
    if not metric or not run.results:
        return 0
    return int(metric.merit(np.array(run.results[f"val_{metric.name}"]["per_seed"])).argmax())


def predict(run: Run, graph: Graph, rows: Rows) -> Prediction:
    distinct, back = np.unique(rows, return_inverse=True)
    blocks = np.split(distinct, range(_ROWS_AT_ONCE, len(distinct), _ROWS_AT_ONCE))
    parts = [run_models(run, run.setup.covering(graph, block), block) for block in blocks]
    return Prediction(*(np.concatenate(field)[back] for field in zip(*parts, strict=True)))


def run_models(run: Run, setup: Setup, rows: Rows, feed: Feed | None = None) -> Prediction:
    models, place = [best.weights for best in run.best.values()], leading_seed(run)
    if not setup.task.metrics:  # There is nothing to average, and embeddings come from one seed.
        models, place = [models[place]], 0
    parts = [
        (setup.task.estimates(np.asarray(chunk.logits)), chunk.embedding[place].copy())
        for chunk in setup.outputs(models, rows, feed)
    ]
    return Prediction(*map(np.concatenate, zip(*parts, strict=True)))


def prediction_table(run: Run, graph: Graph, rows: Rows, with_embeddings: bool) -> "pd.DataFrame":
    ids = [graph.ids[row] for row in rows]
    old_rows = training_rows(graph, run.setup.graph)[rows]
    return as_table(run, ids, old_rows, predict(run, graph, rows), with_embeddings)


def as_table(
    run: Run, ids: list[str], old_rows: Rows, prediction: Prediction, with_embeddings: bool
) -> "pd.DataFrame":
    """`old_rows` are the nodes' rows in the training graph, and negative for new nodes."""
    import pandas as pd

    task = run.setup.task
    columns: dict[str, Any] = {"id": ids}
    columns |= task.columns(prediction.estimates, run.calibration)
    if with_embeddings or len(columns) == 1:
        columns |= {f"embedding_{at}": each for at, each in enumerate(prediction.embeddings.T)}
    if isinstance(task, NodeTask):
        columns["split"] = np.full(len(ids), None, object)
        for split in SPLITS:
            rising = task.rows[split]
            wanted = old_rows.astype(rising.dtype)  # Or NumPy would convert the long one.
            is_in = rising.searchsorted(wanted, "right") > rising.searchsorted(wanted)
            columns["split"][is_in] = split
        shown = zip(old_rows, task.shown(old_rows), strict=True)
        columns["known"] = [target if row >= 0 else None for row, target in shown]
    return pd.DataFrame(columns)


def embeddings_by_seed(run: Run) -> Iterator[tuple[int, Float[np.ndarray, "nodes hidden"]]]:
    graph = run.setup.graph
    for seed, best in run.best.items():
        alone = dataclasses.replace(run, best={seed: best}, results=None)
        yield seed, predict(alone, graph, rows_of(graph, None)).embeddings
