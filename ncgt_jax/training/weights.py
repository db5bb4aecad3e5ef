"""A network's weights: drawn on the host, and held as one flat vector while they train.

Drawing in NumPy keeps random-number code out of the compiled program. One vector makes the
optimiser, the all-reduce and keeping the best epoch one operation each, rather than forty.
"""

import dataclasses
import math
import zlib
from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util
from jaxtyping import Array, Float

Weights: TypeAlias = dict[str, Any]  # Arrays by path, such as "encoder/tokens/hop_table".


@dataclasses.dataclass(frozen=True)
class WeightLayout:
    shapes: tuple[tuple[str, tuple[int, ...]], ...]  # Sorted by path.

    @classmethod
    def of(cls, network: Any, *inputs: Any) -> "WeightLayout":
        variables = jax.eval_shape(lambda *given: network.init(jax.random.key(0), *given), *inputs)
        leaves = traverse_util.flatten_dict(variables["params"], sep="/")
        return cls(tuple((path, leaves[path].shape) for path in sorted(leaves)))

    def draw(self, seed: int, deviation: Callable[[tuple[int, ...]], float]) -> Weights:
        """Biases start at 0, norm scales at 1, and the rest normally distributed."""
        weights: Weights = {}
        for path, shape in self.shapes:
            if path.endswith(("bias", "scale")):
                weights[path] = np.full(shape, path.endswith("scale"), np.float32)
            else:
                random = np.random.default_rng([seed, zlib.crc32(path.encode())])
                weights[path] = random.normal(0, deviation(shape), shape).astype(np.float32)
        return weights

    def pack(self, weights: Weights) -> Float[Array | np.ndarray, " weights"]:
        parts = [weights[path].reshape(-1) for path, _ in self.shapes]
        return (np if isinstance(parts[0], np.ndarray) else jnp).concatenate(parts)

    def unpack(self, vector: Float[Array | np.ndarray, " weights"]) -> Weights:
        weights, start = {}, 0
        for path, shape in self.shapes:
            weights[path] = vector[start : start + math.prod(shape)].reshape(shape)
            start += math.prod(shape)
        return weights


def as_variables(weights: Weights) -> dict[str, Any]:
    """The nested form that Flax's `apply` takes."""
    return {"params": traverse_util.unflatten_dict(weights, sep="/")}
