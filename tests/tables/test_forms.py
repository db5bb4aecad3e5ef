import datetime
import zipfile
from decimal import Decimal

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ncgt_jax import NcgtError, from_frames, from_networkx
from ncgt_jax.tables.read import open_table, read_table

NODES = pd.DataFrame({"id": range(40), "label": ["a", "b"] * 20, "x": np.arange(40) / 8})
EDGES = pd.DataFrame({"source": range(39), "target": range(1, 40)})


def cells(source, role="node"):
    return {name: each.to_pylist() for name, each in open_table(source, role).columns.items()}


def edges_of(graph):
    found = graph.adjacency.todok().items()
    return {(graph.ids[a], graph.ids[b]): pytest.approx(weight) for (a, b), weight in found}


def labels_of(graph):
    names = [*graph.class_names, None]
    return {node: names[label] for node, label in zip(graph.ids, graph.labels, strict=True)}


def assert_gives_nodes(source):
    graph, expected = from_frames(source, EDGES), from_frames(NODES, EDGES)
    assert labels_of(graph) == labels_of(expected) and edges_of(graph) == edges_of(expected)
    assert np.array_equal(graph.features, expected.features)


@pytest.fixture
def saved(tmp_path):
    def save(name, text):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return save


@pytest.mark.parametrize("folder", ["nodes.parquet", "nodes", "nodes [1]"])
def test_parts_are_read_in_numeric_order(folder, tmp_path):
    (path := tmp_path / folder).mkdir()
    for part in range(20):
        NODES[2 * part : 2 * part + 2].to_parquet(path / f"part.{part}.parquet", index=False)
    for name in "_SUCCESS", ".part.0.parquet.crc":
        (path / name).touch()
    assert cells(path) == NODES.to_dict("list")


def test_a_named_range_index_across_parts(tmp_path):
    frame = NODES.drop(columns="id").rename_axis("id")
    for part, rows in enumerate(
        [frame[:15], frame[15:30], frame.iloc[[30, 32, 31, *range(33, 40)]]]
    ):
        rows.to_parquet(tmp_path / f"{part}.parquet")
    assert_gives_nodes(tmp_path)


@pytest.mark.parametrize("gap", [None, np.nan])
def test_a_part_with_an_empty_column(gap, tmp_path):
    NODES[:2].assign(label=gap).to_parquet(tmp_path / "0.parquet")
    NODES[2:].to_parquet(tmp_path / "1.parquet")
    assert cells(tmp_path)["label"] == [None, None, *NODES.label[2:]]


def test_partitions_are_columns(tmp_path):
    frame = NODES.assign(year=[2023, 2024] * 20, zip=["007", "12"] * 20, at=["a/b c", None] * 20)
    frame.to_parquet(tmp_path / "all", partition_cols=["year", "zip", "at"])
    rows = pd.DataFrame(cells(tmp_path / "all")).sort_values("id", ignore_index=True)
    assert rows.equals(frame)
    NODES.to_parquet(tmp_path / "by_label", partition_cols=["label"])
    assert_gives_nodes(tmp_path / "by_label")
    # The rows are no longer in the order of the frame, which a matrix must not follow.
    graph = from_frames(tmp_path / "by_label", EDGES, features=np.eye(40), exclude_columns="x")
    assert graph.features.argmax(1).tolist() == list(map(int, graph.ids))


def test_an_index_that_partitions_lose_is_refused(tmp_path):
    NODES.drop(columns="id").rename_axis("id").to_parquet(tmp_path, partition_cols=["label"])
    with pytest.raises(NcgtError, match=r"index 'id'.*reset_index"):
        from_frames(tmp_path, EDGES)


@pytest.mark.parametrize("name", ["df.parquet.gzip", "df.parquet.gz", "df.parq", "000000_0"])
def test_parquet_under_any_name(name, tmp_path):
    NODES.to_parquet(tmp_path / name, compression="gzip")
    EDGES.to_parquet(tmp_path / f"e{name}", compression="gzip")
    graph = from_frames(tmp_path / name, tmp_path / f"e{name}")
    assert graph.fingerprint == from_frames(NODES, EDGES).fingerprint


def test_an_arrow_stream(tmp_path):
    pl.from_pandas(NODES).write_ipc_stream(tmp_path / "nodes.arrow")
    assert_gives_nodes(tmp_path / "nodes.arrow")


def test_the_widest_integers_of_polars(tmp_path):
    frame = pl.DataFrame({"id": [2**100, 1], "n": [3, None]}, {"id": pl.Int128, "n": pl.Int128})
    assert cells(frame) == {"id": [str(2**100), "1"], "n": [3, None]}
    frame.write_ipc(tmp_path / "nodes.arrow")
    with pytest.raises(NcgtError, match="Cast it"):
        open_table(tmp_path / "nodes.arrow", "node")


def test_decimals_keep_their_values(tmp_path):
    given = {"id": ["7", "0"], "long": [str(10**25 + 1), "0"], "x": ["1.250", "0.000000007"]}
    table = {name: pa.array(map(Decimal, v), pa.decimal128(38, 9)) for name, v in given.items()}
    pq.write_table(pa.table(table), tmp_path / "nodes.parquet")
    expected = {"id": [7, 0], "long": given["long"], "x": [1.25, 7e-9]}
    assert cells(tmp_path / "nodes.parquet") == cells(pa.table(table)) == expected
    assert pa.types.is_int64(open_table(pa.table(table), "node").columns["id"].type)


def test_integer_categories_survive_parquet(tmp_path):
    frame = NODES.assign(zone=pd.Categorical([10, 20, 30, 20] * 10))
    frame.to_parquet(tmp_path / "nodes.parquet")
    graph = from_frames(tmp_path / "nodes.parquet", EDGES)
    assert graph.num_features == 4 and graph.fingerprint == from_frames(frame, EDGES).fingerprint


@pytest.mark.parametrize(
    "dtype", [object, float, "Int64", "string", "category", "boolean", "datetime64[ns]", "Sparse"]
)
@pytest.mark.parametrize("rows", [1, 3])
def test_a_frame_with_an_empty_column(dtype, rows):
    frame = NODES[:rows].assign(gap=pd.Series([None] * rows).astype(float).astype(dtype))
    assert cells(frame) == NODES[:rows].to_dict("list") | {"gap": [None] * rows}
    assert open_table(frame, "node").text("gap").to_pylist() == [""] * rows


def test_pairs_keep_their_types():
    def types(pairs):
        return [str(each.type) for each in open_table(pairs, "edge").columns.values()]

    assert types(np.ones((5, 3), np.float32)) == ["float"] * 3
    assert types(np.ones((1, 2))) == ["double"] * 2
    assert types(np.array([["a", "b"], ["c", "d"]])) == ["large_string"] * 2
    big = 2**62 + 1
    for pairs in [(big, big + 1, 0.5)], np.array([[big, big + 1, 0.5]], object):
        assert cells(pairs, "edge") == {"source": [big], "target": [big + 1], "weight": [0.5]}
    assert cells(np.array([[big, 2**63 + 1]], np.uint64), "edge")["target"] == [2**63 + 1]


def workbook(path, rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for each in merged:
        book.active.merge_cells(each)
    book.save(path)
    return path


def rows_of(path):
    return [list(row) for row in zip(*cells(path).values(), strict=True)]


def test_a_multi_index_in_a_workbook(tmp_path):
    NODES.set_index(["label", "id"]).sort_index().to_excel(tmp_path / "nodes.xlsx")
    assert_gives_nodes(tmp_path / "nodes.xlsx")


def test_merged_cells_are_spread_but_not_titles(tmp_path):
    rows = [["The year's nodes"], ["id", "x", "y"], [1, 5], [2], [3, 7, 8]]
    path = workbook(tmp_path / "nodes.xlsx", rows, ["A1:C1", "B3:C4"])
    assert rows_of(path) == [["id", "x", "y"], ["1", "5", "5"], ["2", "5", "5"], ["3", "7", "8"]]


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("><f>A2</f><v/>", None),
        ("><f>A2</f><v>0</v>", None),
        ("><f>A2</f><v>4</v>", "4"),
        (' t="str"><f>""</f><v></v>', ""),
    ],
)
def test_formulas_need_their_values(stored, shown, tmp_path):
    plain = workbook(tmp_path / "plain.xlsx", [["id", "x"], [4, 99]])
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(path := tmp_path / "n.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b' t="n"><v>99</v>', stored.encode()))
    if shown is None:
        with pytest.raises(NcgtError, match="1 formula never calculated, at 'B2'"):
            open_table(path, "node")
    else:
        assert rows_of(path)[1] == ["4", shown]


def test_the_spelling_of_cells(tmp_path):
    row = [15 * 10**17, 10**15 - 1, datetime.timedelta(hours=28), datetime.datetime(2024, 1, 2, 3)]
    spelt = ["1.5e+18", "999999999999999", "1 day, 4:00:00", "2024-01-02 03:00:00"]
    assert rows_of(workbook(tmp_path / "nodes.xlsx", [["id", "a", "b", "c"], row]))[1] == spelt


def graphml(body, keys=""):
    return (
        f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{keys}'
        f'<graph edgedefault="directed">{body}</graph></graphml>'
    )


@pytest.mark.parametrize("mark", ["", 'yfiles.foldertype="group"'])
def test_nested_graphs(mark, saved):
    inner = '<node id="c"/><node id="d"/><edge source="c" target="d"/>'
    body = f'<node id="a"/><node id="b" {mark}><graph edgedefault="directed">{inner}</graph></node>'
    graph = from_frames(None, saved("g.graphml", graphml(f'{body}<edge source="a" target="c"/>')))
    assert list(graph.ids) == list("abcd") and edges_of(graph) == {("a", "c"): 1, ("c", "d"): 1}


@pytest.mark.parametrize("scope", ['for="all"', ""])
def test_a_default_for_all(scope, saved):
    key = f'<key id="w" {scope} attr.name="weight" attr.type="double"><default>5</default></key>'
    body = (
        '<node id="a"/><node id="b"/><edge source="a" target="b"/>'
        '<edge source="b" target="a"><data key="w">2</data></edge>'
    )
    graph = from_frames(None, saved("g.graphml", graphml(body, key)))
    assert edges_of(graph) == {("a", "b"): 5, ("b", "a"): 2}


@pytest.mark.parametrize(
    ("extra", "named"), [('<node id="a"/>', "'a'"), ('<edge source="a" target="z"/>', "'z'")]
)
def test_graphml_ids_are_declared_once(extra, named, saved):
    text = graphml(f'<node id="a"/><node id="b"/><edge source="a" target="b"/>{extra}')
    with pytest.raises(NcgtError, match=named):
        from_frames(None, saved("g.graphml", text))


@pytest.mark.parametrize(("weight", "value"), [("weight", 2), (None, 1), ("cost", 3)])
def test_only_the_named_attribute_weighs(weight, value):
    odd = {"source": "census", "thing": object(), "ragged": [1, [2]], 5: 5}
    network = nx.DiGraph([("a", "b", {"weight": 2, "Weights": 7, "cost": 3} | odd)])
    assert edges_of(from_networkx(network, weight=weight)) == {("a", "b"): value}


def test_fractions_under_an_integer_banner(saved):
    text = "%%MatrixMarket matrix coordinate integer general\n2 2 2\n1 2 0.7\n2 1 3\n"
    assert edges_of(from_frames(None, saved("a.mtx", text))) == {("1", "2"): 0.7, ("2", "1"): 3}


def test_declared_types(saved):
    rows = (f"{at},{at % 3}0115,{at % 2};{at},word{at} more{at % 2}\n" for at in range(40))
    nodes = saved("nodes.csv", "id:ID,zip:string,v:int[],about:string\n" + "".join(rows))
    assert from_frames(nodes, EDGES).num_features == 3 + 2
    assert read_table(nodes, "node").columns["v:int[]"][-1].as_py() == [1, 39]
    graph = from_frames(nodes, EDGES, text_columns="about")
    assert graph.num_features == 3 + 2 + 42


@pytest.mark.parametrize("heading", [":ID,:ID", "site:ID(P),n:ID(P)"])
@pytest.mark.parametrize(
    "edges", [":START_ID,:END_ID\naa1,bb1\n", ":START_ID,:START_ID,:END_ID,:END_ID\naa,1,bb,1\n"]
)
def test_composite_ids(heading, edges, saved):
    nodes = saved("nodes.csv", f"{heading},x:float\naa,1,0.5\naa,2,1.5\nbb,1,2.5\n")
    graph = from_frames(nodes, saved("edges.csv", edges))
    assert list(graph.ids) == ["aa1", "aa2", "bb1"] and edges_of(graph) == {("aa1", "bb1"): 1}


APOC = (
    "_id,_labels,label,weight,_start,_end,_type,weight\n"
    "0,:P,a,70,,,,\n1,:P,b,80,,,,\n2,:P,a,65,,,,\n"
    ",,,,0,1,RATES,2.5\n,,,,1,2,KNOWS,\n"
)


def test_apoc_with_a_shared_property_and_an_unweighted_type(saved):
    path = saved("all.csv", APOC)
    for source in path, pd.read_csv(path):
        graph = from_frames(source, source)
        assert edges_of(graph) == {("0", "1"): 2.5, ("1", "2"): 1}
        assert labels_of(graph) == {"0": "a", "1": "b", "2": "a"}
        assert np.argsort(graph.features[:, 0]).tolist() == [2, 0, 1]
    with pytest.raises(NcgtError, match="missing"):
        from_frames(path, saved("gap.csv", APOC + ",,,,2,0,RATES,\n"))
