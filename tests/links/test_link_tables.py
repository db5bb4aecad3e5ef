import numpy as np
import pandas as pd
import pytest
from setups import read_pairs
from synthetic import tiny_links

from ncgt_jax import Config, NcgtError, fit, from_links, load_config, load_graph
from ncgt_jax.links.held_out import with_held_out
from ncgt_jax.links.pairs import are_edges, linked, links_of, pairs_of, whole


def frame(rows, *names):
    return pd.DataFrame(rows, columns=list(names or ("source", "target")))


def named(graph, pairs):
    return {(graph.ids[a], graph.ids[b]) for a, b in pairs}


@pytest.mark.parametrize(
    ("names", "rows", "kind", "nodes"),
    [
        (("source", "target"), [(1, 2), (2, 3)], "undirected", 3),
        (("source", "target"), [(1, 2), (2, 1), (2, 3), (3, 2)], "undirected", 3),
        (("source", "target"), [(1, 2), (2, 1), (2, 3)], "directed", 3),
        (("id_1", "id_2"), [(1, 2), (2, 3)], "undirected", 3),
        (("user_id", "friend_id"), [(1, 2), (2, 3)], "undirected", 3),
        (("product1", "product2"), [(1, 2), (2, 3)], "undirected", 3),
        (("boss", "worker"), [("ann", "bo"), ("bo", "cy")], "directed", 3),
        (("userId", "movieId"), [(7, 7), (7, 8), (8, 7)], "two_sided", 4),
        (("drug", "gene"), [("a", "x"), ("b", "x")], "two_sided", 3),
    ],
)
def test_the_kind_of_links_is_told_and_said(names, rows, kind, nodes):
    graph = from_links(frame(rows, *names))
    assert (pairs_of(graph).kind, graph.num_nodes) == (kind, nodes)
    assert any(f"Links are {kind.replace('_', '-')}" in note for note in graph.notes)


def test_numbers_under_two_unknown_headings_are_asked_about():
    edges = frame([(1, 2), (2, 3)], "drug", "gene")
    with pytest.raises(NcgtError, match=r"'drug' the same node as 2 in column 'gene'.*link_kind"):
        from_links(edges)
    assert from_links(edges, link_kind="two_sided").ids == ("drug:1", "drug:2", "gene:2", "gene:3")


def test_each_side_has_its_own_table():
    edges = frame([(7, 7), (7, 8), (8, 7)], "user", "item")
    users = pd.DataFrame({"user": [8, 7, 9], "age": [30.5, 20.5, 40.5]})
    items = pd.DataFrame({"item": [7, 8], "age": [1.5, 2.5]})
    graph = from_links(edges, users, target_nodes=items)
    assert named(graph, links_of(graph)) == {(f"user:{a}", f"item:{b}") for a, b in edges.values}
    ages = pd.DataFrame(dict(graph.columns), graph.ids)
    assert ages.age.dropna().to_dict() == {"user:7": 20.5, "user:8": 30.5, "user:9": 40.5}
    assert ages["target age"].dropna().to_dict() == {"item:7": 1.5, "item:8": 2.5}
    with pytest.raises(NcgtError, match=r"column 'item' has 1 id that .* lacks: '8'"):
        from_links(edges, users, target_nodes=items[:1])


def test_held_out_pairs_are_cleaned_and_accounted_for():
    edges = frame([("a", "b"), ("b", "c"), ("c", "d")])
    rows = [
        ("a", "c", 1),
        ("c", "a", 1),
        ("d", "d", 1),
        ("b", "a", 0),
        ("b", "c", 1),
        ("a", "e", 0),
    ]
    graph = from_links(edges, test_pairs=frame(rows, "source", "target", "linked"))
    assert pairs_of(graph).test.tolist() == [[0, 2, 1], [0, 4, 0], [1, 2, 1]]
    assert sum(note.startswith("Pairs of") and note.endswith(": 1.") for note in graph.notes) == 4


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"test_pairs": [("a", "c", 1), ("c", "a", 0)]}, "linked and not"),
        ({"test_pairs": [("a", "c", 0)]}, "holds no link"),
        ({"test_pairs": [("a", "c")], "val_pairs": [("c", "a")]}, "share 1 link"),
        ({"test_pairs": [("a", "z")], "nodes": {"id": list("abc")}}, "graph lacks .'z'., first in"),
        ({"val_pairs": frame([("a", "c", 2)], "source", "target", "linked")}, "1 for a link"),
        ({"target_nodes": {"id": ["a"]}, "link_kind": "directed"}, "is for two-sided"),
    ],
)
def test_bad_pairs_are_refused(given, message):
    with pytest.raises(NcgtError, match=message):
        from_links([("a", "b"), ("b", "c")], **given)


def test_a_drawn_split_holds_real_links_and_real_gaps():
    data = load_config("links").data
    graph = with_held_out(from_links(tiny_links()), data)
    known, (*_, val, test) = whole(graph), pairs_of(graph)
    for rows, share in (val, 0.05), (test, 0.1):
        assert (are_edges(known, rows) == rows[:, 2]).all()
        assert len(rows) == 2 * rows[:, 2].sum() == 2 * round(share * len(tiny_links()))
    assert not named(graph, linked(val)) & named(graph, linked(test))
    shuffled = with_held_out(from_links(tiny_links().sample(frac=1, random_state=0)), data)
    assert shuffled.fingerprint == graph.fingerprint


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([(1, 2), (2, 3), (3, 4)], "too small to split"),
        (np.argwhere(np.tri(9, k=-1)), "Nearly every pair"),
    ],
)
def test_a_graph_with_nothing_to_learn_is_refused(edges, message):
    with pytest.raises(NcgtError, match=message):
        fit(from_links(edges), "links")


def test_files_of_pairs_need_the_task():
    with pytest.raises(NcgtError, match=r"data\.test_pairs is for predicting links"):
        load_graph(Config().updated({"data": {"edges": "e.csv", "test_pairs": "t.csv"}}).data)


@pytest.mark.parametrize(
    ("columns", "text"),
    [
        (("2", "3"), "11,12,14\n13,15,11\n"),
        (("2", "3"), "12,14\n15,11\n"),
        (("2", "3"), "source,target,x\n12,14,11\n15,11,13\n"),
        (("3", "2"), "11,14,12\n13,11,15\n"),
        (("2", "1"), "14,12\n11,15\n"),
    ],
)
def test_pairs_without_a_header_are_in_the_columns_of_training(columns, text, tmp_path):
    edges, pairs = tmp_path / "edges.csv", tmp_path / "pairs.csv"
    edges.write_text("13,11,12\n14,12,13\n15,13,14\n11,14,15\n")
    pairs.write_text(text)
    graph = from_links(edges, edge_columns=columns, link_kind="directed", test_pairs=pairs)
    expected = {("12", "14"), ("15", "11")}
    assert named(graph, read_pairs(pairs, graph, Config().data)) == expected
    assert named(graph, pairs_of(graph).test[:, :2]) == expected
    pairs.write_text("12,14,1\n15,11,0\n")
    if "3" in columns:
        with pytest.raises(NcgtError, match="Put a header"):
            read_pairs(pairs, graph, Config().data)
