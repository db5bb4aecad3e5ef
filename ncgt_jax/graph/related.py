"""Finding a run's training nodes in a changed graph, so that a model can read their labels."""

import logging
import weakref

import numpy as np
from jaxtyping import Bool

from ncgt_jax.graph.encoding import Encoding
from ncgt_jax.graph.record import Graph, Rows

_log = logging.getLogger(__name__)
_MOST_COMPARED = 8192
_LEAST_KEPT = 0.5  # Of the features or the edges, for a graph to be the same one, changed.
# By changed graph, then by training graph.
_matched: weakref.WeakKeyDictionary = weakref.WeakKeyDictionary()


def training_nodes(graph: Graph, trained_on: Graph) -> tuple[Rows, Rows]:
    """The rows, in both graphs, of the training nodes that `graph` still has."""
    old_rows = training_rows(graph, trained_on)
    here = np.flatnonzero(np.isin(old_rows, trained_on.train))
    return here, old_rows[here]


def training_rows(graph: Graph, trained_on: Graph) -> Rows:
    """Each node's row in the training graph, or -1.

    Ids alone do not identify a node, because unrelated graphs number theirs alike.
    """
    if graph is trained_on:
        return np.arange(graph.num_nodes)
    if (found := _matched.setdefault(graph, weakref.WeakKeyDictionary()).get(trained_on)) is None:
        found = _matched[graph][trained_on] = _match(graph, trained_on)
    return found


def _match(graph: Graph, trained_on: Graph) -> Rows:
    moved = np.array([graph.rows_by_id.get(name, -1) for name in trained_on.ids], np.int32)
    old_rows, kept = np.full(graph.num_nodes, -1), np.flatnonzero(moved >= 0)
    sample = kept[:: len(kept) // _MOST_COMPARED + 1]
    if len(kept) and not _is_related(graph, trained_on, moved, sample):
        _log.warning(
            "%d nodes have an id of the training graph, but most have other features and other "
            "edges. This is taken for another graph, and no known label is used.",
            len(kept),
        )
        return old_rows
    old_rows[moved[kept]] = kept
    return old_rows


def _is_related(graph: Graph, old: Graph, moved: Rows, rows: Rows) -> bool:
    # Features that are made from degrees change with every new edge, and tell no node apart.
    has_features = not Encoding.of(old).structural
    if has_features and _same_features(graph, moved[rows], old, rows).mean() >= _LEAST_KEPT:
        return True
    sources, targets = old.undirected[rows].nonzero()
    remains = moved[targets] >= 0
    if not remains.any():
        return not has_features
    weights = graph.undirected[moved[rows[sources[remains]]], moved[targets[remains]]]
    return bool((weights > 0).mean() >= _LEAST_KEPT)


def _same_features(
    graph: Graph, rows: Rows, other: Graph, other_rows: Rows
) -> Bool[np.ndarray, " rows"]:
    ours, theirs = graph.features[rows], other.features[other_rows]
    # Text vectors computed again differ by rounding.
    return abs(ours - theirs).sum(axis=1) <= 1e-4 * abs(theirs).sum(axis=1)
