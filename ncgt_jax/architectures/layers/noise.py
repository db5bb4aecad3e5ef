"""Dropout from a counter hash of (seed, step, node, site, element).

Nothing in a key says where in a batch, or on which device, a node lies. The hash is a few integer
operations; threefry costs several times more to compile and run.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, UInt32

_GOLDEN = np.uint32(0x9E3779B9)


def fold(key: UInt32[Array, "..."], number: Array | np.ndarray | int) -> UInt32[Array, "..."]:
    """A new key for each number. The mixer is MurmurHash3's finaliser."""
    bits = key + (jnp.asarray(number, jnp.uint32) + np.uint32(1)) * _GOLDEN
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


def dropout_factors(bits: UInt32[Array, "*shape"], rate: float) -> Float[Array, "*shape"]:
    """0 or 1 / (1 - rate). XLA keeps a quotient, where it would hash again for every use."""
    return 1 / jnp.where(bits >= np.uint32(rate * 2**32), 1 - rate, jnp.inf)


def dropout(
    values: Float[Array, "*shape"], rate: float, key: UInt32[Array, ""] | None, site: int
) -> Float[Array, "*shape"]:
    """Dropout on one node's values; none without a key."""
    if key is None or rate == 0:
        return values
    bits = fold(fold(key, site), jax.lax.iota(jnp.uint32, values.size))
    return values * dropout_factors(bits, rate).reshape(values.shape)


def noise(
    values: Float[Array, "*shape"], deviation: float, key: UInt32[Array, ""] | None, site: int
) -> Float[Array, "*shape"]:
    """Adds uniform noise to one node's values; none without a key."""
    if key is None or deviation == 0:
        return values
    bits = fold(fold(key, site), jax.lax.iota(jnp.uint32, values.size))
    uniform = jax.lax.bitcast_convert_type(bits, jnp.int32).astype(jnp.float32) / 2.0**31
    return values + deviation * 3**0.5 * uniform.reshape(values.shape)


def survivors(
    keys: UInt32[Array, " batch"] | None, site: int, count: int, rate: float
) -> Bool[Array, "#batch count"]:
    """Which of `count` things each example keeps; all without keys."""
    if keys is None or rate == 0:
        return jnp.ones((1, count), bool)
    bits = fold(fold(keys, site)[:, None], jnp.arange(count)[None])
    return dropout_factors(bits, rate) > 0
