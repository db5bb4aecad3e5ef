"""Graph-Bert's two pre-training tasks. Neither reads a label."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jaxtyping import Array, Float, Int

from ncgt_jax.architectures.interface import Feed
from ncgt_jax.architectures.outputs import Head, Outputs
from ncgt_jax.config import Config
from ncgt_jax.graph.record import Graph, Rows
from ncgt_jax.selector import select_contexts
from ncgt_jax.tasks.interface import Task
from ncgt_jax.training.devices import Placement
from ncgt_jax.training.examples import Examples
from ncgt_jax.training.problem import Batch, Problem


@dataclasses.dataclass(frozen=True)
class Attributes:
    """The mean squared error of the head's output against the node's features."""

    def losses(
        self, outputs: Outputs, batch: Batch, placement: Placement
    ) -> Float[Array, " batch"]:
        return jnp.square(outputs.logits - batch.truth).mean(1)


@dataclasses.dataclass(frozen=True)
class Structure:
    """The mean of (S[i, j] − cos(z_i, z_j))² over the other nodes j of the batch, on all devices.

    That is exact when the batch is the graph, and unbiased otherwise. With unit rows Z the sum of
    the squared cosines is z_iᵀ(ZᵀZ)z_i, so only the kept entries of S are visited.
    """

    def losses(
        self, outputs: Outputs, batch: Batch, placement: Placement
    ) -> Float[Array, " batch"]:
        partners, intimacy = batch.truth
        is_real, embedding = jnp.asarray(batch.weights) > 0, jnp.asarray(outputs.embedding)
        own = embedding * jax.lax.rsqrt((embedding**2).sum(1, keepdims=True) + 1e-12)
        own *= is_real[:, None]
        everyone, nodes = placement.joined((own, jnp.where(is_real, batch.anchors[:, 0], -1)))

        places = _places(nodes, partners)
        intimacy = jnp.where(nodes[places] == partners, intimacy, 0)
        cosines = jnp.einsum("bh,bph->bp", own, everyone[places])
        squared_cosines = (own @ (everyone.T @ everyone) * own).sum(1) - (own**2).sum(1) ** 2
        total = squared_cosines + (intimacy * (intimacy - 2 * cosines)).sum(1)
        return total / jnp.maximum((nodes >= 0).sum() - 1, 1)


def _places(nodes: Int[Array, " nodes"], wanted: Int[Array, "*shape"]) -> Int[Array, "*shape"]:
    """Where each wanted node is among `nodes`; anywhere if it is absent."""
    order = jnp.argsort(nodes)
    return order[jnp.searchsorted(nodes[order], wanted).clip(max=len(nodes) - 1)]


class Pretraining(Task):
    """On every node. There is nothing to validate on, so the last epoch is kept."""

    def __init__(self, graph: Graph, config: Config) -> None:
        super().__init__(graph, config)
        self.head = Head(graph.num_features)

    def problems(self, network: Any, feed: Feed, config: Config) -> list[Problem]:
        nodes = Examples.of_nodes(rows := np.arange(self.graph.num_nodes), rows)
        # Unlike a context's features, the head's outputs and their targets are dense.
        attributes = Problem(
            network,
            feed,
            Attributes(),
            nodes,
            nodes.part(0, 0),
            truth=self._features,
            truth_floats=4 * self.graph.num_features,
        )
        return [
            attributes if name == "attributes" else self._structure(attributes, config)
            for name in config.pretrain.tasks
        ]

    def _features(self, nodes: Rows) -> np.ndarray:
        rows = self.graph.features[nodes]
        return rows.toarray() if sp.issparse(rows) else rows

    def _structure(self, like: Problem, config: Config) -> Problem:
        """Topological contexts hold every node's largest entries of S."""
        settings = dataclasses.replace(
            config.context, method="topological", k=config.pretrain.entries
        )
        nearest = select_contexts(self.graph, settings)

        def entries(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
            return nearest.nodes[rows, 1:], nearest.scores[rows, 1:]

        floats = 2 * nearest.nodes.shape[1] * config.model.hidden_size
        return dataclasses.replace(
            like, objective=Structure(), truth=entries, truth_floats=floats, needs_whole_batch=True
        )
