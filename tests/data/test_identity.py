"""Which column holds the ids, which rows are edges or nodes, and whose each row of features is."""

import numpy as np
import pandas as pd
import pytest
from setups import with_types

from ncgt_jax import from_arrays, from_frames
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.changed import load_changed_graph
from ncgt_jax.tables.ids import positions
from ncgt_jax.tables.table import text_column

COUNT = 30
NODES = "id,label\n" + "".join(f"{node},{'ab'[node % 2]}\n" for node in range(COUNT))
PAIRS = [(node, (7 * node + 3) % COUNT) for node in reversed(range(COUNT))]
ROWS = "".join(f"{a},{b}\n" for a, b in PAIRS)


@pytest.fixture
def load(tmp_path):
    def load(nodes=NODES, edges=ROWS, **settings):
        for name, text in ("nodes.txt", nodes), ("edges.txt", edges):
            (tmp_path / name).write_text(text or "")
        return from_frames(nodes and tmp_path / "nodes.txt", tmp_path / "edges.txt", **settings)

    return load


def pairs_of(graph):
    return {
        (int(graph.ids[a]), int(graph.ids[b]))
        for a, b in zip(*graph.adjacency.nonzero(), strict=True)
    }


def warnings_of(graph):
    return " ".join(note for note in graph.notes if note.startswith("Warning"))


@pytest.mark.parametrize("nodes", [NODES, None], ids=["nodes", "none"])
@pytest.mark.parametrize(
    "edges",
    [
        "0,1\n" + ROWS,
        "node,node\n" + ROWS,
        "30 30\n" + ROWS.replace(",", " "),
        "30 30 30\n" + ROWS.replace(",", " "),
        "% A comment\n" + ROWS.replace(",", "\t"),
        pd.DataFrame(PAIRS).to_csv(),
        pd.DataFrame(PAIRS, columns=["a", "b"]).to_csv(index_label="Unnamed: 0"),
        pd.DataFrame(PAIRS, columns=["source", "target"])
        .iloc[:, ::-1]
        .to_csv(index_label="edge_id"),
    ],
    ids=["pandas", "twice", "counts", "sizes", "comment", "numbered", "resaved", "keyed"],
)
def test_rows_and_columns_that_are_no_edges(load, nodes, edges):
    graph = load(nodes, edges)
    assert (pairs_of(graph), graph.num_nodes, graph.adjacency.sum()) == (set(PAIRS), COUNT, COUNT)


def test_doubtful_first_and_last_rows_are_shown(load):
    graph = load()
    assert not warnings_of(graph) and "the first is '29' -> '26'" in " ".join(graph.notes)
    assert "'7,1' with no line break" in warnings_of(load(edges=ROWS + "7,1"))
    graph = load(edges="0,1\n0,2\n" + ROWS)
    assert (0, 1) in pairs_of(graph) and "data.edge_columns=0,1" in warnings_of(graph)
    assert (0, 1) not in pairs_of(load(edges="0,1\n0,2\n" + ROWS, edge_columns=("0", "1")))
    assert "ends with '30 rows'" in warnings_of(load(NODES + "30 rows,\n"))


def test_whole_floats_in_the_edges_are_integer_ids(load):
    for form in "{:.18e} {:.18e}\n", "{},{:.1f}\n":
        assert pairs_of(load(edges="".join(form.format(*pair) for pair in PAIRS))) == set(PAIRS)
    with pytest.raises(NcgtError, match=r"unknown nodes \('1\.5'\)"):
        load(edges=ROWS + "2.0,1.5\n")


def test_nodes_can_be_a_bare_list_of_ids(load):
    graph = load("sep=,\n" + "".join(f"{node}\n" for node in range(COUNT + 1)))
    assert (graph.num_nodes, pairs_of(graph)) == (COUNT + 1, set(PAIRS))


def test_a_stray_row_number_is_refused():
    with pytest.raises(NcgtError, match="name 4 nodes, but row number 99,999"):
        from_arrays([[0, 1], [1, 2], [2, 99_999]])
    with pytest.raises(NcgtError, match="nodes that can be read"):
        from_arrays([[0, 1], [1, 2], [2, 10**12]])


def test_row_numbers_are_the_ids_only_if_the_edges_show_it(load):
    nodes = pd.DataFrame({"name": [f"p{n}" for n in range(COUNT)], "label": ["a", "b"] * 15})
    assert pairs_of(load(nodes.to_csv())) == set(PAIRS)
    assert load(nodes.to_csv(), "p1,p2\np2,p3\n").ids[0] == "p0"
    graph = from_frames(nodes.sample(frac=1, random_state=0), PAIRS)
    assert (pairs_of(graph), graph.labels.tolist()) == (set(PAIRS), [0, 1] * 15)
    assert load_changed_graph(graph, nodes=nodes[::-1]).fingerprint == graph.fingerprint
    with pytest.raises(NcgtError, match=r"'rank', 'unnamed'.*data\.id_column"):
        load(nodes.assign(name=range(COUNT)[::-1]).rename(columns={"name": "rank"}).to_csv())


def test_a_matrix_needs_an_order_of_the_nodes(load):
    features = np.arange(COUNT, dtype=np.float32)[:, None] + 1
    assert np.array_equal(load(None, features=features).features, features)
    with pytest.raises(NcgtError, match=r"no ids.*data\.nodes"):
        load(None, "source,target\nb,a\nc,a\n", features=features[:3])


def test_features_with_an_unnamed_index():
    nodes, values = pd.DataFrame({"id": [30, 10, 20]}, [7, 5, 6]), [[3.0], [1.0], [2.0]]
    for index in [30, 10, 20], [7, 5, 6]:
        features = pd.DataFrame(values, index)
        for given in features, features[::-1], features.reset_index(drop=True):
            assert from_frames(nodes, [], features=given).features[:, 0].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ({"id": ["a"], "x": [1]}, "no row for 1 node: 'b'"),
        ({"id": ["a", "b", "a"], "x": [1, 2, 3]}, "repeats 1 id: 'a'"),
        ({"id": ["b", "a"], "x": ["1", "big"]}, "column 'x' has 'big'"),
        ({"id": ["b", "a"], "x": [None, 1.0]}, "NaN value, at ids 'b'"),
    ],
)
def test_faulty_feature_tables(features, message):
    with pytest.raises(NcgtError, match=message):
        from_frames({"id": ["a", "b"]}, [], features=pd.DataFrame(features))


def test_text_files_give_integers_back_only_if_nothing_is_lost(load):
    table = pd.DataFrame({"id": ["7"]})
    assert with_types(table, load()).id[0] == 7
    assert with_types(table, load(NODES + "007,a\n")).id[0] == "7"


def test_later_files_are_read_in_the_encoding_of_training(tmp_path):
    (path := tmp_path / "nodes.csv").write_bytes("id,x\né,1\nà,2\n".encode("cp1252"))
    graph = from_frames(path, [], encoding="cp1252")
    assert load_changed_graph(graph, nodes=path).ids == ("à", "é")
    path.write_bytes("id,x\nø,1\n".encode())
    assert load_changed_graph(graph, nodes=path, edges=[], encoding="utf-8").ids == ("ø",)


@pytest.mark.parametrize("stray", ["7", "99999", "007", "-3", "0x10", "9" * 30])
def test_many_integer_ids_are_looked_up_as_text_is(stray):
    rng = np.random.default_rng(0)
    among, wanted = (
        [str(each) for each in rng.integers(top, size=20_000)] for top in (30_000, 31_000)
    )
    first = {name: row for row, name in reversed(list(enumerate(among)))}
    found = positions(text_column([*wanted, stray]), text_column(among))
    assert found.tolist() == [first.get(name, -1) for name in (*wanted, stray)]
