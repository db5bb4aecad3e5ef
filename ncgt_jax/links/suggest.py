"""The likeliest new links of each node: candidates from the selectors, ranked by the model."""

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Bool, Int

from ncgt_jax.analysis.predict import require_top
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Rows
from ncgt_jax.links.linker import Linker, rows_at
from ncgt_jax.links.pairs import EITHER, SOURCES, TARGETS, TWO_SIDED, Ends, LinkSet, pairs_of
from ncgt_jax.selector.similarity import DenseCosine, SparseSimilarity, similarity

if TYPE_CHECKING:
    import pandas as pd

ORIGINS = "nearby", "alike", "popular"
_NEARBY_A_PLACE, _LEAST_NEARBY = 4, 32
_MOST_SEARCHED = 200_000  # Past so many nodes, only those without candidates search the features.
_PAIRS_AT_ONCE = 2**20


def suggest(
    linker: Linker, ids: Iterable[Any] | None, top: int, targets: Iterable[Any] | None
) -> "pd.DataFrame":
    import pandas as pd

    graph, universe = linker.graph, linker.universe
    sources = universe.sources if ids is None else pd.unique(rows_at(graph, ids, SOURCES))
    require_top(top, len(sources))
    wanted = universe.targets if targets is None else rows_at(graph, targets, TARGETS)
    if universe.kind == TWO_SIDED and (universe.sides[sources] == TARGETS).any():
        if (universe.sides[sources] == SOURCES).any():
            raise NcgtError("The nodes asked about are on both sides. Ask for one side at a time.")
        wanted = universe.sources if targets is None else wanted
    own_sides = np.setdiff1d(universe.sides[sources], EITHER)
    if np.isin(universe.sides[wanted], own_sides).any():
        raise NcgtError("Links are two-sided, so the targets must be on the other side.")
    candidates, tables = _Candidates(linker, wanted, top), []
    for block in np.array_split(sources, 1 + len(sources) * candidates.nearby // _PAIRS_AT_ONCE):
        places, found, origins = candidates.of(block).T
        logits = linker.logits(np.column_stack([block[places], found]))
        order = np.lexsort((found, -logits, places))
        ranks = _ranks(places[order])
        kept = order[ranks < top]
        columns: dict[str, Any] = linker.named(np.column_stack([block[places], found])[kept])
        columns |= {"score": linker.scores(logits[kept]), "rank": ranks[ranks < top] + 1}
        tables.append(pd.DataFrame(columns | {"origin": np.array(ORIGINS, object)[origins[kept]]}))
    return pd.concat(tables, ignore_index=True)


class _Candidates:
    def __init__(self, linker: Linker, wanted: Rows, top: int) -> None:
        self._graph, self._top, self._inputs = linker.graph, top, linker.describer
        self.nearby = max(_NEARBY_A_PLACE * top, _LEAST_NEARBY)
        self._is_wanted = np.isin(np.arange(self._graph.num_nodes), wanted)
        self._known, wanted = LinkSet.of(self._graph.adjacency), np.unique(wanted)
        received = np.bincount(self._graph.adjacency.indices, minlength=self._graph.num_nodes)
        self._by_popularity = wanted[np.argsort(-received[wanted], kind="stable")]

    def of(self, sources: Rows) -> Int[np.ndarray, "candidates 3"]:
        """The place of each one's source, its node, and its origin."""
        given = sources, self.nearby, self._is_wanted, self._graph.adjacency
        nearby = self._inputs.selector.candidates(*given)
        found = _listed(nearby.mask.nonzero()[0], nearby.nodes[nearby.mask], 0)
        if self._features:
            is_small = self._graph.num_nodes <= _MOST_SEARCHED
            seeking = np.flatnonzero(is_small | (self._lacking(found, sources) > 0))
            alike = self._features.top(sources[seeking], self._top)
            places, nodes = seeking[(alike.scores > 0).nonzero()[0]], alike.nodes[alike.scores > 0]
            found = np.vstack([found, self._fresh(_listed(places, nodes, 1), found, sources)])
        lacking = self._lacking(found, sources)
        barred = np.diff(self._graph.adjacency.indptr)[sources] + 1
        offers = np.minimum(self._top + barred, len(self._by_popularity)) * (lacking > 0)
        places = np.repeat(np.arange(len(sources)), offers)
        fill = self._fresh(_listed(places, self._by_popularity[_ranks(places)], 2), found, sources)
        return np.vstack([found, fill[_ranks(fill[:, 0]) < lacking[fill[:, 0]]]])

    @functools.cached_property
    def _features(self) -> SparseSimilarity | DenseCosine | None:
        spaces = self._inputs.likeness.spaces
        if not spaces or pairs_of(self._graph).kind == TWO_SIDED:
            return None
        return similarity(self._inputs.summary if len(spaces) == 1 else spaces[-1], "cosine")

    def _lacking(self, found: np.ndarray, sources: Rows) -> Int[np.ndarray, " sources"]:
        return self._top - np.bincount(found[:, 0], minlength=len(sources))

    def _fresh(self, offered: np.ndarray, found: np.ndarray, sources: Rows) -> np.ndarray:
        """Those that may be suggested, and have not been found."""
        pairs: Ends = np.column_stack([sources[offered[:, 0]], offered[:, 1]])
        keys = (each[:, 0] * self._graph.num_nodes + each[:, 1] for each in (offered, found))
        is_old: Bool[np.ndarray, " offered"] = np.isin(next(keys), next(keys))
        is_old |= self._known.holds(pairs) | (pairs[:, 0] == pairs[:, 1])
        return offered[~is_old & self._is_wanted[offered[:, 1]]]


def _listed(places: Rows, nodes: Rows, origin: int) -> Int[np.ndarray, "candidates 3"]:
    return np.column_stack([places, nodes, np.full(len(nodes), origin)]).astype(np.int64)


def _ranks(rising: Int[np.ndarray, " rows"]) -> Int[np.ndarray, " rows"]:
    """From 0, within each run of equal values."""
    return np.arange(len(rising)) - rising.searchsorted(rising)
