"""Edges, structure and nearby labels, against dense NumPy and NetworkX."""

import jax
import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic import plain_graph, tangled_links

from ncgt_jax import Config
from ncgt_jax.config.registry import ARCHITECTURES
from ncgt_jax.describe import labels
from ncgt_jax.describe.edges import Edges, Totals
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.describe.labels import Known, NearbyLabels
from ncgt_jax.describe.neighbours import neighbour_means
from ncgt_jax.describe.structure import structure, triangles
from ncgt_jax.graph.record import Contexts

seeds, sizes = st.integers(0, 2**32 - 1), st.integers(4, 70)
each_form = pytest.mark.parametrize("form", ["classes", "label_sets", "numbers"])


class Drawn:
    def __init__(self, seed, nodes):
        self.random = random = np.random.default_rng(seed)
        self.nodes, self.links = nodes, tangled_links(random, nodes)
        self.graph = plain_graph(sp.csr_array(self.links), random.normal(size=(nodes, 2)))
        self.edges = Edges.of(self.graph, Fitted())
        self.directed = np.log2(
            1 + self.links.astype(float) / np.median(self.links[self.links > 0])
        )
        np.fill_diagonal(self.directed, 0)
        self.undirected = np.maximum(self.directed, self.directed.T)
        self.totals = self.undirected.sum(1, keepdims=True)
        self.walk = self.undirected / np.where(self.totals > 0, self.totals, 1)

    def contexts(self, slots=6):
        """As a careless selector gives them: with repeats, and with the target again."""
        nodes = self.random.integers(0, self.nodes, (self.nodes, slots), np.int32)
        mask = self.random.random(nodes.shape) < 0.8
        mask[:, :2], nodes[:, 0], nodes[::2, 1] = True, range(self.nodes), range(0, self.nodes, 2)
        scores = (self.random.random(nodes.shape) * mask).astype(np.float32)
        scores[:, 0] = 0
        return Contexts(np.where(mask, nodes, nodes[:, :1]), mask.astype(np.int8), mask, scores)

    def targets(self, form):
        if form == "classes":
            return np.eye(3)[self.random.integers(0, 3, self.nodes)]
        if form == "label_sets":
            return 1.0 * (self.random.random((self.nodes, 3)) < 0.4)
        return self.random.normal(size=(self.nodes, 1))


def known_of(form, values, is_known):
    prior = np.zeros(1) if form == "numbers" else np.array([0.2, 0.3, 0.5])
    return Known(form, sp.csr_array(values * is_known[:, None]), is_known, prior)


@given(seeds, sizes, st.integers(2, 12))
def test_edges_among_a_context(seed, nodes, slots):
    drawn = Drawn(seed, nodes)
    members = drawn.contexts(slots).nodes
    expected = drawn.directed[members[:, :, None], members[:, None]]
    np.testing.assert_allclose(drawn.edges.among(members), expected, rtol=1e-5)
    np.testing.assert_allclose(drawn.edges.undirected.toarray(), drawn.undirected, rtol=1e-5)


def test_weights_have_no_unit_but_a_changed_graph_keeps_that_of_training():
    drawn, fitted = Drawn(0, 20), Fitted()
    heavy = plain_graph(sp.csr_array(1000 * drawn.links), drawn.graph.features)
    np.testing.assert_allclose(Edges.of(heavy, fitted).undirected.toarray(), drawn.undirected, 1e-5)
    assert 0 < Edges.of(drawn.graph, fitted).undirected.max() < 0.1


@given(seeds, sizes)
def test_structure_against_networkx(seed, nodes):
    drawn = Drawn(seed, nodes)
    network = nx.from_numpy_array(drawn.undirected)
    assert dict(enumerate(triangles(drawn.edges.undirected))) == nx.triangles(network)
    degrees, clustering = (
        np.array([each[node] for node in range(nodes)])
        for each in (network.degree, nx.clustering(network))
    )
    outgoing, incoming = (np.count_nonzero(drawn.directed, axis) for axis in (1, 0))
    expected = (
        degrees,
        np.where(degrees, drawn.totals[:, 0] / degrees.clip(min=1), 1),
        (outgoing + 1) / (outgoing + incoming + 2),
        clustering,
        drawn.walk @ np.log1p(degrees),
        drawn.walk.sum(0),
    )
    np.testing.assert_allclose(structure(Totals(drawn.edges)), np.column_stack(expected), atol=2e-4)


@given(seeds, sizes)
def test_neighbour_means_are_those_of_one_and_two_steps(seed, nodes):
    drawn = Drawn(seed, nodes)
    values, edges = drawn.random.uniform(-1, 1, (nodes, 3)), drawn.edges
    expected = np.hstack([drawn.walk @ values, drawn.walk @ drawn.walk @ values])
    unscaled = Fitted(means=np.stack([np.zeros(6), np.ones(6)]))
    np.testing.assert_allclose(
        neighbour_means(Totals(edges), values, unscaled), expected, atol=1e-5
    )
    standard = ((expected - expected.mean(0)) / expected.std(0)).clip(-4, 4)
    np.testing.assert_allclose(
        neighbour_means(Totals(edges), 1000 * values, Fitted()), standard, atol=1e-3
    )


@each_form
@settings(max_examples=15)
@given(seeds, sizes)
def test_votes_and_tokens_are_those_of_a_graph_without_the_targets_label(form, seed, nodes):
    drawn = Drawn(seed, nodes)
    known = known_of(form, drawn.targets(form), drawn.random.random(nodes) < 0.6)
    contexts, nearby = drawn.contexts(), NearbyLabels(known, drawn.edges)
    to_target = drawn.edges.undirected.toarray()[contexts.nodes, contexts.nodes[:, :1]]
    votes, tokens = nearby.votes(contexts), nearby.of_tokens(contexts, to_target)
    evened = drawn.undirected / np.sqrt(drawn.totals * drawn.totals.T).clip(min=1e-30)
    for target, (members, scores) in enumerate(zip(contexts.nodes, contexts.scores, strict=True)):
        own = np.c_[known.values.toarray(), known.is_known]
        own[target] = 0
        in_context = np.bincount(members, scores / scores.sum(), nodes)
        voters = (
            drawn.undirected[target],
            drawn.walk[target] @ drawn.walk,
            evened[target],
            in_context,
        )
        sums, pull = np.stack(voters) @ own, labels._PRIOR_WEIGHTS[:, None]
        means = (sums[:, :-1] + pull * known.prior) / (sums[:, -1:] + pull)
        if form != "numbers":
            means = np.log((means + labels._LEAST_RATE) / (known.prior + labels._LEAST_RATE))
        np.testing.assert_allclose(
            votes[target], np.c_[means, np.log1p(sums[:, -1]) / 2], atol=1e-4
        )

        counts, labelled = np.split(drawn.undirected[members] @ own, [-1], axis=1)
        expected = (
            2 * own[members, :-1],
            own[members, -1:],
            2 * (counts - labelled * known.prior) / (labelled + 1),
            counts / (2 + abs(counts) / 4),
            np.log1p(labelled) / 2,
        )
        np.testing.assert_allclose(tokens[target], np.hstack(expected), atol=1e-4)


@pytest.mark.parametrize("architecture", ["graph_bert", "context_transformer"])
@each_form
@settings(max_examples=8)
@given(seeds, sizes)
def test_no_input_of_a_target_depends_on_its_own_label(architecture, form, seed, nodes):
    drawn = Drawn(seed, nodes)
    config = Config().updated({"model": {"architecture": architecture, "use_labels": True}})
    built, contexts = (
        ARCHITECTURES[config.model.architecture].load()(config, drawn.graph, Fitted()),
        drawn.contexts(),
    )
    values, everyone = drawn.targets(form), np.ones(nodes, bool)

    def inputs(target, values, is_known):
        feed = built.feed(drawn.graph, contexts, known_of(form, values, is_known))
        leaves = jax.tree.leaves((feed.shared, feed.inputs(np.array([[target]]), 1)))
        return np.concatenate([np.ravel(leaf) for leaf in leaves])

    hub = drawn.totals.argmax()
    for target in hub, drawn.undirected[hub].argmax(), drawn.random.integers(nodes):
        is_target, expected = np.arange(nodes) == target, inputs(target, values, everyone)
        wrong = np.roll(values, 1, axis=1) if form == "classes" else 1 - values
        changed = np.where(is_target[:, None], wrong, values)
        np.testing.assert_allclose(inputs(target, changed, everyone), expected, rtol=0, atol=1e-6)
        np.testing.assert_allclose(inputs(target, values, ~is_target), expected, rtol=0, atol=1e-6)
        if (contexts.nodes[target] != target).any():
            assert not np.allclose(inputs(target, wrong, everyone), expected)


def test_more_classes_than_columns_share_them():
    classes = labels.MOST_TOLD_APART + 2
    one_hot = sp.eye_array(classes, format="csr")[[0, 1, classes - 1]]
    known = Known("classes", one_hot, np.ones(3, bool), np.full(classes, 1 / classes))
    triangle = plain_graph(sp.csr_array(1 - np.eye(3)), np.zeros((3, 1)))
    nearby = NearbyLabels(known, Edges.of(triangle, Fitted()))
    alone = Contexts(*(np.zeros((1, 1), kind) for kind in (np.int32, np.int8, bool, np.float32)))
    by_neighbours = nearby.votes(alone)[0, 0, :-1]
    assert len(by_neighbours) == labels.MOST_TOLD_APART
    assert list(np.flatnonzero(by_neighbours > 0)) == [1]
