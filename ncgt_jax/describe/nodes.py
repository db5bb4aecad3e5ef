"""Describes nodes: each one's context, the edges within it, and the labels around it."""

import numpy as np

from ncgt_jax.config import ModelConfig
from ncgt_jax.describe.edges import Beyond
from ncgt_jax.describe.interface import Description
from ncgt_jax.describe.labels import Known, NearbyLabels
from ncgt_jax.describe.memo import Memo
from ncgt_jax.describe.neighbours import shares_of
from ncgt_jax.describe.tables import NodeTables
from ncgt_jax.graph.record import Anchors, Contexts

_FARTHEST_HOP = 3
_ROWS_A_VOTE = 8192


class NodeDescriber:
    """For the contexts' targets. What a node is in any context stands once, in `tables`."""

    def __init__(
        self,
        graph: NodeTables,
        contexts: Contexts,
        config: ModelConfig,
        known: Known | None,
        beyond: Beyond = 0.0,
    ) -> None:
        self.tables, self._edges, self._config = graph.tables, graph.edges, config
        self.known, self._labels = known, known and NearbyLabels(known, graph.edges, beyond)
        if labels := self._labels:
            rows = len(contexts.nodes)
            blocks = np.array_split(np.arange(rows), rows // _ROWS_A_VOTE + 1)
            self._votes = np.concatenate([labels.votes(contexts.take(block)) for block in blocks])
        self.contexts = contexts if config.layers else Contexts(*(each[:, :1] for each in contexts))
        self._places = contexts.places(len(graph.edges.degrees))
        self._memo = Memo(len(contexts.nodes))

    def describe(self, anchors: Anchors) -> Description:
        contexts = self.contexts.take(rows := self._places[anchors[:, 0]])
        edges, *tokens = self._memo.of(rows, lambda: self._within(contexts))
        named = dict(zip(("positions", "labels"), tokens, strict=False))
        summary = {"votes": self._votes[rows]} if self._labels else {}
        return Description(contexts.nodes, contexts.mask, edges, named, summary)

    def _within(self, contexts: Contexts) -> list[np.ndarray]:
        """The edges, each slot's position and, if they are used, its labels."""
        hops = contexts.hops.clip(max=_FARTHEST_HOP if self._config.use_hop else 1)
        positions = np.eye(_FARTHEST_HOP + 1, _FARTHEST_HOP + 2, dtype=np.float32)[hops]
        positions[:, 1:, -1] = np.sqrt(shares_of(contexts, 0)[:, 1:])
        edges = self._edges.among(contexts.nodes)
        found = [edges if self._config.use_edges else np.zeros_like(edges), positions]
        if self._labels:
            found.append(self._labels.of_tokens(contexts, np.maximum(edges[:, 0], edges[:, :, 0])))
        return found
