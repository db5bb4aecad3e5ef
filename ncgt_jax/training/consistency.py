"""Learning from nodes without labels: two noisy views of a node should agree on a class.

The loss is that of GRAND (Feng et al. 2020), with the confidence threshold of GRAND+ (2022) and
the distribution alignment of ReMixMatch (Berthelot et al. 2020).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ncgt_jax.config import ConsistencyConfig
from ncgt_jax.graph.record import Graph, Rows
from ncgt_jax.training.devices import Placement

_MOST_POOLED = 32_768  # Each needs a context.


class Agreement(NamedTuple):
    """The part that is compiled."""

    temperature: float
    confidence: float
    balance: float

    def losses(
        self,
        logits: Float[Array, "views batch classes"],
        consistency_weights: Float[Array, " batch"],
        placement: Placement,
    ) -> Float[Array, " batch"]:
        """The views' mean squared distance from their sharpened mean, for each node's weight."""
        probabilities = jax.nn.softmax(logits)
        mean = jax.lax.stop_gradient(probabilities.mean(0))
        aim = jnp.log(mean)
        if self.balance:  # Otherwise one class can take every node, and the views still agree.
            frequencies = placement.total(consistency_weights @ mean)
            aim -= self.balance * jnp.log(frequencies + 1e-30)[None]
        aim = jax.nn.softmax(aim / self.temperature)
        distances = jnp.square(probabilities - aim[None]).sum(2).mean(0)
        return consistency_weights * distances * (mean.max(1) > self.confidence)


class Consistency(NamedTuple):
    config: ConsistencyConfig
    pool: Rows  # Every node outside the training set, or a fixed sample of them.

    @classmethod
    def of(cls, graph: Graph, config: ConsistencyConfig) -> "Consistency | None":
        if not config.weight:
            return None
        others = np.setdiff1d(np.arange(graph.num_nodes, dtype=np.int32), graph.train)
        # RandomState's stream is frozen, so a stored run always finds the pool's contexts.
        return cls(config, np.sort(np.random.RandomState(0).permutation(others)[:_MOST_POOLED]))

    @property
    def agreement(self) -> Agreement:
        return Agreement(self.config.temperature, self.config.confidence, self.config.balance)

    @property
    def nodes_a_step(self) -> int:
        return min(self.config.nodes, len(self.pool))

    def weight_at(self, step: int) -> float:
        return self.config.weight * min(1, (step + 1) / self.config.ramp_steps)
