"""Ordinary operations, spelt in the way that XLA runs fastest on a CPU."""

from typing import Any, TypeAlias

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap
from jaxtyping import Array, Float, Int, Shaped

AnyArray: TypeAlias = Array | np.ndarray  # On a device, or still on the host.
_NORM_EPSILON = 1e-12


def gelu(values: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The exact GELU. `jax.nn.gelu` goes through erfc, which takes twice as long."""
    return 0.5 * values * (1 + jax.lax.erf(values * 0.5**0.5))


_times_kernel = custom_vmap(lambda rows, kernel: rows @ kernel)


@_times_kernel.def_vmap
def _as_more_rows(
    size: int,
    is_batched: list[bool],
    rows: Float[Array, "batch *rows inner"],
    kernel: Float[Array, "inner width"],
) -> tuple[Float[Array, "batch *rows width"], bool]:
    return (rows.reshape(-1, len(kernel)) @ kernel).reshape(*rows.shape[:-1], -1), True


def token_dense(width: int, **options: Any) -> nn.Dense:
    """A Dense layer for an encoder that is vmapped, without which it has no gradient.

    All the contexts' tokens become one matrix. Otherwise the kernel's gradient sums over two axes,
    for which XLA first makes a transposed copy.
    """
    return nn.Dense(
        width, dot_general=lambda rows, kernel, *_, **__: _times_kernel(rows, kernel), **options
    )


def take_rows(table: Shaped[AnyArray, "rows ..."], indices: Int[AnyArray, "..."]) -> Array:
    """`table[indices]`, for indices known to be in range."""
    return jnp.asarray(table).at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def transposed(
    matrices: Float[Array, "*batch rows columns"],
) -> Float[Array, "*batch columns rows"]:
    """A transpose that is really made. Folded into a small product, it selects a slow kernel."""
    return jax.lax.optimization_barrier(matrices.swapaxes(-1, -2))


@jax.custom_vjp
def matmul(
    left: Float[Array, "*batch rows inner"], right: Float[Array, "*batch inner columns"]
) -> Float[Array, "*batch rows columns"]:
    """`left @ right`, whose gradient also uses `transposed`."""
    return left @ right


matmul.defvjp(
    lambda left, right: (left @ right, (left, right)),
    lambda given, cotangent: (cotangent @ transposed(given[1]), transposed(given[0]) @ cotangent),
)


@jax.custom_vjp
def standardise(values: Float[Array, "*rows width"]) -> Float[Array, "*rows width"]:
    """LayerNorm's core. Its gradient in closed form compiles to far fewer kernels."""
    return _standardise(values)[0]


def _standardise(values: Float[Array, "*rows width"]) -> tuple[Array, tuple[Array, Array]]:
    centred = values - values.mean(-1, keepdims=True)
    scale = jax.lax.rsqrt((centred * centred).mean(-1, keepdims=True) + _NORM_EPSILON)
    result = centred * scale
    return result, (result, scale)


def _standardise_gradient(saved: tuple[Array, Array], cotangent: Array) -> tuple[Array]:
    result, scale = saved
    along_result = result * (cotangent * result).mean(-1, keepdims=True)
    gradient = scale * (cotangent - cotangent.mean(-1, keepdims=True) - along_result)
    return (jax.lax.optimization_barrier(gradient),)


standardise.defvjp(_standardise, _standardise_gradient)
