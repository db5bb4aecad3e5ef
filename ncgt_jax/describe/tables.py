"""What is known of each of a graph's nodes, in whichever context it stands."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from ncgt_jax.describe.columns import Columns, encode_columns
from ncgt_jax.describe.edges import Beyond, Edges, Totals
from ncgt_jax.describe.excerpts import Excerpt
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.describe.labels import Known, NearbyLabels
from ncgt_jax.describe.neighbours import neighbour_means
from ncgt_jax.describe.quantiles import fit_knots, normal_scores
from ncgt_jax.describe.structure import structure
from ncgt_jax.graph.record import Features, Graph


class NodeTables(NamedTuple):
    edges: Edges
    tables: dict[str, Features]  # Each node's own columns come first in "binned" and "plain".
    own_widths: dict[str, int]

    @classmethod
    def of(
        cls,
        graph: Graph,
        use_features: bool,
        fitted: Fitted,
        around: Totals | None = None,
        place: Float[np.ndarray, "nodes measures"] | None = None,
    ) -> "NodeTables":
        around = around or Totals(Edges.of(graph, fitted))
        columns = encode_columns(graph, fitted) if use_features else Columns.none(graph.num_nodes)
        if place is None:
            measures = structure(around)
            place = normal_scores(measures, fitted.learn("structure", lambda: fit_knots(measures)))
        summary = np.hstack([columns.summary, place[:, :1]])
        tables: dict[str, Features] = {
            "binned": np.hstack([columns.binned, place]),
            "plain": np.hstack([columns.plain, neighbour_means(around, summary, fitted)]),
        }
        tables |= {} if columns.wide is None else {"wide": columns.wide}
        widths = {"binned": columns.binned.shape[1], "plain": columns.plain.shape[1]}
        return cls(around.edges, tables, widths)

    def with_features_of(self, graph: Graph, use_features: bool, fitted: Fitted) -> "NodeTables":
        """For a graph with the same edges."""
        place = self.tables["binned"][:, self.own_widths["binned"] :]
        return self.of(graph, use_features, fitted, Totals(self.edges), place)


class Surroundings(Totals):
    """What an excerpt cannot see, from totals that were taken over the whole graph once."""

    def __init__(
        self, whole: Graph, known: Known | None, use_features: bool, fitted: Fitted
    ) -> None:
        super().__init__(Edges.of(whole, fitted))
        self._use_features, self._fitted = use_features, fitted
        self.taken: dict[str, tuple[np.ndarray, ...]] = {}  # Each total, and the values in it.
        NodeTables.of(whole, use_features, fitted, self)
        self._labels = known and NearbyLabels(known, self.edges)

    def of(self, name: str, measure: Callable[..., np.ndarray], *values: np.ndarray) -> np.ndarray:
        self.taken[name] = measure(self.edges, *values), *values
        return self.taken[name][0]

    def describe(self, excerpt: Excerpt) -> tuple[NodeTables, Beyond]:
        """With the labels beyond it."""
        taken, inside = excerpt.of_origins, Edges.of(excerpt.inherited, self._fitted)
        degrees = taken(self.edges.degrees) - inside.degrees
        totals = taken(self.edges.totals) - inside.totals * (inside.degrees > 0)
        edges = Edges.of(excerpt.graph, self._fitted, (degrees, np.where(degrees > 0, totals, 0)))
        around = _OfExcerpt(edges, inside, lambda name: [*map(taken, self.taken[name])])
        described = NodeTables.of(excerpt.graph, self._use_features, self._fitted, around)
        if not (labels := self._labels):
            return described, 0.0
        return described, taken(labels.sums) - inside.undirected @ taken(labels.own)


class _OfExcerpt(Totals):
    """The whole graph's total, with the excerpt's old share of it replaced by its new one."""

    def __init__(self, edges: Edges, inside: Edges, whole: Callable[[str], list]) -> None:
        super().__init__(edges)
        self._inside, self._whole = inside, whole

    def of(self, name: str, measure: Callable[..., np.ndarray], *values: np.ndarray) -> np.ndarray:
        total, *old = self._whole(name)
        return total + (measure(self.edges, *values) - measure(self._inside, *old))
