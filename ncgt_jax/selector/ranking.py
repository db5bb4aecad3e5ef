"""The best few nodes of each row. A higher score wins; a tie goes to the lower node number."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float32, Int32

from ncgt_jax.selector.kernels import NO_NODE, kernel


class Ranking(NamedTuple):
    nodes: Int32[np.ndarray, "rows count"]
    scores: Float32[np.ndarray, "rows count"]

    @classmethod
    def empty(cls, rows: int, count: int) -> "Ranking":
        """Each row is a heap with its worst entry first, ready for `admit`."""
        shape = rows, count
        return cls(np.full(shape, NO_NODE, np.int32), np.full(shape, -np.inf, np.float32))

    @property
    def mask(self) -> Bool[np.ndarray, "rows count"]:
        return self.nodes != NO_NODE

    def sort(self, part: slice) -> None:
        """Turns the heaps of these rows into lists, best first."""
        nodes, scores = self.nodes[part], self.scores[part]
        # One integer key a slot sorts several times faster than lexsort.
        bits = (scores + np.float32(0)).view(np.int32).astype(np.int64)
        rising = np.where(bits < 0, bits ^ 0x7FFFFFFF, bits)
        order = np.argsort((-rising << 31) + nodes, axis=1)
        nodes[:] = np.take_along_axis(nodes, order, axis=1)
        scores[:] = np.take_along_axis(scores, order, axis=1)


@kernel
def admit(
    nodes: Int32[np.ndarray, " count"],
    scores: Float32[np.ndarray, " count"],
    node: np.int32,
    score: np.float32,
) -> None:
    """Replaces the heap's worst entry, if the newcomer beats it."""
    if score < scores[0] or (score == scores[0] and node > nodes[0]):
        return
    hole, child = 0, 1
    while child < len(nodes):
        right = min(child + 1, len(nodes) - 1)
        if scores[right] < scores[child] or (
            scores[right] == scores[child] and nodes[right] > nodes[child]
        ):
            child = right
        if score < scores[child] or (score == scores[child] and node > nodes[child]):
            break
        nodes[hole] = nodes[child]
        scores[hole] = scores[child]
        hole, child = child, 2 * child + 1
    nodes[hole] = node
    scores[hole] = score


@kernel
def admit_all(
    nodes: Int32[np.ndarray, " count"],
    scores: Float32[np.ndarray, " count"],
    offered: Float32[np.ndarray, " nodes"],
) -> None:
    """Offers every node whose score is above minus infinity."""
    for node in range(len(offered)):
        if offered[node] > scores[0]:
            admit(nodes, scores, np.int32(node), offered[node])
