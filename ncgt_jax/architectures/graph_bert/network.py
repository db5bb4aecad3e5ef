"""Graph-Bert on a batch of contexts: the projections, the vmapped encoder, and the head."""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

from ncgt_jax.architectures.graph_bert.encoder import SMALL, Context, Encoder
from ncgt_jax.architectures.graph_bert.propagation import Propagation
from ncgt_jax.architectures.layers.features import (
    FeatureRows,
    Projection,
    Room,
    Table,
    drop_features,
    rows_of,
)
from ncgt_jax.architectures.layers.mapping import encode_batch, vmapped
from ncgt_jax.architectures.layers.noise import dropout_factors, fold, survivors
from ncgt_jax.architectures.layers.ops import AnyArray, take_rows
from ncgt_jax.architectures.outputs import Outputs
from ncgt_jax.config import ModelConfig

_LABEL_GAIN = 3.0  # One label has to be heard beside many features.
# Sites of dropout. Those of the layers are their depths.
_FEATURES, _RESIDUAL_FEATURES, _SLOTS, _RESIDUAL_LAYER, _VOTERS = range(1000, 1005)


class ContextBatch(NamedTuple):
    """Each distinct node is projected once, so no (batch, slots, features) array ever exists."""

    distinct: Int[AnyArray, " distinct"]  # Node numbers.
    features: FeatureRows | Room | None  # Of `distinct`, unless the device holds them all.
    slots: Int[AnyArray, "batch slots"]  # Places in `distinct`.
    roles: Int[AnyArray, "batch slots"]
    hops: Int[AnyArray, "batch slots"]
    mask: Bool[AnyArray, "batch slots"]
    labels: Float[AnyArray, "batch slots width"] | None  # Of training nodes other than the target.
    shares: Float[AnyArray, "batch slots"] | None  # Each slot's part of its context.
    residual_features: FeatureRows | None  # The targets' rows of X or ÂX.
    residual_weights: Float[AnyArray, " batch"] | None  # 1, or Â's row sums.


class GraphBert(nn.Module):
    config: ModelConfig
    num_roles: int
    num_outputs: int

    @nn.compact
    def __call__(
        self,
        shared: Table | Propagation | None,
        batch: ContextBatch,
        anchors: Int[AnyArray, "batch 1"],
        key: UInt32[Array, ""] | None,
    ) -> Outputs:
        config, targets = self.config, jnp.asarray(anchors)[:, 0]
        keys = None if key is None else fold(key, targets)
        table = None if isinstance(shared, Propagation) else shared
        rows = rows_of(table, batch.features, batch.distinct)
        rows = drop_features(rows, config.input_dropout, key, batch.distinct, _FEATURES)
        kept = survivors(keys, _SLOTS, batch.mask.shape[1], config.context_dropout) & batch.mask
        hidden_residual = None
        if config.residual == "context":
            bypass = self._context_residual(rows, batch, kept)
        elif config.residual == "propagated":
            assert isinstance(shared, Propagation)
            bypass = take_rows(self._propagated_residual(shared, key), targets)
        else:
            hidden_residual, bypass = self._residuals(batch, key, targets)
        residual_logits = self._residual_head(bypass, keys)
        if not config.has_encoder:
            return Outputs(residual_logits, bypass, residual_logits, jnp.zeros(kept.shape))

        context = Context(
            features=self._project(rows, batch),
            roles=jnp.asarray(batch.roles),
            hops=jnp.asarray(batch.hops),
            mask=kept.at[:, 0].set(True) if config.context_dropout else kept,
            shares=None if batch.shares is None else jnp.asarray(batch.shares),
            residual=hidden_residual,
            key=keys,
        )
        encoder = vmapped(Encoder)(config, self.num_roles, name="encoder")
        embedding, attention = encode_batch(encoder, context)
        logits = config.encoder_weight * Projection(self.num_outputs, SMALL, name="head")(embedding)
        if config.residual in ("context", "propagated"):
            # It never reaches the tokens, and may do most of the work.
            embedding = jnp.hstack([config.encoder_weight * embedding, bypass])
        return Outputs(logits + residual_logits, embedding, residual_logits, attention)

    def _project(
        self, rows: FeatureRows, batch: ContextBatch
    ) -> Float[Array, "batch slots hidden"] | None:
        """What is known of each slot's node: its features, and perhaps its label."""
        config, terms = self.config, []
        if config.use_features:
            projection = self._of_features("feature", config.hidden_size)
            terms.append(take_rows(projection(rows), batch.slots))
        if batch.labels is not None:
            shape = batch.labels.shape[2], config.hidden_size
            table = _LABEL_GAIN * self.param("label_table", SMALL, shape)
            terms.append(jnp.matmul(batch.labels, table))
        return sum(terms[1:], terms[0]) if terms else None

    def _of_features(self, name: str, width: int) -> Projection:
        return Projection(width, SMALL, self.config.feature_gates, name=name)

    def _context_residual(
        self, rows: FeatureRows, batch: ContextBatch, kept: Bool[Array, "batch slots"]
    ) -> Float[Array, "batch bypass"]:
        """Each node of the context votes, with its share of those that are kept."""
        votes = self._of_features("residual", self._bypass_width)(rows)
        shares = jnp.where(kept, jnp.asarray(batch.shares), 0)
        shares /= shares.sum(1, keepdims=True) + 1e-12
        return (shares[..., None] * take_rows(votes, batch.slots)).sum(1)

    def _propagated_residual(
        self, graph: Propagation, key: Array | None
    ) -> Float[Array, "nodes bypass"]:
        """Every node votes, and one that is dropped is silent for all targets."""
        config, nodes = self.config, jnp.arange(graph.features.shape[0])
        rows = drop_features(graph.features, config.input_dropout, key, nodes, _RESIDUAL_FEATURES)
        votes = self._of_features("residual", self._bypass_width)(rows)
        if key is not None and config.context_dropout:
            bits = fold(fold(key, nodes), _VOTERS)
            votes *= dropout_factors(bits, config.context_dropout)[:, None]
        return graph.mean_over_steps(votes, config.residual_steps)

    def _residuals(
        self, batch: ContextBatch, key: Array | None, targets: Int[Array, " batch"]
    ) -> tuple[Float[Array, "batch hidden"] | None, Float[Array, "batch bypass"]]:
        """The residuals for the layers and for the logits, side by side in one product."""
        if batch.residual_features is None:
            return None, jnp.zeros((len(batch.mask), self.num_outputs))
        hidden, rate = self.config.hidden_size, self.config.input_dropout
        rows = drop_features(batch.residual_features, rate, key, targets, _RESIDUAL_FEATURES)
        projection = self._of_features("residual", hidden + self._bypass_width)
        both = projection(rows, batch.residual_weights)
        return both[:, :hidden], both[:, hidden:]

    @property
    def _bypass_width(self) -> int:
        return self.config.residual_size or self.num_outputs

    def _residual_head(
        self, bypass: Float[Array, "batch bypass"], keys: UInt32[Array, " batch"] | None
    ) -> Float[Array, "batch outputs"]:
        config = self.config
        if not config.residual_size or config.residual == "none":
            return bypass
        hidden = drop_features(nn.relu(bypass), config.dropout, keys, _RESIDUAL_LAYER)
        return Projection(self.num_outputs, SMALL, name="residual_head")(hidden)
