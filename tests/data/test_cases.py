"""The files in cases/, each of which stands for a way in which people's files differ from ours."""

import uuid
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
from setups import used_columns

from ncgt_jax import fit, from_arrays, from_frames, from_networkx, load_config
from ncgt_jax.config.data import DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.reading import load_graph


@pytest.fixture(autouse=True)
def _in_the_cases_folder(request, monkeypatch):
    number = request.node.name.split("_")[1]
    monkeypatch.chdir(next(Path(__file__).with_name("cases").glob(f"{number}-*")))


def load(nodes="nodes.csv", edges="edges.csv", **settings):
    return load_graph(DataConfig(nodes=nodes, edges=edges, **settings))


def sizes(graph):
    return graph.num_nodes, graph.adjacency.nnz, graph.num_features, len(graph.class_names)


def edges_of(graph):
    return {(graph.ids[a], graph.ids[b]): w for (a, b), w in graph.adjacency.todok().items()}


def pairs_in(path, source, target):
    table = pd.read_csv(path, dtype=str)
    return dict.fromkeys(zip(table[source], table[target], strict=True), 1)


def label_of(graph, node):
    return graph.class_names[graph.labels[graph.rows_by_id[node]]]


def used(graph):
    return used_columns(graph)


def test_01_features_are_matched_by_id():
    given = pd.read_csv("features.csv", index_col="id")
    for graph in (
        from_frames("nodes.csv", "edges.csv", features=given),
        load(features="features.csv"),
    ):
        assert graph.features.shape == (60, 3)
        np.testing.assert_allclose(graph.features[0], [-0.61, 2.66, -0.04], rtol=1e-6)
        np.testing.assert_allclose(graph.features, given.loc[list(graph.ids)], rtol=1e-6)


def test_02_an_adjacency_matrix_is_no_edge_list():
    graph = load(edges="headed.csv")
    assert sizes(graph)[:2] == (30, 120)
    assert np.array_equal(graph.adjacency.toarray(), np.loadtxt("bare.csv", delimiter=","))
    with pytest.raises(NcgtError, match=r"adjacency matrix.*first row and first column"):
        load(edges="bare.csv")


@pytest.mark.parametrize("edges", ["edges.csv", "edges_graph_id.csv"])
def test_03_dgl(edges):
    graph, nodes = load(edges=edges), pd.read_csv("nodes.csv")
    assert sizes(graph) == (60, 120, 3, 3)
    assert edges_of(graph) == pairs_in(edges, "src_id", "dst_id")
    vectors = nodes.feat.str.split(",", expand=True).astype(float)
    np.testing.assert_allclose(graph.features, vectors, rtol=1e-6)
    for split, size in ("train", 30), ("val", 10), ("test", 20):
        rows = getattr(graph, split).tolist()
        assert (rows, len(rows)) == (nodes.node_id[nodes[f"{split}_mask"]].tolist(), size)


def test_04_unknown_means_no_label():
    graph = load(label_column="class")
    assert any("'unknown' in 'class' as no label" in note for note in graph.notes)
    assert (graph.class_names, (graph.labels >= 0).sum()) == (("1", "2"), 24)


@pytest.mark.parametrize("names", [(), ("FromNodeId", "ToNodeId")])
@pytest.mark.parametrize("edges", ["plain.txt", "timed.txt"])
def test_05_a_comment_can_be_the_header(edges, names):
    graph = load(edges=edges, edge_columns=names)
    assert sizes(graph)[:2] == (60, 120)
    assert edges_of(graph) == {(str(a), str(b)): 1 for a, b, *_ in np.loadtxt(edges, int)}


def test_06_saved_row_numbers_are_no_ids_and_no_features():
    assert label_of(load(), "0") == "art"
    graph = load(edges="edges_resaved.csv", id_column="node")
    assert edges_of(graph) == pairs_in("edges_resaved.csv", "u", "v")
    assert graph.adjacency.nnz == 50 and graph.adjacency[5, 21]
    assert used(load("nodes_sorted.csv")) == ["noise"]


@pytest.mark.parametrize("nodes", ["nodes_from_0.csv", "nodes_from_1.csv"])
@pytest.mark.parametrize(
    ("edges", "count", "total"), [("pattern.mtx", 240, 240), ("weighted.mtx", 120, 321)]
)
def test_07_matrix_market(nodes, edges, count, total):
    adjacency = load(nodes, edges).adjacency
    assert (adjacency.nnz, adjacency.sum()) == (count, total)
    assert np.array_equal(adjacency.toarray(), scipy.io.mmread(edges).toarray())


def test_08_graphml_defaults():
    for graph in from_networkx(nx.read_graphml("graph.graphml")), load("", "graph.graphml"):
        assert sizes(graph) == (30, 120, 2, 3) and graph.adjacency.sum() == 480
        assert (used(graph), np.bincount(graph.labels).tolist()) == (["verified", "x0"], [10] * 3)


def test_09_networkx_weights():
    network = nx.from_pandas_edgelist(
        pd.read_csv("edges.csv"), "Source", "Target", True, nx.DiGraph
    )
    network.add_nodes_from(pd.read_csv("nodes.csv", index_col="id").to_dict("index").items())
    graph = from_networkx(network)
    assert (graph.adjacency.nnz, graph.adjacency.sum()) == (120, 574)
    assert graph.fingerprint == load().fingerprint
    with pytest.raises(NcgtError, match=r"'strength'.*'Weight'"):
        from_networkx(network, weight="strength")


@pytest.mark.parametrize(
    ("form", "ends", "count"),
    [("admin", (":START_ID", ":END_ID"), 120), ("apoc", ("_start", "_end"), 50)],
)
def test_10_neo4j(form, ends, count):
    graph = load(f"{form}_nodes.csv", f"{form}_edges.csv", label_column="topic")
    assert sizes(graph) == (60, count, 3, 3) and graph.adjacency[0, 59]
    assert edges_of(graph) == pairs_in(f"{form}_edges.csv", *ends)


@pytest.mark.parametrize(
    ("nodes", "node", "label"),
    [("named_index.parquet", "44", "law"), ("range_index.parquet", "0", "math")],
)
def test_11_parquet_keeps_the_index_of_pandas(nodes, node, label):
    graph, frame = load(nodes), pd.read_parquet(nodes)
    assert label_of(graph, node) == label
    assert all(label_of(graph, str(each)) == given for each, given in frame.label.items())
    assert graph.fingerprint == from_frames(frame, "edges.csv").fingerprint


def test_12_uuids():
    graph = load("nodes.parquet", "edges.parquet")
    assert sizes(graph) == (30, 60, 3, 3)
    assert all(str(uuid.UUID(each)) == each for each in graph.ids)
    assert label_of(graph, "6da894dc-bdbe-4121-9893-c8cf19e9fc49") == "math"


def test_13_an_outlier_does_not_flatten_its_column():
    graph, clean = load(), load("nodes_clean.csv")
    assert np.ptp(np.quantile(np.delete(graph.features[:, 0], 17), (0.25, 0.75))) > 1.5
    assert graph.features[:, 0].argmax() == 17
    noted = (
        any("'income' has 1 extreme" in note for note in each.notes) for each in (graph, clean)
    )
    assert list(noted) == [True, False]
    config = load_config("custom").updated(
        {"context.k": 5, "train": {"alternatives": (), "num_seeds": 1, "epochs": 30}}
    )
    scores = [fit(each, config).evaluate()["test_accuracy"]["mean"] for each in (graph, clean)]
    assert scores[0] >= scores[1] - 0.05 > 0.85


def test_14_whole_amounts_are_no_ids():
    assert used(load()) == ["salary", "z"]


def test_15_stray_quotation_marks_in_tsv():
    graph = load("nodes.tsv", text_columns="title")
    assert sizes(graph)[:3] == (60, 103, 10)


def test_16_dates_rise_with_time():
    graph = load()
    assert graph.fingerprint == load("nodes.parquet").fingerprint and used(graph) == ["joined", "z"]
    days = pd.to_datetime(pd.read_csv("nodes.csv").joined).map(pd.Timestamp.toordinal)
    np.testing.assert_allclose(
        graph.features[:, 0], (days - days.mean()) / days.std(ddof=0), atol=1e-6
    )
    assert graph.features[graph.labels == 0, 0].max() < graph.features[graph.labels == 1, 0].min()


def test_17_categories_whatever_their_case():
    assert load().features.sum(0).tolist() == [20, 20, 20]
    assert load(categorical_columns="city").num_features == 9


def test_18_ids_and_labels_come_back_in_their_types():
    nodes = pd.read_csv("nodes.csv")
    config = {"model.architecture": "mlp", "train.epochs": 2}
    model = fit(from_frames(nodes, pd.read_csv("edges.csv")), config)
    assert model.predict().id[0] == 100
    merged = nodes.merge(model.predict(), on="id", suffixes=("", "_predicted"))
    assert len(merged) == 60 and set(merged.label_predicted) <= {0, 1, 2}
    assert merged.known.tolist() == merged.label.tolist()


@pytest.mark.parametrize("nodes", ["spaces.txt", "no_header.txt", "no_header.csv"])
def test_19_label_files(nodes):
    graph = load(nodes, "edges.txt")
    assert sizes(graph)[:2] == (60, 120) and np.bincount(graph.labels).tolist() == [20] * 3
    assert all(label_of(graph, node) == label for node, label in np.loadtxt("no_header.txt", str))


def test_19_labels_of_only_some_nodes():
    with pytest.raises(NcgtError, match=r"data\.nodes_from_edges=true"):
        load("some_nodes.csv", "edges.txt")
    graph = load("some_nodes.csv", "edges.txt", nodes_from_edges=True)
    assert (*sizes(graph)[:2], (graph.labels >= 0).sum()) == (60, 120, 45)


def test_20_label_arrays():
    with np.load("arrays.npz") as given:
        labels = given["y_int8"], given["y_column"], given["y_int8"].astype(np.float16)
        graphs = [from_arrays(given["edges"], given["x"], each) for each in labels]
    assert (*sizes(graphs[0]), (graphs[0].labels >= 0).sum()) == (60, 120, 3, 3, 54)
    assert len({graph.fingerprint for graph in graphs}) == 1


@pytest.mark.parametrize(
    ("nodes", "encoding"),
    [
        ("nodes.xlsx", ""),
        ("decimal_commas.csv", ""),
        ("title.csv", ""),
        ("windows1252.csv", "cp1252"),
        ("utf16.txt", "utf-16"),
    ],
)
def test_21_spreadsheets(nodes, encoding):
    if encoding:
        with pytest.raises(NcgtError, match=rf"{nodes} is not UTF-8.*data\.encoding"):
            load(nodes)
    graph = load(nodes, encoding=encoding or "utf-8")
    assert (sizes(graph), graph.class_names) == ((30, 60, 3, 3), ("café", "maté", "thé"))
    assert graph.fingerprint == load("clean.csv").fingerprint


def test_22_polars():
    graph = from_frames(pl.read_csv("nodes.csv"), pl.read_csv("edges.csv"))
    assert sizes(graph) == (60, 120, 3, 3)
    assert (
        graph.fingerprint
        == from_frames(pd.read_csv("nodes.csv"), pd.read_csv("edges.csv")).fingerprint
    )
