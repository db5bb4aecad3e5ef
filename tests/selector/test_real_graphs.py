import numpy as np
import scipy.sparse as sp

from ncgt_jax import load_config, load_graph, select_contexts
from ncgt_jax.selector.roles import colours


def test_cora_agrees_with_the_authors_contexts(shared):
    published = np.load(shared / "reference" / "cora_k7_published.npz")
    config = load_config("cora_topological")
    graph = load_graph(config.data)
    contexts = select_contexts(graph, config.context)

    is_filled = contexts.mask[:, 1:]
    assert (is_filled == (published["hops"] != 99)).all()
    np.testing.assert_allclose(contexts.scores[:, 1:], published["scores"] * is_filled, atol=1e-6)

    def their_selection(graph, rows, k):
        return published["neighbors"][rows], published["scores"][rows], np.ones((len(rows), k))

    theirs = select_contexts(graph, config.context, selector=their_selection)
    assert (theirs.hops[:, 1:] == published["hops"]).all()

    pairs = set(zip(colours(graph.undirected, 1), published["roles"], strict=True))
    assert len(pairs) == len(dict(pairs)) == len(set(published["roles"])) == 37


def test_default_recall_on_pubmed():
    graph = load_graph(load_config("pubmed_hybrid").data)
    rows = np.random.default_rng(0).permutation(graph.num_nodes)[:300]
    scale = sp.diags_array(graph.undirected.sum(1).astype(float) ** -0.5)
    step, exact = 0.85 * scale @ graph.undirected @ scale, np.zeros((graph.num_nodes, len(rows)))
    for _ in range(90):
        exact = step @ exact
        exact[rows, np.arange(len(rows))] += 0.15
    exact[rows, np.arange(len(rows))] = 0

    found = select_contexts(graph, {"method": "topological", "k": 30}, rows=rows).nodes[:, 1:]
    thirtieth = np.partition(exact.T, -30, axis=1)[:, -30, None]
    assert (np.take_along_axis(exact.T, found, 1) >= thirtieth * (1 - 1e-6)).mean() >= 0.99
