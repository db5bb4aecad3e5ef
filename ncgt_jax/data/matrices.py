"""Brings edges and features into the exact forms that a Graph promises."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float, Integer

from ncgt_jax.graph import Features

MAX_SPARSE_DENSITY = 0.25
BLOCK_VALUES = 1 << 24


def build_adjacency(
    sources: Integer[np.ndarray, " edges"],
    targets: Integer[np.ndarray, " edges"],
    num_nodes: int,
    weights: Float[np.ndarray, " edges"] | None = None,
) -> sp.csr_array:
    """Repeated edges count once if unweighted, and add up if weighted."""
    values = np.ones(len(sources), np.float32)
    if weights is not None:
        # Rounding depends on the order of a sum, and the order of the rows must not matter.
        order = np.argsort(weights)
        sources, targets, values = sources[order], targets[order], weights[order].astype(float)
    ends = sources.astype(np.int32, copy=False), targets.astype(np.int32, copy=False)
    adjacency = canonical_csr(sp.coo_array((values, ends), shape=(num_nodes, num_nodes)).tocsr())
    if weights is None:
        adjacency.data[:] = 1
    return adjacency


def canonical_csr(matrix: Any) -> sp.csr_array:
    """A float32 copy with sorted indices and no stored zeros."""
    result = sp.csr_array(matrix, dtype=np.float32, copy=True)
    result.sum_duplicates()
    result.eliminate_zeros()
    return result


def compact_features(matrix: Any) -> Features:
    """CSR if mostly zeros, else dense. A dense float32 array is not copied, so it stays mapped."""
    most_nonzero = MAX_SPARSE_DENSITY * matrix.shape[0] * matrix.shape[1]
    if sp.issparse(matrix):
        sparse = canonical_csr(matrix)
        return sparse if sparse.nnz <= most_nonzero else sparse.toarray()
    if sum(np.count_nonzero(block) for block in row_blocks(matrix)) <= most_nonzero:
        return canonical_csr(sp.vstack([canonical_csr(block) for block in row_blocks(matrix)]))
    return np.require(matrix, np.float32, "C")


def row_blocks(matrix: np.ndarray) -> Iterator[np.ndarray]:
    """Views of consecutive rows, small enough that work on one needs little memory."""
    step = max(1, BLOCK_VALUES // max(1, matrix.shape[1]))
    return (matrix[start : start + step] for start in range(0, len(matrix), step))
