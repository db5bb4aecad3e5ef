"""Unlinked pairs to learn from: some at random, and hard ones a short walk apart."""

import functools

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float, Int

from ncgt_jax.graph.record import Graph
from ncgt_jax.links.pairs import DIRECTED, TWO_SIDED, UNDIRECTED, Ends, pairs_of

HARD_SHARE = 0.5
# One step gives a directed link turned round. Two would stay on the same of two sides.
_LENGTHS = {UNDIRECTED: (2, 3), DIRECTED: (1, 2, 3), TWO_SIDED: (3,)}


class Negatives:
    """It knows only the graph that it is given, so it may draw a held-out link."""

    def __init__(self, graph: Graph, strengths: sp.csr_array) -> None:
        """`strengths` are those of the undirected edges that the walks follow."""
        self._pairs, self._graph, self._strengths = pairs_of(graph), graph, strengths
        self._lengths, self._size = _LENGTHS[self._pairs.kind], self._pairs.size

    def draw(self, random: np.random.Generator, count: int) -> Ends:
        def offer(size: int) -> Ends:
            is_hard = random.random((size, 1)) < HARD_SHARE
            return np.where(is_hard, self._walked(random, size), self._pairs.draw(random, size))

        return self._pairs.unlinked(offer, self._graph, count)

    def log_excess(
        self, walks: Float[np.ndarray, "pairs lengths"], volumes: Float[np.ndarray, " pairs"]
    ) -> Float[np.ndarray, " pairs"]:
        """How much likelier `draw` is to give each pair than a uniform draw is.

        `walks` are the chances of walks of 1 step and more, times the strength of their start.
        """
        chances = walks[:, np.array(self._lengths) - 1].mean(1) / volumes
        ways = 1 if self._pairs.kind == DIRECTED else 2  # From either end.
        return np.log(1 - HARD_SHARE + HARD_SHARE * ways * chances * self._size)

    def _walked(self, random: np.random.Generator, count: int) -> Ends:
        """From a node drawn by its strength, so from the end of a link."""
        indptr, indices, bounds = self._strengths.indptr, self._strengths.indices, self._bounds

        def along(first: np.ndarray, stop: np.ndarray) -> Int[np.ndarray, " count"]:
            points = bounds[first] + random.random(count) * (bounds[stop] - bounds[first])
            return indices[(bounds.searchsorted(points, "right") - 1).clip(first, stop - 1)]

        here = starts = along(indptr[:1], indptr[-1:])
        lengths = random.choice(self._lengths, count)
        for step in range(max(self._lengths)):
            here = np.where(step < lengths, along(indptr[here], indptr[here + 1]), here)
        return np.column_stack([starts, here])

    @functools.cached_property
    def _bounds(self) -> Float[np.ndarray, " edges_and_one"]:
        return np.append(0, self._strengths.data.cumsum(dtype=np.float64))
