"""What a trained run says about nodes, of its own graph or a changed one."""

import numbers
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from ncgt_jax.architectures.outputs import Outputs
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import SPLITS, Graph, Rows
from ncgt_jax.learners.interface import Run
from ncgt_jax.tasks.interface import NodeTask
from ncgt_jax.wording import examples

if TYPE_CHECKING:
    import pandas as pd

_ROWS_AT_ONCE = 2**17  # Bounds the memory that contexts take.
_MOST_TOP, _MOST_LISTED = 1000, 50_000_000


class Prediction(NamedTuple):
    estimates: Float[np.ndarray, "rows estimates"]  # The mean over seeds, not yet calibrated.
    embeddings: Float[np.ndarray, "rows hidden"]  # Of one seed: spaces of two do not align.


def id_texts(ids: Any) -> list[str]:
    """Of one id or several. A column of integers turns to floats once it has had a gap."""
    ids = [ids] if isinstance(ids, str) or not isinstance(ids, Iterable) else ids
    return [str(each).removesuffix(".0" * isinstance(each, float)) for each in ids]


def rows_of(graph: Graph, ids: Iterable[Any] | None) -> Rows:
    if ids is None:
        return np.arange(graph.num_nodes, dtype=np.int32)
    wanted, places = id_texts(ids), graph.rows_by_id
    if unknown := [name for name in wanted if name not in places]:
        raise NcgtError(
            f"Ids that are not nodes of the graph: {len(unknown)}, such as {examples(unknown, 5)}. "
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
    metric = run.task.choice
    if not metric or not run.results:
        return 0
    return int(metric.signed(np.array(run.results[f"val_{metric.name}"]["per_seed"])).argmax())


def views(run: Run, graph: Graph, origins: Rows) -> list[tuple[Graph, Bool[np.ndarray, " rows"]]]:
    """The graph whose labels each node may read, given the nodes' rows in the training graph.

    A node of the splits reads what it did when it was scored. The rest read every label.
    """
    is_scored = (origins >= 0) & (run.task.graph.parts[origins] >= 0)
    if not (run.predictor.reads_labels and run.predictor.config.task.all_labels):
        is_scored[:] = True
    if is_scored.all():
        return [(graph, is_scored)]
    return [(graph, is_scored)] * bool(is_scored.any()) + [(graph.revealed, ~is_scored)]


def merged(parts: list[tuple[Prediction, Bool[np.ndarray, " rows"]]]) -> Prediction:
    """Of predictions for the rows that each mask marks."""
    back = np.argsort(np.concatenate([np.flatnonzero(is_in) for _, is_in in parts]))
    fields = zip(*(prediction for prediction, _ in parts), strict=True)
    return Prediction(*(np.concatenate(field)[back] for field in fields))


def predict(run: Run, graph: Graph, rows: Rows) -> Prediction:
    by_view = views(run, graph, old_rows(graph, rows))
    return merged([(_predict(run, view, rows[is_in]), is_in) for view, is_in in by_view])


def _predict(run: Run, graph: Graph, rows: Rows) -> Prediction:
    distinct, back = np.unique(rows, return_inverse=True)
    blocks = np.split(distinct, range(_ROWS_AT_ONCE, len(distinct), _ROWS_AT_ONCE))
    # Without a target there is nothing to average, and embeddings come from one seed.
    predictor = run.predictor if run.task.metrics else run.predictor.only(0)
    chunks = (chunk for block in blocks for chunk in predictor.outputs(graph, block[:, None]))
    return Prediction(*(field[back] for field in gathered(run, chunks)))


def require_embeddings(run: Run) -> None:
    if not run.predictor.networks:
        raise NcgtError(
            "This model has only trees, which give no embeddings. configs/auto.py does."
        )


def gathered(run: Run, chunks: Iterable[Outputs]) -> Prediction:
    place, estimates = leading_seed(run), run.task.estimates
    parts = [(estimates(np.asarray(each.logits)), each.embedding[place].copy()) for each in chunks]
    return Prediction(*map(np.concatenate, zip(*parts, strict=True)))


def old_rows(graph: Graph, rows: Rows) -> Rows:
    """In the training graph; negative for new nodes."""
    return rows if graph.origins is None else graph.origins[rows]


def as_table(
    run: Run, ids: list[str], old_rows: Rows, prediction: Prediction, with_embeddings: bool
) -> "pd.DataFrame":
    """`old_rows` are the nodes' rows in the training graph, and negative for new nodes."""
    import pandas as pd

    task = run.task
    columns: dict[str, Any] = {"id": ids}
    columns |= task.columns(prediction.estimates, run.calibration)
    if with_embeddings or len(columns) == 1:
        require_embeddings(run)
        columns |= {f"embedding_{at}": each for at, each in enumerate(prediction.embeddings.T)}
    if isinstance(task, NodeTask):
        parts = np.where(old_rows < 0, -1, task.graph.parts[old_rows])
        columns["split"] = np.array([*SPLITS, None], object)[parts]
        shown = zip(old_rows, task.shown(old_rows), strict=True)
        columns["known"] = [target if row >= 0 else None for row, target in shown]
    return pd.DataFrame(columns)


def embeddings_by_seed(run: Run) -> Iterator[tuple[int, Float[np.ndarray, "nodes hidden"]]]:
    require_embeddings(run)
    graph = run.task.graph
    for member, seed in enumerate(run.predictor.facts()["seeds"]):
        alone = Run(run.identity, run.predictor.only(member), [], None)
        yield seed, predict(alone, graph, rows_of(graph, None)).embeddings
