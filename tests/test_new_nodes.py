"""Predictions from an excerpt, against those on the rebuilt graph."""

import numpy as np
import pandas as pd
import pytest
import synthetic

from ncgt_jax import Config, NcgtError, fit, from_frames, load
from ncgt_jax.describe.excerpts import Cutter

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
    assert gaps[2] < 1e-5 and gaps.max() < (
        1e-5 if model.config.model.architecture == "gcn" else 0.1
    )
    assert not np.allclose(probabilities(found), probabilities(model.predict_new(new)), atol=1e-3)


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
