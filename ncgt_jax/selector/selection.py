"""From a graph to contexts, block by block, so that memory is bounded and work resumes."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ncgt_jax.config import Config, ContextConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Contexts, Graph, Rows
from ncgt_jax.progress import Progress
from ncgt_jax.selector.cache import cached
from ncgt_jax.selector.interface import Selection, Selector, SelectorFunction, as_selector
from ncgt_jax.selector.solver import with_solver
from ncgt_jax.storage import fingerprint

if TYPE_CHECKING:
    from ncgt_jax.selector.hops import Hops
    from ncgt_jax.selector.methods import Methods

MAX_SEMANTIC_NODES = 500_000
_VERSION = 2  # Of the built-in methods and the hops. Raising it retires every cache entry.
_BLOCK_ROWS, _BLOCK_SLOTS = 8192, 2**22


class ContextBuilder:
    """Builds contexts on one graph. numba is imported only when the cache lacks a block."""

    def __init__(
        self, graph: Graph, config: ContextConfig, selector: Selector | None = None
    ) -> None:
        if not selector and config.method == "semantic" and graph.num_nodes > MAX_SEMANTIC_NODES:
            raise NcgtError(
                f"Semantic contexts compare every pair of nodes, and take up to "
                f"{MAX_SEMANTIC_NODES:,}; this graph has {graph.num_nodes:,}. "
                "Use context.method=hybrid."
            )
        self._graph, self._selector = graph, selector
        self.config = with_solver(graph, config)

    def blocks(self, rows: Rows) -> list[Rows]:
        size = min(_BLOCK_ROWS, _BLOCK_SLOTS // self.config.candidates)
        return [rows[start : start + size] for start in range(0, max(len(rows), 1), size)]

    def build(self, rows: Rows, cache: bool = True) -> Contexts:
        return join(self.build_blocks(self.blocks(rows), cache))

    def build_blocks(
        self,
        blocks: Sequence[Rows],
        cache: bool = True,
        must_stop: Callable[[], bool] | None = None,
    ) -> list[Contexts]:
        cache = cache and not (self._selector and self._selector.version is None)
        built = []
        with Progress("Selecting contexts", sum(map(len, blocks)), "nodes") as progress:
            for rows in blocks:
                if must_stop and must_stop():
                    break
                compute = functools.partial(self._compute, rows)
                built.append(cached(self._key(rows), compute) if cache else compute())
                progress.advance(len(rows))
        return built

    def _key(self, rows: Rows) -> str:
        own = self._selector and (self._selector.name, self._selector.version)
        # A user's selector may read training labels and ids; ours cannot.
        data = self._graph.visible.fingerprint if own else self._graph.unlabelled_fingerprint
        return fingerprint(_VERSION, data, dataclasses.asdict(self.config), own, rows)

    def _compute(self, rows: Rows) -> Contexts:
        nodes, scores, mask = self._select(rows)
        nodes = np.column_stack([rows, np.where(mask, nodes, rows[:, None])]).astype(np.int32)
        return Contexts(
            nodes=nodes,
            hops=self._hops.from_first_slot(nodes),
            mask=np.pad(mask, ((0, 0), (1, 0)), constant_values=True),
            scores=np.pad(np.where(mask, scores, np.float32(0)), ((0, 0), (1, 0))),
        )

    def _select(self, rows: Rows) -> Selection:
        if self._selector:
            return self._selector(self._graph.visible, rows, self.config.k)
        return self._methods.select(rows)

    @functools.cached_property
    def _methods(self) -> "Methods":
        from ncgt_jax.selector.methods import Methods

        return Methods(self._graph, self.config)

    @functools.cached_property
    def _hops(self) -> "Hops":
        from ncgt_jax.selector.hops import Hops

        return Hops(self._graph.undirected)


def join(blocks: Iterable[Contexts]) -> Contexts:
    return Contexts(*(np.concatenate(field) for field in zip(*blocks, strict=True)))


def select_contexts(
    graph: Graph,
    settings: ContextConfig | Mapping[str, Any] | None = None,
    *,
    rows: Sequence[int] | np.ndarray | None = None,
    selector: SelectorFunction | None = None,
    cache: bool = True,
) -> Contexts:
    """Select the context of each node, without importing JAX.

    Args:
        graph: The graph.
        settings: A config's `context` section, or a dict of its settings. The usual ones are
            `method`, `k` and `m`. See docs/settings.md.
        rows: The row numbers of the nodes. By default all.
        selector: Your own function, in place of `method`. See `Selector`.
        cache: Whether to read and write the cache on disk.

    Returns:
        A named tuple of `nodes`, `hops`, `mask` and `scores`, each of shape (rows, k + 1). Slot 0
        is the node itself, and `mask` is false where a slot is empty.

    Raises:
        NcgtError: If a setting or a row number is wrong, or the graph is too large for the method.

    Example:
        >>> graph = ncgt_jax.from_frames("nodes.csv", "edges.csv", label_column="topic")
        >>> ncgt_jax.select_contexts(graph, {"k": 4}, rows=[0, 1]).nodes.shape
        (2, 5)
    """
    if not isinstance(settings, ContextConfig):
        settings = Config().updated({"context": settings or {}}).context
    wanted = np.arange(graph.num_nodes) if rows is None else np.asarray(rows)
    are_numbers = wanted.ndim == 1 and (wanted.dtype.kind in "iu" or not wanted.size)
    if not are_numbers or ((wanted < 0) | (wanted >= graph.num_nodes)).any():
        raise NcgtError(f"rows must be a list of node numbers from 0 to {graph.num_nodes - 1}.")
    builder = ContextBuilder(graph, settings, as_selector(selector))
    return builder.build(wanted.astype(np.int32), cache)
