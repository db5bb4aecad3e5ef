"""A node's place in the graph, as a few numbers."""

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float, Int64, UInt32

from ncgt_jax.describe.edges import Edges, Totals
from ncgt_jax.selector.kernels import as_csr, kernel


def structure(around: Totals) -> Float[np.ndarray, "nodes measures"]:
    """Degree, strength, share of outgoing edges, clustering, neighbours' degree, and inflow."""
    *_, degrees, totals = around.edges
    outgoing, incoming, closed = around.of("counts", _counts).T
    measures = (
        degrees,
        totals / degrees.clip(min=1),
        (outgoing + 1) / (outgoing + incoming + 2),
        2 * closed / (degrees * (degrees - 1)).clip(min=1),
        around.summed("degrees", np.log1p(degrees)) / totals,
        around.summed("inflow", 1 / totals),
    )
    # Many nodes tie, and the order of a sum must not rank them.
    return np.column_stack(measures).round(4).astype(np.float32)


def _counts(edges: Edges) -> Int64[np.ndarray, "nodes 3"]:
    """Of each node's edges out, its edges in, and its triangles."""
    outgoing = np.diff(edges.directed.indptr).astype(np.int64)
    incoming = np.bincount(edges.directed.indices, minlength=len(outgoing))
    return np.column_stack([outgoing, incoming, triangles(edges.undirected)])


def triangles(undirected: sp.csr_array) -> Int64[np.ndarray, " nodes"]:
    """Each edge is followed towards its better linked end, so no hub's edges are paired up."""
    rank = np.argsort(np.argsort(np.diff(undirected.indptr), kind="stable")).astype(np.int32)
    upward = undirected.copy()
    upward.data[np.repeat(rank, np.diff(upward.indptr)) > rank[upward.indices]] = 0
    upward.eliminate_zeros()
    counts = np.zeros(len(rank), np.int64)
    _count(*as_csr(upward)[:2], np.zeros(len(rank), np.int64), counts)
    return counts


@kernel
def _count(
    indptr: UInt32[np.ndarray, " nodes_and_one"],
    indices: UInt32[np.ndarray, " edges"],
    marks: Int64[np.ndarray, " nodes"],
    counts: Int64[np.ndarray, " nodes"],
) -> None:
    for first in range(len(counts)):
        for edge in range(indptr[first], indptr[first + 1]):
            marks[indices[edge]] = first + 1
        for edge in range(indptr[first], indptr[first + 1]):
            second, closed = indices[edge], 0
            for onward in range(indptr[second], indptr[second + 1]):
                is_closed = marks[indices[onward]] == first + 1
                counts[indices[onward]] += is_closed
                closed += is_closed
            counts[first] += closed
            counts[second] += closed
