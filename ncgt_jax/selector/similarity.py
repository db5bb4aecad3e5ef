"""Cosine and Jaccard similarity of features: between given pairs, or the best in the graph.

A node whose features are all zero has similarity 0 with every node.
"""

import functools
from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float32, Float64, Int, Int32, UInt32
from threadpoolctl import threadpool_limits

from ncgt_jax.graph.record import Features, Rows
from ncgt_jax.selector.kernels import Csr, as_csr, compiled, kernel, on_all_cores
from ncgt_jax.selector.ranking import Ranking, admit, admit_all

_TILE = 1024  # Nodes in one matrix product, so that its result stays in the processor's cache.


class Similarity:
    """A subclass fills in its last arguments for some rows, and this spreads rows over cores."""

    _pairs: Callable[..., None]  # (sources, others, scores)
    _search: Callable[..., None]  # (sources, top_nodes, top_scores)

    def between(
        self, rows: Rows, others: Int[np.ndarray, "rows count"]
    ) -> Float32[np.ndarray, "rows count"]:
        scores = np.empty(others.shape, np.float32)
        sources, others = rows.astype(np.uint32), others.astype(np.uint32)
        on_all_cores(lambda part: self._pairs(sources[part], others[part], scores[part]), len(rows))
        return scores

    def top(self, rows: Rows, count: int) -> Ranking:
        ranking, sources = Ranking.empty(len(rows), count), rows.astype(np.uint32)

        def search(part: slice) -> None:
            self._search(sources[part], ranking.nodes[part], ranking.scores[part])
            ranking.sort(part)

        with threadpool_limits(1, "blas"):
            on_all_cores(search, len(rows))
        return ranking


class SparseSimilarity(Similarity):
    """Either metric, through an inverted index: only shared features cost anything."""

    def __init__(self, features: sp.csr_array, metric: str) -> None:
        self._jaccard = metric == "jaccard"
        self._features = (features != 0).astype(np.float32) if self._jaccard else features
        self._by_node = as_csr(self._features)
        squares = self._features.astype(np.float64).power(2).sum(axis=1)
        self._sizes = squares if self._jaccard else np.sqrt(squares)

    def _pairs(self, *part: np.ndarray) -> None:
        _sparse_pairs(*self._by_node, self._features.shape[1], self._sizes, self._jaccard, *part)

    def _search(self, *part: np.ndarray) -> None:
        _sparse_top(*self._by_node, *self._by_feature, self._sizes, self._jaccard, *part)

    @functools.cached_property
    def _by_feature(self) -> Csr:
        return as_csr(sp.csr_array(self._features.T))


class DenseCosine(Similarity):
    """Cosine through blocked matrix products. The features may be memory-mapped."""

    def __init__(self, features: Float32[np.ndarray, "nodes features"]) -> None:
        self._features = np.ascontiguousarray(features)
        norms = np.sqrt(np.einsum("nf,nf->n", features, features, dtype=np.float64))
        self._inverse_norms = (1 / np.where(norms > 0, norms, np.inf)).astype(np.float32)

    def _pairs(self, *part: np.ndarray) -> None:
        _dense_pairs(self._features, self._inverse_norms, *part)

    def _search(self, sources: UInt32[np.ndarray, " rows"], *heaps: np.ndarray) -> None:
        features, inverse_norms = self._features, self._inverse_norms
        queries = features[sources] * inverse_norms[sources, None]
        for first in range(0, len(features), _TILE):
            products = queries @ features[first : first + _TILE].T
            _admit_tile(features, inverse_norms, products, first, sources, *heaps)


def similarity(features: Features, metric: str) -> SparseSimilarity | DenseCosine:
    if metric == "cosine" and not sp.issparse(features):
        return DenseCosine(features)
    return SparseSimilarity(sp.csr_array(features), metric)


@kernel
def _ratio(shared: float, size: float, other_size: float, jaccard: bool) -> np.float32:
    whole = size + other_size - shared if jaccard else size * other_size
    return np.float32(shared / max(whole, 1e-300))


@kernel
def _sparse_pairs(
    indptr: UInt32[np.ndarray, " nodes_and_one"],
    indices: UInt32[np.ndarray, " entries"],
    values: Float32[np.ndarray, " entries"],
    width: int,
    sizes: Float64[np.ndarray, " nodes"],
    jaccard: bool,
    sources: UInt32[np.ndarray, " rows"],
    others: UInt32[np.ndarray, "rows count"],
    scores: Float32[np.ndarray, "rows count"],
) -> None:
    spread = np.zeros(width, np.float32)
    for row in range(len(sources)):
        source = sources[row]
        for entry in range(indptr[source], indptr[source + 1]):
            spread[indices[entry]] = values[entry]
        for slot in range(others.shape[1]):
            other, shared = others[row, slot], 0.0
            for entry in range(indptr[other], indptr[other + 1]):
                shared += spread[indices[entry]] * values[entry]
            scores[row, slot] = _ratio(shared, sizes[source], sizes[other], jaccard)
        for entry in range(indptr[source], indptr[source + 1]):
            spread[indices[entry]] = 0


@kernel
def _sparse_top(
    indptr: UInt32[np.ndarray, " nodes_and_one"],
    indices: UInt32[np.ndarray, " entries"],
    values: Float32[np.ndarray, " entries"],
    feature_indptr: UInt32[np.ndarray, " features_and_one"],
    feature_nodes: UInt32[np.ndarray, " entries"],
    feature_values: Float32[np.ndarray, " entries"],
    sizes: Float64[np.ndarray, " nodes"],
    jaccard: bool,
    sources: UInt32[np.ndarray, " rows"],
    top_nodes: Int32[np.ndarray, "rows count"],
    top_scores: Float32[np.ndarray, "rows count"],
) -> None:
    for row in range(len(sources)):
        source = sources[row]
        scores = np.zeros(len(sizes), np.float32)
        for entry in range(indptr[source], indptr[source + 1]):
            feature, value = indices[entry], values[entry]
            for posting in range(feature_indptr[feature], feature_indptr[feature + 1]):
                scores[feature_nodes[posting]] += value * feature_values[posting]
        size = sizes[source]
        for node in range(len(sizes)):
            scores[node] = _ratio(float(scores[node]), size, sizes[node], jaccard)
        scores[source] = -np.inf
        admit_all(top_nodes[row], top_scores[row], scores)


@functools.partial(compiled, fastmath={"reassoc", "contract"})
def _cosine(
    features: Float32[np.ndarray, "nodes features"],
    inverse_norms: Float32[np.ndarray, " nodes"],
    node: np.uint32,
    other: np.uint32,
) -> np.float32:
    product = np.float32(0)
    for feature in range(features.shape[1]):
        product += features[node, feature] * features[other, feature]
    return product * inverse_norms[node] * inverse_norms[other]


@kernel
def _dense_pairs(
    features: Float32[np.ndarray, "nodes features"],
    inverse_norms: Float32[np.ndarray, " nodes"],
    sources: UInt32[np.ndarray, " rows"],
    others: UInt32[np.ndarray, "rows count"],
    scores: Float32[np.ndarray, "rows count"],
) -> None:
    for row in range(len(sources)):
        for slot in range(others.shape[1]):
            scores[row, slot] = _cosine(features, inverse_norms, sources[row], others[row, slot])


@kernel
def _admit_tile(
    features: Float32[np.ndarray, "nodes features"],
    inverse_norms: Float32[np.ndarray, " nodes"],
    products: Float32[np.ndarray, "rows tile"],
    first: int,
    sources: UInt32[np.ndarray, " rows"],
    top_nodes: Int32[np.ndarray, "rows count"],
    top_scores: Float32[np.ndarray, "rows count"],
) -> None:
    """BLAS rounds by the block's shape, so products only shortlist; `_cosine` decides."""
    slack = np.float32(1e-5)
    tile_norms = inverse_norms[first : first + products.shape[1]]
    for row in range(len(sources)):
        source, nodes, scores = sources[row], top_nodes[row], top_scores[row]
        bar = scores[0] - slack
        for column in range(products.shape[1]):
            if products[row, column] * tile_norms[column] >= bar and first + column != source:
                node = np.uint32(first + column)
                admit(nodes, scores, np.int32(node), _cosine(features, inverse_norms, source, node))
                bar = scores[0] - slack
