"""Graphs from frames, arrays, NetworkX and jraph, and changed graphs."""

import json

import jraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from ncgt_jax import from_arrays, from_frames, from_jraph, from_networkx
from ncgt_jax.config.data import DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.changed import load_changed_graph
from ncgt_jax.graph.encoding import Encoding
from ncgt_jax.graph.related import as_later
from ncgt_jax.reading import load_graph

PAIRS = np.array([[0, 1], [1, 2], [3, 1]])
X = np.arange(1, 9, dtype=np.float32).reshape(4, 2)
LABELS = [10, 2, -1, 2]
PETS = pd.DataFrame(
    {
        "name": ["rex", "tom", "kit", "bo"],
        "kind": ["dog", "cat", "cat", "dog"],
        "kilos": [30.0, 4.0, 2.0, 20.0],
        "coat": ["short", "long", "short", "long"],
        "habits": ["digs holes", "naps", "naps often", "digs"],
    }
)
FRIENDS = pd.DataFrame({"a": ["rex", "tom"], "b": ["bo", "kit"]})


@pytest.fixture
def pets():
    graph = from_frames(PETS, FRIENDS, label_column="kind", text_columns="habits")
    stored = json.loads(json.dumps(graph.encoding.as_json()))
    return graph.changed(encoding=Encoding.from_json(stored))


def test_every_form_gives_the_same_graph():
    graph = from_arrays(PAIRS, X, LABELS)
    assert np.argwhere(graph.adjacency.toarray()).tolist() == PAIRS.tolist()
    assert np.array_equal(graph.features, X)
    assert (graph.class_names, graph.labels.tolist()) == (("2", "10"), [1, 0, -1, 0])
    network = nx.DiGraph()
    network.add_nodes_from((n, {"x": X[n], "label": [10, 2, None, 2][n]}) for n in (3, 1, 0, 2))
    network.add_edges_from(PAIRS.tolist())
    frame = pd.DataFrame({"label": [10, 2, np.nan, 2]}).rename_axis("node")
    packed = jraph.GraphsTuple(
        X, None, PAIRS[:, 1], PAIRS[:, 0], None, np.array([4]), np.array([3])
    )
    others = [
        from_arrays(PAIRS.T, sp.csc_matrix(X), np.array([10, 2, np.nan, 2])),
        from_arrays(graph.adjacency.toarray(), X.tolist(), pd.Series(LABELS)),
        from_arrays(sp.coo_matrix(graph.adjacency), X, ["10", "2", None, "2"]),
        from_arrays(3 - PAIRS, X[::-1], LABELS[::-1], ids=[3, 2, 1, 0]),
        from_frames(frame, pd.DataFrame(PAIRS), features=X),
        from_networkx(network, features="x"),
        from_jraph(packed, LABELS),
    ]
    assert [other.fingerprint for other in others] == [graph.fingerprint] * len(others)


def test_splits_as_masks_or_rows_follow_their_nodes():
    mask = np.array([True, False, False, False])
    graph = from_arrays(
        PAIRS, X, LABELS, ids=list("dcba"), train=mask, val=[1, 2], test=range(3, 4)
    )
    names = [[graph.ids[row] for row in rows] for rows in (graph.train, graph.val, graph.test)]
    assert names == [["d"], ["c"], ["a"]]


def test_networkx_weights_equal_its_own_matrix():
    network = nx.MultiGraph([(0, 1, {"weight": 2}), (1, 0, {"weight": 0.5}), (1, 2), (2, 2)])
    assert np.array_equal(from_networkx(network).adjacency.toarray(), nx.to_numpy_array(network))


def test_the_graph_does_not_share_the_callers_array():
    mine = X.copy()
    graph = from_arrays(PAIRS, mine)
    mine[:] = 0
    assert np.array_equal(graph.features, X)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": [0, 1]}, "labels has 2, features has 4"),
        ({"labels": 2 * np.eye(4)}, "one class a node"),
        ({"adjacency": [(0, 4), (-1, 0)]}, "2 row numbers outside 0 to 3"),
        ({"adjacency": np.eye(2, dtype=int)}, "ambiguous"),
        ({"adjacency": -np.eye(4)}, "4 edges with a negative"),
        ({"adjacency": [("a", "b")]}, "from_frames takes ids"),
        ({"adjacency": [(0, 1), (0, 1)], "weights": [3e38, 3e38]}, "add up to infinity"),
        ({"weights": [1]}, "3 pairs and 1 weights"),
        ({"train": [0, 1], "test": [1]}, "test shares 1 row"),
        ({"train": [1, 1, 0, 0]}, "boolean mask"),
        ({"train": [9]}, "train cannot be read"),
        ({"ids": list("abca")}, "repeating an id"),
    ],
)
def test_faulty_arrays(arguments, message):
    with pytest.raises(NcgtError, match=message):
        from_arrays(**{"adjacency": PAIRS, "features": X, "labels": LABELS} | arguments)


def test_a_changed_graph_is_encoded_without_refitting(pets):
    new = pd.DataFrame([{"name": "al", "kilos": 140.0, "coat": "none", "habits": "naps roars"}])
    nodes = pd.concat([PETS.drop(columns="kind"), new]).iloc[:, ::-1].rename(columns=str.upper)
    changed = load_changed_graph(pets, nodes=nodes, edges=[("al", "tom")])
    assert changed.ids == ("al", *pets.ids)
    assert changed.class_names == pets.class_names and not changed.is_labelled.any()
    assert changed.encoding.sources == pets.encoding.sources
    known = as_later(changed, pets, True)
    assert known.visible.labels.tolist() == [-1, *pets.visible.labels]
    assert np.array_equal(known.train, pets.train + 1)
    assert np.array_equal(changed.features[1:], pets.features)
    kilos = (140 - 14) / PETS.kilos.std(ddof=0)
    np.testing.assert_allclose(changed.features[0], [0, 0, kilos, 0, 0, 1, 0], rtol=1e-6)
    assert dict(changed.adjacency.todok()) == {(0, 4): 1}


def test_parts_not_given_are_kept(pets):
    assert load_changed_graph(pets, nodes=PETS).fingerprint == pets.fingerprint
    fewer = load_changed_graph(pets, nodes=PETS[:3].assign(kind=["dog", "lion", "cat"]))
    assert (fewer.ids, fewer.labels.tolist()) == (("kit", "rex", "tom"), [0, 1, -1])
    assert dict(fewer.adjacency.todok()) == {(2, 0): 1}


def test_a_published_set_keeps_its_order_and_transform():
    cora = load_graph(DataConfig(source="cora", transform="binary"))
    rewired = load_changed_graph(cora, edges=[(cora.ids[5], cora.ids[2])])
    assert dict(rewired.adjacency.todok()) == {(5, 2): 1}
    scaled = load_changed_graph(cora, features=3 * cora.features)
    assert (scaled.ids, scaled.unlabelled_fingerprint) == (cora.ids, cora.unlabelled_fingerprint)
    features = sp.vstack([2 * cora.features[[7]], cora.features])
    edges = np.array(cora.ids)[np.column_stack(cora.adjacency.nonzero())]
    grown = load_changed_graph(cora, nodes={"id": ["0", *cora.ids]}, edges=edges, features=features)
    assert grown.ids == (*cora.ids, "0")
    assert (grown.features != cora.features[[*range(2708), 7]]).nnz == 0
    assert (grown.adjacency[:-1, :-1] != cora.adjacency).nnz == 0


def test_structural_features_follow_new_edges():
    changed = load_changed_graph(from_arrays(PAIRS), edges=[(0, 3)])
    assert changed.unlabelled_fingerprint == from_arrays([(0, 3)]).unlabelled_fingerprint


def test_feature_numbers_beyond_the_trained_width_are_ignored():
    like = from_frames({"id": ["a", "b"]}, [], features={"a": [0], "b": [1]})
    changed = load_changed_graph(like, features={"a": [1, 5], "b": []})
    assert changed.features.toarray().tolist() == [[0, 1], [0, 0]]


def test_changes_that_cannot_be_encoded(pets):
    arrays = from_arrays(PAIRS, X, LABELS)
    for like, change, message in [
        (pets, {"nodes": PETS.drop(columns="kilos")}, "no column 'kilos'"),
        (pets, {"nodes": PETS.drop(columns="name")}, "no column 'name'"),
        (pets, {"edges": ["bo", "rex"]}, "must be two node ids"),
        (pets, {"features": X}, "trained without a feature matrix"),
        (arrays, {"nodes": {"id": [0, 7]}}, r"1 new node \('7'\)"),
        (arrays, {"nodes": {"id": [0]}, "features": np.ones((1, 3))}, "expects 2"),
        (arrays, {"features": X}, "which node each row"),
    ]:
        with pytest.raises(NcgtError, match=message):
            load_changed_graph(like, **change)
    with pytest.raises(NcgtError, match="together with like"):
        from_arrays(PAIRS, X, like=arrays, transform="binary")
