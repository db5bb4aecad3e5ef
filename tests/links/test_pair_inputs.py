"""What a pair is described by, against dense NumPy and NetworkX, and that no link shows in it."""

import jax
import networkx as nx
import numpy as np
import pandas as pd
import pytest

from ncgt_jax import from_links
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.links.classic import classic_scores
from ncgt_jax.links.describer import PairDescriber
from ncgt_jax.links.pairs import are_edges, links_of, pairs_of, seen
from ncgt_jax.links.task import ranking_scores

KINDS = "undirected", "directed", "two_sided"


def random_graph(kind, seed=0, nodes=40, links=90, weighted=True):
    random = np.random.default_rng(seed)
    edges = pd.DataFrame(random.integers(nodes, size=(links, 2)), columns=["source", "target"])
    edges = edges.assign(weight=random.uniform(0.2, 3, links)) if weighted else edges
    table = pd.DataFrame({"id": range(nodes), "x": random.normal(size=nodes), "y": range(nodes)})
    return seen(from_links(edges, table.assign(y=table.y % 3), link_kind=kind))


def inputs_of(graph, fitted=None):
    return PairDescriber(graph, 5, True, Fitted() if fitted is None else fitted)


def some_pairs(inputs, count=30):
    others = inputs.negatives.draw(np.random.default_rng(0), count)
    return np.vstack([links_of(inputs.graph)[:count], others])


@pytest.mark.parametrize("seed", range(3))
def test_walks_are_those_of_the_graph_without_the_pair(seed):
    inputs = inputs_of(random_graph("undirected", seed, links=30 + 30 * seed))
    pairs = some_pairs(inputs, 20)
    found = inputs.selector.contexts(pairs, 5)
    for row, (u, v) in enumerate(pairs):
        dense = inputs.edges.undirected.toarray().astype(float)
        dense[u, v] = dense[v, u] = 0
        totals = np.where(dense.any(1), dense.sum(1), 1)
        powers = [np.linalg.matrix_power(dense / totals[:, None], n) / totals for n in range(1, 9)]
        expected = [[power[a, b] for power in powers[1:]] for a, b in ((u, v), (u, u), (v, v))]
        np.testing.assert_allclose(found.walks[row], expected, rtol=1e-4, atol=1e-7)
        nodes = found.nodes[row, found.mask[row]]
        reach = np.array(powers[:4])[:, [u, v]][..., nodes].T
        np.testing.assert_allclose(found.reach[row, found.mask[row]], reach, rtol=1e-4, atol=1e-7)
        hops = nx.single_source_shortest_path_length(nx.from_numpy_array(dense), u).get(v)
        assert found.separation[row, 0] == hops if hops else found.separation[row, 1] > 0
        assert found.shared[row, 0] == (dense[u] * dense[v] > 0).sum()


@pytest.mark.parametrize("kind", KINDS)
def test_a_link_is_described_as_if_the_graph_lacked_it(kind):
    graph, fitted = random_graph(kind, links=150), Fitted()
    inputs = inputs_of(graph, fitted)
    links = links_of(graph)
    is_returned = are_edges(graph, links[:, ::-1])
    assert is_returned.any()
    for link in [*links[:12], *links[is_returned][:4]]:
        lacking = inputs_of(seen(graph, without=link[None]), fitted)
        ours, theirs = inputs.describe(link[None]), lacking.describe(link[None])
        for given in zip(*map(jax.tree.leaves, (ours, theirs)), strict=True):
            np.testing.assert_allclose(*given, atol=2e-4, err_msg=str(link))


@pytest.mark.parametrize("kind", KINDS)
def test_negatives_are_fresh_and_as_likely_as_they_are_said_to_be(kind):
    inputs, random = inputs_of(random_graph(kind, nodes=14, links=24)), np.random.default_rng(0)
    drawn = inputs.negatives.draw(random, 100_000)
    assert not are_edges(inputs.graph, drawn).any()
    assert (drawn[:50] != inputs.negatives.draw(random, 50)).any()
    if kind == "two_sided":
        assert (pairs_of(inputs.graph).sides[drawn] == [0, 1]).all()
    pairs, counts = np.unique(drawn, axis=0, return_counts=True)
    # Where a link runs the other way, the walks over it are left out of the reckoning.
    is_exact = ~are_edges(inputs.graph, pairs[:, ::-1])
    pairs, counts = pairs[is_exact], counts[is_exact]
    expected = np.exp(inputs.describe(pairs).summary["excess"])
    assert expected.max() > 2 * expected.min()
    np.testing.assert_allclose(counts / counts.sum(), expected / expected.sum(), rtol=0.25)


def test_classic_scores_are_those_of_networkx():
    graph = random_graph("undirected", weighted=False)
    pairs, network = inputs_of(graph).negatives.draw(np.random.default_rng(0), 50), nx.Graph()
    network.add_nodes_from(range(graph.num_nodes))
    network.add_edges_from(links_of(graph).tolist())
    found, listed = classic_scores(graph, pairs), pairs.tolist()
    for title, oracle in (
        ("popularity", nx.preferential_attachment),
        ("resource allocation", nx.resource_allocation_index),
    ):
        np.testing.assert_allclose(found[title], [score for *_, score in oracle(network, listed)])
    assert list(found["common neighbours"]) == [
        len(list(nx.common_neighbors(network, *pair))) for pair in listed
    ]


def test_two_sides_count_paths_of_three_steps():
    graph = random_graph("two_sided")
    pairs = inputs_of(graph).negatives.draw(np.random.default_rng(0), 50)
    cubed = np.linalg.matrix_power((graph.adjacency.toarray() > 0).astype(int), 3)
    assert list(classic_scores(graph, pairs)["paths of three steps"]) == list(cubed[*pairs.T])


def test_a_tie_gets_the_mean_of_its_ranks():
    scores = ranking_scores(np.array([2.0, 1, 3, 1, 1, 0]), np.arange(6) < 2)
    assert scores["mrr"] == pytest.approx((1 / 2 + 1 / 3) / 2)
    assert (scores["hits_at_1"], scores["hits_at_10"]) == (0, 1)
