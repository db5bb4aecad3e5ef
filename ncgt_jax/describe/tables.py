"""What is known of each of a graph's nodes, in whichever context it stands."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from ncgt_jax.describe.columns import Columns, encode_columns
from ncgt_jax.describe.edges import Beyond, Edges
from ncgt_jax.describe.excerpts import NEW, Excerpt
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
    summary: Float[np.ndarray, "nodes width"]  # What was averaged over neighbours.

    @classmethod
    def of(
        cls,
        graph: Graph,
        use_features: bool,
        fitted: Fitted,
        edges: Edges | None = None,
        beyond: Beyond = 0.0,
        place: Float[np.ndarray, "nodes measures"] | None = None,
    ) -> "NodeTables":
        edges = edges or Edges.of(graph, fitted)
        columns = encode_columns(graph, fitted) if use_features else Columns.none(graph.num_nodes)
        if place is None:
            measures = structure(edges)
            place = normal_scores(measures, fitted.learn("structure", lambda: fit_knots(measures)))
        summary = np.hstack([columns.summary, place[:, :1]])
        tables: dict[str, Features] = {
            "binned": np.hstack([columns.binned, place]),
            "plain": np.hstack([columns.plain, neighbour_means(edges, summary, fitted, beyond)]),
        }
        tables |= {} if columns.wide is None else {"wide": columns.wide}
        widths = {"binned": columns.binned.shape[1], "plain": columns.plain.shape[1]}
        return cls(edges, tables, widths, summary)

    def with_features_of(self, graph: Graph, use_features: bool, fitted: Fitted) -> "NodeTables":
        """For a graph with the same edges."""
        place = self.tables["binned"][:, self.own_widths["binned"] :]
        return self.of(graph, use_features, fitted, self.edges, place=place)


class Surroundings:
    """What an excerpt cannot see, from sums that were taken over the whole graph once."""

    def __init__(
        self, whole: NodeTables, known: Known | None, use_features: bool, fitted: Fitted
    ) -> None:
        self._whole, self._use_features, self._fitted = whole, use_features, fitted
        self._summary_sums = whole.edges.undirected @ whole.summary
        self._labels = known and NearbyLabels(known, whole.edges)

    def describe(self, excerpt: Excerpt) -> tuple[NodeTables, Beyond]:
        """With the labels beyond it. Old nodes keep their structure and their neighbours' means."""
        whole, taken = self._whole, excerpt.of_origins
        inside = Edges.of(excerpt.inherited, self._fitted)

        def beyond(sums: np.ndarray, values: np.ndarray) -> np.ndarray:
            return taken(sums) - inside.undirected @ taken(values)

        degrees = taken(whole.edges.degrees) - inside.degrees
        totals = np.where(
            degrees > 0, taken(whole.edges.totals) - inside.totals * (inside.degrees > 0), 0
        )
        edges = Edges.of(excerpt.graph, self._fitted, (degrees, totals))
        summaries = beyond(self._summary_sums, whole.summary)
        described = NodeTables.of(excerpt.graph, self._use_features, self._fitted, edges, summaries)
        is_old = excerpt.origins != NEW
        for name, own in whole.own_widths.items():
            described.tables[name][is_old, own:] = whole.tables[name][excerpt.origins[is_old], own:]
        return described, beyond(self._labels.sums, self._labels.own) if self._labels else 0.0
