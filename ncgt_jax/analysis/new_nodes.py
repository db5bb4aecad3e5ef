"""Predicting for a few nodes that are attached to the model's graph."""

import dataclasses
import logging
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ncgt_jax.analysis.locality import Locality
from ncgt_jax.analysis.predict import Prediction, as_table, merged, views
from ncgt_jax.describe.excerpts import NEW, Excerpt
from ncgt_jax.graph.changed import Added, read_added
from ncgt_jax.graph.features.structural import structural_features
from ncgt_jax.graph.record import Contexts, Graph, Rows
from ncgt_jax.graph.related import with_known_labels
from ncgt_jax.graph.transforms import TRANSFORMS
from ncgt_jax.learners.interface import Run
from ncgt_jax.selector.selection import ContextBuilder

_log = logging.getLogger(__name__)
_CANDIDATES_A_SLOT = 2


def predict_new(
    run: Run,
    locality: Callable[[Graph], Locality],
    nodes: Any,
    edges: Any,
    features: Any,
    with_embeddings: bool,
) -> pd.DataFrame:
    """A node that the graph already has takes the given columns, and keeps its edges and label."""
    added = read_added(graph := run.task.graph, nodes, edges, features)
    for note in added.nodes.notes:
        _log.info("%s", note)
    origins = np.array([graph.rows_by_id.get(name, NEW) for name in added.ids])
    order = np.array([added.nodes.rows_by_id[name] for name in added.given_ids])
    parts = [
        (_predict(locality(view), added, origins, order[is_in]), is_in)
        for view, is_in in views(run, graph, origins[order])
    ]
    return as_table(run, added.given_ids, origins[order], merged(parts), with_embeddings)


def _predict(local: Locality, added: Added, origins: Rows, order: Rows) -> Prediction:
    kept, is_new = _needed(local, origins, added.nodes.num_nodes), origins == NEW
    places = np.where(is_new, len(kept) + is_new.cumsum() - 1, kept.searchsorted(origins))
    excerpt = _attached(local.cutter.cut(kept, spare=int(is_new.sum())), added, places)
    targets, contexts = places[: added.nodes.num_nodes].astype(np.int32), Contexts.none()
    if local.needs_contexts:
        # The tolerance that training used, or else that of a graph too large to solve exactly.
        settings = dataclasses.replace(local.settings, solver="push")
        if local.selector:
            excerpt = _as_a_selector_knows_it(local, excerpt, added, places)
        builder = ContextBuilder(excerpt.graph, settings, local.selector)
        contexts = builder.build(targets, cache=False)
    given = with_known_labels(added.nodes, local.graph, origins[: len(targets)])
    return local.predict(excerpt, contexts, targets[order], targets, given)


def _needed(local: Locality, origins: Rows, given: int) -> Rows:
    """The old nodes that the given ones touch, and those that could enter their contexts."""
    settings = local.settings
    looks_anywhere = local.selector or settings.method == "semantic" or settings.directed
    if not local.is_local or (local.needs_contexts and looks_anywhere):
        return np.arange(local.graph.num_nodes)
    old = origins[:given]
    touched = np.union1d(origins[origins != NEW], local.cutter.with_neighbours(old[old != NEW]))
    if not local.needs_contexts:
        return touched
    nearest = local.pagerank.top(touched, _CANDIDATES_A_SLOT * settings.candidates)
    return np.union1d(touched, nearest.nodes[nearest.mask])


def _attached(excerpt: Excerpt, added: Added, places: Rows) -> Excerpt:
    edges, size = added.adjacency.tocoo(), excerpt.graph.num_nodes
    excerpt = excerpt.with_edges(
        sp.csr_array((edges.data, (places[edges.row], places[edges.col])), (size, size))
    )
    if (encoding := excerpt.graph.encoding).structural:
        degrees = TRANSFORMS[encoding.transform](structural_features(excerpt.graph.adjacency))
        return excerpt._replace(graph=dataclasses.replace(excerpt.graph, features=degrees))
    return excerpt.with_rows(
        places[: added.nodes.num_nodes], added.nodes.features, added.nodes.columns
    )


def _as_a_selector_knows_it(
    local: Locality, excerpt: Excerpt, added: Added, places: Rows
) -> Excerpt:
    """A user's selector may read ids and training labels. Its excerpt is the whole graph."""
    whole, labels = local.graph, excerpt.graph.labels.copy()
    labels[: whole.num_nodes] = whole.labels
    ids = [*whole.ids, *[""] * (len(labels) - whole.num_nodes)]
    for place, name in zip(places, added.ids, strict=True):
        ids[place] = name
    graph = dataclasses.replace(excerpt.graph, ids=tuple(ids), labels=labels, train=whole.train)
    return excerpt._replace(graph=graph)
