"""PageRank on a graph with a few further edges, at a cost that does not depend on its size."""

import contextlib
import threading
from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
from jaxtyping import Int

from ncgt_jax.config import ContextConfig
from ncgt_jax.graph.record import Graph, Rows
from ncgt_jax.selector.hubs import hubs_of
from ncgt_jax.selector.pagerank import PageRank
from ncgt_jax.selector.push import Edges
from ncgt_jax.selector.ranking import Ranking


class GrowingPageRank(PageRank):
    """By push on an undirected graph. Its arrays are changed for a call, and then put back."""

    def __init__(self, graph: Graph, config: ContextConfig) -> None:
        super().__init__(graph, config)
        self._graph, self._hubs, self._lock = (
            graph.undirected,
            hubs_of(self._walk),
            threading.Lock(),
        )
        walk = self._up_to_hubs
        places = np.arange(len(walk.indices)), walk.indices, np.r_[0, walk.stops]
        self._arriving = sp.csr_array(places, self._graph.shape).T.tocsr()  # Each node's edges in.

    def top_with(self, added: sp.coo_array, rows: Rows, counts: list[int]) -> list[Ranking]:
        """As `top`, for each count. `added` holds both directions, and numbers new nodes last."""
        with self._lock:
            for count in counts:  # Hubs keep the shortcuts that they had.
                self._shortcuts_for(count)
            with self._grown(added):
                return [self.top(rows, count) for count in counts]

    @contextlib.contextmanager
    def _grown(self, added: sp.coo_array) -> Iterator[None]:
        """The changed nodes' edges are written past all the others."""
        changed, rows = self._changed_rows(added)
        is_hub, end = np.isin(changed, self._hubs), self._arriving.nnz
        self._make_room(added.shape[0], end + rows.nnz)
        walk, totals = self._up_to_hubs, rows.sum(axis=1)
        old_links, old_scale = self._links(changed), self._scale[changed]
        with contextlib.ExitStack() as undo:

            def put(array: np.ndarray, places: np.ndarray, values: np.ndarray) -> None:
                undo.callback(array.__setitem__, places, array[places])
                array[places] = values

            put(walk.starts, changed, end + rows.indptr[:-1])
            put(walk.stops, changed, end + np.where(is_hub, rows.indptr[:-1], rows.indptr[1:]))
            put(self._scale, changed, self._scale_of(np.where(totals > 0, totals, 1)))
            is_old = changed < self._graph.shape[0]
            arriving, growth = self._arriving[changed[is_old]], self._links(changed) / old_links
            edges, counts = arriving.data, np.diff(arriving.indptr)
            gains = (growth * self._scale[changed] / old_scale)[is_old]
            put(walk.weights, edges, walk.weights[edges] / np.repeat(growth[is_old], counts))
            put(walk.gains, edges, walk.gains[edges] * np.repeat(gains, counts))
            spare, links = slice(end, end + rows.nnz), self._links(rows.indices)
            walk.indices[spare], walk.gains[spare] = rows.indices, links * self._scale[rows.indices]
            walk.weights[spare] = rows.data / np.repeat(totals, np.diff(rows.indptr)) / links
            yield

    def _changed_rows(self, added: sp.coo_array) -> tuple[Rows, sp.csr_array]:
        """The nodes with a further edge, and all their edges. The larger of two weights holds."""
        changed, places = np.unique(added.row, return_inverse=True)
        shape = len(changed), added.shape[1]
        old = self._graph[changed[changed < self._graph.shape[0]]]
        old.resize(shape)
        rows = old.maximum(sp.csr_array((added.data, (places, added.col)), shape))
        return changed, sp.csr_array(rows, dtype=np.float64).sorted_indices()

    def _links(self, nodes: Int[np.ndarray, " some"]) -> Int[np.ndarray, " some"]:
        walk = self._up_to_hubs
        return (walk.stops[nodes] - walk.starts[nodes]).astype(np.int64).clip(min=1)

    def _make_room(self, nodes: int, edges: int) -> None:
        def enlarged(array: np.ndarray, size: int, value: int = 0) -> np.ndarray:
            spare = size - len(array)
            return (
                np.pad(array, (0, 2 * spare + 2**16), constant_values=value) if spare > 0 else array
            )

        def with_room(links: Edges, size: int) -> Edges:
            by_node = (enlarged(each, nodes) for each in links[:2])
            return Edges(*by_node, *(enlarged(each, size) for each in links[2:]))

        self._scale = enlarged(self._scale, nodes, 1)
        self._up_to_hubs = with_room(self._up_to_hubs, edges)
        self._shortcuts = {reach: with_room(each, 0) for reach, each in self._shortcuts.items()}
