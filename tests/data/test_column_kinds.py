"""Columns as people mean them: dates, vectors, spelt numbers, categories, masks and leaks."""

import datetime

import numpy as np
import pandas as pd
import pytest
from setups import with_types

from ncgt_jax import from_arrays, from_frames
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.leaks import refuse_leaks
from ncgt_jax.graph.sources import inputs_of


def read(settings=(), **columns):
    count = len(next(iter(columns.values())))
    return from_frames({"id": np.arange(count), **columns}, [], **dict(settings))


def said(graph):
    return "\n".join(graph.notes)


def standard(values):
    return (values - np.mean(values)) / np.std(values)


DAYS = np.array([0, 12, 45, 400, 777])
MOMENTS = [datetime.datetime(2021, 1, 3, 9, 30) + datetime.timedelta(int(each)) for each in DAYS]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y/%m/%d %H:%M",
        "%Y-%m-%dT%H:%M:%S+02:00",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%d-%b-%Y",
        "%B %d, %Y",
        "%m/%d/%Y %I:%M %p",
    ],
)
def test_dates_however_written(form):
    graph = read(when=[each.strftime(form) for each in MOMENTS])
    np.testing.assert_allclose(graph.features[:, 0], standard(DAYS), atol=1e-6)
    assert inputs_of(graph)[0].shown(graph, 1).startswith("2021-01-15")


@pytest.mark.parametrize(
    "values",
    [
        [each.date() for each in MOMENTS],
        pd.to_datetime(MOMENTS).tz_localize("Asia/Tokyo"),
        pd.to_timedelta(DAYS, "s"),
        [datetime.time(each // 60, each % 60) for each in DAYS],
        [f"{each // 60}:{each % 60:02}" for each in DAYS],
        pd.Timestamp("2024-05-01") + pd.to_timedelta(DAYS, "s"),
    ],
)
def test_typed_dates_times_and_durations(values):
    graph = read(when=values)
    np.testing.assert_allclose(graph.features[:, 0], standard(DAYS), atol=1e-5)
    np.testing.assert_allclose(standard(graph.columns["when"]), standard(DAYS), atol=1e-5)


def test_dates_that_could_be_read_two_ways():
    unclear = {"id": [0, 1], "when": ["01/02/2024", "03/02/2024"]}
    with pytest.raises(NcgtError, match=r"'when'.*day or the month first.*2024-01-31"):
        from_frames(unclear, [])
    trained = read(when=["01/02/2024", "13/02/2024", ""])
    assert np.diff(from_frames(unclear, [], like=trained).columns["when"]) == 2


@pytest.mark.parametrize(
    "write",
    [
        list,
        np.array,
        str,
        lambda v: str(np.array(v)),
        lambda v: ",".join(map(str, v)),
        lambda v: ";".join(map(str, v)),
        lambda v: " ".join(map(str, v)),
    ],
)
def test_vectors_in_a_cell(write):
    values = np.random.default_rng(0).normal(size=(6, 3)).round(3)
    graph = read(x=[*map(write, values.tolist()), None])
    np.testing.assert_allclose(graph.features, [*values, [0, 0, 0]], rtol=1e-6)
    with pytest.raises(NcgtError, match=r"'x' has 1 cell without the 3 numbers.*ids '7'"):
        from_frames({"id": [7], "x": [write([1.5, 2.5])]}, [], like=graph)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "-2", "1.234,25"], [1.5, -2, 1234.25]),
        (["1,234.5", "12", "1,000,000"], [1234.5, 12, 1e6]),
        (["1 234", "12", "1\u202f000"], [1234, 12, 1000]),
    ],
)
def test_numbers_with_marks(cells, values):
    assert read(x=cells).columns["x"].tolist() == values


def test_a_comma_before_three_digits_needs_another_column_to_explain_it():
    cells = ["1,234", "5,678"]
    assert read(x=cells, y=["0,5", "1"]).columns["x"][0] == 1.234
    assert read(x=cells, y=["0.5", "1"]).columns["x"][0] == 1234
    with pytest.raises(NcgtError, match=r"'x'.*'1,234'.*data.decimal_mark"):
        read(x=cells)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": ["2024-01-31", "2024-02-01", "soon"]}, r"'x'.*as a date.*'soon', at ids '2'"),
        ({"x": [[1.0, 2.0]] * 5 + [[1.0]]}, r"1 cell without the 2 numbers.*ids '5'"),
        ({"x": [[1.0, 2.0], [np.inf, 1.0]]}, r"'x'.*infinite.*ids '1'"),
        ({"train_mask": [1, 1], "test_mask": [0, 1]}, r"'test_mask' marks nodes.*ids '1'"),
        ({"train_mask": ["1", "maybe"]}, r"'train_mask' holds more.*ids '1'"),
    ],
)
def test_faulty_cells_are_named(columns, message):
    with pytest.raises(NcgtError, match=message):
        read(**columns)


@pytest.mark.parametrize(("count", "extreme"), [(1, 1e6), (3, -1e12), (30, -999_999)])
def test_extreme_values_keep_their_order_and_leave_the_rest_apart(count, extreme):
    values = np.random.default_rng(0).normal(100, 10, 200)
    values[:count] = extreme
    features = read(x=values).features[:, 0]
    np.testing.assert_allclose(features[count:], standard(values[count:]), atol=1e-5)
    assert np.array_equal(features.argsort(stable=True), values.argsort(stable=True))
    assert np.abs(features).max() < 100


def test_new_spellings_match_stored_categories():
    graph, new = (
        read(city=["New York", "new  york", "New York", "Oslo"] * 2),
        {"id": [9], "city": ["NEW YORK"]},
    )
    assert list(graph.encoding.sources[0].categories) == ["New York", "Oslo"]
    assert from_frames(new, [], like=graph).features.sum(0).tolist() == [1, 0]
    exact = read({"categorical_columns": ("city",)}, city=["New York", "Oslo"])
    assert from_frames(new, [], like=exact).features.sum() == 0


def test_thousands_of_categories_stay_sparse():
    shops = pd.Series(np.random.default_rng(0).integers(3000, size=12_000)).map("shop {}".format)
    graph, sizes = read(shop=shops), shops.value_counts()
    categories = np.array(list(graph.encoding.sources[0].categories))
    assert set(categories) == set(sizes.index[sizes >= 3])
    assert categories[graph.features.indices].tolist() == shops[shops.isin(categories)].tolist()


def test_the_account_names_every_column():
    rng = np.random.default_rng(0)
    columns = {f"x{number}": rng.normal(size=9) for number in range(15)}
    columns |= {"label": ["a", "b", "c"] * 3, "same": [1] * 9, "tags": [["a"]] * 9, "no.": range(9)}
    columns |= {"split": ["train"] * 9, "test_mask": [True, False, False] * 3}
    graph = read(**columns)
    assert all(repr(name) in said(graph) for name in columns) and graph.num_features == 15


@pytest.mark.parametrize("seed", range(3))
def test_a_column_that_gives_away_the_target_is_named(seed, caplog):
    rng = np.random.default_rng(seed)
    label, amount = np.sort(rng.integers(3, size=400)), rng.lognormal(size=400)
    innocent = {
        "hint": label + rng.normal(size=400) + np.log(amount),
        "kind": rng.choice(["a", "b"], 400),
    }
    copy = np.where(np.arange(400) % 100, np.array(["x", "y", "z"])[label], "x")
    for target, leak in (
        (label, copy),
        (label == 2, np.where(label == 2, rng.random(400), np.nan)),
        (amount, np.log(amount)),
    ):
        refuse_leaks(read(label=target, **innocent))
        with pytest.raises(NcgtError, match="given away by 'leak' alone"):
            refuse_leaks(read(label=target, leak=leak, **innocent))
    assert not caplog.messages
    refuse_leaks(read(label=label, cause=label + rng.random(400), **innocent))
    assert "'cause' alone all but decides" in caplog.text
    with pytest.raises(NcgtError, match="'feature 1' alone"):
        refuse_leaks(from_arrays([], np.column_stack([amount, label]), label))


def test_values_that_mean_no_label_hold_for_amounts_and_for_later_graphs():
    amounts = np.r_[np.random.default_rng(0).normal(size=150), -999.0]
    assert np.isnan(read({"unlabelled": "-999"}, label=amounts).targets.values).sum() == 1
    graph = read({"unlabelled": ("n/a", "TBD")}, label=["a", "N/A", " tbd", "b"])
    assert graph.labels.tolist() == [0, -1, -1, 1]
    assert "does not know" not in said(from_frames({"id": [5], "label": ["n/a"]}, [], like=graph))


@pytest.mark.parametrize(
    ("ids", "labels"),
    [
        ([3, 10], [True, False]),
        (["3", "10"], ["0", "1"]),
        (np.array([3, 10], np.uint8), [0.5, 2.0]),
        (["007", "7"], pd.Categorical([5, 6])),
    ],
)
def test_ids_and_labels_return_to_their_types(ids, labels):
    nodes = pd.DataFrame({"id": ids, "label": labels}).sort_values(
        "id", key=lambda c: c.astype(str).str.len()
    )
    graph = from_frames(nodes, [])
    names = [graph.class_names[label] for label in graph.labels]
    typed = pd.DataFrame({"id": graph.ids, "label": names, "known": [names[0], None]})
    typed = with_types(typed, graph)
    assert typed.id.dtype == nodes.id.dtype and typed.id.tolist() == nodes.id.tolist()
    assert list(map(repr, typed.label)) == list(map(repr, nodes.label))
    assert typed.known[0] == typed.label[0] and pd.isna(typed.known[1])
