"""Rows of node features, dense or sparse, and the Dense layer that takes either."""

from typing import NamedTuple, TypeAlias

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.experimental import sparse
from jaxtyping import Array, ArrayLike, Float, Int


class Compressed(NamedTuple):
    """CSR arrays, padded with zeros beyond the last row's end."""

    values: Float[ArrayLike, " entries"]
    indices: Int[ArrayLike, " entries"]
    indptr: Int[ArrayLike, " rows_and_one"]

    def times(self, dense: Float[Array, "inner width"]) -> Float[Array, "rows width"]:
        shape = jnp.shape(self.indptr)[0] - 1, dense.shape[0]
        return sparse.BCSR(tuple(self), shape=shape) @ dense


class SparseRows(NamedTuple):
    """The matrix and its transpose, so that the gradient too is a product and not a scatter."""

    by_row: Compressed
    by_column: Compressed


FeatureRows: TypeAlias = Float[ArrayLike, "rows features"] | SparseRows


@jax.custom_vjp
def _sparse_product(
    rows: SparseRows, kernel: Float[Array, "features width"]
) -> Float[Array, "rows width"]:
    return rows.by_row.times(kernel)


_sparse_product.defvjp(
    lambda rows, kernel: (rows.by_row.times(kernel), rows),
    lambda rows, cotangent: (None, rows.by_column.times(cotangent)),
)


class Projection(nn.Module):
    """x·kernel + bias for each row. A row that sums several nodes carries several biases."""

    width: int

    @nn.compact
    def __call__(
        self, rows: FeatureRows, bias_weights: Float[Array, " rows"] | None = None
    ) -> Float[Array, "rows width"]:
        if isinstance(rows, SparseRows):
            features, product = jnp.shape(rows.by_column.indptr)[0] - 1, _sparse_product
        else:
            features, product = jnp.shape(rows)[1], jnp.matmul
        kernel = self.param("kernel", nn.initializers.zeros, (features, self.width))
        bias = self.param("bias", nn.initializers.zeros, (self.width,))[None]
        return product(rows, kernel) + (
            bias if bias_weights is None else bias_weights[:, None] * bias
        )
