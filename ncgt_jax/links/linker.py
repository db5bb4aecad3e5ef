"""What a trained model of links says about pairs, of its own graph or a changed one."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float

from ncgt_jax.analysis.predict import id_texts, rows_of
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import UNLABELLED, Graph, Rows
from ncgt_jax.graph.related import as_encoded
from ncgt_jax.learners.interface import Run
from ncgt_jax.links.describer import PairDescriber
from ncgt_jax.links.held_out import plain_pairs, with_test
from ncgt_jax.links.judging import describer_of
from ncgt_jax.links.pairs import (
    EITHER,
    SOURCES,
    TARGETS,
    TWO_SIDED,
    Ends,
    are_edges,
    given_ids,
    links_of,
    pairs_of,
    seen,
    whole,
    with_pairs,
)
from ncgt_jax.links.task import Links, pair_logits


class Linker:
    """It reads every link that the user gave, held out or not."""

    def __init__(self, run: Run, graph: Graph | None = None) -> None:
        assert isinstance(run.task, Links)
        self.run, self.task = run, run.task
        self.graph = whole(run.task.graph if graph is None else _as_trained(run, graph))
        self.pairs = pairs_of(self.graph)

    @property
    def describer(self) -> PairDescriber:
        return describer_of(self.run.predictor, self.graph)

    def logits(self, pairs: Ends) -> Float[np.ndarray, " pairs"]:
        """Means over the seeds. A pair that comes twice, either way round, is worked out once."""
        distinct, back = np.unique(self.pairs.oriented(pairs), axis=0, return_inverse=True)
        logits = pair_logits(self.run.predictor, self.graph, distinct)
        return self.task.estimates(logits)[back.ravel(), 0]

    def scores(self, logits: Float[np.ndarray, " pairs"]) -> Float[np.ndarray, " pairs"]:
        return self.task.columns(logits[:, None], self.run.calibration)["score"]

    def scores_of_new_links(self) -> dict[str, Any]:
        """With a test of the links that this graph has and training's had not."""
        old, links = whole(self.task.graph), links_of(self.graph)
        origins = np.array([old.rows_by_id.get(name, -1) for name in self.graph.ids])[links]
        is_old = (origins >= 0).all(1) & are_edges(old, origins.clip(min=0))
        if is_old.all():
            raise NcgtError("These tables have no link that training's had not, so none to score.")
        return self.task.evaluate(self.run.predictor, later=with_test(self.graph, links[~is_old]))

    def named(self, pairs: Ends) -> dict[str, list[str]]:
        ends = enumerate(("source", "target"))
        return {name: given_ids(self.graph, end, pairs[:, end]) for end, name in ends}


def with_new_nodes(graph: Graph, links: Ends | None = None) -> Graph:
    """With a further source and a further target, of which nothing is known but these links."""
    size, pairs = graph.num_nodes + 2, pairs_of(graph)
    adjacency, blank = graph.adjacency.copy(), np.zeros((2, graph.num_features), np.float32)
    adjacency.resize(size, size)
    if isinstance(graph.features, np.ndarray):
        features = np.vstack([graph.features, blank])
    else:
        features = sp.vstack([graph.features, sp.csr_array(blank)], "csr")
    sides = np.r_[pairs.sides, [SOURCES, TARGETS] if pairs.kind == TWO_SIDED else [EITHER] * 2]
    grown = graph.changed(
        adjacency=adjacency,
        features=features,
        columns={name: np.r_[each, np.nan, np.nan] for name, each in graph.columns.items()},
        labels=np.full(size, UNLABELLED, np.int32),
        targets=None,
        ids=(*graph.ids, "\0source", "\0target"),
    )
    return seen(with_pairs(grown, pairs._replace(sides=sides.astype(np.int8))), adding=links)


def rows_at(graph: Graph, ids: Iterable[Any] | None, end: int | None = None) -> Rows:
    """An id is looked for on that end's side, then as it stands, and without an end on either."""
    prefixes = pairs_of(graph).prefixes

    def full(name: str) -> str:
        sides = dict.fromkeys(prefixes if end is None else prefixes[end : end + 1])
        found = [prefix + name for prefix in sides if prefix + name in graph.rows_by_id]
        if len(found) > 1:
            raise NcgtError(f"{name} is an id on both sides. Ask about {found[0]} or {found[1]}.")
        return found[0] if found else name

    return rows_of(graph, None if ids is None else map(full, id_texts(ids)))


def _as_trained(run: Run, graph: Graph) -> Graph:
    trained, graph = pairs_of(run.task.graph), as_encoded(graph, run.task.graph)
    if not graph.of_task and not trained.prefixes[0]:
        return plain_pairs(graph, trained.kind)
    if not graph.of_task or pairs_of(graph)[:2] != trained[:2]:
        raise NcgtError(
            "This graph's links were not read as the model's were. Build it with "
            "ncgt_jax.from_links(..., like=model.graph)."
        )
    return graph
