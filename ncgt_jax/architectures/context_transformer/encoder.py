"""The context transformer's layers, written for one context."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, UInt32

from ncgt_jax.architectures.layers.noise import dropout, fold, noise
from ncgt_jax.architectures.layers.ops import matmul, standardise, token_dense, transposed
from ncgt_jax.config import ModelConfig

_LOCALITY = 4.0  # What an edge adds at first to the score of every head but the last.
_BIAS_GAIN = 4.0  # Scores are on a larger scale than weights, so their biases must move faster.
_COUNT_GAIN = 0.7
_MOST_SCORE = 20.0
_NEAR = 37  # Percent of the slots.
QUIET = 0.25  # The variance that a residual branch starts with.


class Context(NamedTuple):
    tokens: Float[Array, "slots hidden"]
    edges: Float[Array, "slots slots"]  # The strength from each slot to each other.
    mask: Bool[Array, " slots"]
    key: UInt32[Array, ""] | None  # None turns all noise off.


class Relations(NamedTuple):
    """Between each query and each slot."""

    linked: Float[Array, "queries slots"]
    strength: Float[Array, "queries slots"]
    direction: Float[Array, "queries slots"]  # From -1, for only towards the query, to 1.
    mask: Bool[Array, " slots"]

    @classmethod
    def of(cls, edges: Float[Array, "slots slots"], mask: Bool[Array, " slots"]) -> "Relations":
        back = transposed(edges)
        strength = jnp.maximum(edges, back) * mask[None]
        direction = (edges - back) * mask[None] / jnp.maximum(strength, 1e-12)
        return cls(jnp.sign(strength), strength, direction, mask)

    def narrowed(self, queries: int, slots: int) -> "Relations":
        linked, strength, direction = (each[:queries, :slots] for each in self[:3])
        return Relations(linked, strength, direction, self.mask[:slots])

    @property
    def counted(self) -> Float[Array, "queries slots"]:
        """The weights of a sum that grows with the root of the number of neighbours."""
        return _COUNT_GAIN * self.strength * jax.lax.rsqrt(self.strength.sum(1, keepdims=True) + 1)


def starting(variance: float) -> nn.initializers.Initializer:
    """Uniform, with this variance over the fan-in. JAX's own takes seconds to compile."""

    def initial(
        key: Array, shape: Any, dtype: Any = jnp.float32, out_sharding: Any = None
    ) -> Array:
        return noise(
            jnp.zeros(shape, dtype), (variance / shape[0]) ** 0.5, jax.random.key_data(key)[0], 0
        )

    return initial


def dense(config: ModelConfig, width: int, name: str, variance: float = 1.0) -> nn.Dense:
    return nn.Dense(width, dtype=config.precision, kernel_init=starting(variance), name=name)


def _dense(config: ModelConfig, width: int, name: str, variance: float = 1.0) -> nn.Dense:
    return token_dense(width, dtype=config.precision, kernel_init=starting(variance), name=name)


class Layer(nn.Module):
    """A pre-norm layer: attention that is biased by the edges, a sum along them, and an MLP."""

    config: ModelConfig

    @nn.compact
    def __call__(
        self,
        tokens: Float[Array, "slots hidden"],
        relations: Relations,
        key: UInt32[Array, ""] | None,
    ) -> tuple[Float[Array, "queries hidden"], Float[Array, " slots"]]:
        config = self.config
        mixed, attention = self._mix(standardise(tokens), relations)
        mixed = _dense(config, config.hidden_size, "mixed", QUIET)(mixed)
        tokens = tokens[: len(mixed)] + dropout(mixed, config.dropout, key, 0)
        inner = nn.relu(_dense(config, config.mlp_size, "mlp_in")(standardise(tokens)))
        outer = _dense(config, config.hidden_size, "mlp_out", QUIET)(inner)
        return tokens + dropout(outer, config.dropout, key, 1), attention.mean(0)

    def _mix(
        self, tokens: Float[Array, "slots hidden"], relations: Relations
    ) -> tuple[Float[Array, "queries mixed"], Float[Array, "heads slots"]]:
        config = self.config
        count, size = len(relations.linked), config.hidden_size // config.heads

        def by_head(values: Float[Array, "rows hidden"]) -> Float[Array, "heads rows size"]:
            return values.reshape(len(values), config.heads, size).swapaxes(0, 1)

        queries = _dense(config, config.hidden_size, "query")(tokens[:count]) * size**-0.5
        keys, values = (
            _dense(config, config.hidden_size, name)(tokens) for name in ("key", "value")
        )
        weights = self._weights(matmul(by_head(queries), transposed(by_head(keys))), relations)
        # The product also adds the weights up, far faster than a sum over short rows does.
        with_ones = jnp.pad(by_head(values), ((0, 0), (0, 0), (0, 1)), constant_values=1)
        sums = matmul(weights, with_ones.astype(jnp.float32))
        attended = (sums[..., :-1] / sums[..., -1:]).swapaxes(0, 1).reshape(count, -1)
        counted = matmul(relations.counted, values.astype(jnp.float32))
        return jnp.hstack([attended, counted]), weights[:, 0] / sums[:, 0, -1:]

    def _weights(
        self, scores: Float[Array, "heads queries slots"], relations: Relations
    ) -> Float[Array, "heads queries slots"]:
        """A softmax's numerators. Training begins from message passing, with one head free."""
        linked, strength, direction, mask = relations
        kinds = linked, jnp.eye(len(linked), len(mask)), strength - linked, direction
        start = np.zeros((len(kinds), len(scores)), np.float32)
        start[:2, : max(1, len(scores) - 1)] = _LOCALITY
        biases = start + _BIAS_GAIN * self.param("relations", nn.initializers.zeros, start.shape)
        for bias, kind in zip(biases, kinds, strict=True):
            scores = scores + bias[:, None, None] * kind[None]
        # Bounded scores need no search for each row's largest.
        bounded = jnp.where(abs(scores) < _MOST_SCORE, scores, _MOST_SCORE * jnp.sign(scores))
        return jnp.exp(bounded) * mask[None, None]


class TargetLayer(Layer):
    """The last layer. With one query it is cheaper to mix the tokens first, and project after."""

    def _mix(
        self, tokens: Float[Array, "slots hidden"], relations: Relations
    ) -> tuple[Float[Array, "queries mixed"], Float[Array, "heads slots"]]:
        heads, width = self.config.heads, self.config.hidden_size
        probes = _dense(self.config, heads * width, "probes")(tokens[0]).astype(jnp.float32)
        scores = matmul(probes.reshape(heads, width) * width**-0.5, transposed(tokens))
        weights = self._weights(scores[:, None], relations)[:, 0]
        attention = weights / weights.sum(1, keepdims=True)
        mixed = matmul(jnp.vstack([attention, relations.counted]), tokens)
        return mixed.reshape(1, -1), attention


def queries_by_layer(layers: int, slots: int) -> list[int]:
    """How many tokens each layer updates.

    Only the target's is read in the end. So the last layer updates that alone, and the one before
    it, unless it is the first, only the nearer slots.
    """
    if layers < 3:
        return [slots, 1][2 - layers :]
    return [*[slots] * (layers - 2), -(-slots * _NEAR // 100), 1]


class Encoder(nn.Module):
    """Returns the target's token, and the attention that it paid in the last layer."""

    config: ModelConfig

    @nn.compact
    def __call__(self, context: Context) -> tuple[Float[Array, " hidden"], Float[Array, " slots"]]:
        config, key = self.config, context.key
        tokens = noise(context.tokens, config.token_noise, key, 0)
        tokens += _dense(config, config.hidden_size, "tokens")(nn.relu(tokens))
        relations, attention = Relations.of(context.edges, context.mask), jnp.zeros(len(tokens))
        slots = len(tokens)
        for depth, queries in enumerate(queries_by_layer(config.layers, slots)):
            is_last = depth == config.layers - 1
            layer = (TargetLayer if is_last else Layer)(config, name=f"layer{depth}")
            own_key = None if key is None else fold(key, depth + 1)
            updated, attention = layer(tokens, relations.narrowed(queries, slots), own_key)
            tokens = updated if is_last else jnp.vstack([updated, tokens[queries:]])
        return standardise(tokens[0]), attention
