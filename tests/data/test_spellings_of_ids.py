"""Ids that no node table vouches for: in edges alone, in pairs and in tables of features."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
from setups import read_pairs, used_columns

from ncgt_jax import from_frames, from_links
from ncgt_jax.errors import NcgtError
from ncgt_jax.links.pairs import pairs_of
from ncgt_jax.tables.id_list import read_id_list

COUNT = 30
NODES = np.arange(COUNT)
EDGES = pd.DataFrame({"source": NODES, "target": (NODES + 1) % COUNT})
HELD = pd.DataFrame({"source": NODES, "target": (NODES + 7) % COUNT})
without_a_node_table = pytest.mark.parametrize(
    "read", [from_links, lambda edges: from_frames(None, edges)]
)


@pytest.fixture
def saved(tmp_path):
    def saved(frame, name="table.csv", **options):
        frame.to_csv(tmp_path / name, **{"index": False} | options)
        return tmp_path / name

    return saved


@without_a_node_table
@pytest.mark.parametrize("form", ["%.1f", "%.18e"])
def test_an_end_saved_as_floats_names_the_same_nodes(read, form, saved):
    graph = read(saved(EDGES.astype({"target": float}), float_format=form))
    assert graph.num_nodes == COUNT and graph.fingerprint == read(EDGES).fingerprint
    assert not any(note.startswith("Columns") for note in graph.notes)


@without_a_node_table
def test_fractions_and_words_keep_their_spelling(read):
    assert set(read([("1.10", "2.0"), ("1.1", "2.5")]).ids) == {"1.10", "1.1", "2.0", "2.5"}
    assert "2.0" in read([("web", "2.0"), ("a", "b"), ("b", "c")]).ids


def test_r_writes_round_ids_with_an_exponent():
    graph = from_frames({"id": [1, 2, 100_000]}, [("1", "2"), ("2", "1e+05")])
    assert graph.adjacency[1, 2]


@without_a_node_table
@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("", "edge number 4 has no id in column 'target'"),
        ("5 ", "only spaces .* from another: '5 '"),
        ("1.23457E+11", "rounded as floats, or by a spreadsheet"),
    ],
)
def test_damaged_ids_do_not_become_nodes(read, target, message, saved):
    edges = EDGES.astype(str)
    edges.loc[3, "target"] = target
    with pytest.raises(NcgtError, match=message):
        read(saved(edges))


@without_a_node_table
@pytest.mark.parametrize("word", ["NaN", "\N{FULLWIDTH DIGIT FIVE}"])
def test_a_word_among_integers_is_pointed_out(read, word):
    notes = read([*EDGES.astype(str).to_numpy().tolist(), ["3", word]]).notes
    assert any(note.startswith("Warning") and repr(word) in note for note in notes)


def test_a_table_of_ids_with_a_gap(saved):
    with pytest.raises(NcgtError, match="has no id in row 2"):
        read_id_list(saved(pd.DataFrame({"city": ["Oslo", "Total"], "id": ["a", ""]})), (), "utf-8")


def test_half_an_edge_is_no_header(tmp_path):
    (tmp_path / "edges.csv").write_text(",5\n1,2\n2,5\n")
    with pytest.raises(NcgtError, match="edge number 1 has no id"):
        from_frames(None, tmp_path / "edges.csv")


def test_a_saved_edge_index_is_not_two_edges(saved):
    with pytest.raises(NcgtError, match=r"2 rows of 30 cells.*Transpose"):
        from_frames({"id": NODES}, saved(EDGES.T, header=False))


@pytest.mark.parametrize("marks", [(1, 0), (1, -1), ("pos", "neg")])
def test_held_out_pairs_as_floats_and_with_other_marks(marks, saved):
    held = HELD.astype(float).assign(y=marks * (COUNT // 2))
    graph = from_links(EDGES, test_pairs=saved(held))
    expected = from_links(EDGES, test_pairs=HELD.assign(linked=[1, 0] * (COUNT // 2)))
    assert graph.num_nodes == COUNT and np.array_equal(
        pairs_of(graph).test, pairs_of(expected).test
    )
    assert np.array_equal(read_pairs(saved(held), graph, graph.encoding.config), HELD)


def test_faults_of_held_out_pairs_name_their_file(saved):
    for held, message in (
        ("n" + HELD.astype(str), "30 ids that no edge has"),
        (HELD.astype(str).replace("3", ""), "edge number 4 has no id"),
        (HELD.assign(y=[1, 0, None] * (COUNT // 3)), "must hold 1 for a link"),
    ):
        with pytest.raises(NcgtError, match=f"held.csv: .*{message}"):
            from_links(EDGES, test_pairs=saved(held, "held.csv"))


def test_links_keep_the_nodes_of_graphml_and_matrices(tmp_path):
    network = nx.DiGraph(EDGES.to_numpy().tolist())
    network.add_nodes_from((node, {"size": node % 4 / 2}) for node in range(COUNT + 1))
    nx.write_graphml(network, tmp_path / "graph.graphml")
    graph = from_links(tmp_path / "graph.graphml")
    assert graph.features.shape == (COUNT + 1, 1)
    scipy.io.mmwrite(tmp_path / "graph.mtx", sp.coo_array(nx.to_numpy_array(network)))
    assert from_links(tmp_path / "graph.mtx").num_nodes == COUNT + 1


def test_neither_side_has_its_row_numbers_as_a_feature(saved):
    users = saved(pd.DataFrame({"user": NODES + 100, "age": NODES % 7}), "users.csv", index=True)
    items = saved(pd.DataFrame({"item": NODES + 200, "cost": NODES % 5}), "items.csv", index=True)
    graph = from_links(EDGES + np.array([100, 200]), users, target_nodes=items)
    assert used_columns(graph) == ["age", "cost"]


def test_features_find_their_ids_under_any_name(saved):
    table = pd.DataFrame({"paper": NODES, "x": NODES / 4}).sample(frac=1, random_state=0)
    graph = from_frames({"id": NODES}, EDGES, features=saved(table.astype(float), header=False))
    assert graph.features.tolist() == [[node / 4] for node in NODES]
    with pytest.raises(NcgtError, match=r"'paper' holds the nodes' ids.*Call it id"):
        from_frames({"id": NODES}, EDGES, features=table[["x", "paper"]])
    named = table[["x"]].reset_index(drop=True).assign(paper=[f"n{node}" for node in table.paper])
    graph = from_frames({"id": [f"n{node}" for node in NODES]}, [], features=named)
    assert graph.features.tolist() == [[node / 4] for node in NODES]


def test_vectors_as_numpy_2_prints_a_list():
    cells = [f"[np.float64({node}.5), np.float32(-1.0)]" for node in NODES]
    assert from_frames({"id": NODES, "v": cells}, EDGES).features[3].tolist() == [3.5, -1]
