"""Bringing rows of a matrix to the devices, in fixed shapes."""

import dataclasses
from typing import Any

import jax
import numpy as np
import scipy.sparse as sp
from jaxtyping import Int

from ncgt_jax.architectures.hardware import device_memory, on_cpu
from ncgt_jax.architectures.layers.features import (
    Compressed,
    Entries,
    FeatureRows,
    Room,
    SparseRows,
)
from ncgt_jax.describe.scaling import Scaling
from ncgt_jax.graph.record import Features, Rows

_DENSE_FROM = 0.15  # The share of non-zero entries above which rows are sent dense.
_CPU_TABLE_BYTES = 2**27  # Each CPU device takes a copy.
_CHUNK_ON_CPU, LARGE_CHUNK = 128, 4096


def usual_chunk() -> int:
    return _CHUNK_ON_CPU if on_cpu() else LARGE_CHUNK


class RowPacker:
    """Packs any `count` rows of one matrix into the same shapes, sparse where that is faster."""

    def __init__(
        self, most_entries: Int[np.ndarray, " nodes"], width: int, scaling: Scaling
    ) -> None:
        self._scaling = scaling
        self._is_sparse = bool(most_entries.mean() < _DENSE_FROM * width)
        self._capacities = np.cumsum(np.sort(most_entries)[::-1])
        self.floats_per_row = width
        if self._is_sparse:  # An accelerator holds a row of the kernel for each entry.
            self.floats_per_row = (4 if on_cpu() else 100) * int(most_entries.mean())

    def capacity(self, count: int) -> int:
        return _bucket(int(self._capacities[min(count, len(self._capacities)) - 1]))

    def pack(self, rows: Features, count: int) -> FeatureRows:
        """The rows, which must be those of distinct nodes, then empty ones up to `count`."""
        rows = self._scaling.apply(rows)
        if not self._is_sparse:
            dense = rows if isinstance(rows, np.ndarray) else rows.toarray()
            return pad_rows(dense.astype(np.float32, copy=False), count)
        padded, capacity = sp.csr_array(rows), self.capacity(count)
        padded.resize(count, rows.shape[1])
        if on_cpu():
            return SparseRows(compress(padded, capacity), compress(padded.T.tocsr(), capacity))
        listed = padded.tocoo()
        return Entries(
            pad_rows(listed.data.astype(np.float32), capacity),
            pad_rows(listed.row.astype(np.int32), capacity, count),
            pad_rows(listed.col.astype(np.int32), capacity, rows.shape[1]),
            (count, int(rows.shape[1])),
        )


@dataclasses.dataclass(frozen=True, eq=False)
class _Scaled:
    """Dense features that are copied, to scale them, only on their way to the devices."""

    features: np.ndarray
    scaling: Scaling
    dtype = np.dtype(np.float32)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.features.shape

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self.scaling.apply(self.features), self.dtype)


class NodeRows:
    """A row for each node. The devices hold them all if that pays, and get a batch's otherwise."""

    def __init__(self, features: Features, scaling: Scaling, *, may_stay: bool = True) -> None:
        if sp.issparse(features):  # Small enough to scale once, rather than in every batch.
            features, scaling = scaling.apply(features), Scaling()
        self._features = features
        self._packer = RowPacker(entries_by_row(features), features.shape[1], scaling)
        self.floats_per_row = self._packer.floats_per_row
        self.table: Any = None
        if may_stay and _stays_on_device(features):
            if isinstance(features, np.ndarray):
                self.table = _Scaled(features, scaling)
            else:
                self.table = compress(features, _bucket(features.nnz))

    def of(self, nodes: Int[np.ndarray, " nodes"], count: int) -> FeatureRows | Room | None:
        """For `rows_of`. The nodes must be distinct."""
        if self.table is None:
            return self._packer.pack(self._features[nodes], count)
        room = Room(self._packer.capacity(count), int(self._features.shape[1]))
        return room if isinstance(self.table, Compressed) else None

    def whole(self) -> FeatureRows:
        return self._packer.pack(self._features, self._features.shape[0])


def _stays_on_device(features: Features) -> bool:
    """Several processes would send it at every call, and a CPU's sparse product needs the host."""
    if jax.process_count() > 1:
        return False
    if isinstance(features, np.ndarray):
        room = _CPU_TABLE_BYTES / jax.local_device_count() if on_cpu() else device_memory() / 3
        return features.nbytes < room
    return not on_cpu() and 8 * features.nnz < device_memory() / 3


def distinct_nodes(
    nodes: Int[np.ndarray, "batch slots"], num_nodes: int
) -> tuple[Rows, int, Int[np.ndarray, "batch slots"]]:
    """Each is sent, and projected, once. With the most that there could be, and each slot's."""
    distinct, places = np.unique(nodes, return_inverse=True)
    places = places.reshape(nodes.shape).astype(np.int32)
    return distinct.astype(np.int32, copy=False), min(num_nodes, nodes.size), places


def _bucket(entries: int) -> int:
    """One of a few sizes, so that predictions for different nodes share a compilation."""
    unit = 2 ** max(13, entries.bit_length() - 3)
    return (entries // unit + 1) * unit


def compress(matrix: sp.csr_array, capacity: int) -> Compressed:
    spare = 0, capacity - matrix.nnz
    return Compressed(
        np.pad(matrix.data.astype(np.float32, copy=False), spare),
        np.pad(matrix.indices.astype(np.int32, copy=False), spare),
        matrix.indptr.astype(np.int32, copy=False),
    )


def entries_by_row(features: Features) -> Int[np.ndarray, " nodes"]:
    if not isinstance(features, np.ndarray):
        return np.diff(features.indptr)
    return np.full(len(features), features.shape[1])


def pad_rows(rows: np.ndarray, count: int, filler: int | np.integer = 0) -> np.ndarray:
    padded = np.full((count, *rows.shape[1:]), filler, rows.dtype)
    padded[: len(rows)] = rows
    return padded
