"""Graph-Bert on a batch of contexts: the projections, the vmapped encoder, and the head."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

from ncgt_jax.config import ModelConfig
from ncgt_jax.model.encoder import Context, Encoder
from ncgt_jax.model.features import FeatureRows, Projection
from ncgt_jax.model.noise import fold
from ncgt_jax.model.ops import AnyArray, as_blocks, take_rows

_TOKENS_A_BLOCK = 512


class ContextBatch(NamedTuple):
    """Each distinct node is projected once, so no (batch, slots, features) array ever exists."""

    distinct: Int[AnyArray, " distinct"]  # Node numbers.
    features: FeatureRows | None  # Of `distinct`; None where the device holds the whole table.
    slots: Int[AnyArray, "batch slots"]  # Places in `distinct`.
    roles: Int[AnyArray, "batch slots"]
    hops: Int[AnyArray, "batch slots"]
    mask: Bool[AnyArray, "batch slots"]
    residual_features: FeatureRows | None  # The targets' rows of X or ÂX.
    residual_weights: Float[AnyArray, " batch"] | None  # 1, or Â's row sums.


class Outputs(NamedTuple):
    logits: Float[AnyArray, "batch classes"]
    embedding: Float[AnyArray, "batch hidden"]
    residual_logits: Float[AnyArray, "batch classes"] | None = None  # A part of `logits`.
    attention: Float[AnyArray, "batch slots"] | None = None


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
        hidden_residual, residual_logits = self._residuals(batch)
        context = Context(
            features=self._project(feature_table, batch) if self.config.use_features else None,
            roles=jnp.asarray(batch.roles),
            hops=jnp.asarray(batch.hops),
            mask=jnp.asarray(batch.mask),
            residual=hidden_residual,
            key=None if key is None else fold(key, targets),
        )
        embedding, attention = self._encode(context)
        logits = Projection(self.num_outputs, name="head")(embedding) + residual_logits
        return Outputs(logits, embedding, residual_logits, attention)

    def _encode(
        self, contexts: Context
    ) -> tuple[Float[Array, "batch hidden"], Float[Array, "batch slots"]]:
        """Without a backward pass, a CPU is twice as fast on blocks that fit in its cache."""
        same_weights: dict[str, Any] = {"split_rngs": {"params": False}}
        encoder = nn.vmap(Encoder, variable_axes={"params": None}, **same_weights)
        batch, slots = contexts.mask.shape
        blocks = -(-batch * slots // _TOKENS_A_BLOCK)
        if contexts.key is not None or blocks == 1 or jax.default_backend() != "cpu":
            return encoder(self.config, self.num_roles, name="encoder")(contexts)

        def encode_block(module: nn.Module, _: None, block: Context) -> tuple[None, Any]:
            return None, module(block)

        in_turn = nn.scan(
            encode_block,
            variable_broadcast="params",
            check_constancy_invariants=False,
            **same_weights,
        )
        size = -(-batch // blocks)
        in_blocks = jax.tree.map(lambda field: as_blocks(field, blocks, size), contexts)
        _, outputs = in_turn(encoder(self.config, self.num_roles, name="encoder"), None, in_blocks)
        return jax.tree.map(lambda field: field.reshape(blocks * size, -1)[:batch], outputs)

    def _project(
        self, table: Float[Array, "nodes features"] | None, batch: ContextBatch
    ) -> Float[Array, "batch slots hidden"]:
        rows = batch.features if table is None else take_rows(table, batch.distinct)
        assert rows is not None
        return take_rows(Projection(self.config.hidden_size, name="feature")(rows), batch.slots)

    def _residuals(
        self, batch: ContextBatch
    ) -> tuple[Float[Array, "batch hidden"] | None, Float[Array, "batch outputs"]]:
        """The residuals for the layers and for the logits, side by side in one product."""
        if batch.residual_features is None:
            return None, jnp.zeros((len(batch.mask), self.num_outputs))
        hidden = self.config.hidden_size
        projection = Projection(hidden + self.num_outputs, name="residual")
        both = projection(batch.residual_features, batch.residual_weights)
        return both[:, :hidden], both[:, hidden:]

    @staticmethod
    def initial_deviation(shape: tuple[int, ...]) -> float:
        return 0.02
