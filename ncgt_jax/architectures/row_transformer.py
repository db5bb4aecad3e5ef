"""The context transformer on a database's rows. The example's summary leads its typed tokens."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt32

from ncgt_jax.architectures.context_transformer.adapter import ContextTransformerArchitecture
from ncgt_jax.architectures.context_transformer.encoder import QUIET, Context, Encoder, dense
from ncgt_jax.architectures.layers.features import drop_features
from ncgt_jax.architectures.layers.mapping import encode_batch, vmapped
from ncgt_jax.architectures.layers.noise import fold, survivors
from ncgt_jax.architectures.layers.ops import AnyArray
from ncgt_jax.architectures.outputs import Head, Outputs
from ncgt_jax.architectures.packing import pad_rows, usual_chunk
from ncgt_jax.config import Config, ModelConfig
from ncgt_jax.describe.interface import Describer
from ncgt_jax.describe.labels import Known
from ncgt_jax.describe.rows.describer import RowDescriber
from ncgt_jax.describe.rows.summary import RowSummariser
from ncgt_jax.graph.record import Anchors, Contexts, Graph

_HEAD_WIDTH = 96
_HEAD_GAIN = 0.5
_LEAST_CHUNK = 256
# A summary is wide and easy to overfit, so columns of it, and at times all of it, go missing.
_COLUMN_DROPOUT, _SUMMARY_DROPOUT = 0.2, 0.4
_COLUMNS, _SUMMARY, _SLOTS, _HEAD = range(1000, 1004)  # Sites of noise.


class RowBatch(NamedTuple):
    tokens: Mapping[str, Float[AnyArray, "batch _ _"]]  # By kind, in the order of the slots.
    mask: Bool[AnyArray, "batch slots"]  # The example's own slot comes first.
    edges: Float[AnyArray, "batch slots slots"]
    summary: Float[AnyArray, "batch inputs"]


class RowFeed:
    shared, floats_per_pass = None, 0

    def __init__(self, describer: Describer, config: Config) -> None:
        self.describer, self.chunk = describer, max(usual_chunk(), _LEAST_CHUNK)
        model, slots = config.model, config.context.k + 1
        per_layer = 14 * model.hidden_size + 3 * model.mlp_size + 3 * model.heads * slots
        self.floats_per_example = slots * (max(1, model.layers) * per_layer + 300) + 6000

    def inputs(self, anchors: Anchors, count: int) -> RowBatch:
        # A device may be left without examples, and any will do for padding.
        found = self.describer.describe(anchors if len(anchors) else pad_rows(anchors, 1))
        mask = pad_rows(found.mask, count)
        mask[:, 0] = True
        tokens = {name: pad_rows(each, count) for name, each in found.tokens.items()}
        summary = pad_rows(found.summary["row"].astype(np.float32), count)
        return RowBatch(tokens, mask, pad_rows(found.edges, count), summary)


class RowArchitecture(ContextTransformerArchitecture):
    needs_contexts = False  # An example's context is selected with its batch.
    _last: tuple[Graph, RowFeed] | None = None

    def network(self, head: Head) -> "RowTransformer":
        return RowTransformer(self.config.model, head.outputs)

    def feed(self, graph: Any, contexts: Contexts, known: Known | None) -> RowFeed:
        if not self._last or self._last[0] is not graph:
            summariser = RowSummariser(graph, self.config, self.fitted, known)
            self._last = graph, RowFeed(RowDescriber(summariser, self.config), self.config)
        return self._last[1]


class RowTransformer(nn.Module):
    config: ModelConfig
    num_outputs: int

    @nn.compact
    def __call__(
        self,
        shared: None,
        batch: RowBatch,
        anchors: Int[AnyArray, "batch arity"],
        key: UInt32[Array, ""] | None,
    ) -> Outputs:
        config, attention = self.config, None
        keys = None if key is None else fold(key, anchors[:, 0])

        def layer(values: AnyArray, width: int, name: str, variance: float = 0.5) -> Array:
            return dense(config, width, name, variance)(values).astype(jnp.float32)

        summary = jnp.asarray(
            drop_features(jnp.asarray(batch.summary), _COLUMN_DROPOUT, keys, _COLUMNS)
        )
        summary *= survivors(keys, _SUMMARY, 1, _SUMMARY_DROPOUT * bool(batch.tokens))
        inner = layer(summary, _HEAD_WIDTH, "summary", QUIET)
        if config.layers:
            tokens = [layer(inner, config.hidden_size, "example")[:, None]]
            for name in sorted(batch.tokens, key=lambda name: (len(name), name)):
                shape = 1, batch.tokens[name].shape[1], config.hidden_size
                slots = self.param(f"{name}_slots", nn.initializers.zeros, shape)
                tokens.append(layer(batch.tokens[name], config.hidden_size, name, 1) + slots)
            kept = survivors(keys, _SLOTS, batch.mask.shape[1], config.context_dropout)
            mask = kept.at[:, 0].set(True) & batch.mask
            context = Context(jnp.hstack(tokens), jnp.asarray(batch.edges), mask, keys)
            read, attention = encode_batch(vmapped(Encoder)(config, name="encoder"), context)
            inner += layer(read, _HEAD_WIDTH, "read")
        inner = jnp.asarray(drop_features(nn.gelu(inner), config.dropout, keys, _HEAD))
        embedding = layer(inner, config.hidden_size, "embedding", 1) + (
            read if config.layers else 0
        )
        bias = self.param("head_bias", nn.initializers.zeros, (self.num_outputs,))
        logits = _HEAD_GAIN * layer(embedding, self.num_outputs, "head", QUIET) + bias[None]
        return Outputs(logits, embedding, None, attention)
