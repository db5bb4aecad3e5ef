"""Graph-Bert on a batch of contexts: the projections, the vmapped encoder, and the head."""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, UInt32

from ncgt_jax.config import ModelConfig
from ncgt_jax.model.encoder import Context, Encoder, take_rows
from ncgt_jax.model.features import FeatureRows, Projection
from ncgt_jax.model.noise import fold


class ContextBatch(NamedTuple):
    """Each distinct node is projected once, so no (batch, slots, features) array ever exists."""

    distinct: Int[ArrayLike, " distinct"]  # Node numbers.
    features: FeatureRows | None  # Of `distinct`; None where the device holds the whole table.
    slots: Int[ArrayLike, "batch slots"]  # Places in `distinct`.
    roles: Int[ArrayLike, "batch slots"]
    hops: Int[ArrayLike, "batch slots"]
    mask: Bool[ArrayLike, "batch slots"]
    residual_features: FeatureRows | None  # The targets' rows of X or ÂX.
    residual_weights: Float[ArrayLike, " batch"] | None  # 1, or Â's row sums.


class Outputs(NamedTuple):
    logits: Float[ArrayLike, "batch classes"]
    embedding: Float[ArrayLike, "batch hidden"]
    residual_logits: Float[ArrayLike, "batch classes"] | None = None  # A part of `logits`.
    attention: Float[ArrayLike, "batch slots"] | None = None


class GraphBert(nn.Module):
    config: ModelConfig
    num_roles: int
    num_outputs: int

    @nn.compact
    def __call__(
        self,
        feature_table: Float[Array, "nodes features"] | None,
        batch: ContextBatch,
        targets: Int[Array, " batch"],
        key: UInt32[Array, ""] | None,
    ) -> Outputs:
        config = self.config
        context = Context(
            features=self._project(feature_table, batch) if config.use_features else None,
            roles=batch.roles,
            hops=batch.hops,
            mask=batch.mask,
            residual=self._residual("residual_hidden", config.hidden_size, batch),
            key=None if key is None else fold(key, targets),
        )
        encoder = nn.vmap(Encoder, variable_axes={"params": None}, split_rngs={"params": False})
        embedding, attention = encoder(config, self.num_roles, name="encoder")(context)

        logits = Projection(self.num_outputs, name="head")(embedding)
        residual = self._residual("residual_logits", self.num_outputs, batch)
        residual = jnp.zeros_like(logits) if residual is None else residual
        return Outputs(logits + residual, embedding, residual, attention)

    def _project(
        self, table: Float[Array, "nodes features"] | None, batch: ContextBatch
    ) -> Float[Array, "batch slots hidden"]:
        rows = batch.features if table is None else take_rows(table, batch.distinct)
        return take_rows(Projection(self.config.hidden_size, name="feature")(rows), batch.slots)

    def _residual(
        self, name: str, width: int, batch: ContextBatch
    ) -> Float[Array, "batch width"] | None:
        if self.config.residual == "none":
            return None
        return Projection(width, name=name)(batch.residual_features, batch.residual_weights)

    @staticmethod
    def initial_deviation(shape: tuple[int, ...]) -> float:
        return 0.02
