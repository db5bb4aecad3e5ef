"""What inputs learn from the training graph, such as quantiles, and keep for every other."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ncgt_jax.graph.record import Rows

_MOST_SAMPLED = 50_000


class Fitted(dict[str, np.ndarray]):
    """One function both fits an input and applies it, so the two cannot drift apart."""

    def learn(self, name: str, compute: Callable[[], Any]) -> np.ndarray:
        if name not in self:
            self[name] = np.asarray(compute())
        return self[name]


def sample_rows(nodes: int) -> Rows:
    """Enough to fit on. RandomState's stream is frozen, so a NumPy upgrade changes no result."""
    return np.sort(np.random.RandomState(0).permutation(nodes)[:_MOST_SAMPLED])
