"""What the loop and the jobs know of an architecture."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, ClassVar, Protocol, TypeAlias

import flax.linen as nn
import jax
import numpy as np
from flax import traverse_util
from jaxtyping import Float

from ncgt_jax.architectures.outputs import Head
from ncgt_jax.config import Config
from ncgt_jax.describe.excerpts import Excerpt
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.describe.labels import Known
from ncgt_jax.describe.scaling import Scaling
from ncgt_jax.graph.record import Anchors, Contexts, Graph

Weights: TypeAlias = dict[str, Any]  # Arrays by path, such as "encoder/tokens/hop_table".
Shapes: TypeAlias = tuple[tuple[str, tuple[int, ...]], ...]  # By path, sorted.


class Feed(Protocol):
    """Turns examples into a network's inputs, on the host.

    Shapes depend on the graph, the settings and the number of examples alone: lists are padded to
    the most that such a batch could need. So shards, steps, processes and sweep cells agree on
    shapes without talking to each other, and share one compilation.
    """

    shared: Any  # Arrays that every device holds whole.
    floats_per_example: int  # About what one takes in a training step.
    floats_per_pass: int  # What a step takes beside its examples.
    chunk: int  # The most examples that a device should predict at once.

    def inputs(self, anchors: Anchors, count: int) -> Any:
        """The inputs for these examples, padded to a batch of `count`."""


ExcerptFeeds: TypeAlias = Callable[[Excerpt, Contexts, Known | None], Feed]


@dataclasses.dataclass(frozen=True)
class Blueprint:
    """A network, and the shapes of its arguments: (shared, inputs, anchors, key) -> Outputs."""

    network: nn.Module
    structure: Any
    leaves: tuple[jax.ShapeDtypeStruct, ...]

    @classmethod
    def of(cls, network: nn.Module, feed: Feed, anchors: Anchors) -> "Blueprint":
        leaves, structure = jax.tree.flatten((feed.shared, feed.inputs(anchors, 1), anchors, None))
        return cls(
            network, structure, tuple(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in leaves)
        )

    def declared_weights(self, key: jax.Array) -> Weights:
        """For tracing only, which discards the arguments and the forward pass."""
        zeros = (
            jax.numpy.zeros(leaf.shape, jax.dtypes.result_type(leaf.dtype)) for leaf in self.leaves
        )
        variables = self.network.init(key, *self.structure.unflatten(zeros))
        return traverse_util.flatten_dict(variables["params"], sep="/")

    @property
    def shapes(self) -> Shapes:
        weights = _initialiser(self).trace(np.uint32(0)).out_info
        return tuple((path, weights[path].shape) for path in sorted(weights))


@functools.lru_cache(maxsize=16)
def _initialiser(blueprint: Blueprint) -> jax.stages.Wrapped:
    """It runs once a seed, so it is not worth the second that optimising it would take."""
    return jax.jit(
        lambda seed: blueprint.declared_weights(jax.random.key(seed)),
        compiler_options={"xla_backend_optimization_level": 0},
    )


class Architecture:
    """One config's network and inputs. The graphs that it is given hold no held-out target.

    What it learns from `trained_on` before any weight, it keeps in `fitted`, which a run stores.
    """

    needs_contexts: ClassVar[bool] = True
    takes_labels: ClassVar[bool] = True  # With model.use_labels.
    reads_raw_columns: ClassVar[bool] = False
    # The settings that decide the shapes and the meaning of the weights that it can hand over.
    shaping: tuple[str, ...] = ()

    def __init__(self, config: Config, trained_on: Graph, fitted: Fitted) -> None:
        self.config, self.trained_on, self.fitted = config, trained_on, fitted

    @functools.cached_property
    def scaling(self) -> Scaling:
        return Scaling.fit(self.trained_on.features, self.config.model)

    @classmethod
    def refuse_too_large(cls, graph: Graph, config: Config) -> None:
        """Called before contexts are selected."""

    def network(self, head: Head) -> nn.Module:
        raise NotImplementedError

    def feed(self, graph: Graph, contexts: Contexts, known: Known | None) -> Feed:
        """For examples among the contexts' targets, in the training graph or a changed one."""
        raise NotImplementedError

    @property
    def is_local(self) -> bool:
        """Whether an excerpt of a target's neighbours and context can stand for the whole graph."""
        return True

    def excerpt_feeds(self, whole: Graph, known: Known | None) -> ExcerptFeeds:
        """Takes time by the size of the graph, so that the function that it returns does not."""
        return lambda excerpt, contexts, known: self.feed(excerpt.graph, contexts, known)

    def initial_weights(self, seed: int, blueprint: Blueprint, head: Head) -> Weights:
        """From the initialiser that each parameter declares."""
        return jax.device_get(_initialiser(blueprint)(np.uint32(seed)))

    def transferable(self, weights: Weights) -> Weights:
        """The encoder, which another task can start from."""
        return {}

    def mismatches(self, encoder: "Architecture") -> list[str]:
        """Why it cannot start from that encoder's weights, beside any `shaping` settings."""
        return []

    def shares(self, contexts: Contexts) -> Float[np.ndarray, "rows slots"] | None:
        """Each slot's weight in the residual logits, where slots vote."""
        return None


def as_variables(weights: Weights) -> dict[str, Any]:
    """The nested form that Flax's `apply` takes."""
    return {"params": traverse_util.unflatten_dict(weights, sep="/")}
