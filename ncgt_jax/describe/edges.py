"""A graph's edges as strengths, and those among the nodes of a context."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float, Float32, Int, UInt32

from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.graph.record import Graph
from ncgt_jax.selector.kernels import Csr, as_csr, kernel

# In an excerpt, a sum over each node's edges that lead out of it. In a whole graph, 0.
Beyond: TypeAlias = Float[np.ndarray, "nodes ..."] | float


class Edges(NamedTuple):
    """Without self-loops. An edge of the usual weight has strength 1, whatever the unit."""

    directed: Csr
    undirected: sp.csr_array
    degrees: Float[np.ndarray, " nodes"]
    totals: Float[np.ndarray, " nodes"]  # Of the strengths; 1 for a node without edges.

    @classmethod
    def of(
        cls, graph: Graph, fitted: Fitted, beyond: tuple[Beyond, Beyond] = (0.0, 0.0)
    ) -> "Edges":
        """`beyond` adds to the degrees and the totals."""
        weights = graph.adjacency.data
        usual = fitted.learn("usual_weight", lambda: np.median(weights if len(weights) else [1.0]))
        undirected = _strengths(graph.undirected, usual)
        degrees = np.diff(undirected.indptr) + beyond[0]
        totals = np.where(degrees > 0, undirected @ np.ones(len(degrees)) + beyond[1], 1)
        return cls(as_csr(_strengths(graph.adjacency, usual)), undirected, degrees, totals)

    def among(
        self, nodes: Int[np.ndarray, "batch slots"]
    ) -> Float[np.ndarray, "batch slots slots"]:
        """The strength from each slot to each other."""
        found = np.zeros((*nodes.shape, nodes.shape[1]), np.float32)
        rising = np.argsort(nodes).astype(np.uint32)
        _look_up(*self.directed, nodes.astype(np.uint32), rising, found)
        return found


class Totals:
    """Takes the measures that add up over a node's edges. An excerpt's knows of those beyond it."""

    def __init__(self, edges: Edges) -> None:
        self.edges = edges

    def of(self, name: str, measure: Callable[..., np.ndarray], *values: np.ndarray) -> np.ndarray:
        """`measure` takes the edges and the `values`, which have a row for each node."""
        return measure(self.edges, *values)

    def summed(
        self, name: str, values: Float[np.ndarray, "nodes ..."]
    ) -> Float[np.ndarray, "nodes ..."]:
        """Over each node's neighbours, by strength."""
        return self.of(name, lambda edges, each: edges.undirected @ each, values)


def _strengths(adjacency: sp.csr_array, usual: np.ndarray) -> sp.csr_array:
    strengths = adjacency.copy()
    strengths.data = (np.log1p(adjacency.data / np.float64(usual)) / np.log(2)).astype(np.float32)
    sources = np.repeat(np.arange(adjacency.shape[0], dtype=np.int32), np.diff(adjacency.indptr))
    strengths.data[sources == adjacency.indices] = 0
    strengths.eliminate_zeros()
    return strengths


@kernel
def _look_up(
    indptr: UInt32[np.ndarray, " nodes_and_one"],
    indices: UInt32[np.ndarray, " edges"],
    strengths: Float32[np.ndarray, " edges"],
    contexts: UInt32[np.ndarray, "batch slots"],
    rising: UInt32[np.ndarray, "batch slots"],
    found: Float32[np.ndarray, "batch slots slots"],
) -> None:
    """Gallops along each node's sorted edges, so a hub costs little more than any node."""
    for row in range(len(contexts)):
        nodes = contexts[row]
        for source in range(len(nodes)):
            edge, stop = np.int64(indptr[nodes[source]]), np.int64(indptr[nodes[source] + 1])
            for slot in rising[row]:
                wanted = nodes[slot]
                while edge < stop and indices[edge] < wanted:
                    leap = 1
                    while edge + 2 * leap < stop and indices[edge + 2 * leap] < wanted:
                        leap *= 2
                    edge += leap
                if edge < stop and indices[edge] == wanted:
                    found[row, source, slot] = strengths[edge]
