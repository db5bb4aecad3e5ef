"""The context transformer on pairs. A token for the pair leads the context that both ends share."""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt32

from ncgt_jax.architectures.context_transformer.adapter import ContextTransformerArchitecture
from ncgt_jax.architectures.context_transformer.encoder import QUIET, Context, Encoder, dense
from ncgt_jax.architectures.context_transformer.network import with_bins
from ncgt_jax.architectures.layers.features import drop_features
from ncgt_jax.architectures.layers.mapping import encode_batch, vmapped
from ncgt_jax.architectures.layers.noise import fold, survivors
from ncgt_jax.architectures.layers.ops import AnyArray
from ncgt_jax.architectures.outputs import Head, Outputs
from ncgt_jax.architectures.packing import pad_rows, usual_chunk
from ncgt_jax.config import ModelConfig
from ncgt_jax.describe.labels import Known
from ncgt_jax.graph.record import Anchors, Contexts, Graph
from ncgt_jax.links.describer import PairDescriber

_HEAD_WIDTH = 128
_COLUMN_WIDTH = 16
_LEAST_CHUNK = 512
_MEASURES, _COLUMNS, _SLOTS, _HEAD = range(1000, 1004)  # Sites of noise.


class PairBatch(NamedTuple):
    tokens: Float[AnyArray, "batch nodes token_width"]
    mask: Bool[AnyArray, "batch slots"]  # The pair's own slot, then the nodes'.
    edges: Float[AnyArray, "batch slots slots"]
    ranked: Float[AnyArray, "batch measures"]
    standard: Float[AnyArray, "batch measures"]
    columns: Float[AnyArray, "batch 2 columns"]
    excess: Float[AnyArray, " batch"]


class PairFeed:
    shared, floats_per_pass = None, 0

    def __init__(self, described: PairDescriber, config: ModelConfig, k: int) -> None:
        self.described, self._config = described, config
        self.chunk, slots = max(usual_chunk(), _LEAST_CHUNK), k + 3
        per_layer = 14 * config.hidden_size + 3 * config.mlp_size + 3 * config.heads * slots
        self.floats_per_example = slots * max(1, config.layers) * per_layer + 4000

    def inputs(self, anchors: Anchors, count: int) -> PairBatch:
        # A device may be left without pairs, and any will do for padding.
        found = self.described.describe(anchors if len(anchors) else np.array([[0, 1]]))
        edges = np.pad(found.edges * self._config.use_edges, ((0, 0), (1, 0), (1, 0)))
        edges[:, 0, 1:3] = edges[:, 1:3, 0] = 1
        mask = np.pad(pad_rows(found.mask, count), ((0, 0), (1, 0)), constant_values=True)
        measures, columns, excess = found.summary.values()
        rest = edges, *self.described.scaled(measures), columns, excess
        return PairBatch(
            pad_rows(found.tokens["nodes"], count), mask, *(pad_rows(x, count) for x in rest)
        )


class PairArchitecture(ContextTransformerArchitecture):
    needs_contexts = False  # A pair's context is selected with its batch.
    takes_labels = False
    _last: PairFeed | None = None

    def network(self, head: Head) -> "PairTransformer":
        return PairTransformer(self.config.model)

    def feed(self, graph: Graph, contexts: Contexts, known: Known | None) -> PairFeed:
        if not self._last or self._last.described.graph is not graph:
            model, k = self.config.model, self.config.context.k
            self._last = PairFeed(
                PairDescriber(graph, k, model.use_features, self.fitted), model, k
            )
        return self._last


class PairTransformer(nn.Module):
    """Its logit is how much likelier a link is to look so than a random pair is.

    The network learns that against the negatives that it meets, and the residual corrects for
    their being drawn from nearby, as a sampled softmax does.
    """

    config: ModelConfig

    @nn.compact
    def __call__(
        self,
        shared: None,
        batch: PairBatch,
        anchors: Int[AnyArray, "batch 2"],
        key: UInt32[Array, ""] | None,
    ) -> Outputs:
        config = self.config
        keys = None if key is None else fold(fold(key, anchors[:, 0]), anchors[:, 1])

        def dropped(values: AnyArray, rate: float, site: int) -> Array:
            return jnp.asarray(drop_features(jnp.asarray(values), rate, keys, site))

        def layer(values: AnyArray, width: int, name: str, variance: float = 0.5) -> Array:
            return dense(config, width, name, variance)(values).astype(jnp.float32)

        measures = jnp.hstack([with_bins(jnp.asarray(batch.ranked)), jnp.asarray(batch.standard)])
        measures = dropped(measures, config.input_dropout, _MEASURES)
        inner, attention = layer(measures, _HEAD_WIDTH, "measures"), None
        if batch.columns.shape[2]:
            first, second = jnp.asarray(batch.columns).swapaxes(0, 1)
            ends = jnp.tanh(layer(batch.columns, _COLUMN_WIDTH, "ends"))
            compared = jnp.hstack([abs(first - second), ends[:, 0], ends[:, 1], ends.prod(1)])
            inner += layer(dropped(compared, config.dropout, _COLUMNS), _HEAD_WIDTH, "own", 0.05)
        if config.layers:
            pair = layer(batch.standard, config.hidden_size, "pair")
            tokens = jnp.hstack(
                [pair[:, None], layer(batch.tokens, config.hidden_size, "nodes", 2)]
            )
            context = Context(tokens, jnp.asarray(batch.edges), self._kept(batch.mask, keys), keys)
            read, attention = encode_batch(vmapped(Encoder)(config, name="encoder"), context)
            inner += layer(read, _HEAD_WIDTH, "read")
        inner = dropped(nn.gelu(inner), config.dropout, _HEAD)
        embedding = nn.gelu(layer(inner, config.hidden_size, "embedding", 2))
        excess = jnp.asarray(batch.excess)[:, None]
        return Outputs(layer(embedding, 1, "head", QUIET) + excess, embedding, excess, attention)

    def _kept(
        self, mask: Bool[AnyArray, "batch slots"], keys: UInt32[Array, " batch"] | None
    ) -> Bool[Array, "batch slots"]:
        kept = survivors(keys, _SLOTS, mask.shape[1], self.config.context_dropout)
        return kept.at[:, :3].set(True) & mask
