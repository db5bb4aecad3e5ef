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
    """Your own way to choose each node's context, with a name and a version for the cache.

    Attributes:
        function: It takes `(graph, rows, k)` and returns `(nodes, scores, mask)`, each of shape
            (len(rows), k). The graph has only the training labels. A node's selection must not
            depend on the other rows.
        name: What runs and messages call it.
        version: With a version, selections are cached on disk. Change it whenever the function
            changes.

    Example:
        >>> import numpy as np
        >>> def strongest(graph, rows, k):
        ...     weights = graph.undirected[rows].toarray()
        ...     nodes = np.argsort(-weights)[:, :k]
        ...     scores = np.take_along_axis(weights, nodes, 1)
        ...     return nodes, scores, scores > 0
        >>> selector = ncgt_jax.Selector(strongest, "strongest", version=1)
    """

    function: SelectorFunction
    name: str
    version: str | int | None = None

    def __call__(self, graph: Graph, rows: Rows, k: int) -> Selection:
        """Run the function, and check what it returns.

        Args:
            graph: The graph to select from.
            rows: The row numbers of the nodes that need a context.
            k: The number of slots in each context.

        Returns:
            The chosen row numbers, their scores, and a mask that is true where a slot is filled.

        Raises:
            NcgtError: If a result has the wrong shape, or a chosen node is not in the graph.

        Example:
            >>> path = ncgt_jax.from_arrays([(0, 1), (1, 2), (2, 3)])
            >>> nodes, scores, mask = selector(path, np.array([0]), 2)
            >>> nodes[mask].tolist()
            [1]
        """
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
