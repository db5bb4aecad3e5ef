"""Brings edges and features into the exact forms that a Graph promises."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float, Integer

from ncgt_jax.graph.record import Features

MAX_SPARSE_DENSITY = 0.25
BLOCK_VALUES = 1 << 24
LARGEST_VALUE = float(np.finfo(np.float32).max)


def build_adjacency(
    sources: Integer[np.ndarray, " edges"],
    targets: Integer[np.ndarray, " edges"],
    num_nodes: int,
    weights: Float[np.ndarray, " edges"] | None = None,
) -> sp.csr_array:
    """Repeated edges count once if unweighted, and add up if weighted."""
    shape = num_nodes, num_nodes
    if weights is None:
        return indicators(sources, targets, shape)
    # Rounding depends on the order of a sum, and the order of the rows must not matter.
    order = np.argsort(weights)
    ends = sources[order].astype(np.int32), targets[order].astype(np.int32)
    return canonical_csr(sp.coo_array((weights[order].astype(float), ends), shape=shape).tocsr())


def canonical_csr(matrix: Any) -> sp.csr_array:
    """A float32 copy with sorted indices and no stored zeros."""
    with np.errstate(over="ignore"):  # Callers report infinities in their own words.
        result = sp.csr_array(matrix, dtype=np.float32, copy=True)
    result.sum_duplicates()
    result.eliminate_zeros()
    return result


def compact_features(*parts: Any) -> Features:
    """The parts side by side: CSR if mostly zeros, else dense.

    A lone dense float32 array is not copied, so it stays mapped.
    """
    size = sum(part.shape[0] * part.shape[1] for part in parts)
    if sum(map(_count_nonzero, parts)) <= MAX_SPARSE_DENSITY * size:
        sparse = list(map(_sparse, parts))
        return canonical_csr(sparse[0] if len(sparse) == 1 else sp.hstack(sparse, format="csr"))
    dense = [canonical_csr(part).toarray() if sp.issparse(part) else part for part in parts]
    joined = dense[0] if len(dense) == 1 else np.hstack(dense, dtype=np.float32)
    return np.require(joined, np.float32, "C")


def indicators(
    rows: Integer[np.ndarray, " ones"],
    columns: Integer[np.ndarray, " ones"],
    shape: tuple[int, int],
) -> sp.csr_array:
    """A matrix with ones at the given places, which may repeat."""
    places = rows.astype(np.int32, copy=False), columns.astype(np.int32, copy=False)
    matrix = canonical_csr(sp.coo_array((np.ones(len(rows), np.float32), places), shape=shape))
    matrix.data[:] = 1
    return matrix


def _sparse(matrix: Any) -> sp.csr_array:
    if sp.issparse(matrix):
        return sp.csr_array(matrix)
    # SciPy has no float16.
    return sp.vstack([sp.csr_array(np.asarray(block, np.float32)) for block in row_blocks(matrix)])


def _count_nonzero(matrix: Features) -> int:
    if isinstance(matrix, np.ndarray):
        return sum(int(np.count_nonzero(block)) for block in row_blocks(matrix))
    return int(matrix.count_nonzero())


def row_blocks(matrix: np.ndarray) -> Iterator[np.ndarray]:
    """Views of consecutive rows, small enough that work on one needs little memory."""
    step = max(1, BLOCK_VALUES // max(1, matrix.shape[1]))
    return (matrix[start : start + step] for start in range(0, len(matrix), step))
