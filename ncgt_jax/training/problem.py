"""What the loop is handed: an objective, which is compiled, and the data for it."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from ncgt_jax.architectures.interface import Blueprint, Feed
from ncgt_jax.architectures.layers.ops import AnyArray
from ncgt_jax.architectures.outputs import Outputs
from ncgt_jax.architectures.packing import pad_rows
from ncgt_jax.config.metrics import Metric
from ncgt_jax.training.consistency import Consistency
from ncgt_jax.training.devices import Placement
from ncgt_jax.training.examples import Examples


class Batch(NamedTuple):
    inputs: Any
    anchors: Int[AnyArray, "batch arity"]
    truth: Any  # Whatever the objective compares outputs with, a row an example.
    weights: Float[AnyArray, " batch"]  # 0 for padding, and for examples without a target.
    consistency_weights: Float[AnyArray, " batch"] | None = None


class Objective(Protocol):
    """Hashable, since equal objectives share a compilation."""

    def losses(
        self, outputs: Outputs, batch: Batch, placement: Placement
    ) -> Float[Array, " batch"]:
        """Each example's loss. The step minimises their weighted mean."""


class Validation(Protocol):
    """Hashable too."""

    @property
    def choice(self) -> Metric:
        """What picks the best epoch."""

    def empty_tally(self) -> dict[str, np.ndarray]: ...

    def tally(self, outputs: Outputs, batch: Batch) -> dict[str, Array]:
        """Statistics that add up over batches and devices."""

    def measure(self, tally: dict[str, Array]) -> dict[str, Array]:
        """Metrics by name, the choice and the loss among them."""


@dataclasses.dataclass(frozen=True)
class Problem:
    network: Any  # A Flax module: (shared, inputs, anchors, key) -> Outputs.
    feed: Feed
    objective: Objective
    train: Examples
    val: Examples
    validation: Validation | None = None  # Without it, the last epoch is kept.
    truth_floats: int = 0  # What the objective adds to the feed's `floats_per_example`.
    needs_whole_batch: bool = False  # A loss that couples examples cannot be added up in pieces.
    consistency: Consistency | None = None
    # Gives as many examples as `train` has, in a random order, to stand in for each pass over it.
    redraw: Callable[[np.random.Generator], Examples] | None = None
    population: int = 0  # How many examples there are to draw from, if more than `train` has.
    # From a batch's targets to what the objective takes, where that is too large to hold for all.
    truth: Callable[[np.ndarray], Any] = np.asarray

    @property
    def floats_per_example(self) -> int:
        """About what one takes in a training step."""
        return (2 if self.consistency else 1) * self.feed.floats_per_example + self.truth_floats

    @property
    def floats_per_pass(self) -> int:
        return (2 if self.consistency else 1) * self.feed.floats_per_pass

    @functools.cached_property
    def blueprint(self) -> Blueprint:
        return Blueprint.of(self.network, self.feed, self.train.anchors[:1])

    def batch(self, examples: Examples, count: int) -> Batch:
        anchors, targets, weights, consistency_weights = examples
        parts = anchors, self.truth(targets), weights, consistency_weights
        padded = jax.tree.map(lambda rows: pad_rows(rows, count), parts)
        return Batch(self.feed.inputs(anchors, count), *padded)


def stack(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)
