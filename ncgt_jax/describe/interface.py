"""What a model is told of its examples. Training, prediction and new nodes all go through it."""

from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Bool, Float, Int

from ncgt_jax.graph.record import Anchors


class Description(NamedTuple):
    """A context of fixed shape for each example."""

    nodes: Int[np.ndarray, "examples slots"]  # The anchors come first. An empty slot repeats one.
    mask: Bool[np.ndarray, "examples slots"]
    edges: Float[np.ndarray, "examples slots slots"]  # The strength from each slot to each other.
    tokens: dict[str, Float[np.ndarray, "examples slots _"]]
    summary: dict[str, Float[np.ndarray, "examples ..."]]  # Of each example as a whole.


class Describer(Protocol):
    """It is made from a graph without held-out targets, and never shows an example its own."""

    def describe(self, anchors: Anchors) -> Description:
        """A row depends on its own anchors alone."""
