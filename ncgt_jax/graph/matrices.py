"""Brings edges and features into the exact forms that a Graph promises."""

from collections.abc import Iterator, Sequence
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


def compact_features(matrix: Any) -> Features:
    """CSR if mostly zeros, else dense. A dense float32 array is not copied, so it stays mapped."""
    most_nonzero = MAX_SPARSE_DENSITY * matrix.shape[0] * matrix.shape[1]
    if sp.issparse(matrix):
        sparse = canonical_csr(matrix)
        return sparse if sparse.nnz <= most_nonzero else sparse.toarray()
    if _count_nonzero(matrix) <= most_nonzero:
        return canonical_csr(sp.vstack([_sparse(block) for block in row_blocks(matrix)]))
    return np.require(matrix, np.float32, "C")


def join_features(parts: Sequence[Features]) -> Features:
    """The parts side by side, joined in the form that the result will have."""
    if len(parts) == 1:
        return compact_features(parts[0])
    size = sum(part.shape[0] * part.shape[1] for part in parts)
    if sum(map(_count_nonzero, parts)) <= MAX_SPARSE_DENSITY * size:
        return canonical_csr(sp.hstack([sp.csr_array(part) for part in parts], format="csr"))
    dense = [part if isinstance(part, np.ndarray) else part.toarray() for part in parts]
    return np.hstack(dense, dtype=np.float32)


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


def _sparse(block: np.ndarray) -> sp.csr_array:
    return sp.csr_array(block.astype(np.float32, copy=False))  # SciPy has no float16.


def _count_nonzero(matrix: Features) -> int:
    if isinstance(matrix, np.ndarray):
        return sum(int(np.count_nonzero(block)) for block in row_blocks(matrix))
    return int(matrix.count_nonzero())


def row_blocks(matrix: np.ndarray) -> Iterator[np.ndarray]:
    """Views of consecutive rows, small enough that work on one needs little memory."""
    step = max(1, BLOCK_VALUES // max(1, matrix.shape[1]))
    return (matrix[start : start + step] for start in range(0, len(matrix), step))
