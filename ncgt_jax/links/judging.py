"""Suggestions for the sources of held-out links without time, by a model and by simple rules."""

from typing import Any

import numpy as np

from ncgt_jax.config.metrics import TOP
from ncgt_jax.graph.record import Graph, Rows
from ncgt_jax.links.candidates import ORIGINS, candidates
from ncgt_jax.links.classic import classic_scores
from ncgt_jax.links.describer import PairDescriber
from ncgt_jax.links.lists import Offers
from ncgt_jax.links.pairs import TARGETS, UNDIRECTED, Ends, are_edges, pairs_of
from ncgt_jax.tasks.interface import Predictor

_MOST_POPULAR = 200


def describer_of(predictor: Predictor, graph: Graph) -> PairDescriber:
    if networks := predictor.networks:
        return networks[0].setup.moved_to(graph).feed().described
    return predictor.trees.summariser(graph).describer


def judged(
    predictor: Predictor, graph: Graph, links: Ends, most: int
) -> tuple[Offers, dict[str, np.ndarray], dict[str, np.ndarray]]:
    """For up to `most` sources: their candidates, each part's logits, and each rule's hits."""
    pairs = pairs_of(graph)
    links = np.vstack([links, links[:, ::-1]]) if pairs.kind == UNDIRECTED else links
    sources = np.random.default_rng(0).permutation(np.unique(links[:, 0]))[:most]
    keys, wanted = links @ [graph.num_nodes, 1], np.bincount(links[:, 0])[sources]

    def offers(askers: Rows, targets: Rows, origins: Any) -> Offers:
        is_link = np.isin(sources[askers].astype(np.int64) * graph.num_nodes + targets, keys)
        return Offers(askers, is_link, origins, wanted)

    is_target = np.isin(np.arange(graph.num_nodes), pairs.nodes_at(TARGETS))
    found = candidates(describer_of(predictor, graph), sources, is_target, TOP)
    askers, targets, origins = found[np.lexsort((found[:, 1], found[:, 0]))].T
    own, offered = (
        offers(askers, targets, np.array(ORIGINS)[origins]),
        np.c_[sources[askers], targets],
    )
    by_part = {
        title: each[..., 0] for title, each in predictor.logits_by_part(graph, offered).items()
    }
    rules = {"resource allocation": own.hits(classic_scores(graph, offered)["resource allocation"])}

    received = np.bincount(graph.adjacency.indices, minlength=graph.num_nodes)
    popular = np.flatnonzero(is_target)[
        np.argsort(-received[is_target], kind="stable")[:_MOST_POPULAR]
    ]
    askers, targets = (
        np.repeat(np.arange(len(sources)), len(popular)),
        np.tile(popular, len(sources)),
    )
    is_open = ~are_edges(graph, np.c_[sources[askers], targets]) & (sources[askers] != targets)
    counts = received[targets[is_open]].astype(float)
    return (
        own,
        by_part,
        rules | {"popularity": offers(askers[is_open], targets[is_open], None).hits(counts)},
    )
