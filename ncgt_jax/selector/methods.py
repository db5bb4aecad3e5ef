"""The paper's three ways of choosing a context."""

import functools

import numpy as np

from ncgt_jax.config import ContextConfig
from ncgt_jax.graph.record import Graph, Rows
from ncgt_jax.selector.interface import Selection
from ncgt_jax.selector.pagerank import PageRank
from ncgt_jax.selector.ranking import Ranking
from ncgt_jax.selector.similarity import DenseCosine, SparseSimilarity, similarity


class Methods:
    """Selects on one graph, preparing only what the config's method needs, and only once."""

    def __init__(self, graph: Graph, config: ContextConfig) -> None:
        self._graph, self._config = graph, config

    def select(self, rows: Rows) -> Selection:
        if self._config.method == "semantic":
            similar = self._similarity.top(rows, self._config.k)
            return similar.nodes, similar.scores, similar.mask
        return self.narrow(rows, self._pagerank.top(rows, self._config.candidates))

    def narrow(self, rows: Rows, nearest: Ranking) -> Selection:
        """The topological or hybrid selection, from a PageRank ranking at least long enough."""
        nearest = Ranking(*(field[:, : self._config.candidates] for field in nearest))
        if self._config.method == "topological":
            return nearest.nodes, nearest.scores, nearest.mask
        mask = nearest.mask
        scores = self._similarity.between(rows, np.where(mask, nearest.nodes, 0))
        # A stable sort leaves equally similar nodes in PageRank's order.
        order = np.argsort(np.where(mask, -scores, np.inf), axis=1, kind="stable")
        best = functools.partial(np.take_along_axis, indices=order[:, : self._config.k], axis=1)
        return best(nearest.nodes), best(scores), best(mask)

    @functools.cached_property
    def _pagerank(self) -> PageRank:
        return PageRank(self._graph, self._config)

    @functools.cached_property
    def _similarity(self) -> SparseSimilarity | DenseCosine:
        return similarity(self._graph.features, self._config.metric)
