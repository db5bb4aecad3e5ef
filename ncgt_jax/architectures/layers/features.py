"""Rows of node features, dense or sparse, and the Dense layer that takes either."""

import functools
from typing import NamedTuple, TypeAlias, cast

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jax.experimental import sparse
from jaxtyping import Array, Float, Int, UInt32

from ncgt_jax.architectures.layers.noise import dropout_factors, fold
from ncgt_jax.architectures.layers.ops import AnyArray, take_rows

# On an accelerator, the share of non-zero entries above which it pays to multiply dense rows.
_DENSE_FROM = 0.01


class Compressed(NamedTuple):
    """CSR arrays, padded with zeros beyond the last row's end."""

    values: Float[AnyArray, " entries"]
    indices: Int[AnyArray, " entries"]
    indptr: Int[AnyArray, " rows_and_one"]

    def owners(self) -> Int[Array, " entries"]:
        """The row of each entry."""
        lengths, entries = jnp.diff(self.indptr), jnp.size(self.values)
        return jnp.repeat(jnp.arange(len(lengths)), lengths, total_repeat_length=entries)

    def times(self, dense: Float[Array, "inner width"]) -> Float[Array, "rows width"]:
        values, indices, indptr = map(jnp.asarray, self)
        shape = len(indptr) - 1, len(dense)
        width = dense.shape[1]
        padded = jnp.pad(dense, ((0, 0), (0, -width % 8)))  # Whole vectors are much faster.
        return (sparse.BCSR((values, indices, indptr), shape=shape) @ padded)[:, :width]


class SparseRows(NamedTuple):
    """The matrix and its transpose, so that the gradient too is a product and not a scatter."""

    by_row: Compressed
    by_column: Compressed

    @property
    def shape(self) -> tuple[int, int]:
        return jnp.size(self.by_row.indptr) - 1, jnp.size(self.by_column.indptr) - 1


class Entries(struct.PyTreeNode):
    """Sparse rows as an accelerator takes them. Padding lies outside the shape, and is dropped."""

    values: Float[AnyArray, " entries"]
    rows: Int[AnyArray, " entries"]
    columns: Int[AnyArray, " entries"]
    shape: tuple[int, int] = struct.field(pytree_node=False)

    def times(self, kernel: Float[Array, "features width"]) -> Float[Array, "rows width"]:
        if jnp.size(self.values) > _DENSE_FROM * self.shape[0] * self.shape[1]:
            # A repeatable scatter is slow unless its places differ, so the padding's do too.
            beyond = self.shape[1] + jnp.arange(jnp.size(self.values))
            columns = jnp.where(self.rows < self.shape[0], self.columns, beyond)
            places = jnp.zeros(self.shape).at[self.rows, columns]
            return places.set(self.values, mode="drop", unique_indices=True) @ kernel
        terms = self.values[:, None] * kernel.at[self.columns].get(mode="fill", fill_value=0)
        return jax.ops.segment_sum(terms, self.rows, self.shape[0], indices_are_sorted=True)


class Room(struct.PyTreeNode):
    """The shapes for rows that a device is to gather from its own sparse table."""

    entries: int = struct.field(pytree_node=False)
    width: int = struct.field(pytree_node=False)


FeatureRows: TypeAlias = Float[AnyArray, "rows features"] | SparseRows | Entries
Table: TypeAlias = Float[AnyArray, "nodes features"] | Compressed


def rows_of(
    table: Table | None, sent: FeatureRows | Room | None, nodes: Int[AnyArray, " rows"]
) -> FeatureRows:
    """The rows that the host sent, or else those of the device's table."""
    if isinstance(sent, Room):
        assert isinstance(table, Compressed)
        return _gathered(table, sent, jnp.asarray(nodes))
    return take_rows(cast(Array, table), nodes) if sent is None else sent


def _gathered(table: Compressed, room: Room, nodes: Int[Array, " rows"]) -> Entries:
    """Only the padding at the end of `nodes` can overflow the room."""
    starts = take_rows(table.indptr, nodes)
    lengths = take_rows(table.indptr, nodes + 1) - starts
    ends, places = lengths.cumsum(), jnp.arange(room.entries)
    rows = jnp.repeat(jnp.arange(len(nodes)), lengths, total_repeat_length=room.entries)
    is_real = places < ends[-1]
    sources = jnp.where(is_real, places + (starts + lengths - ends)[rows], 0)
    return Entries(
        take_rows(table.values, sources),
        jnp.where(is_real, rows, len(nodes)),
        jnp.where(is_real, take_rows(table.indices, sources), room.width),
        (len(nodes), room.width),
    )


@jax.custom_vjp
def sparse_product(
    rows: SparseRows, kernel: Float[Array, "features width"]
) -> Float[Array, "rows width"]:
    return rows.by_row.times(kernel)


sparse_product.defvjp(
    lambda rows, kernel: (rows.by_row.times(kernel), rows),
    lambda rows, cotangent: (None, rows.by_column.times(cotangent)),
)


def product(
    rows: FeatureRows, kernel: Float[Array, "features width"]
) -> Float[Array, "rows width"]:
    if isinstance(rows, SparseRows):
        return sparse_product(rows, kernel)
    return rows.times(kernel) if isinstance(rows, Entries) else jnp.matmul(rows, kernel)


def drop_features(
    rows: FeatureRows, rate: float, key: UInt32[Array, "..."] | None, *numbers: AnyArray | int
) -> FeatureRows:
    """Dropout by (row's key, column), so that every form of the rows loses the same entries.

    The `numbers`, such as the rows' nodes and a site, are folded into `key` to give each row's.
    Without a key nothing is dropped.
    """
    if key is None or rate == 0:
        return rows
    keys = functools.reduce(fold, numbers, key)

    def factors(row: AnyArray, column: AnyArray) -> Array:
        return dropout_factors(fold(keys[row], column), rate)

    if isinstance(rows, Entries):
        return rows.replace(values=rows.values * factors(rows.rows, rows.columns))
    if not isinstance(rows, SparseRows):
        return rows * factors(*jnp.indices(jnp.shape(rows)))
    by_row, by_column = rows
    return SparseRows(
        by_row._replace(values=by_row.values * factors(by_row.owners(), by_row.indices)),
        by_column._replace(
            values=by_column.values * factors(by_column.indices, by_column.owners())
        ),
    )


class Projection(nn.Module):
    """x·kernel + bias for each row. A row that sums several nodes carries several biases."""

    width: int
    kernel_init: nn.initializers.Initializer
    gated: bool = False

    @nn.compact
    def __call__(
        self, rows: FeatureRows, bias_weights: Float[AnyArray, " rows"] | None = None
    ) -> Float[Array, "rows width"]:
        features = rows.shape[1]
        kernel = self.param("kernel", self.kernel_init, (features, self.width))
        if self.gated:  # Decaying both factors penalises a feature's row as a lasso does.
            kernel *= self.param("scale", nn.initializers.ones, (features,))[:, None]
        bias = self.param("bias", nn.initializers.zeros, (self.width,))[None]
        biases = bias if bias_weights is None else bias_weights[:, None] * bias
        return product(rows, kernel) + biases
