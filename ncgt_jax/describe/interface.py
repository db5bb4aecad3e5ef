"""What a model is told of its examples. Training, prediction and new nodes all go through it."""

from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Bool, Float, Int

from ncgt_jax.graph.record import Anchors, Features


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


class Summary(NamedTuple):
    """What trees read."""

    rows: Features  # One for each example. NaN is a missing value.
    offsets: Float[np.ndarray, " examples"] | None = None  # Added to the logits, not learnt.


class Summariser:
    """A describer's part for trees. It is made of (graph, config, fitted, known labels)."""

    def summary(self, anchors: Anchors) -> Summary:
        raise NotImplementedError

    def training_summary(self, anchors: Anchors) -> Summary:
        """Of all the training examples at once."""
        return self.summary(anchors)
