"""Node tables that could be misread: their targets, features, splits and later tables."""

import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from small_tables import (
    IDS,
    RING,
    SIZE,
    case,
    dense,
    features_of,
    nodes_with,
    of_case,
    refusal,
    repeated,
    saved,
    source_of,
)

from ncgt_jax import from_frames

MOMENTS = pd.date_range("2024-03-01", periods=SIZE, freq="433min")


def read(sep=",", like=None, settings=(), **columns):
    return from_frames(saved(nodes_with(**columns), sep=sep), RING, like=like, **dict(settings))


def german(**columns):
    return read(";", **{"z": ["1,5", "2,25", "7"]} | columns)


def labelled(graph):
    return int(graph.is_labelled.sum())


@pytest.mark.parametrize("count", [2, 12, SIZE])
def test_a_target_has_the_marks_of_the_other_columns(count):
    amounts = [f"{5 + row}.{706 + row}" for row in range(count)]
    graph = german(label=amounts, same=amounts)
    assert graph.targets.values[0, 0] == graph.columns["same"][0] == 5706


@pytest.mark.parametrize(
    ("sep", "trained", "later", "expected"),
    [
        (";", ["1.200,5", "3,5"], "5.706", 5706),
        (";", ["1.200,5", "3,5"], "5,706", 5.706),
        (",", ["1,200.5", "3.5"], "5,706", 5706),
        ("\t", ["1200.5", "3.5"], "5.706", 5.706),
        (";", ["1 200,5", "3,5"], "5 706", 5706),
    ],
)
def test_later_numbers_have_the_marks_of_training(sep, trained, later, expected):
    graph = read(sep, z=trained)
    assert read(sep, graph, z=[later]).columns["z"][0] == expected
    assert from_frames(nodes_with(z=[later]), RING, like=graph).columns["z"][0] == expected


def test_later_numbers_with_other_marks_are_refused():
    graph = german()
    assert "data.decimal_mark" in refusal(read, like=graph, z=["1.5"])
    assert read(like=graph, settings={"decimal_mark": "."}, z=["1.5"]).columns["z"][0] == 1.5


@pytest.mark.parametrize(
    ("sep", "cells"), [(";", ["1.234", "950", "12.750"]), (",", ["1,234", "950"])]
)
def test_marks_that_could_be_either_are_asked_about(sep, cells):
    message = refusal(read, sep, z=cells)
    assert "'z'" in message and "data.decimal_mark" in message
    mark = "," if sep == ";" else "."
    assert read(sep, settings={"decimal_mark": mark}, z=cells).columns["z"][0] == 1234


@pytest.mark.parametrize(("form", "other"), [("%d/%m/%Y", "02/25/2024"), ("%m/%d/%y", "25/02/24")])
def test_later_dates_have_the_order_of_training(form, other):
    graph = read(seen=MOMENTS.strftime(form))
    later = read(like=graph, seen=[MOMENTS[4].strftime(form)])
    assert later.columns["seen"][0] == graph.columns["seen"][4]
    assert other in refusal(read, like=graph, seen=[MOMENTS[4].strftime(form), other])


def test_a_later_table_does_not_guess_an_order_that_training_never_showed():
    graph = read(seen=MOMENTS.strftime("%Y-%m-%d"))
    assert "data.date_order" in refusal(read, like=graph, seen=["03/02/2024"])


@pytest.mark.parametrize("spellings", [("Fraud", "fraud"), ("Fraud", "FRAUD "), ("1", "1.0")])
def test_spellings_of_a_label_are_one_class(spellings):
    assert len(read(label=[*spellings, "0"]).class_names) == 2


@pytest.mark.parametrize("word", ["NA", "unknown", "Unknown", "#N/A", "#REF!", "n/a", "?", "NULL"])
def test_words_for_no_label_are_no_class(word, caplog):
    graph = read(label=["cat", "dog", word])
    assert graph.class_names == ("cat", "dog") and labelled(graph) == 40 and word in caplog.text
    assert len(read(settings={"classes": (word,)}, label=["cat", "dog", word]).class_names) == 3


@pytest.mark.parametrize("labels", [(0, 1, -1), ("mild", "severe", "none"), ("ZA", "BW", "NA")])
def test_words_that_may_be_labels_are_asked_about(labels):
    message, word = refusal(read, label=labels), (str(labels[2]),)
    assert "data.unlabelled" in message and "data.classes" in message
    assert labelled(read(settings={"unlabelled": word}, label=labels)) == 40
    assert len(read(settings={"classes": word}, label=labels).class_names) == 3


def test_signs_are_two_classes():
    assert read(label=[-1, 1]).class_names == ("-1", "1")


@pytest.mark.parametrize("name", ["air_quality_index", "price_index", "score", "h_index"])
def test_an_index_can_be_an_amount(name):
    values = np.random.default_rng(0).choice(90, SIZE, replace=False)
    assert (read(**{name: values}).columns[name] == values).all()


@pytest.mark.parametrize("name", ["part", "Set", "fold", "subset"])
@pytest.mark.parametrize("words", [("train", "val", "test"), ("Training", "Validation", "Test")])
def test_a_column_of_parts_is_the_split(name, words):
    graph = read(**{name: words})
    assert graph.num_features == 1 and list(graph.test) == list(range(2, SIZE, 3))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("nodes.parquet", {}),
        ("nodes.csv", {}),
        ("nodes.csv", {"label_separator": ","}),
        ("flags.csv", {}),
    ],
)
def test_lists_of_labels_are_sets(name, settings):
    clean = of_case(30, "clean.csv", label_column="tags", label_separator=";").targets
    found = of_case(30, name, label_column="tags", **settings).targets
    assert found.kind == "label_sets" and np.array_equal(found.values, clean.values)
    assert found.names == clean.names or name == "flags.csv"


@pytest.mark.parametrize(
    "cells",
    [
        ['["a", "b"]', '["b"]', "[]"],
        ["{a,b}", "{b}", "{}"],
        ["['a' 'b']", "['b']", "[]"],
        ["('a', 'b')", "('b',)", "()"],
        ["{'a', 'b'}", "{'b'}", "set()"],
        ["[3, 7]", "[7]", "[]"],
    ],
)
def test_other_spellings_of_lists_of_labels(cells):
    assert read(label=cells).targets.values[:3].tolist() == [[1, 1], [0, 1], [0, 0]]


def test_label_sets_have_gaps_and_spellings_as_classes_do():
    graph = of_case(31, label_column="tags", label_separator=";")
    assert labelled(graph) == 45 and len(graph.targets.names) == 4
    assert any("'NA'" in note and "data.unlabelled" in note for note in graph.notes)


@pytest.mark.parametrize("name", ["nodes.csv", "nodes.parquet"])
def test_a_flag_or_nothing_is_a_feature(name):
    graph = of_case(32, name)
    assert graph.num_features == 2
    assert sorted(np.unique_counts(features_of(graph, "member")).counts) == [20, 40]


@pytest.mark.parametrize("mark", ["x", "TRUE", "5", "0", "2024-01-01"])
def test_any_one_value_or_nothing_is_a_feature(mark):
    values = features_of(read(member=[mark, "", ""]), "member")
    assert sorted(np.unique_counts(values).counts) == [20, 40]


@pytest.mark.parametrize("name", ["nodes.csv", "nodes.parquet"])
def test_several_values_in_a_cell_are_a_feature_each(name):
    graph = of_case(33, name)
    assert graph.num_features == 7 and np.array_equal(dense(graph), dense(of_case(33)))


@pytest.mark.parametrize("joint", ["|", ";", ", ", " | "])
def test_other_separators_of_several_values(joint):
    cells = [joint.join(each) for each in (["red", "blue"], ["blue"], ["green", "red"])]
    assert source_of(read(tags=cells), "tags").categories == ("blue", "green", "red")


def test_a_place_with_a_comma_is_one_value():
    assert source_of(read(city=["Rome, Italy", "Lyon, France"]), "city").width == 2


@pytest.mark.parametrize("cells", [("10.1.2", "1.4.0"), ("10.0.0.1", "192.168.100.25")])
def test_versions_and_addresses_are_categories(cells):
    assert source_of(read(x=cells), "x").width == 2


def test_codes_are_categories():
    assert of_case(34).num_features == 10
    for name in "ZipCode", "region_code", "storeId":
        assert source_of(read(**{name: [14, 92, 300]}), name).width == 3


def test_numbers_match_the_categories_that_have_their_value():
    graph = of_case(37, categorical_columns=("plan", "zip"))
    for later in "grown.csv", pd.read_csv(case(37, "nodes.csv")):
        found = of_case(37, later, like=graph)
        assert np.array_equal(dense(found)[[found.rows_by_id[i] for i in graph.ids]], dense(graph))


def test_a_zone_in_only_one_of_two_tables_is_refused():
    for first, second in ("nodes.csv", "local.csv"), ("local.csv", "nodes.csv"):
        message = refusal(of_case, 38, second, like=of_case(38, first))
        assert "'seen'" in message and "time zone" in message
    graph = from_frames(nodes_with(seen=MOMENTS.tz_localize("Asia/Tokyo")), RING)
    assert "time zone" in refusal(from_frames, nodes_with(seen=MOMENTS), RING, like=graph)
    in_utc = nodes_with(seen=MOMENTS.tz_localize("Asia/Tokyo").tz_convert("UTC"))
    assert np.array_equal(dense(from_frames(in_utc, RING, like=graph)), dense(graph))


@pytest.mark.parametrize(
    "name", ["weekday.csv", "zone_names.csv", "durations.csv", "durations.parquet"]
)
def test_forms_of_dates_and_durations(name):
    np.testing.assert_allclose(np.diff(of_case(39, name).columns["seen"]), 433 / 1440, rtol=1e-5)


def test_durations_as_text_follow_typed_ones():
    graph = of_case(39, "durations.parquet")
    assert np.array_equal(dense(of_case(39, "durations.csv", like=graph)), dense(graph))


@pytest.mark.parametrize(
    "form",
    [
        "%a, %d %b %Y %H:%M:%S GMT",
        "%Y-%m-%dT%H:%M:%S+01:00[Europe/Stockholm]",
        "%Y-%m-%d %H:%M:%S.000 UTC",
        "%B %d, %Y %I:%M %p",
        "%d.%m.%Y %H:%M",
        "%d-%b-%y %H:%M",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%Y%m%dT%H%M%SZ",
        "%c",
        "%Y-%m-%d %H:%M:%S,123 GMT+1",
    ],
)
def test_other_forms_of_dates(form):
    days = read(seen=MOMENTS.strftime(form)).columns["seen"]
    np.testing.assert_allclose(np.diff(days), 433 / 1440, rtol=1e-5)


@pytest.mark.parametrize(
    "cells", [("24:32:00", "1:00:00"), ("1 day, 0:32:00", "1:00:00"), ("P1DT32M", "PT1H")]
)
def test_other_forms_of_durations(cells):
    np.testing.assert_allclose(read(took=cells).columns["took"][:2] * 1440, [1472, 60])


def test_durations_in_a_workbook_and_the_last_date():
    spans = [datetime.timedelta(hours=30), datetime.timedelta(hours=6)]
    nodes = nodes_with(took=spans, until=["9999-12-31", "2024-01-01"])
    nodes.to_excel("nodes.xlsx", index=False)
    graph = from_frames("nodes.xlsx", RING)
    assert list(graph.columns["took"][:2]) == [1.25, 0.25]
    assert np.ptp(graph.columns["until"]) == (datetime.date.max - datetime.date(2024, 1, 1)).days


def test_typed_decimals_are_not_read_through_their_text():
    def decimals(values, scale):
        return pa.array(map(decimal.Decimal, repeated(values)), pa.decimal128(20, scale))

    nodes = {
        "id": decimals(range(SIZE), 9),
        "label": decimals([0, 1], 9),
        "amount": decimals(["1.25", "2.5"], 3),
        "text": repeated(["1,5", "2,25"]),
    }
    graph = from_frames(pa.table(nodes), [(row, (row + 1) % SIZE) for row in range(SIZE)])
    assert graph.class_names == ("0", "1") and graph.adjacency.nnz == SIZE
    assert (graph.columns["amount"][0], graph.columns["text"][0]) == (1.25, 1.5)


def test_frames_are_aligned_by_their_index_or_refused():
    nodes, features = nodes_with(), pd.DataFrame({"x": np.arange(SIZE) + 0.5, "y": 1.5})
    graph = from_frames(nodes, RING, features=features.sample(frac=1, random_state=0))
    assert graph.ids == tuple(IDS) and list(dense(graph)[:, 0]) == list(features.x)
    shuffled = nodes.sample(frac=1, random_state=0)
    assert "numbered otherwise" in refusal(from_frames, shuffled, RING, features=features)


def test_rows_that_could_go_by_position_or_by_id_are_refused():
    nodes = saved(nodes_with(id=np.random.default_rng(0).permutation(SIZE)))
    features = pd.DataFrame({"x": np.arange(SIZE) + 0.5, "y": 1.5})
    assert "no column of ids" in refusal(from_frames, nodes, [(0, 1)], features=features)
