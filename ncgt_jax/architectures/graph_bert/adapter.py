"""Graph-Bert as an architecture."""

import numpy as np
from jaxtyping import Float, UInt64

from ncgt_jax.architectures.graph_bert.feed import ContextFeed
from ncgt_jax.architectures.graph_bert.network import GraphBert
from ncgt_jax.architectures.interface import Architecture, ExcerptFeeds, Weights
from ncgt_jax.architectures.outputs import Head
from ncgt_jax.config import Config
from ncgt_jax.describe.excerpts import Excerpt
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.describe.labels import Known
from ncgt_jax.describe.neighbours import shares_of
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Contexts, Graph
from ncgt_jax.selector.roles import colours, role_numbers

_MOST_PROPAGATED = 500_000  # Every batch pays for a pass over all nodes.
_HANDED_OVER = "feature/", "encoder/"  # The head and the residuals belong to the task.
_SHAPING = "hidden_size mlp_size heads layers tables readout"
_SHAPING += " use_features use_role use_position use_hop"


class GraphBertArchitecture(Architecture):
    def __init__(self, config: Config, trained_on: Graph, fitted: Fitted) -> None:
        super().__init__(config, trained_on, fitted)
        self.roles = fitted.learn("role_vocabulary", lambda: np.unique(self._colours(trained_on)))
        self.shaping = tuple(f"model.{name}" for name in _SHAPING.split())
        if config.model.use_position and config.model.tables == "learned":
            self.shaping += ("context.k",)

    @classmethod
    def refuse_too_large(cls, graph: Graph, config: Config) -> None:
        if config.model.residual == "propagated" and graph.num_nodes > _MOST_PROPAGATED:
            raise NcgtError(
                f"model.residual=propagated takes up to {_MOST_PROPAGATED:,} nodes, and the graph "
                f"has {graph.num_nodes:,}. Train with model.residual=context."
            )

    def network(self, head: Head) -> GraphBert:
        return GraphBert(self.config.model, len(self.roles) + 1, head.outputs)

    def feed(self, graph: Graph, contexts: Contexts, known: Known | None) -> ContextFeed:
        self.refuse_too_large(graph, self.config)
        return self._feed(graph, contexts, self._colours(graph), known)

    @property
    def is_local(self) -> bool:
        model = self.config.model
        has_far_roles = model.use_role and self.config.context.role_rounds > 1
        is_structural = self.trained_on.encoding.structural
        return not (model.residual == "propagated" or has_far_roles or is_structural)

    def excerpt_feeds(self, whole: Graph, known: Known | None) -> ExcerptFeeds:
        degrees, rounds = np.diff(whole.undirected.indptr), self.config.context.role_rounds

        def feed(excerpt: Excerpt, contexts: Contexts, known: Known | None) -> ContextFeed:
            beyond = excerpt.of_origins(degrees) - np.diff(excerpt.inherited.undirected.indptr)
            found = colours(excerpt.graph.undirected, rounds, beyond)
            return self._feed(excerpt.graph, contexts, found, known)

        return feed

    def transferable(self, weights: Weights) -> Weights:
        """Gates are folded into their kernel, so the encoder fits a model with or without them."""
        handed = {path: array for path, array in weights.items() if path.startswith(_HANDED_OVER)}
        if (gates := handed.pop("feature/scale", None)) is not None:
            handed["feature/kernel"] = handed["feature/kernel"] * gates[:, None]
        return handed

    def mismatches(self, encoder: Architecture) -> list[str]:
        model, mismatches = self.config.model, []
        own_roles = np.unique(self._colours(self.trained_on))
        if model.use_role and not np.array_equal(own_roles, encoder.fitted["role_vocabulary"]):
            mismatches.append("the graphs have different roles (model.use_role=false ignores them)")
        if not model.encoder_weight:
            mismatches.append("model.encoder_weight=0 leaves the encoder out")
        return mismatches

    def shares(self, contexts: Contexts) -> Float[np.ndarray, "rows slots"] | None:
        model = self.config.model
        return shares_of(contexts, model.own_share) if model.residual == "context" else None

    def _feed(
        self,
        graph: Graph,
        contexts: Contexts,
        found: UInt64[np.ndarray, " nodes"],
        known: Known | None,
    ) -> ContextFeed:
        weights, roles = self.trained_on.undirected.data, role_numbers(found, self.roles)
        loop = self.fitted.learn("loop_weight", lambda: np.median(weights if len(weights) else [1]))
        return ContextFeed(
            graph, contexts, roles, self.config.model, self.scaling, known, float(loop)
        )

    def _colours(self, graph: Graph) -> UInt64[np.ndarray, " nodes"]:
        return colours(graph.undirected, self.config.context.role_rounds)
