"""Shortest-path lengths between targets and their context nodes, searched from both ends."""

import numpy as np
import scipy.sparse as sp
from jaxtyping import Int, Int8, Int32, UInt8, UInt32
from scipy.sparse import csgraph

from ncgt_jax.graph.record import MAX_HOP, UNREACHABLE
from ncgt_jax.selector.hubs import hubs_of, without_rows
from ncgt_jax.selector.kernels import as_csr, kernel, on_all_cores


class Hops:
    """A path either passes a hub, whose distances to all nodes are kept, or is searched for."""

    def __init__(self, undirected: sp.csr_array) -> None:
        hubs = hubs_of(undirected)
        self._from_hubs = [_hops_from(undirected, hub) for hub in hubs]
        if len(hubs):
            undirected = without_rows(without_rows(undirected, hubs).T.tocsr(), hubs)
        self._indptr, self._indices, _ = as_csr(undirected)
        # On a symmetric matrix strong components are the plain ones, and need no transpose.
        _, self._components = csgraph.connected_components(undirected, connection="strong")

    def from_first_slot(
        self, nodes: Int[np.ndarray, "rows slots"]
    ) -> Int8[np.ndarray, "rows slots"]:
        hops, unsigned = np.full(nodes.shape, UNREACHABLE, np.int8), nodes.astype(np.uint32)
        for from_hub in self._from_hubs:
            ends = from_hub[nodes]
            through = np.minimum(ends[:, :1] + ends, MAX_HOP).astype(np.int8)
            is_joined = np.maximum(ends[:, :1], ends) != UNREACHABLE
            np.minimum(hops, through, out=hops, where=is_joined)
        graph = self._indptr, self._indices, self._components
        on_all_cores(lambda part: _search(*graph, unsigned[part], hops[part]), len(nodes))
        return hops


def _hops_from(undirected: sp.csr_array, source: int) -> UInt8[np.ndarray, " nodes"]:
    lengths = csgraph.dijkstra(undirected, indices=source, unweighted=True)
    return np.where(np.isinf(lengths), UNREACHABLE, lengths.clip(max=MAX_HOP)).astype(np.uint8)


@kernel
def _search(
    indptr: UInt32[np.ndarray, " nodes_and_one"],
    indices: UInt32[np.ndarray, " edges"],
    components: Int32[np.ndarray, " nodes"],
    contexts: UInt32[np.ndarray, "rows slots"],
    hops: Int8[np.ndarray, "rows slots"],
) -> None:
    """Lowers `hops`, by growing a ball around each end, the cheaper one first, until they touch.

    The ball around the target is kept for the whole context. A ball lists its nodes level by
    level, and marks each with its distance plus one.
    """
    size, slots = len(components), contexts.shape[1]
    near_marks, far_marks = np.zeros(size, np.uint8), np.zeros(size, np.uint8)
    near, far = np.empty(size + 1, np.uint32), np.empty(size + 1, np.uint32)
    for row in range(len(contexts)):
        target = near[0] = contexts[row, 0]
        near_marks[target] = 1
        near_rim, near_end, near_radius = np.int64(0), np.int64(1), np.int64(0)
        near_cost = np.int64(indptr[target + 1] - indptr[target])
        for slot in range(slots):
            other = far[0] = contexts[row, slot]
            if components[other] != components[target]:
                continue
            far_marks[other] = 1
            far_rim, far_end, far_radius = np.int64(0), np.int64(1), np.int64(0)
            far_cost = np.int64(indptr[other + 1] - indptr[other])
            distance = np.int64(near_marks[other]) - 1
            known = np.minimum(np.int64(hops[row, slot]), MAX_HOP)
            while distance < 0 and near_radius + far_radius + 1 < known:
                if (
                    _touches(indptr, indices, far, far_rim, far_end, near_marks)
                    if far_cost <= near_cost
                    else _touches(indptr, indices, near, near_rim, near_end, far_marks)
                ):
                    distance = near_radius + far_radius + 1
                    break
                # The balls are now known to be two or more apart, so growing one cannot join them.
                if near_cost <= far_cost * (slots - slot):
                    grown, near_cost = _grow(indptr, indices, near, near_rim, near_end, near_marks)
                    near_rim, near_end, near_radius = near_end, grown, near_radius + 1
                else:
                    grown, far_cost = _grow(indptr, indices, far, far_rim, far_end, far_marks)
                    far_rim, far_end, far_radius = far_end, grown, far_radius + 1
            hops[row, slot] = known if distance < 0 else min(known, distance)
            for place in range(far_end):
                far_marks[far[place]] = 0
        for place in range(near_end):
            near_marks[near[place]] = 0


@kernel
def _touches(
    indptr: UInt32[np.ndarray, " nodes_and_one"],
    indices: UInt32[np.ndarray, " edges"],
    ball: UInt32[np.ndarray, " nodes_and_one"],
    rim: np.int64,
    end: np.int64,
    other_marks: UInt8[np.ndarray, " nodes"],
) -> bool:
    for place in range(rim, end):
        for edge in range(indptr[ball[place]], indptr[ball[place] + 1]):
            if other_marks[indices[edge]]:
                return True
    return False


@kernel
def _grow(
    indptr: UInt32[np.ndarray, " nodes_and_one"],
    indices: UInt32[np.ndarray, " edges"],
    ball: UInt32[np.ndarray, " nodes_and_one"],
    rim: np.int64,
    end: np.int64,
    marks: UInt8[np.ndarray, " nodes"],
) -> tuple[np.int64, np.int64]:
    """Appends the next level to the ball. Returns its new end, and the edges of that level."""
    mark, grown = np.uint8(marks[ball[rim]] + 1), end
    for place in range(rim, end):
        for edge in range(indptr[ball[place]], indptr[ball[place] + 1]):
            neighbour = indices[edge]
            old = marks[neighbour]
            ball[grown] = neighbour
            grown += old == 0
            marks[neighbour] = old if old else mark
    edges = np.int64(0)
    for place in range(end, grown):
        edges += np.int64(indptr[ball[place] + 1] - indptr[ball[place]])
    return grown, edges
