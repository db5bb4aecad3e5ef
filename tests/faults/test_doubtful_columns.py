"""Columns whose heading or first values suggest one reading, and which need another."""

import numpy as np
import pandas as pd
import pytest
from small_tables import (
    IDS,
    RING,
    bipartite,
    kind_of,
    nodes_with,
    one_way,
    refusal,
    repeated,
    saved,
    spelt,
    written,
)

from ncgt_jax import from_frames, from_links


def values_of(graph, name, count):
    return graph.columns[name][:count].tolist()


@pytest.mark.parametrize("gap", ["n.a.", "#DIV/0!", "unknown", ".", "—"])
def test_a_word_for_no_value_is_a_gap_among_numbers(gap):
    graph = from_frames(saved(nodes_with(level=["1.5", gap, "4"])), RING)
    np.testing.assert_array_equal(values_of(graph, "level", 3), [1.5, np.nan, 4])


@pytest.mark.parametrize("cells", [["40%", "2.5 %", "7%"], ["40%", "2,5%", "7%"]])
def test_percentages_are_fractions_in_features_and_targets(cells):
    graph = from_frames(nodes_with(rate=cells, label=cells[::-1]), RING)
    assert values_of(graph, "rate", 3) == pytest.approx([0.4, 0.025, 0.07])
    assert graph.targets.values[:3, 0] == pytest.approx([0.07, 0.025, 0.4])


def test_births_of_two_digits_keep_their_order_and_their_century():
    graph = from_frames(nodes_with(dob=["13/01/52", "14/06/77", "15/02/99", "16/03/04"]), RING)
    days = pd.to_datetime(["1952-01-13", "1977-06-14", "1999-02-15", "2004-03-16"])
    assert np.diff(values_of(graph, "dob", 4)).tolist() == list((days[1:] - days[:-1]).days)
    later = from_frames(nodes_with(dob=["13/01/52"]), RING, like=graph)
    assert values_of(later, "dob", 1) == values_of(graph, "dob", 1)


def test_dates_that_may_start_with_the_year_are_asked_about():
    joined = [f"{22 + day % 3}/03/{day:02}" for day in range(1, 29)]
    assert "year first" in refusal(from_frames, nodes_with(joined=joined), RING)


def test_a_stated_order_of_dates_is_obeyed():
    nodes = nodes_with(seen=["03/02/2024", "02/25/2024"])
    assert "02/25/2024" in refusal(from_frames, nodes, RING, date_order="day_first")


def test_marks_that_training_never_showed_are_not_taken_from_other_rows():
    graph = from_frames(nodes_with(income=[85_000, 1.5, 20]), RING)
    later = saved(nodes_with(income=["85.000", "1,5"]).drop(columns="z").assign(z=1), sep="\t")
    assert "decimal_mark" in refusal(from_frames, later, RING, like=graph)
    read = from_frames(later, RING, like=graph, decimal_mark=",")
    assert values_of(read, "income", 2) == [85_000, 1.5]


def test_a_target_that_the_schema_types_keeps_its_marks():
    schema = written('[nodes.columns.label]\nrole = "target"\ntype = "number"', "schema.toml")
    graph = from_frames(nodes_with(label=["1.200,5", "7,25", "3"]), RING, schema=schema)
    later = from_frames(nodes_with(label=["5.706"]), RING, like=graph)
    assert later.targets.values[0, 0] == 5706


def test_each_of_two_sides_keeps_its_marks():
    users, items = bipartite()
    table = {"user": spelt("u", range(1, 41)), "income": repeated(["41.401", "9.100"], 40)}
    table = saved(pd.DataFrame(table | {"rate": repeated(["1,5", "2,25"], 40)}), sep="\t")
    graph = from_links({"user": spelt("u", users), "item": spelt("i", items)}, table)
    assert graph.columns["income"][graph.rows_by_id["u1"]] == 41_401


def test_a_department_called_training_is_no_split():
    graph = from_frames(nodes_with(department=["sales", "training", "dev", "hr"]), RING)
    assert graph.schema.nodes.columns["department"].role == "feature"


def test_a_class_that_looks_like_a_gap_is_never_lost_unasked():
    assert "data.classes" in refusal(from_frames, nodes_with(label=["missing", "present"]), RING)
    assert "#metoo!" in from_frames(nodes_with(label=["#metoo!", "#news"]), RING).class_names


@pytest.mark.parametrize("name", ["lines_of_code", "income_by_zip"])
def test_a_measure_is_no_code(name):
    graph = from_frames(nodes_with(**{name: [30, 11, 52]}), RING)
    assert values_of(graph, name, 3) == [30, 11, 52]


@pytest.mark.parametrize("names", [("follower_id", "post_id"), ("buyer_id", "seller_id")])
def test_one_way_headings_do_not_merge_two_numberings(names):
    assert "link_kind" in refusal(from_links, dict(zip(names, bipartite(), strict=True)))


@pytest.mark.parametrize(
    "names", [("from_account", "to_account"), ("origin", "destination"), ("citing", "cited")]
)
def test_headings_give_links_their_direction_in_either_order(names):
    ends = dict(zip(names, (spelt("n", each) for each in one_way()), strict=True))
    graph = from_links(pd.DataFrame(ends)[list(names[::-1])])
    assert kind_of(graph) == "directed" and graph.schema.edges.first("source") == names[0]


def test_a_column_of_provenance_is_no_end():
    drugs, proteins = bipartite()
    edges = {"drug": spelt("d", drugs), "target": spelt("p", proteins)}
    edges["source"] = repeated(["chembl", "ttd"], len(drugs))
    assert "data.edge_columns" in refusal(from_links, edges)


def test_a_start_and_an_end_are_the_ends_among_three_ids():
    edges = RING.set_axis(["start_station_id", "end_station_id"], axis=1).assign(bike_id=IDS[::-1])
    assert from_frames(nodes_with(), edges).schema.edges.named("left out") == ["bike_id"]


def test_later_weights_may_be_called_weight():
    edges = RING.assign(amount=repeated([2.0, 5.0]))
    graph = from_frames(nodes_with(), edges, edge_columns=("source", "target", "amount"))
    later = from_frames(nodes_with(), edges.rename(columns={"amount": "weight"}), like=graph)
    assert (later.adjacency != graph.adjacency).nnz == 0


@pytest.mark.parametrize(
    "edit",
    [
        '[edges.columns.target]\nrole = "source"',
        '[edges.columns.target]\nrole = "left out"',
        '[nodes.columns.id]\nrole = "left out"',
    ],
)
def test_an_edit_of_the_schema_is_never_ignored(edit):
    message = refusal(from_frames, nodes_with(), RING, schema=written(edit, "schema.toml"))
    assert "role key" in message or "both a source and a destination" in message
