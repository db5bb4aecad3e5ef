"""The likeliest new links of each node: candidates from the selectors, ranked by the model."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Bool, Int

from ncgt_jax.analysis.predict import require_top
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Rows
from ncgt_jax.links.linker import Linker, rows_at
from ncgt_jax.links.pairs import EITHER, SOURCES, TARGETS, TWO_SIDED, are_edges
from ncgt_jax.selector.similarity import similarity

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

    graph, pairs = linker.graph, linker.pairs
    sources = pairs.nodes_at(SOURCES) if ids is None else pd.unique(rows_at(graph, ids, SOURCES))
    require_top(top, len(sources))
    wanted = pairs.nodes_at(TARGETS) if targets is None else rows_at(graph, targets, TARGETS)
    if pairs.kind == TWO_SIDED and (pairs.sides[sources] == TARGETS).any():
        if (pairs.sides[sources] == SOURCES).any():
            raise NcgtError("The nodes asked about are on both sides. Ask for one side at a time.")
        wanted = pairs.nodes_at(SOURCES) if targets is None else wanted
    own_sides = np.setdiff1d(pairs.sides[sources], EITHER)
    if np.isin(pairs.sides[wanted], own_sides).any():
        raise NcgtError("Links are two-sided, so the targets must be on the other side.")
    is_wanted, tables = np.isin(np.arange(graph.num_nodes), wanted), []
    nearby = max(_NEARBY_A_PLACE * top, _LEAST_NEARBY)
    for block in np.array_split(sources, 1 + len(sources) * nearby // _PAIRS_AT_ONCE):
        places, found, origins = _candidates(linker, block, is_wanted, nearby, top).T
        logits = linker.logits(np.column_stack([block[places], found]))
        order = np.lexsort((found, -logits, places))
        ranks = _ranks(places[order])
        kept = order[ranks < top]
        columns: dict[str, Any] = linker.named(np.column_stack([block[places], found])[kept])
        columns |= {"score": linker.scores(logits[kept]), "rank": ranks[ranks < top] + 1}
        tables.append(pd.DataFrame(columns | {"origin": np.array(ORIGINS, object)[origins[kept]]}))
    return pd.concat(tables, ignore_index=True)


def _candidates(
    linker: Linker, sources: Rows, is_wanted: Bool[np.ndarray, " nodes"], nearby: int, top: int
) -> Int[np.ndarray, "candidates 3"]:
    """The place of each one's source, its node, and its origin."""
    graph, inputs = linker.graph, linker.describer
    walked = inputs.selector.candidates(sources, nearby, is_wanted, graph.adjacency)
    found = _listed(walked.mask.nonzero()[0], walked.nodes[walked.mask], 0)

    def fresh(offered: np.ndarray) -> np.ndarray:
        """Those that may be suggested, and have not been found."""
        pairs = np.column_stack([sources[offered[:, 0]], offered[:, 1]])
        keys = (each[:, 0] * graph.num_nodes + each[:, 1] for each in (offered, found))
        is_old = np.isin(next(keys), next(keys)) | are_edges(graph, pairs)
        return offered[~is_old & (pairs[:, 0] != pairs[:, 1]) & is_wanted[pairs[:, 1]]]

    if (spaces := inputs.likeness.spaces) and linker.pairs.kind != TWO_SIDED:
        is_short = np.bincount(found[:, 0], minlength=len(sources)) < top
        seeking = np.flatnonzero(is_short | (graph.num_nodes <= _MOST_SEARCHED))
        search = similarity(inputs.summary if len(spaces) == 1 else spaces[-1], "cosine")
        alike = search.top(sources[seeking], top)
        places, nodes = seeking[(alike.scores > 0).nonzero()[0]], alike.nodes[alike.scores > 0]
        found = np.vstack([found, fresh(_listed(places, nodes, 1))])
    received = np.bincount(graph.adjacency.indices, minlength=graph.num_nodes)
    popular = np.flatnonzero(is_wanted)[np.argsort(-received[is_wanted], kind="stable")]
    lacking = top - np.bincount(found[:, 0], minlength=len(sources))
    barred = np.diff(graph.adjacency.indptr)[sources] + 1
    offers = np.minimum(top + barred, len(popular)) * (lacking > 0)
    places = np.repeat(np.arange(len(sources)), offers)
    fill = fresh(_listed(places, popular[_ranks(places)], 2))
    return np.vstack([found, fill[_ranks(fill[:, 0]) < lacking[fill[:, 0]]]])


def _listed(places: Rows, nodes: Rows, origin: int) -> Int[np.ndarray, "candidates 3"]:
    return np.column_stack([places, nodes, np.full(len(nodes), origin)]).astype(np.int64)


def _ranks(rising: Int[np.ndarray, " rows"]) -> Int[np.ndarray, " rows"]:
    """From 0, within each run of equal values."""
    return np.arange(len(rising)) - rising.searchsorted(rising)
