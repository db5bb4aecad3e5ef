"""Each node as one row for trees: its columns, its place, its neighbours' means and labels."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from ncgt_jax.config import Config
from ncgt_jax.describe.excerpts import Excerpt
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.describe.interface import Summariser, Summary
from ncgt_jax.describe.labels import Known, NearbyLabels
from ncgt_jax.describe.tables import NodeTables, Surroundings
from ncgt_jax.graph.record import Anchors, Contexts, Graph, Rows

_FOLDS = 8
_DECIMALS = 5  # Taking a label out of a sum leaves a rounding error, which a tree could read.


class NodeSummariser(Summariser):
    def __init__(self, graph: Graph, config: Config, fitted: Fitted, known: Known | None) -> None:
        self._use_features, self._fitted, self._known = config.model.use_features, fitted, known
        self._graph, self._nodes = graph, NodeTables.of(graph, self._use_features, fitted)
        self._labels = known and NearbyLabels(known, self._nodes.edges)

    def summary(self, anchors: Anchors) -> Summary:
        return _summary(self._nodes, self._labels, anchors[:, 0])

    def training_summary(self, anchors: Anchors) -> Summary:
        """Each node goes without the labels of a whole fold, its own among them.

        The neighbours of a hub would otherwise get votes that differ by their own label alone,
        and trees would read it back from that difference.
        """
        if not (known := self._known):
            return self.summary(anchors)
        order = np.random.default_rng(0).permutation(len(anchors))
        parts = []
        for fold in np.array_split(anchors[order, 0], min(_FOLDS, len(order))):
            is_shown = known.is_known.copy()
            is_shown[fold] = False
            values = sp.csr_array(sp.diags_array(is_shown.astype(float)) @ known.values)
            hidden = known._replace(values=values, is_known=is_shown)
            parts.append(_summary(self._nodes, NearbyLabels(hidden, self._nodes.edges), fold).rows)
        stack = sp.vstack if sp.issparse(parts[0]) else np.vstack
        return Summary(stack(parts)[np.argsort(order)])

    def on_excerpts(self) -> Callable[[Excerpt, Known | None, Rows], Summary]:
        surroundings = Surroundings(self._graph, self._known, self._use_features, self._fitted)

        def summary(excerpt: Excerpt, known: Known | None, rows: Rows) -> Summary:
            nodes, beyond = surroundings.describe(excerpt)
            return _summary(nodes, known and NearbyLabels(known, nodes.edges, beyond), rows)

        return summary


def _summary(nodes: NodeTables, labels: NearbyLabels | None, rows: Rows) -> Summary:
    dense = [nodes.tables["binned"][rows], nodes.tables["plain"][rows]]
    if labels:  # The last voter is a context, and trees have none.
        dense.append(labels.votes(Contexts.alone(rows))[:, :-1].reshape(len(rows), -1))
    joined = np.hstack(dense, dtype=np.float32).round(_DECIMALS)
    if "wide" not in nodes.tables:
        return Summary(joined)
    return Summary(sp.hstack([sp.csr_array(joined), nodes.tables["wide"][rows]], format="csr"))
