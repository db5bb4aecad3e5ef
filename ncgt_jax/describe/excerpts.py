"""Small graphs cut from a large one, so that work on a few nodes need not touch the rest."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float, Int, Shaped

from ncgt_jax.graph.record import UNLABELLED, Features, Graph, Rows

NEW = -1
_LEAST_NODES = 4096  # Sizes are powers of two from here, so that excerpts share a compilation.


class Excerpt(NamedTuple):
    """It holds every neighbour of its targets. Its graph has no labels."""

    graph: Graph
    origins: Int[np.ndarray, " nodes"]  # Each node's row in the whole graph, or NEW.
    inherited: Graph  # With only the edges that the whole graph has too.

    def of_origins(
        self, values: Shaped[np.ndarray, "whole ..."]
    ) -> Shaped[np.ndarray, "nodes ..."]:
        """Zeros for new nodes."""
        taken = values[self.origins]
        taken[self.origins == NEW] = 0
        return taken

    def with_rows(
        self, rows: Rows, features: Features, columns: Mapping[str, np.ndarray]
    ) -> "Excerpt":
        """These nodes get other features."""
        own, order = self.graph.features, np.arange(self.graph.num_nodes)
        order[rows] = len(order) + np.arange(len(rows))
        if isinstance(own, np.ndarray):
            joined = np.vstack(
                [own, features if isinstance(features, np.ndarray) else features.toarray()]
            )
        else:
            joined = sp.vstack([own, sp.csr_array(features)], format="csr")
        raw = {name: np.r_[each, columns[name]][order] for name, each in self.graph.columns.items()}
        return self._replace(
            graph=dataclasses.replace(self.graph, features=joined[order], columns=raw)
        )

    def with_edges(self, added: sp.csr_array) -> "Excerpt":
        """An edge that is already there keeps the larger weight."""
        adjacency = sp.csr_array(self.graph.adjacency.maximum(added))
        adjacency.sort_indices()
        return self._replace(graph=dataclasses.replace(self.graph, adjacency=adjacency))


class Cutter:
    def __init__(self, whole: Graph) -> None:
        self.whole = whole

    def with_neighbours(self, rows: Rows) -> Int[np.ndarray, " reached"]:
        return np.union1d(rows, self.whole.undirected[rows].indices)

    def cut(self, rows: Rows, copies: int = 1, spare: int = 0) -> Excerpt:
        """Separate copies of the graph among the rising `rows`, then `spare` or more new nodes."""
        used = copies * len(rows)
        size = used + spare
        if len(rows) < self.whole.num_nodes:
            size = max(_LEAST_NODES, 1 << (size - 1).bit_length())
        origins = np.r_[np.tile(rows, copies), np.full(size - used, NEW)]
        adjacency = sp.kron(
            sp.eye_array(copies, dtype=np.float32), _among(self.whole.adjacency, rows), "csr"
        )
        adjacency.resize(size, size)
        adjacency.sort_indices()
        nothing = np.zeros(0, np.int32)
        graph = dataclasses.replace(
            self.whole,
            adjacency=adjacency,
            features=self.whole.features[origins],
            columns={name: column[origins] for name, column in self.whole.columns.items()},
            labels=np.full(size, UNLABELLED, np.int32),
            targets=None,
            train=nothing,
            val=nothing,
            test=nothing,
            ids=(),
            origins=None,
        )
        excerpt = Excerpt(graph, origins, graph)
        beyond = (excerpt.of_origins(self._weights) - graph.undirected.sum(axis=1)).clip(min=0)
        return excerpt._replace(graph=dataclasses.replace(graph, beyond=beyond))

    @functools.cached_property
    def _weights(self) -> Float[np.ndarray, " nodes"]:
        return self.whole.undirected.sum(axis=1)


def _among(adjacency: sp.csr_array, rows: Rows) -> sp.coo_array:
    """SciPy's own choice of columns takes time by the width of the matrix."""
    edges = adjacency[rows].tocoo()
    places = rows.searchsorted(edges.col)
    is_inside = np.append(rows, NEW)[places] == edges.col
    ends = edges.row[is_inside], places[is_inside]
    return sp.coo_array((edges.data[is_inside], ends), shape=(len(rows), len(rows)))
