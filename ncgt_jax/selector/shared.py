"""One PageRank ranking for all the cells of a sweep."""

import numpy as np

from ncgt_jax.config import ContextConfig
from ncgt_jax.graph.record import Contexts, Graph, Rows
from ncgt_jax.selector.interface import Selection, Selector
from ncgt_jax.selector.methods import Methods
from ncgt_jax.selector.pagerank import PageRank
from ncgt_jax.selector.ranking import Ranking
from ncgt_jax.selector.selection import ContextBuilder
from ncgt_jax.storage import fingerprint


class SharedRanking:
    """Keeps the last ranking, `depth` nodes long. Any k and m read a prefix of it."""

    def __init__(self, depth: int) -> None:
        self._depth = depth
        self._last: tuple[str, Ranking] | None = None

    def contexts(self, graph: Graph, config: ContextConfig, rows: Rows) -> Contexts:
        """For sorted rows, and a config whose solver and ε are filled in."""
        if config.method == "semantic":
            return ContextBuilder(graph, config).build(rows)
        ranking, methods = self._ranking(graph, config, rows), Methods(graph, config)

        def from_ranking(graph: Graph, some: Rows, k: int) -> Selection:
            places = np.searchsorted(rows, some)
            return methods.narrow(some, Ranking(*(field[places] for field in ranking)))

        return ContextBuilder(graph, config, Selector(from_ranking, "shared")).build(rows)

    def _ranking(self, graph: Graph, config: ContextConfig, rows: Rows) -> Ranking:
        deciding = (
            config.alpha,
            config.normalization,
            config.directed,
            config.solver,
            config.epsilon,
        )
        key = fingerprint(graph.adjacency, rows, deciding)
        if self._last is None or self._last[0] != key:
            self._last = key, PageRank(graph, config).top(rows, self._depth)
        return self._last[1]
