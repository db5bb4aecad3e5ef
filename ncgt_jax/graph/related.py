"""Finds the training graph's nodes in a later graph, and the labels that a model may read there."""

import logging
import re

import numpy as np
from jaxtyping import Bool

from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import UNLABELLED, Graph, Rows
from ncgt_jax.graph.splits import NO_SPLIT, TEST, TRAIN, VAL
from ncgt_jax.graph.targets import as_numbers
from ncgt_jax.graph.transforms import transform_features
from ncgt_jax.schema.record import TARGET, WEIGHT

_log = logging.getLogger(__name__)
_MOST_COMPARED = 8192
# Shares of the edges or the features that remain, beyond chance.
_SAME, _UNRELATED = 0.5, 0.25


def as_later(graph: Graph | None, trained: Graph, reads_labels: bool) -> Graph:
    """The graph to predict on. Its training nodes are those whose labels a model may read."""
    if graph is None or graph is trained:
        return trained
    graph = as_encoded(graph, trained)
    return with_known_labels(graph, trained, _origins(graph, trained, reads_labels))


def as_encoded(graph: Graph, trained: Graph) -> Graph:
    """Refuses a graph whose features or edges do not mean what training's did."""
    theirs, ours = graph.encoding, trained.encoding
    if theirs.differences(ours) or graph.num_features != trained.num_features:
        raise NcgtError(
            f"This graph's {graph.num_features} features are not encoded as the model's "
            f"{trained.num_features} were. Build it with like=model.graph."
        )
    if theirs.transform not in ("none", ours.transform):
        raise NcgtError(f"This graph's features are {theirs.transform}, and the model's were not.")
    has_weights = graph.schema.edges.first(WEIGHT) or (graph.adjacency.data != 1).any()
    require_weights(trained, bool(has_weights) or not graph.adjacency.nnz)
    return transform_features(graph, ours.transform)


def require_weights(trained: Graph, has_weights: bool) -> None:
    some = trained.adjacency.data[:: trained.adjacency.nnz // 10_000 + 1]
    if not has_weights and (some != 1).any():
        raise NcgtError(
            "The model was trained with edge weights, and these edges have none. Give them in a "
            "column called weight, or third in each pair."
        )


def with_known_labels(graph: Graph, trained: Graph, origins: Rows) -> Graph:
    """Training's labels, and any that the graph adds or corrects. Held-out ones stay held out."""
    old_parts = np.where(origins < 0, NO_SPLIT, trained.parts[origins])
    if trained.targets and graph.schema.target.type == "integer":
        graph = as_numbers(graph)
    was_withheld = (origins >= 0) & trained.is_labelled[origins] & (old_parts != TRAIN)
    is_new = graph.is_labelled & (_names(graph) == _names(trained))
    # An estimator's targets came from no column, and the graph's own may be the held-out fold.
    is_new &= bool(trained.schema.nodes.first(TARGET))
    is_old = old_parts != NO_SPLIT
    is_new &= is_old | ~was_withheld
    if not graph.encoding.is_split_drawn:
        is_new &= (graph.parts <= TRAIN) | is_old
    labels = np.where(is_old, trained.labels[origins], UNLABELLED).astype(np.int32)
    labels[is_new] = graph.labels[is_new]
    if targets := trained.targets:
        values = np.where(is_old[:, None], targets.values[origins], np.nan)
        if graph.targets and is_new.any():
            values[is_new] = graph.targets.values[is_new]
        targets = targets._replace(values=values)
    train = np.flatnonzero((is_new & ~is_old) | (old_parts == TRAIN)).astype(np.int32)
    return graph.changed(
        labels=labels,
        class_names=trained.class_names,
        targets=targets,
        train=train,
        val=np.flatnonzero(old_parts == VAL).astype(np.int32),
        test=np.flatnonzero(old_parts == TEST).astype(np.int32),
        origins=origins,
    )


def as_test(graph: Graph, trained: Graph, reads_labels: bool, all_labels: bool) -> Graph:
    """A later graph whose test nodes are the labelled ones that training had no label for.

    If it has none, they are training's own test nodes. No test node's label is an input.
    """
    later = as_later(graph, trained, reads_labels)
    if trained.targets and graph.schema.target.type == "integer":
        graph = as_numbers(graph)
    origins = np.arange(graph.num_nodes) if later.origins is None else later.origins
    is_test = graph.is_labelled & ((origins < 0) | (trained.parts[origins] == NO_SPLIT))
    if is_test.any() and _names(graph) != _names(trained):
        raise NcgtError("This graph's targets are not of the model's kind. Use like=model.graph.")
    if not graph.encoding.is_split_drawn:
        is_test &= graph.parts != TRAIN
    if not is_test.any():
        _log.info("These tables label no further node, so training's test nodes are scored.")
        return later
    targets = later.targets
    if targets and graph.targets:
        values = np.where(is_test[:, None], graph.targets.values, targets.values)
        targets = targets._replace(values=values)
    shown = np.flatnonzero(~is_test & (later.parts >= 0 if all_labels else later.parts == TRAIN))
    return later.changed(
        labels=np.where(is_test, graph.labels, later.labels),
        targets=targets,
        train=shown.astype(np.int32),
        val=later.val[:0],
        test=np.flatnonzero(is_test).astype(np.int32),
    )


def _names(graph: Graph) -> tuple[str, ...] | str:
    if not graph.targets:
        return graph.class_names
    return "numbers" if graph.targets.kind == "numbers" else graph.targets.names


def _origins(graph: Graph, trained: Graph, reads_labels: bool) -> Rows:
    """Ids alone do not identify a node, because unrelated graphs number theirs alike."""
    moved = np.array([graph.rows_by_id.get(name, -1) for name in trained.ids], np.int32)
    origins, kept = np.full(graph.num_nodes, -1), np.flatnonzero(moved >= 0)
    answer, sample = graph.encoding.config.same_nodes, kept[:: len(kept) // _MOST_COMPARED + 1]
    share = _remaining(graph, trained, moved, sample) if answer == "auto" and len(kept) else 1
    if share < _SAME:
        doubt = (
            f"{len(kept):,} nodes have an id of the training graph, but most have other features "
            "and other edges."
        )
        numbers = (re.fullmatch(r"\D*(\d+)", trained.ids[row]) for row in sample)
        are_counted = all(each and int(each[1]) <= 10 * trained.num_nodes for each in numbers)
        if reads_labels and not (are_counted and share < _UNRELATED):
            raise NcgtError(f"{doubt} Are they the same nodes? Set same_nodes to yes or no.")
        _log.warning("%s They are taken for other nodes, unless same_nodes is yes.", doubt)
    elif answer != "no":
        origins[moved[kept]] = kept
    return origins


def _remaining(graph: Graph, old: Graph, moved: Rows, rows: Rows) -> float:
    """The larger share, of the rows' features and of their edges. 1 if neither can be compared."""
    shares, others = [], np.random.default_rng(0).integers(old.num_nodes, size=(2, 1000))
    # Features that most nodes have in common, or that are made from degrees, tell none apart.
    chance = 1 if old.encoding.structural else _are_equal(old, others[0], others[1], old).mean()
    if chance < 0.4:
        shares.append((_are_equal(graph, moved[rows], rows, old).mean() - chance) / (1 - chance))
    sources, targets = old.undirected[rows].nonzero()
    if (remains := moved[targets] >= 0).any():
        weights = graph.undirected[moved[rows[sources[remains]]], moved[targets[remains]]]
        chance = min(graph.undirected.nnz / graph.num_nodes**2, 0.5)
        shares.append(((weights > 0).mean() - chance) / (1 - chance))
    return max(shares, default=1.0)


def _are_equal(graph: Graph, rows: Rows, old_rows: Rows, old: Graph) -> Bool[np.ndarray, " rows"]:
    ours, theirs = graph.features[rows], old.features[old_rows]
    # Text vectors computed again differ by rounding.
    return abs(ours - theirs).sum(axis=1) <= 1e-4 * abs(theirs).sum(axis=1)
