"""What a selector is, so that researchers can bring their own."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from jaxtyping import Bool, Float, Int

from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph, Rows

Selection: TypeAlias = tuple[
    Int[np.ndarray, "rows k"], Float[np.ndarray, "rows k"], Bool[np.ndarray, "rows k"]
]
SelectorFunction: TypeAlias = Callable[[Graph, Rows, int], Any]


@dataclasses.dataclass(frozen=True)
class Selector:
    """A function `(graph, rows, k) -> (nodes, scores, mask)`, each result (len(rows), k).

    A node's selection must not depend on the other rows. With a version, selections are cached
    on disk, so change the version whenever the function changes.
    """

    function: SelectorFunction
    name: str
    version: str | int | None = None

    def __call__(self, graph: Graph, rows: Rows, k: int) -> Selection:
        result = self.function(graph, rows, k)
        shapes = [np.shape(part) for part in result] if isinstance(result, tuple | list) else None
        if shapes != [(len(rows), k)] * 3:
            raise NcgtError(
                f"Selector {self.name!r} must return (nodes, scores, mask), each of shape "
                f"{(len(rows), k)}, not {shapes or type(result).__name__}."
            )
        nodes, mask = np.asarray(result[0]), np.asarray(result[2], bool)
        chosen = nodes[mask]
        if nodes.dtype.kind not in "iu" or ((chosen < 0) | (chosen >= graph.num_nodes)).any():
            raise NcgtError(
                f"Selector {self.name!r} must return whole node numbers from 0 to "
                f"{graph.num_nodes - 1} wherever its mask is true."
            )
        return nodes.astype(np.int32), np.asarray(result[1], np.float32), mask


def as_selector(function: SelectorFunction | None) -> Selector | None:
    if function is None or isinstance(function, Selector):
        return function
    return Selector(function, getattr(function, "__name__", type(function).__name__))
