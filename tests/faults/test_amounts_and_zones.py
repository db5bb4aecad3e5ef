"""Money, time zones, and codes for no value inside amounts and lists."""

import numpy as np
import pandas as pd
import pytest
from small_tables import RING, nodes_with, refusal, saved

from ncgt_jax import from_frames


def read(settings=(), like=None, **columns):
    return from_frames(saved(nodes_with(**columns)), RING, like=like, **dict(settings))


def amounts(graph, count=3):
    return graph.targets.values[:count, 0]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,200", "$3.50", "-$7"], [1200, 3.5, -7]),
        (["$5", "$10", "$-20"], [5, 10, -20]),
        (["£1,200.50", "£0.99", ""], [1200.5, 0.99, np.nan]),
        (["€ 3,50", "€ 1.200,00", "€ 7"], [3.5, 1200, 7]),
        (["3,50\xa0€", "1 200,00\xa0€", "0"], [3.5, 1200, 0]),
        (["R$ 3,50", "R$ 12", "R$ 7"], [3.5, 12, 7]),
        (["USD 3.50", "USD 12", "7 USD"], [3.5, 12, 7]),
    ],
)
def test_money_is_numbers(cells, values):
    graph = from_frames(nodes_with(label=cells, price=cells).drop(columns="z"), RING)
    np.testing.assert_allclose(amounts(graph), values)
    np.testing.assert_allclose(graph.columns["price"][:3], values)


def test_money_has_the_marks_of_the_other_columns():
    assert amounts(read(label=["$1,200", "$35"]), 2).tolist() == [1200, 35]


@pytest.mark.parametrize("name", ["label", "price"])
def test_two_currencies_are_refused(name):
    assert "'€7'" in refusal(read, **{name: ["$5", "€7", "$9"]})


@pytest.mark.parametrize("cells", [("$", "$$", "$$$"), ("$0-$10", "$10-20", "$20+")])
def test_bands_of_prices_are_classes(cells):
    assert read(label=cells).class_names == cells


@pytest.mark.parametrize("zone", ["Europe/Paris", "America/Port-au-Prince", "Etc/GMT+3"])
@pytest.mark.parametrize("form", [" {}", "[{}]", "%z {}", "%z[{}]", " %z BRT"])
def test_zones_are_read_by_name_across_a_change_of_clocks(zone, form):
    moments = pd.date_range("2024-03-01", periods=60, freq="25h", tz=zone)
    graph = from_frames(nodes_with(seen=moments), RING)
    cells = moments.strftime("%Y-%m-%d %H:%M" + form.format(zone))
    for found in read(like=graph, seen=cells), read(seen=cells):
        np.testing.assert_allclose(found.columns["seen"], graph.columns["seen"], atol=1e-5)


def test_an_offset_beside_an_abbreviation_counts_once():
    graph = read(seen=["2024-01-01 11:00 CET +01:00", "2024-01-01 10:00Z", "2024-01-02 10:00Z"])
    assert graph.columns["seen"][0] == graph.columns["seen"][1]


@pytest.mark.parametrize("zone", ["BRT", "ACWST", "Europe/Pariss"])
def test_an_unknown_zone_is_named(zone):
    cells = pd.date_range("2024-03-01", periods=60).strftime(f"%Y-%m-%d %H:%M {zone}")
    message = refusal(read, seen=cells)
    assert "'seen'" in message and f"time zone '{zone.upper()}'" in message
    assert read({"exclude_columns": "seen"}, seen=cells).num_features == 1


@pytest.mark.parametrize(
    ("cells", "code"),
    [
        ([-999, 1.5, 2.25, 7], "-999"),
        (["-999.00", "-1.50", "2.25", "7"], "-999"),
        ([-9999.9, 1.5, 2.25, 7], "-9999.9"),
    ],
)
def test_a_code_among_amounts_is_asked_about(cells, code):
    assert f"data.unlabelled={code}," in refusal(read, label=cells)
    values = list(map(float, cells[:3]))
    np.testing.assert_allclose(amounts(read({"classes": (code,)}, label=cells)), values)
    values[0] = np.nan
    np.testing.assert_allclose(amounts(read({"unlabelled": (code,)}, label=cells)), values)


@pytest.mark.parametrize("cells", [[-999, -850.5, 2.25], [-1, 0.05, 0.5]])
def test_a_low_amount_among_others_is_no_code(cells):
    np.testing.assert_allclose(amounts(read(label=cells)), cells)


@pytest.mark.parametrize(
    ("cells", "settings"),
    [
        (["a;NA", "b;a", "NA;unknown"], {"label_separator": ";"}),
        (["['a', 'NA']", "['b', 'a']", "['NA']"], {}),
        ([["a", "NA"], ["b", "a"], ["NA"]], {}),
        (["a;later", "b;a", "Later"], {"label_separator": ";", "unlabelled": ("later",)}),
    ],
)
def test_a_word_for_no_label_is_none_inside_a_list(cells, settings):
    targets = from_frames(nodes_with(label=cells), RING, **settings).targets
    assert targets.names == ("a", "b")
    np.testing.assert_array_equal(targets.values[:3], [[1, 0], [1, 1], [np.nan, np.nan]])
