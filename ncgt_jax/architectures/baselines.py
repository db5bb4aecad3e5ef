"""The baselines: MLP, GCN and GraphSAGE. Messages pass through jraph, and ignore edge weights."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, UInt32

from ncgt_jax.architectures.interface import Architecture
from ncgt_jax.architectures.layers.features import (
    FeatureRows,
    Projection,
    Room,
    Table,
    drop_features,
    rows_of,
)
from ncgt_jax.architectures.layers.ops import AnyArray
from ncgt_jax.architectures.outputs import Head, Outputs
from ncgt_jax.architectures.packing import LARGE_CHUNK, NodeRows
from ncgt_jax.config import ModelConfig
from ncgt_jax.describe.labels import Known
from ncgt_jax.describe.scaling import Scaling
from ncgt_jax.graph.record import Anchors, Contexts, Graph

_GLOROT = nn.initializers.variance_scaling(1, "fan_avg", "normal")


class WholeGraph(NamedTuple):
    features: FeatureRows
    senders: Int[AnyArray, " edges"]
    receivers: Int[AnyArray, " edges"]  # Sorted.


class Baseline(nn.Module):
    config: ModelConfig
    num_outputs: int

    @nn.compact
    def __call__(
        self,
        shared: WholeGraph | Table | None,
        own_features: FeatureRows | Room | None,
        anchors: Int[AnyArray, "batch 1"],
        key: UInt32[Array, ""] | None,
    ) -> Outputs:
        config, targets = self.config, jnp.asarray(anchors)[:, 0]
        if isinstance(shared, WholeGraph):
            graph, values, nodes = shared, shared.features, jnp.arange(shared.features.shape[0])
        else:
            graph, values, nodes = None, rows_of(shared, own_features, targets), targets
        widths = [config.hidden_size] * (config.layers - 1) + [self.num_outputs]
        by_layer = []
        for depth, width in enumerate(widths):
            rate = config.dropout if depth else config.input_dropout
            values = drop_features(values, rate, key, nodes, depth)
            name = "head" if depth == len(widths) - 1 else f"layer{depth}"
            by_layer.append(self._layer(name, width, values, graph))
            values = nn.relu(by_layer[-1])
        logits, embedding = by_layer[-1], by_layer[max(0, len(by_layer) - 2)]
        return Outputs(*(part if graph is None else part[targets] for part in (logits, embedding)))

    def _layer(
        self, name: str, width: int, values: FeatureRows, graph: WholeGraph | None
    ) -> Float[Array, "nodes width"]:
        import jraph  # Only here, so that Graph-Bert's start does not wait for it.

        own = Projection(width, _GLOROT, name=name)(values)
        if graph is None:
            return own
        if self.config.architecture == "gcn":
            whole = jraph.GraphsTuple(own, None, graph.receivers, graph.senders, None, None, None)
            return jraph.GraphConvolution(lambda nodes: nodes, add_self_edges=True)(whole).nodes
        messages = Projection(width, _GLOROT, name=f"{name}_neighbours")(values)[graph.senders]
        return own + jraph.segment_mean(
            messages, graph.receivers, len(own), indices_are_sorted=True
        )


class GraphFeed:
    """A baseline that passes messages gets the whole graph, on every device."""

    def __init__(self, graph: Graph, config: ModelConfig, scaling: Scaling) -> None:
        self._is_local = config.architecture == "mlp"
        self._rows = NodeRows(graph.features, scaling, may_stay=self._is_local)
        self.shared: Any = self._rows.table
        self.chunk, self.floats_per_pass = LARGE_CHUNK, 0
        self.floats_per_example = self._rows.floats_per_row + 4 * config.layers * config.hidden_size
        if not self._is_local:
            receivers, senders = (ends.astype(np.int32) for ends in graph.undirected.nonzero())
            self.shared = WholeGraph(self._rows.whole(), senders, receivers)
            messages = 2 * len(senders) * config.layers * config.hidden_size
            self.floats_per_pass = graph.num_nodes * self.floats_per_example + messages
            # A pass costs the same for any number of targets, so they are never split.
            self.chunk, self.floats_per_example = graph.num_nodes, 1

    def inputs(self, anchors: Anchors, count: int) -> FeatureRows | Room | None:
        return self._rows.of(anchors[:, 0], count) if self._is_local else None


class BaselineArchitecture(Architecture):
    needs_contexts = takes_labels = False

    def network(self, head: Head) -> Baseline:
        return Baseline(self.config.model, head.outputs)

    def feed(self, graph: Graph, contexts: Contexts, known: Known | None) -> GraphFeed:
        return GraphFeed(graph, self.config.model, self.scaling)

    @property
    def is_local(self) -> bool:
        return self.config.model.architecture == "mlp" and not self.trained_on.encoding.structural
