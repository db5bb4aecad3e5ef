"""Predictions from an excerpt, against those on the rebuilt graph."""

import numpy as np
import pandas as pd
import pytest
import synthetic

from ncgt_jax import Config, Graph, NcgtError, fit, from_frames, load
from ncgt_jax.config import ContextConfig
from ncgt_jax.describe.excerpts import Cutter
from ncgt_jax.selector import hubs
from ncgt_jax.selector.grown import GrowingPageRank
from ncgt_jax.selector.pagerank import PageRank

SMALL = {"hidden_size": 6, "mlp_size": 7, "layers": 2, "use_labels": True}
MODELS = {
    "context_transformer": SMALL | {"architecture": "context_transformer"},
    "graph_bert": SMALL,
    "gcn": {"architecture": "gcn"},
}


def tables():
    nodes, edges = synthetic.tiny_tables()
    return nodes, edges.assign(weight=1.0 + np.arange(len(edges)) % 3)


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    settings = {"model": MODELS[request.param], "context": {"k": 4, "m": 2, "solver": "push"}}
    return fit(from_frames(*tables()), Config().updated(settings | {"train.epochs": 15}))


def probabilities(table):
    return table.filter(like="p_").to_numpy()


def test_old_nodes_given_again_get_their_predictions(model):
    given = tables()[0].iloc[[60, 5, 3]]
    found, expected = model.predict_new(given), model.predict(given.id)
    np.testing.assert_allclose(probabilities(found), probabilities(expected), atol=2e-3)
    assert found[["id", "split", "known"]].equals(expected[["id", "split", "known"]])


def test_new_nodes_come_close_to_the_rebuilt_graph(model):
    nodes, edges = tables()
    new = nodes.iloc[[4, 8, 9]].assign(id=["z", "a", "alone"], label=None, split=None)
    more = pd.DataFrame({"source": [*"zzza"], "target": ["n7", "n10", "a", "n11"], "weight": 2.0})
    rebuilt = from_frames(pd.concat([nodes, new]), pd.concat([edges, more]), like=model.graph)
    found, expected = model.predict_new(new, more), model.predict(new.id, graph=rebuilt)
    assert list(found.id) == ["z", "a", "alone"] and found.split.isna().all()
    gaps = np.abs(probabilities(found) - probabilities(expected)).max(1)
    assert gaps[2] < 1e-5 and gaps.max() < 2e-3
    assert not np.allclose(probabilities(found), probabilities(model.predict_new(new)), atol=1e-3)


@pytest.mark.parametrize("has_hub", [False, True])
def test_pagerank_with_further_edges_is_that_of_the_grown_graph(has_hub, monkeypatch):
    monkeypatch.setattr(hubs, "_LEAST_EDGES", 100)
    random, settings = np.random.default_rng(0), ContextConfig("topological", k=8, solver="push")
    ends = np.hstack([random.integers(600, size=(2, 1500)), [[0] * 200, range(200)]][: 1 + has_hub])
    more = np.stack([np.repeat([600, 601, 602, 7], 3), [0, 5, 601, *random.integers(600, size=9)]])
    added = Graph.of_edges(more, 604).undirected.tocoo()
    growing, rows = GrowingPageRank(Graph.of_edges(ends, 600), settings), np.r_[600:604, 7]
    before = growing.top(np.arange(20), 8)
    (found,) = growing.top_with(added, rows, [8])
    expected = PageRank(Graph.of_edges(np.hstack([ends, more]), 604), settings).top(rows, 8)
    np.testing.assert_allclose(found.scores, expected.scores, rtol=0.05 if has_hub else 1e-4)
    assert has_hub or np.array_equal(found.nodes, expected.nodes)
    np.testing.assert_equal(growing.top(np.arange(20), 8), before)


def test_an_edge_to_nowhere_is_named(model):
    new = tables()[0][:1].assign(id="z")
    with pytest.raises(NcgtError, match=r"1 edge to unknown nodes \('nobody'\)"):
        model.predict_new(new, [("z", "n7"), ("z", "nobody")])


def test_an_excerpt_is_the_dense_submatrix_and_knows_what_leads_out(tiny_graph):
    rows, dense = np.arange(0, 97, 2), tiny_graph.adjacency.toarray()
    graph, origins, _ = Cutter(tiny_graph).cut(rows, copies=2)
    expected = np.kron(np.eye(2), dense[np.ix_(rows, rows)])
    np.testing.assert_equal(graph.adjacency[:98, :98].toarray(), expected)
    assert graph.adjacency.nnz == np.count_nonzero(expected) and (origins[98:] == -1).all()
    np.testing.assert_equal(graph.beyond[:49], np.maximum(dense, dense.T)[rows, 1::2].sum(1))


def test_a_saved_model_is_the_model(model, tmp_path):
    model.save(tmp_path / "saved")
    again = load(tmp_path / "saved")
    assert again.predict().equals(model.predict()) and again.history == model.history
    with pytest.raises(NcgtError, match="no empty folder"):
        model.save(tmp_path / "saved")
    assert [path.name for path in tmp_path.iterdir()] == ["saved"]
