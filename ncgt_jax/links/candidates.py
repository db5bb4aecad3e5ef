"""The nodes that are weighed as a source's new links, where links have no time."""

import numpy as np
from jaxtyping import Bool, Int

from ncgt_jax.graph.record import Rows
from ncgt_jax.links.describer import PairDescriber
from ncgt_jax.links.lists import ranks_among
from ncgt_jax.links.pairs import TWO_SIDED, are_edges, pairs_of
from ncgt_jax.selector.similarity import similarity

ORIGINS = "nearby", "alike", "popular"
_NEARBY_A_PLACE, _LEAST_NEARBY = 4, 32
_MOST_SEARCHED = 200_000  # Past so many nodes, only those without candidates search the features.


def nearby_for(top: int) -> int:
    return max(_NEARBY_A_PLACE * top, _LEAST_NEARBY)


def candidates(
    inputs: PairDescriber, sources: Rows, is_wanted: Bool[np.ndarray, " nodes"], top: int
) -> Int[np.ndarray, "candidates 3"]:
    """The place of each one's source, its node, and its origin."""
    graph, nearby = inputs.graph, nearby_for(top)
    walked = inputs.selector.candidates(sources, nearby, is_wanted, graph.adjacency)
    found = _listed(walked.mask.nonzero()[0], walked.nodes[walked.mask], 0)

    def fresh(offered: np.ndarray) -> np.ndarray:
        """Those that may be suggested, and have not been found."""
        pairs = np.column_stack([sources[offered[:, 0]], offered[:, 1]])
        keys = (each[:, 0] * graph.num_nodes + each[:, 1] for each in (offered, found))
        is_old = np.isin(next(keys), next(keys)) | are_edges(graph, pairs)
        return offered[~is_old & (pairs[:, 0] != pairs[:, 1]) & is_wanted[pairs[:, 1]]]

    if (spaces := inputs.likeness.spaces) and pairs_of(graph).kind != TWO_SIDED:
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
    fill = fresh(_listed(places, popular[ranks_among(places)], 2))
    return np.vstack([found, fill[ranks_among(fill[:, 0]) < lacking[fill[:, 0]]]])


def _listed(places: Rows, nodes: Rows, origin: int) -> Int[np.ndarray, "candidates 3"]:
    return np.column_stack([places, nodes, np.full(len(nodes), origin)]).astype(np.int64)
