"""Node and edge tables as users save them."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from setups import used_columns

from ncgt_jax.config.data import DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.encoding import Encoding
from ncgt_jax.graph.summary import describe
from ncgt_jax.reading import load_graph
from ncgt_jax.tables.id_list import read_id_list

SHARED = Path(__file__).parents[2].parent / "shared" / "data"
needs_shared = pytest.mark.usefixtures("shared")

NODES = """id,topic,split,size,city
007,cats,train,1.5,Oslo
7,dogs,train,2.5,Paris
NA,cats,val,,Paris
北京,,,4.5,Oslo
=1+1,dogs,test,3.5,
"""
EDGES = "source,target,weight\n007,7,1.5\n007,7,2\n7,007,1\nNA,NA,4\n北京,NA,0.25\n"


@pytest.fixture
def load(tmp_path):
    def load(nodes=NODES, edges=EDGES, suffix=".csv", **settings):
        paths = {name: tmp_path / f"{name}{suffix}" for name in ("nodes", "edges")}
        for path, content in zip(paths.values(), (nodes, edges), strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_graph(DataConfig(**paths, **{"label_column": "topic"} | settings))

    return load


def test_the_clean_files(load):
    graph = load()
    assert graph.ids == ("7", "NA", "北京", "007", "=1+1")
    assert (graph.class_names, graph.labels.tolist()) == (("cats", "dogs"), [1, 0, -1, 0, 1])
    assert [rows.tolist() for rows in (graph.train, graph.val, graph.test)] == [[0, 3], [1], [4]]
    assert dict(graph.adjacency.todok()) == {(3, 0): 3.5, (0, 3): 1, (1, 1): 4, (2, 1): 0.25}
    size = (np.array([2.5, 3, 4.5, 1.5, 3.5]) - 3) / np.std([1.5, 2.5, 3.5, 4.5])
    expected = np.column_stack([[0, 0, 1, 1, 0], [1, 1, 0, 0, 0], size])
    np.testing.assert_allclose(graph.features, expected, rtol=1e-6)
    stored = json.loads(json.dumps(graph.encoding.as_json(), allow_nan=False))
    assert Encoding.from_json(stored).sources == graph.encoding.sources
    assert (
        describe(graph)[0] == "5 nodes, 2 edges ignoring direction, 1 self-loop, 1 isolated node."
    )


def change_lines(change):
    return lambda text: "".join(f"{change(n, line)}\n" for n, line in enumerate(text.splitlines()))


SAME_CONTENT = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "title": lambda text: "My pets\n" + text,
    "title in a cell": lambda text: "Pets" + "," * text.partition("\n")[0].count(",") + "\n" + text,
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no final newline": str.rstrip,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n  \n"),
    "empty rows": change_lines(lambda _, line: f"{line}\n{',' * line.count(',')}"),
    "header case and spaces": change_lines(
        lambda n, line: line if n else line.upper().replace(",", " , ")
    ),
    "all quoted": change_lines(lambda _, line: '"' + line.replace(",", '","') + '"'),
    "trailing separator": change_lines(lambda _, line: line + ","),
    "pandas index": change_lines(lambda n, line: f"{n - 1 if n else ''},{line}"),
    "columns reversed": change_lines(lambda _, line: ",".join(line.split(",")[::-1])),
    "rows reversed": lambda text: "\n".join(np.roll(text.splitlines()[::-1], 1)),
}


@pytest.mark.parametrize("change", SAME_CONTENT.values(), ids=SAME_CONTENT)
def test_other_ways_of_saving_give_the_same_graph(load, change):
    assert load(change(NODES), change(EDGES)).fingerprint == load().fingerprint


def test_gzip_and_parquet_give_the_same_graph(load, tmp_path):
    expected = load().fingerprint
    zipped = (gzip.compress(text.encode()) for text in (NODES, EDGES))
    assert load(*zipped, suffix=".csv.gz").fingerprint == expected
    options = {"keep_default_na": False, "na_values": "", "dtype": {"id": str, "source": str}}
    frames = (pd.read_csv(tmp_path / f"{name}.csv", **options) for name in ("nodes", "edges"))
    assert load(*(f.to_parquet() for f in frames), suffix=".parquet").fingerprint == expected


def test_whitespace_edge_lists(load):
    listed = "# A comment\n007  7 1.5\n007\t7 2\n\n 7 007 1\nNA NA 4\r\n北京 NA .25"
    assert load(edges=listed).fingerprint == load().fingerprint
    unweighted = load(edges="007 7\n007 7\n7 NA\n")
    assert dict(unweighted.adjacency.todok()) == {(3, 0): 1, (0, 1): 1}


def test_edge_columns_can_be_named(load):
    graph = load(edges="when,b,a,w\n1,7,NA,3\n", edge_columns=("a", "B", "w"))
    assert dict(graph.adjacency.todok()) == {(1, 0): 3}
    assert set(load(edge_columns=("source", "target")).adjacency.data) == {1}


def test_quoted_line_breaks_stay_in_their_cell(load):
    graph = load(NODES.replace("Oslo", '"Os\nlo, ""N"""'))
    assert list(graph.encoding.sources[0].categories) == ['Os\nlo, "N"', "Paris"]
    assert graph.fingerprint == load().fingerprint


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        (NODES.encode("utf-16"), "not UTF-8"),
        (NODES.replace("Oslo", "Ås").encode("latin-1", "replace"), "not UTF-8"),
        ("", "is empty"),
        ("id,topic\n", "has 0 rows"),
        (NODES + "x,cats\n", "the row 'x,cats' has 2 cells"),
        (NODES + 'x,cats,val,1,"Oslo\ny,cats,val,1,Oslo\n', "never closed"),
        (NODES + NODES, "repeats its header"),
        (NODES + ",cats,val,1,Oslo\n", "no id in column 'id'.*row 6"),
        (NODES + "7,cats,val,1,Oslo\n", r"1 row repeating an id \('7'\)"),
        (NODES.replace("city", "size"), "more than one column called 'size'"),
        (NODES.replace("topic", "topics"), "Did you mean 'topics'"),
        (NODES.replace("val,", "holdout,"), "1 value other than train.*'holdout'"),
        (NODES.replace("2.5", "inf"), "'size' has 1 value of infinite size.*at ids '7'"),
        (NODES.replace("2.5", "1e60"), "1 value of infinite size"),
        (NODES.replace("2.5", "big"), "'size' has 1 value not written.*'big', at ids '7'"),
        (NODES.replace("2.5", '"2,5"'), "'size' has .* not written.*'2,5'"),
    ],
)
def test_faulty_node_tables_name_the_cause(load, nodes, message):
    with pytest.raises(NcgtError, match=f"nodes.csv.*{message}"):
        load(nodes)


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ("Likes\n7,NA\nNA,7\n", "title"),
        (EDGES + "7,x,1\ny,7,1\n", r"2 edges to unknown nodes \('y', 'x'\).*unknown_edges"),
        ("98,99\n7,NA\n", "1 edge to unknown nodes"),
        (EDGES.replace(",7,", ", 7,"), "only in spaces"),
        (EDGES + "7,NA,-2\n", "1 edge with a negative.*'7 -> NA: -2'"),
        (EDGES + "7,NA,\n", "missing"),
        (EDGES + "7,NA,heavy\n", "'heavy'"),
        ("7 NA\nNA 7\n7\n", "the row '7' has 1 cell"),
        ("from,to\nOslo,Paris\n", "set data.id_column=city"),
    ],
)
def test_faulty_edge_tables_name_the_cause(load, edges, message):
    with pytest.raises(NcgtError, match=f"edges.csv.*{message}"):
        load(edges=edges)


def test_a_row_of_totals_is_not_taken_for_a_node(load):
    with pytest.raises(NcgtError, match="row of totals"):
        load(NODES + "Total" + "," * NODES.partition("\n")[0].count(",") + "\n")


def test_faults_can_be_dropped_and_are_reported(load):
    graph = load(
        NODES.replace("val,,", "val,-inf,") + "7,cats,val,9,Oslo\n",
        EDGES + "7,x,1\n7,NA,-2\n",
        drop=("unknown_edges", "duplicate_nodes", "bad_weights", "infinite_values"),
    )
    assert graph.fingerprint == load().fingerprint
    assert sum(note.startswith("Dropped 1 ") for note in graph.notes) == 4


def test_doubtful_labels_are_reported(load):
    notes = " ".join(load(NODES.replace("7,dogs", "7,NA").replace("NA,cats", "NA,Cats")).notes)
    assert "read 'NA' in 'topic' as no label" in notes
    assert "'Cats / cats'" in notes


def test_a_missing_file_suggests_its_neighbour(load, tmp_path):
    load()
    with pytest.raises(NcgtError, match=r"Did you mean 'nodes\.csv'"):
        load_graph(DataConfig(nodes=tmp_path / "node.csv", edges=tmp_path / "edges.csv"))


def test_feature_files_follow_the_node_tables_rows(load, tmp_path):
    given = np.eye(5, 7, dtype=np.float16)
    np.save(tmp_path / "x.npy", given)
    sp.save_npz(tmp_path / "x.npz", sp.coo_matrix(given.astype(int)))
    lists = {"007": [0], "7": [1, 1], "NA": [2], "北京": [3], "=1+1": [4], "other": [6]}
    (tmp_path / "x.json").write_text(json.dumps(lists))
    for name in "x.npy", "x.npz", "x.json":
        graph = load(features=tmp_path / name, exclude_columns=("size", "city"))
        assert graph.features.dtype == np.float32
        assert np.array_equal(graph.features.toarray(), given[[1, 2, 3, 0, 4]])


def test_features_in_order_stay_memory_mapped(load, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((3, 2), np.float32))
    graph = load("id,topic\n2,a\n9,b\n10,a\n", "2 9\n", features=tmp_path / "x.npy")
    assert isinstance(graph.features, np.memmap)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (np.ones((3, 2)), "3 rows for 2 nodes"),
        (np.array([[1, 2], [np.nan, np.inf]]), "2 infinite or NaN values, at ids 'a'"),
        (np.array([[{}], [{}]]), "cannot be read as a NumPy array"),
        (np.ones(2), r"shape \(nodes, features\)"),
        ('{"a": [1]}', "no entry for 1 node: 'b'"),
        ('{"a": [0.5], "b": [99999999999]}', "does not for 2 ids"),
        ('{"a": [0, 1, 0], "b": [1, 1, 0]}', "rows of values"),
        ('{"a": [0], "b": [1], "a": [2]}', "repeats 1 id"),
        ('{"a": [0', "cannot be read as UTF-8 JSON"),
    ],
)
def test_faulty_feature_files(load, tmp_path, content, message):
    path = tmp_path / ("x.json" if isinstance(content, str) else "x.npy")
    path.write_text(content) if isinstance(content, str) else np.save(path, content)
    with pytest.raises(NcgtError, match=message):
        load("id,topic\nb,x\na,y\n", "a b\n", features=path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ids.txt", "\ufeff007\r\n\r\nNA\r\na,b"),
        ("ids.csv", '007\nNA\n"a,b"\n'),
        ("ids.csv", 'User\n007\nNA\n"a,b"\n'),
        ("ids.tsv", "size\tUser\n1\t007\n2\tNA\n3\ta,b\n"),
    ],
)
def test_id_lists(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_id_list(tmp_path / name, ["user"], "utf-8") == ["007", "NA", "a,b"]


@needs_shared
def test_twitch_names_the_column_that_matches_the_edges():
    files = {"nodes": "ENGB_target.csv", "edges": "ENGB_edges.csv", "features": "ENGB.json"}
    settings = {key: SHARED / "twitch_engb" / name for key, name in files.items()}
    for drop in (), ("unknown_edges", "duplicate_nodes"):
        with pytest.raises(NcgtError, match=r"set data\.id_column=new_id"):
            load_graph(DataConfig(**settings, label_column="mature", drop=drop))
    graph = load_graph(DataConfig(**settings, label_column="mature", id_column="new_id"))
    assert (graph.num_nodes, graph.class_names) == (7126, ("False", "True"))
    assert used_columns(graph) == ["days", "partner", "views"]


@needs_shared
def test_facebook_uses_its_json_and_leaves_out_names_and_ids():
    files = {"nodes": "_target.csv", "edges": "_edges.csv", "features": ".json"}
    settings = {key: SHARED / f"facebook/facebook{end}" for key, end in files.items()}
    graph = load_graph(DataConfig(**settings, label_column="page_type"))
    assert (graph.features.shape, graph.adjacency.nnz) == ((22_470, 4714), 171_002)
    assert graph.features[[554]].indices[:3].tolist() == [2014, 2198, 2835]
