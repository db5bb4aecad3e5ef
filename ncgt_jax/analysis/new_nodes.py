"""Predicting for a few nodes that are attached to the model's graph."""

import dataclasses
import logging
from collections.abc import Callable

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ncgt_jax.analysis.locality import Locality
from ncgt_jax.analysis.predict import Prediction, as_table, merged, views
from ncgt_jax.describe.excerpts import NEW, Excerpt
from ncgt_jax.graph.changed import Added
from ncgt_jax.graph.features.structural import structural_features
from ncgt_jax.graph.record import Contexts, Graph, Rows
from ncgt_jax.graph.related import with_known_labels
from ncgt_jax.graph.transforms import TRANSFORMS
from ncgt_jax.learners.interface import Run
from ncgt_jax.selector.interface import Selector
from ncgt_jax.selector.methods import Methods
from ncgt_jax.selector.ranking import Ranking
from ncgt_jax.selector.selection import ContextBuilder

_log = logging.getLogger(__name__)
_CANDIDATES_A_SLOT = 4


def predict_new(
    run: Run,
    locality: Callable[[Graph], Locality],
    added: Added,
    with_embeddings: bool,
) -> pd.DataFrame:
    """A node that the graph already has takes the given columns, and keeps its edges and label."""
    graph = run.task.graph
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
    size, given, is_new = local.graph.num_nodes, added.nodes.num_nodes, origins == NEW
    numbers, nearest = np.where(is_new, size + is_new.cumsum() - 1, origins), None
    if _needs_everything(local):
        kept = np.arange(size)
    else:
        old = origins[:given]
        kept = np.union1d(origins[~is_new], local.cutter.with_neighbours(old[old != NEW]))
        if local.needs_contexts:
            nearest, further = _nearest(local, added, numbers)
            reached = np.r_[nearest.nodes[nearest.mask], further.nodes[further.mask]]
            kept = np.union1d(kept, reached[reached < size])

    def in_excerpt(nodes: np.ndarray) -> np.ndarray:
        return np.where(nodes < size, kept.searchsorted(nodes), nodes - size + len(kept))

    places = in_excerpt(numbers)
    excerpt = _attached(local.cutter.cut(kept, spare=int(is_new.sum())), added, places)
    targets, contexts = places[:given].astype(np.int32), Contexts.none()
    if local.needs_contexts:
        settings, selector = local.settings, local.selector
        if settings.solver == "exact":  # The graph may have outgrown it.
            settings = dataclasses.replace(settings, solver="auto")
        if nearest:
            nodes = np.where(nearest.mask, in_excerpt(nearest.nodes), nearest.nodes).astype(
                np.int32
            )
            found = Methods(excerpt.graph, settings).narrow(targets, nearest._replace(nodes=nodes))
            selector = Selector(lambda *_: found, "found")
        elif selector:
            excerpt = _as_a_selector_knows_it(local, excerpt, added, places)
        contexts = ContextBuilder(excerpt.graph, settings, selector).build(targets, cache=False)
    known = with_known_labels(added.nodes, local.graph, origins[:given])
    return local.predict(excerpt, contexts, targets[order], targets, known)


def _needs_everything(local: Locality) -> bool:
    """Only a small graph is solved exactly."""
    settings = local.settings
    looks_anywhere = local.selector or settings.method == "semantic" or settings.directed
    is_pushed = settings.solver == "push" and not looks_anywhere
    return not local.is_local or (local.needs_contexts and not is_pushed)


def _nearest(local: Locality, added: Added, numbers: Rows) -> list[Ranking]:
    """The candidates for each context, and further nodes through which the paths to them run."""
    edges, size = added.adjacency.maximum(added.adjacency.T).tocoo(), local.graph.num_nodes
    size = max(size, int(numbers.max()) + 1)
    edges = sp.coo_array((edges.data, (numbers[edges.row], numbers[edges.col])), (size, size))
    counts = [local.settings.candidates * each for each in (1, _CANDIDATES_A_SLOT)]
    return local.growing_pagerank.top_with(edges, numbers[: added.nodes.num_nodes], counts)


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
