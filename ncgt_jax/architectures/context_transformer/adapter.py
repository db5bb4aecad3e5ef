"""The context transformer as an architecture."""

import functools
import weakref

import numpy as np

from ncgt_jax.architectures.context_transformer.feed import ContextFeed
from ncgt_jax.architectures.context_transformer.network import ContextTransformer
from ncgt_jax.architectures.interface import Architecture, Blueprint, ExcerptFeeds, Head, Weights
from ncgt_jax.describe.description import Described, Surroundings
from ncgt_jax.describe.excerpts import Excerpt
from ncgt_jax.describe.labels import Known
from ncgt_jax.graph.record import Contexts, Graph
from ncgt_jax.links.describer import PairInputs
from ncgt_jax.links.network import PairFeed, PairTransformer

_SHAPING = "hidden_size", "mlp_size", "heads", "layers", "use_features", "use_hop"
_OF_THE_TASK = "head", "label_"


class ContextTransformerArchitecture(Architecture):
    reads_raw_columns = True
    shaping = tuple(f"model.{name}" for name in _SHAPING)

    def network(self, head: Head) -> ContextTransformer | PairTransformer:
        if head.arity == 2:
            return PairTransformer(self.config.model)
        return ContextTransformer(self.config.model, head.outputs)

    def feed(self, graph: Graph, contexts: Contexts, known: Known | None) -> ContextFeed:
        return ContextFeed(self._described(graph), contexts, self.config.model, known)

    def pair_feed(self, graph: Graph) -> PairFeed:
        model, k = self.config.model, self.config.context.k
        return PairFeed(PairInputs(graph, k, model.use_features, self.fitted), model, k)

    def excerpt_feeds(self, whole: Graph, known: Known | None) -> ExcerptFeeds:
        model = self.config.model
        surroundings = Surroundings(self._described(whole), known, model.use_features, self.fitted)

        def feed(excerpt: Excerpt, contexts: Contexts, known: Known | None) -> ContextFeed:
            described, labels_beyond = surroundings.describe(excerpt)
            return ContextFeed(described, contexts, model, known, labels_beyond)

        return feed

    def initial_weights(self, seed: int, blueprint: Blueprint, head: Head) -> Weights:
        weights = super().initial_weights(seed, blueprint, head)
        if head.start is not None:
            weights["head_bias"] = head.start.astype(np.float32)
        return weights

    def transferable(self, weights: Weights) -> Weights:
        return {path: each for path, each in weights.items() if not path.startswith(_OF_THE_TASK)}

    def _described(self, graph: Graph) -> Described:
        if graph not in self._descriptions:
            given = graph, self.config.model.use_features, self.fitted
            is_alike = graph is not self.trained_on and graph.adjacency is self.trained_on.adjacency
            describe = (
                self._described(self.trained_on).with_features_of if is_alike else Described.of
            )
            self._descriptions[graph] = describe(*given)
        return self._descriptions[graph]

    @functools.cached_property
    def _descriptions(self) -> weakref.WeakKeyDictionary[Graph, Described]:
        return weakref.WeakKeyDictionary()
