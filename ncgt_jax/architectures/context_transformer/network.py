"""The context transformer on a batch of contexts: tokens, the vmapped encoder, and the head."""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt32
from scipy.special import ndtri

from ncgt_jax.architectures.context_transformer.encoder import (
    QUIET,
    Context,
    Encoder,
    dense,
    starting,
)
from ncgt_jax.architectures.layers.features import (
    FeatureRows,
    Room,
    Table,
    drop_features,
    product,
    rows_of,
)
from ncgt_jax.architectures.layers.mapping import encode_batch, vmapped
from ncgt_jax.architectures.layers.noise import fold, survivors
from ncgt_jax.architectures.layers.ops import AnyArray, take_rows
from ncgt_jax.architectures.outputs import Outputs
from ncgt_jax.config import ModelConfig

_BIN_EDGES = ndtri(np.linspace(0, 1, 9)).clip(-2.5, 2.5).astype(np.float32)  # Octiles.
_WIDE_GAIN = 3.0  # A row of length 1 has to be heard beside numbers of variance 1.
_HEAD_GAIN = 0.5  # A damped head overfits less.
_HEAD_WIDTH = 128
_FIRST_TRUST = 0.25
# Sites of noise. Those of the layers are their depths.
_DENSE, _WIDE, _SLOTS, _LABELS, _HEAD = range(1000, 1005)


class Labels(NamedTuple):
    of_tokens: Float[AnyArray, "batch slots token_width"]
    votes: Float[AnyArray, "batch voters width_and_one"]
    # For label sets, each output's column of the votes. A rare label has too few examples to
    # learn from, so it borrows the others' trust in neighbours.
    columns: Int[AnyArray, " outputs"] | None


class ContextBatch(NamedTuple):
    distinct: Int[AnyArray, " distinct"]  # Node numbers.
    rows: dict[str, FeatureRows | Room | None]  # Of `distinct`: binned, plain and perhaps wide.
    slots: Int[AnyArray, "batch slots"]  # Places in `distinct`.
    mask: Bool[AnyArray, "batch slots"]
    positions: Float[AnyArray, "batch slots positions"]  # How each stands to the target.
    edges: Float[AnyArray, "batch slots slots"]
    labels: Labels | None


def with_bins(scores: Float[Array, "rows numbers"]) -> Float[Array, "rows encoded"]:
    """Each score, and a ramp across each of its bins (Gorishniy et al. 2022)."""
    bins = zip(_BIN_EDGES, np.diff(_BIN_EDGES), strict=False)
    return jnp.hstack([scores, *(((scores - low) / width).clip(0, 1) - 0.5 for low, width in bins)])


class ContextTransformer(nn.Module):
    config: ModelConfig
    num_outputs: int

    @nn.compact
    def __call__(
        self,
        shared: dict[str, Table | None],
        batch: ContextBatch,
        anchors: Int[AnyArray, "batch 1"],
        key: UInt32[Array, ""] | None,
    ) -> Outputs:
        config = self.config
        keys = None if key is None else fold(key, anchors[:, 0])
        numbers, nodes = self._nodes(shared, batch, key)
        tokens = take_rows(nodes, batch.slots) + self._to_token("positions", batch.positions)
        own = self._to_head("own", take_rows(numbers, batch.slots[:, 0]))
        bias = self.param("head_bias", nn.initializers.zeros, (self.num_outputs,))
        residual_logits = jnp.broadcast_to(bias, (len(tokens), self.num_outputs))
        if batch.labels is not None:
            of_tokens, votes = self._shown(batch.labels, keys)
            flat, is_target = votes.reshape(len(votes), -1), jnp.arange(tokens.shape[1]) == 0
            tokens += self._to_token("label_tokens", of_tokens)
            tokens += self._to_token("label_votes", flat / 2)[:, None] * is_target[None, :, None]
            own += self._to_head("label_own", flat)
            if batch.labels.columns is not None:
                residual_logits += self._trusted(votes)[:, batch.labels.columns]

        kept = survivors(keys, _SLOTS, tokens.shape[1], config.context_dropout).at[:, 0].set(True)
        context = Context(tokens, jnp.asarray(batch.edges), kept & batch.mask, keys)
        target, attention = encode_batch(vmapped(Encoder)(config, name="encoder"), context)
        # The target's columns get a second, wider look: one node costs little beside its context.
        inner = nn.gelu(own + self._to_head("target", target))
        inner = jnp.asarray(drop_features(inner, config.dropout, keys, _HEAD))
        embedding = target + dense(config, config.hidden_size, "embedding", QUIET)(inner)
        head = nn.Dense(self.num_outputs, use_bias=False, kernel_init=starting(QUIET), name="head")
        logits = _HEAD_GAIN * head(embedding) + residual_logits
        return Outputs(logits, embedding, residual_logits, attention)

    def _nodes(
        self, shared: dict[str, Table | None], batch: ContextBatch, key: UInt32[Array, ""] | None
    ) -> tuple[Float[Array, "distinct numbers"], Float[Array, "distinct hidden"]]:
        """Each distinct node's dense inputs, and its part of a token."""

        def dropped(rows: FeatureRows, site: int) -> FeatureRows:
            return drop_features(rows, self.config.input_dropout, key, batch.distinct, site)

        rows = {name: rows_of(shared[name], batch.rows[name], batch.distinct) for name in shared}
        joined = jnp.hstack([with_bins(jnp.asarray(rows["binned"])), jnp.asarray(rows["plain"])])
        numbers = jnp.asarray(dropped(joined, _DENSE))
        nodes = self._to_token("numbers", numbers)
        if "wide" in rows:
            shape = rows["wide"].shape[1], self.config.hidden_size
            kernel = self.param("wide", nn.initializers.zeros, shape)
            nodes += _WIDE_GAIN * product(dropped(rows["wide"], _WIDE), kernel)
        return numbers, nodes

    def _shown(self, labels: Labels, keys: UInt32[Array, " batch"] | None) -> tuple[Array, Array]:
        """Some contexts go without labels, so that the model also learns to do without."""
        is_shown = survivors(keys, _LABELS, 1, self.config.label_dropout)[..., None]
        return is_shown * labels.of_tokens, is_shown * labels.votes

    def _trusted(self, votes: Float[Array, "batch voters width"]) -> Float[Array, "batch width"]:
        trust = self.param("label_trust", nn.initializers.constant(_FIRST_TRUST), votes.shape[1:2])
        return (votes * trust[None, :, None]).sum(1)

    def _to_token(
        self, name: str, values: Float[AnyArray, "*rows width"]
    ) -> Float[Array, "*rows hidden"]:
        layer = dense(self.config, self.config.hidden_size, name, 1 / 2)
        return layer(jnp.asarray(values)).astype(jnp.float32)

    def _to_head(
        self, name: str, values: Float[Array, "batch width"]
    ) -> Float[Array, "batch inner"]:
        return dense(self.config, _HEAD_WIDTH, name, 1 / 3)(values).astype(jnp.float32)
