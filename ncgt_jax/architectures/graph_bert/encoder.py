"""Graph-Bert's encoder, written for one context."""

import functools
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

from ncgt_jax.architectures.layers.noise import dropout, fold
from ncgt_jax.architectures.layers.ops import (
    gelu,
    matmul,
    standardise,
    take_rows,
    token_dense,
    transposed,
)
from ncgt_jax.config import ModelConfig
from ncgt_jax.graph.record import UNREACHABLE

# Unrolling speeds up the backward pass. Deeper stacks loop, so compile time stays flat.
_UNROLLED_LAYERS = 2
_LEAST_SHARE = 1e-6
SMALL = nn.initializers.normal(0.02)


class Context(NamedTuple):
    features: Float[Array, "slots hidden"] | None  # Already projected.
    roles: Int[Array, " slots"]
    hops: Int[Array, " slots"]
    mask: Bool[Array, " slots"]
    shares: Float[Array, " slots"] | None  # Bias the target's attention.
    residual: Float[Array, " hidden"] | None  # The target's.
    key: UInt32[Array, ""] | None  # None turns dropout off.


def sinusoids(indices: Int[Array, "*slots"], width: int) -> Float[Array, "*slots width"]:
    """Graph-Bert's Eq. 3: sines in the even columns, cosines in the odd."""
    columns = jnp.arange(width)[(None,) * indices.ndim]
    angles = indices[..., None] / 10_000 ** (columns / width)
    return jnp.where(columns % 2 == 0, jnp.sin(angles), jnp.cos(angles))


class LayerNorm(nn.Module):
    @nn.compact
    def __call__(self, tokens: Float[Array, "slots hidden"]) -> Float[Array, "slots hidden"]:
        scale = self.param("scale", nn.initializers.ones, tokens.shape[1:])
        bias = self.param("bias", nn.initializers.zeros, tokens.shape[1:])
        return standardise(tokens) * scale[None] + bias[None]


class Tokens(nn.Module):
    config: ModelConfig
    num_roles: int

    @nn.compact
    def __call__(self, context: Context) -> Float[Array, "slots hidden"]:
        config, count = self.config, len(context.mask)
        terms = [] if context.features is None else [context.features]
        if config.use_role:
            terms.append(self._look_up("role", context.roles, self.num_roles))
        if config.use_position:
            terms.append(self._look_up("position", jnp.arange(count), count))
        if config.use_hop:
            terms.append(self._look_up("hop", context.hops, UNREACHABLE + 1))
        tokens = LayerNorm(name="norm")(functools.reduce(jnp.add, terms))
        return dropout(tokens, config.dropout, context.key, site=0)

    def _look_up(
        self, name: str, indices: Int[Array, " slots"], size: int
    ) -> Float[Array, "slots hidden"]:
        width = self.config.hidden_size
        if self.config.tables == "sinusoidal":
            return sinusoids(indices, width)
        table = self.param(f"{name}_table", SMALL, (size, width))
        return take_rows(table, indices)


class Layer(nn.Module):
    """A post-norm BERT layer, then the target's residual on every token."""

    config: ModelConfig

    @nn.compact
    def __call__(
        self, tokens: Float[Array, "slots hidden"], depth: Int[Array, ""], context: Context
    ) -> tuple[Float[Array, "queries hidden"], Float[Array, "queries slots"]]:
        config = self.config
        key = None if context.key is None else fold(context.key, depth + 1)

        mixed, attention = self._attend(tokens, context, key)
        mixed = self._dense("attention_out", config.hidden_size, mixed)
        tokens = tokens[: len(mixed)]
        tokens = LayerNorm(name="attention_norm")(tokens + dropout(mixed, config.dropout, key, 1))

        inner = gelu(self._dense("mlp_in", config.mlp_size, tokens))
        outer = self._dense("mlp_out", config.hidden_size, inner)
        tokens = LayerNorm(name="mlp_norm")(tokens + dropout(outer, config.dropout, key, 2))

        return tokens if context.residual is None else tokens + context.residual[None], attention

    def _attend(
        self, tokens: Float[Array, "slots hidden"], context: Context, key: UInt32[Array, ""] | None
    ) -> tuple[Float[Array, "slots hidden"], Float[Array, "slots slots"]]:
        config = self.config
        by_head = len(tokens), config.heads, config.hidden_size // config.heads
        queries, keys, values = (
            self._dense(name, config.hidden_size, tokens).reshape(by_head).swapaxes(0, 1)
            for name in ("query", "key", "value")
        )
        scores = matmul(queries * by_head[2] ** -0.5, transposed(keys))
        scores = scores.astype(jnp.float32) + jnp.where(context.mask, 0, -1e30)[None, None]
        weights = jnp.exp(scores - jax.lax.stop_gradient(scores).max(-1, keepdims=True))
        totals = weights.sum(-1, keepdims=True)
        dropped = dropout(weights, config.attention_dropout, key, 0).astype(values.dtype)
        # Dividing after the product touches head_size numbers a query rather than one a slot.
        mixed = matmul(dropped, values) / totals
        return mixed.swapaxes(0, 1).reshape(tokens.shape), (weights / totals).mean(0)

    def _dense(
        self, name: str, width: int, tokens: Float[Array, "slots inner"]
    ) -> Float[Array, "slots width"]:
        return token_dense(width, dtype=self.config.precision, kernel_init=SMALL, name=name)(tokens)


class TargetLayer(Layer):
    """A last layer in which only the target attends, so its cost is linear in the slots."""

    def _attend(
        self, tokens: Float[Array, "slots hidden"], context: Context, key: UInt32[Array, ""] | None
    ) -> tuple[Float[Array, "1 hidden"], Float[Array, "1 slots"]]:
        assert context.shares is not None
        config = self.config
        by_head = config.heads, config.hidden_size // config.heads
        to_keys, to_values = (
            self.param(f"{name}_kernel", SMALL, (config.hidden_size, *by_head))
            for name in ("key", "value")
        )
        query = self._dense("query", config.hidden_size, tokens[:1]).reshape(by_head)
        # With one query it is cheaper to project it, and then the mixture, than every token.
        probes = jnp.einsum("hd,ehd->he", query * by_head[1] ** -0.5, to_keys)
        prior = jnp.where(context.mask, jnp.log(context.shares + _LEAST_SHARE), -1e30)
        weights = nn.softmax(matmul(probes, transposed(tokens)) + prior[None])
        mixed = matmul(dropout(weights, config.attention_dropout, key, 0), tokens)
        return jnp.einsum("he,ehd->hd", mixed, to_values).reshape(1, -1), weights.mean(0)[None]


class Encoder(nn.Module):
    """Returns the target's embedding, and the attention that each slot received.

    That is the mean over layers and tokens or, with the target's readout, the target's last.
    """

    config: ModelConfig
    num_roles: int

    @nn.compact
    def __call__(self, context: Context) -> tuple[Float[Array, " hidden"], Float[Array, " slots"]]:
        config, tokens = self.config, Tokens(self.config, self.num_roles, name="tokens")(context)
        if config.readout == "mean":
            tokens, attention = self._stack(config.layers, tokens, context)
            evenly = context.mask / context.mask.sum()
            return matmul(evenly[None], tokens)[0], evenly @ attention.mean(0)
        if before := config.layers - 1:
            tokens, _ = self._stack(before, tokens, context)
        tokens, attention = TargetLayer(config, name="last")(tokens, jnp.array(before), context)
        return tokens[0], attention[0]

    def _stack(
        self, depth: int, tokens: Float[Array, "slots hidden"], context: Context
    ) -> tuple[Float[Array, "slots hidden"], Float[Array, "depth slots slots"]]:
        layers = nn.scan(
            Layer,
            variable_axes={"params": 0},
            split_rngs={"params": True},
            in_axes=(0, nn.broadcast),
            unroll=context.key is not None and depth <= _UNROLLED_LAYERS,
            check_constancy_invariants=False,
        )(self.config, name="layers")
        return layers(tokens, jnp.arange(depth), context)
