"""The examples that any learner trains on."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int, Shaped

from ncgt_jax.graph.record import Anchors, Rows


class Examples(NamedTuple):
    """Each carries its own target, so one node or pair can be several examples."""

    anchors: Anchors
    targets: Shaped[np.ndarray, "examples ..."]
    weights: Float[np.ndarray, " examples"]  # Of the objective's loss; 0 without a target.
    consistency_weights: Float[np.ndarray, " examples"] | None = None

    @classmethod
    def of_nodes(
        cls, rows: Rows, targets: Shaped[np.ndarray, "rows ..."], weights: Any = 1
    ) -> "Examples":
        return cls(rows.astype(np.int32)[:, None], targets, np.full(len(rows), weights, np.float32))

    @property
    def size(self) -> int:
        return len(self.anchors)

    def take(self, places: Int[np.ndarray, " taken"] | slice) -> "Examples":
        consistency_weights = (
            None if self.consistency_weights is None else self.consistency_weights[places]
        )
        return Examples(
            self.anchors[places], self.targets[places], self.weights[places], consistency_weights
        )

    def part(self, start: int, size: int) -> "Examples":
        return self.take(slice(start, start + size))

    def sample(self, most: int) -> "Examples":
        """Always the same ones, in their order."""
        return self.take(np.sort(np.random.default_rng(0).permutation(self.size)[:most]))
