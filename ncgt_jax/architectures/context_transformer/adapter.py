"""The context transformer as an architecture."""

import functools
import weakref

import flax.linen as nn
import numpy as np

from ncgt_jax.architectures.context_transformer.feed import ContextFeed
from ncgt_jax.architectures.context_transformer.network import ContextTransformer
from ncgt_jax.architectures.interface import Architecture, Blueprint, ExcerptFeeds, Feed, Weights
from ncgt_jax.architectures.outputs import Head
from ncgt_jax.describe.excerpts import Excerpt
from ncgt_jax.describe.labels import Known
from ncgt_jax.describe.nodes import NodeDescriber
from ncgt_jax.describe.tables import NodeTables, Surroundings
from ncgt_jax.graph.record import Contexts, Graph

_SHAPING = "hidden_size", "mlp_size", "heads", "layers", "use_features", "use_hop"
_DESCRIBED = "adjacency", "features", "columns"
_OF_THE_TASK = "head", "label_"


class ContextTransformerArchitecture(Architecture):
    reads_raw_columns = True
    shaping = tuple(f"model.{name}" for name in _SHAPING)

    def network(self, head: Head) -> nn.Module:
        return ContextTransformer(self.config.model, head.outputs)

    def feed(self, graph: Graph, contexts: Contexts, known: Known | None) -> Feed:
        model = self.config.model
        return ContextFeed(NodeDescriber(self._described(graph), contexts, model, known), model)

    def excerpt_feeds(self, whole: Graph, known: Known | None) -> ExcerptFeeds:
        model = self.config.model
        surroundings = Surroundings(whole, known, model.use_features, self.fitted)

        def feed(excerpt: Excerpt, contexts: Contexts, known: Known | None) -> ContextFeed:
            described, labels_beyond = surroundings.describe(excerpt)
            return ContextFeed(
                NodeDescriber(described, contexts, model, known, labels_beyond), model
            )

        return feed

    def initial_weights(self, seed: int, blueprint: Blueprint, head: Head) -> Weights:
        weights = super().initial_weights(seed, blueprint, head)
        if head.start is not None:
            weights["head_bias"] = head.start.astype(np.float32)
        return weights

    def transferable(self, weights: Weights) -> Weights:
        return {path: each for path, each in weights.items() if not path.startswith(_OF_THE_TASK)}

    def _described(self, graph: Graph) -> NodeTables:
        for other, described in self._descriptions.items():  # Labels are no part of them.
            if all(getattr(graph, name) is getattr(other, name) for name in _DESCRIBED):
                return described
        is_alike = graph is not self.trained_on and graph.adjacency is self.trained_on.adjacency
        describe = self._described(self.trained_on).with_features_of if is_alike else NodeTables.of
        self._descriptions[graph] = describe(graph, self.config.model.use_features, self.fitted)
        return self._descriptions[graph]

    @functools.cached_property
    def _descriptions(self) -> weakref.WeakKeyDictionary[Graph, NodeTables]:
        return weakref.WeakKeyDictionary()
